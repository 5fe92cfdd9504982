/* Loads the library, starts a read on a stream that is held up, and unloads it. Twice. */

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/rig/bare.h"

#define SIZE (MIB + 1)
#define FIND(library, name) ((__typeof__(&(name)))(uintptr_t)dlsym(library, #name))

static uint8_t bytes[SIZE];

static void hold_up(hipStream_t stream, hipError_t status, void *released)
{
    (void)stream, (void)status;
    sem_wait(released);
}

static void read_and_unload(int fd, void *device)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    CHECK(library);
    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = fd};
    CHECK_OK(FIND(library, hipFileHandleRegister)(&handle, &description));

    sem_t released;
    sem_init(&released, 0, 0);
    const hipFileIOParams_t request = {
        hipFileBatch, {{device, 0, 0, SIZE}}, handle, hipFileBatchRead, NULL};
    ssize_t result = 0;
    CHECK_HIP(hipMemset(device, 0, SIZE));
    CHECK_HIP(hipStreamAddCallback(NULL, hold_up, &released, 0));
    CHECK_OK(FIND(library, hipFileExtTransferAsync)(&request, &result, 0, NULL));
    FIND(library, hipFileHandleDeregister)(handle);
    CHECK(dlclose(library) == 0);

    sem_post(&released);
    CHECK_HIP(hipMemcpy(bytes, device, SIZE, hipMemcpyDeviceToHost));
    CHECK(result == SIZE && matches_from(bytes, SIZE, 0));
}

static void *twice(void *unused)
{
    void *device = NULL;
    CHECK_HIP(hipMalloc(&device, SIZE));
    fill_from(bytes, SIZE, 0);
    const int fd = bare_file(bytes, SIZE, 0);
    read_and_unload(fd, device);
    read_and_unload(fd, device);
    CHECK_HIP(hipFree(device));
    return unused;
}

/* Not on the main thread, where the library's hook for exit would keep it loaded in any case. */
int main(void)
{
    pthread_t thread;
    alarm(HANG_SECONDS);
    CHECK(pthread_create(&thread, NULL, twice, NULL) == 0);
    return pthread_join(thread, NULL);
}

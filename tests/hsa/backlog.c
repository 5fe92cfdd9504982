/* Ends just after a host callback has held up ROCm's handler thread through many small writes, each
 * of which left that thread a handler. One that is still to run at exit may crash the runtime. */

#include <semaphore.h>

#include "tests/hsa/soft_gpu.h"
#include "tests/rig/bare.h"

#define WRITES 1000
#define SIZE (4 * KIB)

static sem_t entered, released;

static void block(hipStream_t stream, hipError_t status, void *unused)
{
    (void)stream, (void)status, (void)unused;
    sem_post(&entered);
    sem_wait(&released);
}

static void check_no_handler_is_left(void)
{
    CHECK(soft_gpu_handlers_left() == 0);
}

/* With no argument the handler thread is slowed down, so that the outcome is not left to chance. */
int main(int argc, char **argv)
{
    (void)argv;
    alarm(HANG_SECONDS);
    hipStream_t stream = NULL;
    void *device = NULL;
    hipFileHandle_t handle = NULL;
    CHECK(!sem_init(&entered, 0, 0) && !sem_init(&released, 0, 0));
    CHECK_HIP(hipMalloc(&device, SIZE));
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    if (argc == 1)
        CHECK(atexit(check_no_handler_is_left) == 0);
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD,
                                  .handle.fd = bare_file("", 0, 0)};
    CHECK_OK(hipFileHandleRegister(&handle, &description));

    CHECK_HIP(hipStreamAddCallback(stream, block, NULL, 0));
    sem_wait(&entered);
    for (int i = 0; i < WRITES; i++)
        CHECK(hipFileWrite(handle, device, SIZE, 0, 0) == SIZE);
    if (argc == 1)
        soft_gpu_slow_handlers(100);
    sem_post(&released);
    CHECK_HIP(hipStreamSynchronize(stream));
    return 0;
}

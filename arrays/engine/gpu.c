#include "arrays/engine/gpu.h"

#include "arrays/engine/core.h"
#include "arrays/support/list.h"
#include "base/user_memory.h"

#include <semaphore.h>
#include <stdatomic.h>

int gpu_locate_range(const void *memory, uint64_t size, const char *action, int *device)
{
    *device = CORE_HOST;
    if (user_memory_is_readable(memory, size))
        return 0;
    const bool refused = errno == EFAULT;
    int status = core_bind();
    if (!status)
        status = core_status(core->locate(memory, size, device), action);
    if (!status && *device == CORE_HOST && refused)
        return FAIL(EFAULT, "%s: %p is neither host memory nor a device's", action, memory);
    return status;
}

int gpu_locate(const void *memory, int *device)
{
    return gpu_locate_range(memory, 1, "cannot use the memory", device);
}

int gpu_current_device(int *device)
{
    const int status = core_bind();
    return status ? status : core_status(core->current_device(device), "cannot find the device");
}

int gpu_allocate(sluice_memory kind, int device, size_t size, void **memory)
{
    const int status = core_bind();
    return status ? status
                  : core_status(core->allocate(device, kind == SLUICE_PINNED, size, memory),
                                "cannot allocate");
}

void gpu_free(sluice_memory kind, int device, void *memory)
{
    if (memory)
        core->deallocate(device, kind == SLUICE_PINNED, memory);
}

int gpu_gather(hipStream_t stream, const struct mapping *mapping, void *dense)
{
    const bool now = stream == SLUICE_NO_STREAM;
    struct core_stream on = {now ? NULL : stream, CORE_CURRENT_DEVICE};
    int status = now ? gpu_locate(dense, &on.device) : core_bind();
    for (uint64_t at = 0; !status && at < mapping->size;) {
        const struct mapping_rows rows = mapping_rows_at(mapping, at, mapping->size);
        const struct core_rows copy = {(char *)dense + at, mapping->memory + rows.memory_offset,
                                       rows.width,         rows.memory_stride,
                                       rows.width,         rows.count};
        status = core_status(core->copy_rows(on, &copy), "cannot copy it");
        at += rows.width * rows.count;
    }
    return status || !now ? status : core_status(core->synchronize(on), "cannot copy it");
}

/* A callback, because ROCm follows an event to its stream even once that is destroyed. */
struct fence {
    atomic_uint references;
    atomic_bool passed;
    hipError_t error;
    sem_t signal;
};

static void pass(hipStream_t stream, hipError_t error, void *context)
{
    (void)stream;
    struct fence *fence = context;
    fence->error = error;
    fence->passed = true;
    sem_post(&fence->signal);
    fence_release(fence);
}

int fence_create(hipStream_t stream, struct fence **created)
{
    *created = NULL;
    if (stream == SLUICE_NO_STREAM)
        return 0;
    struct fence *fence = LIST_NEW(struct fence, 1);
    int status = fence ? core_bind() : FAIL_MEMORY();
    if (!status) {
        fence->references = 2;
        sem_init(&fence->signal, 0, 0);
        status = core_status(
            core->call_after((struct core_stream){stream, CORE_CURRENT_DEVICE}, pass, fence),
            "cannot use the stream");
    }
    if (status)
        free(fence);
    else
        *created = fence;
    return status;
}

bool fence_has_passed(const struct fence *fence)
{
    return !fence || fence->passed;
}

int fence_wait(struct fence *fence)
{
    if (!fence)
        return 0;
    while (sem_wait(&fence->signal))
        continue;
    sem_post(&fence->signal);
    return gpu_stream_status(fence->error);
}

void fence_release(struct fence *fence)
{
    if (fence && !--fence->references)
        free(fence);
}

int gpu_stream_status(hipError_t error)
{
    return error ? FAIL(EIO, "the stream failed with HIP's error %d", (int)error) : 0;
}

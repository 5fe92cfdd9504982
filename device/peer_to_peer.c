/* ROCm's calls that move bytes between a file and device memory, with no staging. */

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "device/scope.h"

union file_handle {
    uint64_t padding;
    int fd;
};

typedef hipError_t (*file_call)(union file_handle file, void *memory, uint64_t size, int64_t offset,
                                uint64_t *done, int32_t *status);

/* Threads that race to look them up store the same values. The answer goes out last. */
static _Atomic file_call calls[2];
static _Atomic enum answer offered;

static enum answer look_up(const char *name, _Atomic file_call *call)
{
    void *address = NULL;
    const hipError_t error =
        checked(hip.hipGetProcAddress(name, &address, runtime_version(), 0, NULL));
    if (error == hipErrorInvalidValue || error == hipErrorNotFound || error == hipErrorNotSupported)
        return NO;
    if (error != hipSuccess)
        return UNKNOWN;
    atomic_store(call, (file_call)address);
    return address ? YES : NO;
}

static enum answer probe(void)
{
    const hipError_t error = runtime_start();
    if (error != hipSuccess)
        return means_no_device(error) ? NO : UNKNOWN;
    /* They are not exported. Before 7.2 the question makes ROCm dlopen itself by its usual name,
     * which beside a renamed copy loads a second runtime. */
    if (!hip.hipGetProcAddress || (table_is_rocm() && runtime_version() < HIP_RELEASE(7, 2)))
        return NO;
    const enum answer reads = look_up("hipAmdFileRead", &calls[false]);
    return reads == YES ? look_up("hipAmdFileWrite", &calls[true]) : reads;
}

bool device_has_peer_to_peer(void)
{
    enum answer answer = atomic_load(&offered);
    if (answer == UNKNOWN && table_bind_loaded()) {
        const hipError_t saved = last_error_save();
        answer = probe();
        last_error_restore(saved);
        if (answer != UNKNOWN)
            atomic_store(&offered, answer);
    }
    return answer == YES;
}

int64_t device_peer_to_peer(int device, bool write, int fd, void *memory, size_t size,
                            int64_t offset)
{
    struct device_scope scope;
    if (!device_has_peer_to_peer() || device_enter(&scope, device) != hipSuccess)
        return -ENODEV;
    union file_handle file = {0};
    file.fd = fd;
    uint64_t done = 0;
    int32_t status = 0;
    const file_call call = atomic_load(&calls[write]);
    const hipError_t error = checked(call(file, memory, size, offset, &done, &status));
    device_leave(&scope);

    const int64_t cause = llabs(status);
    /* The kernel's driver lacks the call, so no other file will fare better. */
    if (cause == ENOTTY)
        atomic_store(&offered, NO);
    /* EINVAL may only mean that a neighbour's unaligned write has O_DIRECT off for a moment. */
    if (cause == ENODEV || cause == EREMOTEIO || cause == ENOTTY || cause == EINVAL)
        return -ENODEV;
    if (cause != 0)
        return -cause;
    /* A failure with no errno says nothing about the file, so staging may well succeed. */
    return error == hipSuccess && done <= size ? (int64_t)done : -ENODEV;
}

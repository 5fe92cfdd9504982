/* The calls that libhipcpu has besides HIP's own: kernels as host functions, and test controls. */

#ifndef HIPCPU_H
#define HIPCPU_H

#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_AMD__
#endif
#include <hip/hip_runtime_api.h>

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs `kernel` once, in stream order, on a copy of the `size` bytes at `args`. Inside it, device
 * pointers and the device addresses of pinned memory can be dereferenced. */
hipError_t hipcpuLaunch(void (*kernel)(const void *args), const void *args, size_t size,
                        hipStream_t stream);

/* Makes one HIP call fail with `error`: the `nth` from now (1 is the next) among those named
 * `function`, or among all if that is NULL. An `nth` of 0 disarms it. */
void hipcpuFailCall(const char *function, unsigned long nth, hipError_t error);

/* How many calls of `function`, or of any function if NULL, the process has made. */
unsigned long hipcpuCallCount(const char *function);

/* Allocations, registrations, streams, events, graphs and user objects that are alive. */
size_t hipcpuLiveObjects(void);

/* Bytes of host memory that are pinned now. */
size_t hipcpuPinnedBytes(void);

#ifdef __cplusplus
}
#endif

#endif

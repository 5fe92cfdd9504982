/* The calls that libhipcpu has besides HIP's own: kernels as host functions, and test controls. */

#ifndef HIPCPU_H
#define HIPCPU_H

#include <hipfile_hip.h>

#include <stddef.h>
#include <stdint.h>

#define HIPCPU_BLOCK_THREADS_MAX 1024

#ifdef __cplusplus
extern "C" {
#endif

/* Runs `kernel` once, in stream order, on a copy of the `size` bytes at `args`. Inside it, device
 * pointers among the arguments and the device addresses of pinned memory can be dereferenced.
 * `size` is at most 4096. Zero any padding: each aligned word that looks like a device pointer is
 * taken for one. */
hipError_t hipcpuLaunch(void (*kernel)(const void *args), const void *args, size_t size,
                        hipStream_t stream);

/* hipcpuLaunch for <hipcpu_kernel.h>, which also refuses a grid or block that a GPU would. */
hipError_t hipcpuLaunchGrid(void (*kernel)(const void *args), const void *args, size_t size,
                            dim3 grid, dim3 block, hipStream_t stream);

/* For a kernel that has read a device address from memory: a pointer to those bytes. NULL outside
 * a kernel, and for memory that its device cannot reach. */
void *hipcpuResolve(uint64_t address);

/* 0 if HIPCPU_DISABLE asks libraries to do without their own kernels. */
int hipcpuHasCopyKernel(void);

/* Makes one HIP call fail with `error`: the `nth` from now (1 is the next) among those named
 * `function`, or among all if that is NULL. An `nth` of 0 disarms it. */
void hipcpuFailCall(const char *function, unsigned long nth, hipError_t error);

/* How many calls of `function`, or of any function if NULL, the process has made. */
unsigned long hipcpuCallCount(const char *function);

/* Allocations, registrations, streams, events, graphs and user objects that are alive. */
size_t hipcpuLiveObjects(void);

/* How often the process has done something that HIP allows and that crashes ROCm or corrupts its
 * heap. HIPCPU_HAZARDS=1 also prints each, and fails the call. */
unsigned long hipcpuHazardCount(void);

/* Bytes of host memory that are pinned now. */
size_t hipcpuPinnedBytes(void);

#ifdef __cplusplus
}
#endif

#endif

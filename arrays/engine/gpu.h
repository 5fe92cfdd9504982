/* What libsluice needs of a GPU, from the runtime that libhipfile is bound to. Each call leaves the
 * thread's device, last error and any capture as it found them. With no runtime they give -ENODEV.
 */

#pragma once

#include "arrays/plan/mapping.h"

/* Never starts a runtime for host memory. `device` gets -1 for the host's. */
int gpu_locate(const void *memory, int *device);
/* Also checks that `size` bytes are there. A failure's sentence starts with `action`. */
int gpu_locate_range(const void *memory, uint64_t size, const char *action, int *device);

int gpu_current_device(int *device);
/* `kind` is SLUICE_PINNED or SLUICE_DEVICE. Freeing may wait for the whole device. */
int gpu_allocate(sluice_memory kind, int device, size_t size, void **memory);
void gpu_free(sluice_memory kind, int device, void *memory);

/* Queues the copy of a mapping's device memory to `dense`, on the same device. With
 * SLUICE_NO_STREAM, it waits for the copy. */
int gpu_gather(hipStream_t stream, const struct mapping *mapping, void *dense);

/* A point on a stream. It may outlive the stream. */
struct fence;

/* -ENOTSUP while the stream is being captured. SLUICE_NO_STREAM gives NULL, which has passed. */
int fence_create(hipStream_t stream, struct fence **created);
bool fence_has_passed(const struct fence *fence);
int fence_wait(struct fence *fence);
/* Does not wait. */
void fence_release(struct fence *fence);

/* For what a stream's callback is told, since that may not ask HIP for words. */
int gpu_stream_status(hipError_t error);

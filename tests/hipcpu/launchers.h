/* Kernels that exercise <hipcpu_kernel.h>. */

#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each thread of a (2, 3, 2) grid of (`width`, 2, 2) blocks adds one to its own cell. */
hipError_t launch_census(unsigned *cells, unsigned width, hipStream_t stream);

/* Adds `scale` times each number of [begin, end) to *total, and counts them. */
hipError_t launch_sum(const int *begin, const int *end, float scale, float *total,
                      unsigned long long *count, hipStream_t stream);

/* Adds one to what each of the `count` pointers of `table` points to. */
hipError_t launch_scatter(int *const *table, unsigned count, hipStream_t stream);

#ifdef __cplusplus
}
#endif

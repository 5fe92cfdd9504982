#include <hipcpu_kernel.h>

#include "launchers.h"

static __global__ void census(unsigned *cells)
{
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    atomicAdd(&cells[block * blockDim.x * blockDim.y * blockDim.z + thread], 1);
}

hipError_t launch_census(unsigned *cells, unsigned width, hipStream_t stream)
{
    hipLaunchKernelGGL(census, dim3(2, 3, 2), dim3(width, 2, 2), 0, stream, cells);
    return hipGetLastError();
}

template <typename T> struct Range {
    const T *begin, *end;
};

template <typename T>
static __global__ void sum(Range<T> range, float scale, float *total, unsigned long long *count)
{
    for (ptrdiff_t i = threadIdx.x; i < range.end - range.begin; i += blockDim.x) {
        atomicAdd(total, scale * static_cast<float>(range.begin[i]));
        atomicAdd(count, 1ULL);
    }
}

hipError_t launch_sum(const int *begin, const int *end, float scale, float *total,
                      unsigned long long *count, hipStream_t stream)
{
    const Range<int> range{begin, end};
    hipLaunchKernelGGL(HIP_KERNEL_NAME(sum<int>), 1, 3, 0, stream, range, scale, total, count);
    return hipGetLastError();
}

static __global__ void scatter(int *const *table)
{
    atomicAdd(hipcpuPointer(table[threadIdx.x]), 1);
}

hipError_t launch_scatter(int *const *table, unsigned count, hipStream_t stream)
{
    hipLaunchKernelGGL(scatter, 1, count, 0, stream, table);
    return hipGetLastError();
}

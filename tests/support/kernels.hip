#include <hipcpu_kernel.h>

#include "kernels.h"

static __global__ void add(unsigned char *to, const unsigned char *from, size_t size,
                           unsigned char amount)
{
    const size_t stride = size_t{gridDim.x} * blockDim.x;
    for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += stride)
        to[i] = static_cast<unsigned char>(from[i] + amount);
}

void launch_add(void *to, const void *from, size_t size, unsigned char amount, hipStream_t stream)
{
    hipLaunchKernelGGL(add, dim3(1), dim3(32), 0, stream, static_cast<unsigned char *>(to),
                       static_cast<const unsigned char *>(from), size, amount);
}

#include <hipcpu_kernel.h>

#include "rot13.h"

static __global__ void rot13(char *text, size_t size)
{
    const size_t stride = size_t{gridDim.x} * blockDim.x;
    // Neighbouring threads take neighbouring runs, which suits a GPU and a CPU's cache alike.
    const size_t run = 64;
    for (size_t first = (size_t{blockIdx.x} * blockDim.x + threadIdx.x) * run; first < size;
         first += stride * run) {
        for (size_t i = first; i < first + run && i < size; i++) {
            const int lower = text[i] | 0x20;
            if (lower >= 'a' && lower <= 'z')
                text[i] = static_cast<char>(text[i] + (lower < 'n' ? 13 : -13));
        }
    }
}

void launch_rot13(char *text, size_t size, hipStream_t stream)
{
    hipLaunchKernelGGL(rot13, dim3(256), dim3(256), 0, stream, text, size);
}

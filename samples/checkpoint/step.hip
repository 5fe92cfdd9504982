#include <hipcpu_kernel.h>

#include "step.h"

#include <algorithm>

namespace
{

constexpr unsigned block_threads = 64;
constexpr size_t tile_bytes = 16384;
constexpr size_t most_blocks = 4096;

__global__ void advance(unsigned char *bytes, size_t size, uint64_t salt)
{
    const size_t stride = gridDim.x * tile_bytes;
    for (size_t tile = blockIdx.x * tile_bytes; tile < size; tile += stride) {
        const size_t end = size - tile < tile_bytes ? size : tile + tile_bytes;
        for (size_t i = tile + threadIdx.x; i < end; i += block_threads) {
            const uint64_t noise = (i + salt) * (i + 0x9e3779b97f4a7c15) >> 56;
            bytes[i] = static_cast<unsigned char>(bytes[i] * 5u + noise);
        }
    }
}

} // namespace

hipError_t advance_array(void *bytes, size_t size, uint64_t index, uint64_t step,
                         hipStream_t stream)
{
    const dim3 grid(static_cast<unsigned>(std::min(size / tile_bytes + 1, most_blocks)));
    const uint64_t salt = (step << 20 | index) * 0xbf58476d1ce4e5b9;
    hipLaunchKernelGGL(advance, grid, dim3(block_threads), 0, stream,
                       static_cast<unsigned char *>(bytes), size, salt);
    return hipGetLastError();
}

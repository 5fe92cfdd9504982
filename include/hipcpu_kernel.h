/* One source of kernels for hipcc, for nvcc, and for a C++17 compiler with libhipcpu.
 *
 * Kernels may use __global__, __device__, threadIdx, blockIdx, blockDim, gridDim and atomicAdd.
 * Launch them with hipLaunchKernelGGL, and check with hipGetLastError. On the CPU the threads of a
 * launch run one after another, so there is no __syncthreads and no shared memory. A device
 * pointer that a kernel reads from memory has to go through hipcpuPointer before it is used. */

#ifndef HIPCPU_KERNEL_H
#define HIPCPU_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#if defined(__HIP__)

#include <hip/hip_runtime.h>

#elif defined(__CUDACC__)

#include <cuda_runtime.h>
#include <hipfile_hip.h>

/* A launch goes through CUDA's runtime, which keeps its error. Under libhipcuda a stream is a
 * CUstream, and the codes of errors agree. */
#define hipGetLastError() ((hipError_t)cudaGetLastError())
#define hipPeekAtLastError() ((hipError_t)cudaPeekAtLastError())
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...)                               \
    kernel<<<(grid), (block), (shared), (cudaStream_t)(stream)>>>(__VA_ARGS__)

#else

#include <hipcpu.h>

#include <cstring>
#include <type_traits>
#include <utility>

/* Every launch defines these before its first thread runs. */
struct hipcpuIndex {
    uint32_t x, y, z;
};
inline thread_local hipcpuIndex threadIdx, blockIdx, blockDim, gridDim;

template <typename T> T atomicAdd(T *address, std::common_type_t<T> value)
{
    if constexpr (std::is_integral_v<T>) {
        return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
    } else {
        T before;
        T after;
        __atomic_load(address, &before, __ATOMIC_RELAXED);
        do
            after = before + value;
        while (!__atomic_compare_exchange(address, &before, &after, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
        return before;
    }
}

namespace hipcpu
{

template <typename Visit> void for_each_index(hipcpuIndex &index, hipcpuIndex size, Visit visit)
{
    for (uint32_t z = 0; z < size.z; z++) {
        for (uint32_t y = 0; y < size.y; y++) {
            for (uint32_t x = 0; x < size.x; x++) {
                index = {x, y, z};
                visit();
            }
        }
    }
}

/* A launch's arguments. Each starts a zeroed word of its own, so that hipcpuLaunch cannot take two
 * small numbers for a pointer. */
template <typename... Parameters> struct Launch {
    static_assert((std::is_trivially_copyable_v<Parameters> && ...),
                  "a kernel's parameters are copied as bytes");

    template <typename T> static constexpr size_t words_in = (sizeof(T) + 7) / 8;

    void (*kernel)(Parameters...);
    uint64_t grid[3], block[3];
    uint64_t words[(words_in<Parameters> + ... + 1)];

    void pack(Parameters... values)
    {
        [[maybe_unused]] uint64_t *next = words;
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): a parameter may be a pointer. */
        ((std::memcpy(next, &values, sizeof(Parameters)), next += words_in<Parameters>), ...);
    }

    template <typename T> T unpack(size_t position) const
    {
        constexpr size_t sizes[] = {words_in<Parameters>...};
        const uint64_t *start = words;
        for (size_t i = 0; i < position; i++)
            start += sizes[i];
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): likewise. */
        alignas(T) unsigned char value[sizeof(T)];
        std::memcpy(value, start, sizeof value);
        return __builtin_bit_cast(T, value);
    }

    void run_grid(Parameters... values) const
    {
        gridDim = {uint32_t(grid[0]), uint32_t(grid[1]), uint32_t(grid[2])};
        blockDim = {uint32_t(block[0]), uint32_t(block[1]), uint32_t(block[2])};
        for_each_index(blockIdx, gridDim,
                       [&] { for_each_index(threadIdx, blockDim, [&] { kernel(values...); }); });
    }

    template <size_t... Positions> void run_with(std::index_sequence<Positions...>) const
    {
        run_grid(unpack<Parameters>(Positions)...);
    }

    static void run(const void *launch)
    {
        static_cast<const Launch *>(launch)->run_with(std::index_sequence_for<Parameters...>());
    }
};

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t /*shared*/,
            hipStream_t stream, Arguments &&...arguments)
{
    Launch<Parameters...> packed{kernel, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, {}};
    packed.pack(std::forward<Arguments>(arguments)...);
    /* As with a GPU, a failure is left for hipGetLastError. */
    (void)hipcpuLaunchGrid(packed.run, &packed, sizeof packed, grid, block, stream);
}

} // namespace hipcpu

#ifndef HIP_KERNEL_NAME
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#endif
#define hipLaunchKernelGGL(...) ::hipcpu::launch(__VA_ARGS__)

#endif

template <typename T> __device__ T *hipcpuPointer(T *stored)
{
#if defined(__HIP__) || defined(__CUDACC__)
    return stored;
#else
    return static_cast<T *>(hipcpuResolve(reinterpret_cast<uintptr_t>(stored)));
#endif
}

#endif

/* The copy kernel, and launches. A program's own kernels go through CUDA's runtime instead. */

#include <stdatomic.h>

#include "device/embed.h"
#include "hip/cuda/hipcuda.h"

/* PTX, which the driver compiles for the GPU at hand and keeps in its cache. */
EMBED_FILE(copy_kernel_image, COPY_KERNEL_PATH);

/* A library, unlike a module, belongs to no context, so it outlives a reset of the device. */
static _Atomic(CUkernel) copy_kernel;
static atomic_bool refused;

static CUresult load(void)
{
    CUlibrary library = NULL;
    CUresult result =
        cu.cuLibraryLoadData(&library, copy_kernel_image, NULL, NULL, 0, NULL, NULL, 0);
    if (result != CUDA_SUCCESS)
        return result;
    CUkernel kernel = NULL;
    CUkernel none = NULL;
    result = cu.cuLibraryGetKernel(&kernel, library, "sluice_copy");
    if (result != CUDA_SUCCESS || !atomic_compare_exchange_strong(&copy_kernel, &none, kernel))
        cu.cuLibraryUnload(library);
    return result;
}

static bool cannot_run(CUresult result)
{
    return result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_IMAGE ||
           result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
           result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
           result == CUDA_ERROR_JIT_COMPILATION_DISABLED;
}

static CUresult find(CUfunction *function)
{
    if (atomic_load(&refused))
        return CUDA_ERROR_NOT_SUPPORTED;
    CUresult result = atomic_load(&copy_kernel) ? CUDA_SUCCESS : load();
    if (cannot_run(result))
        atomic_store(&refused, true);
    /* This loads it into the context now, and not at a launch behind a closed gate. */
    if (result == CUDA_SUCCESS)
        result = cu.cuKernelGetFunction(function, atomic_load(&copy_kernel));
    return cannot_run(result) ? CUDA_ERROR_NOT_SUPPORTED : result;
}

hipError_t hipcudaCopyKernel(hipFunction_t *function)
{
    return WITH_CONTEXT(find((CUfunction *)function));
}

/* `extra` ends with another marker in HIP than in CUDA, and is not offered. */
hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned int gridDimX, unsigned int gridDimY,
                                 unsigned int gridDimZ, unsigned int blockDimX,
                                 unsigned int blockDimY, unsigned int blockDimZ,
                                 unsigned int sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra)
{
    if (extra)
        return fail(hipErrorNotSupported);
    return ON_STREAM(stream, cu.cuLaunchKernel((CUfunction)f, gridDimX, gridDimY, gridDimZ,
                                               blockDimX, blockDimY, blockDimZ, sharedMemBytes,
                                               (CUstream)stream, kernelParams, NULL));
}

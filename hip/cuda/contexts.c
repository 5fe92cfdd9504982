/* Contexts. Starting one takes hundreds of megabytes of its GPU, so a thread that has none gets
 * device 0's only for work on "the current device". For all else it borrows one that exists. */

#include <stdatomic.h>

#include "hip/cuda/hipcuda.h"

#define MOST_DEVICES 64

/* Retained until the process ends. */
static _Atomic(CUcontext) primaries[MOST_DEVICES];

/* With `lazily`, one that nobody has started is left alone, and is NULL. */
static CUresult find_primary(int device, bool lazily, CUcontext *context)
{
    *context = NULL;
    if (device < 0 || device >= MOST_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    unsigned flags = 0;
    int active = 0;
    CUresult result = cu.cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (result != CUDA_SUCCESS || (!active && lazily))
        return result;

    /* A reset, ours or CUDA's, leaves it inactive until it is retained again. */
    *context = atomic_load(&primaries[device]);
    if (active && *context)
        return CUDA_SUCCESS;
    result = cu.cuDevicePrimaryCtxRetain(context, device);
    if (result == CUDA_SUCCESS)
        atomic_store(&primaries[device], *context);
    return result;
}

CUresult context_use_primary(int device, bool lazily)
{
    CUcontext context;
    const CUresult result = find_primary(device, lazily, &context);
    return result == CUDA_SUCCESS ? cu.cuCtxSetCurrent(context) : result;
}

static CUresult find_current(CUcontext *context)
{
    const CUresult result = driver_start();
    return result == CUDA_SUCCESS ? cu.cuCtxGetCurrent(context) : result;
}

CUresult context_start(void)
{
    CUcontext context = NULL;
    const CUresult result = find_current(&context);
    return result != CUDA_SUCCESS || context ? result : context_use_primary(0, false);
}

static CUresult push(CUcontext context, bool *borrowed)
{
    const CUresult result = cu.cuCtxPushCurrent(context);
    *borrowed = result == CUDA_SUCCESS;
    return result;
}

CUresult context_borrow_any(bool *borrowed)
{
    CUcontext context = NULL;
    const CUresult result = find_current(&context);
    if (result != CUDA_SUCCESS || context)
        return result;
    for (int device = 0; find_primary(device, true, &context) == CUDA_SUCCESS; device++)
        if (context)
            return push(context, borrowed);
    return context_use_primary(0, false);
}

CUresult context_borrow_for(hipStream_t stream, bool *borrowed)
{
    if ((uintptr_t)stream <= (uintptr_t)hipStreamPerThread)
        return context_start();
    CUcontext context = NULL;
    CUresult result = find_current(&context);
    if (result != CUDA_SUCCESS || context)
        return result;
    result = cu.cuStreamGetCtx((CUstream)stream, &context);
    if (result == CUDA_ERROR_INVALID_CONTEXT)
        return context_borrow_any(borrowed);
    return result == CUDA_SUCCESS ? push(context, borrowed) : result;
}

CUresult context_give_back(bool borrowed, CUresult result)
{
    CUcontext context;
    const CUresult popped = borrowed ? cu.cuCtxPopCurrent(&context) : CUDA_SUCCESS;
    return result == CUDA_SUCCESS ? popped : result;
}

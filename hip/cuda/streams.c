/* Streams, events, callbacks and wait-values. The null and per-thread streams have the same handles
 * in HIP and CUDA. */

#include "hip/cuda/hipcuda.h"

_Static_assert(hipStreamNonBlocking == CU_STREAM_NON_BLOCKING, "flags pass through");
_Static_assert(hipStreamWaitValueGte == CU_STREAM_WAIT_VALUE_GEQ &&
                   hipStreamWaitValueEq == CU_STREAM_WAIT_VALUE_EQ &&
                   hipStreamWaitValueAnd == CU_STREAM_WAIT_VALUE_AND &&
                   hipStreamWaitValueNor == CU_STREAM_WAIT_VALUE_NOR,
               "conditions pass through");
_Static_assert(hipEventBlockingSync == CU_EVENT_BLOCKING_SYNC &&
                   hipEventDisableTiming == CU_EVENT_DISABLE_TIMING &&
                   hipEventInterprocess == CU_EVENT_INTERPROCESS,
               "flags pass through");

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned int flags, int priority)
{
    return WITH_CONTEXT(cu.cuStreamCreateWithPriority((CUstream *)stream, flags, priority));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
    return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t *stream)
{
    return hipStreamCreateWithPriority(stream, hipStreamDefault, 0);
}

/* CUDA has no way to give a stream a hardware queue of its own. */
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *stream, uint32_t cuMaskSize,
                                        const uint32_t *cuMask)
{
    (void)stream;
    (void)cuMaskSize;
    (void)cuMask;
    return fail(hipErrorNotSupported);
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    return ON_STREAM(stream, cu.cuStreamDestroy((CUstream)stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    return ON_STREAM(stream, cu.cuStreamSynchronize((CUstream)stream));
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    return ON_STREAM(stream, cu.cuStreamQuery((CUstream)stream));
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned int *flags)
{
    return ON_STREAM(stream, cu.cuStreamGetFlags((CUstream)stream, flags));
}

hipError_t hipStreamGetPriority(hipStream_t stream, int *priority)
{
    return ON_STREAM(stream, cu.cuStreamGetPriority((CUstream)stream, priority));
}

hipError_t hipStreamGetId(hipStream_t stream, unsigned long long *streamId)
{
    return ON_STREAM(stream, cu.cuStreamGetId((CUstream)stream, streamId));
}

/* cuStreamGetDevice came only in CUDA 12.8, and invalidates a capture. */
static CUresult device_of(CUstream stream, CUdevice *device)
{
    CUcontext context = NULL;
    CUresult result = cu.cuStreamGetCtx(stream, &context);
    if (result == CUDA_SUCCESS)
        result = cu.cuCtxPushCurrent(context);
    return result == CUDA_SUCCESS ? context_give_back(true, cu.cuCtxGetDevice(device)) : result;
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *device)
{
    return ON_STREAM(stream, device_of((CUstream)stream, device));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned int flags)
{
    return ON_STREAM(stream, cu.cuStreamWaitEvent((CUstream)stream, (CUevent)event, flags));
}

/* The two callback types differ only in the names of their handle and result types. */
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void *userData,
                                unsigned int flags)
{
    const CUstreamCallback same = (CUstreamCallback)(void (*)(void))callback;
    return ON_STREAM(stream, cu.cuStreamAddCallback((CUstream)stream, same, userData, flags));
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t fn, void *userData)
{
    if (!fn)
        return fail(hipErrorInvalidValue);
    return ON_STREAM(stream, cu.cuLaunchHostFunc((CUstream)stream, fn, userData));
}

/* The driver has no mask, and its "at least" is that of a counter which wraps: the two agree while
 * the word and the value are within 2^31 of each other. */
hipError_t hipStreamWaitValue32(hipStream_t stream, void *ptr, uint32_t value, unsigned int flags,
                                uint32_t mask)
{
    if (flags > hipStreamWaitValueNor)
        return fail(hipErrorInvalidValue);
    if (mask != UINT32_MAX)
        return fail(hipErrorNotSupported);
    return ON_STREAM(stream,
                     cu.cuStreamWaitValue32((CUstream)stream, address_of(ptr), value, flags));
}

hipError_t hipStreamWriteValue32(hipStream_t stream, void *ptr, uint32_t value, unsigned int flags)
{
    (void)flags; /* Reserved in HIP. */
    return ON_STREAM(stream, cu.cuStreamWriteValue32((CUstream)stream, address_of(ptr), value, 0));
}

/* HIP's other flags choose the scope of a fence, and CUDA's is always the system. */
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags)
{
    const unsigned shared = hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
    return WITH_CONTEXT(cu.cuEventCreate((CUevent *)event, flags & shared));
}

hipError_t hipEventCreate(hipEvent_t *event)
{
    return hipEventCreateWithFlags(event, hipEventDefault);
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    return WITH_ANY_CONTEXT(cu.cuEventDestroy((CUevent)event));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    return ON_STREAM(stream, cu.cuEventRecord((CUevent)event, (CUstream)stream));
}

hipError_t hipEventQuery(hipEvent_t event)
{
    return WITH_ANY_CONTEXT(cu.cuEventQuery((CUevent)event));
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return WITH_ANY_CONTEXT(cu.cuEventSynchronize((CUevent)event));
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop)
{
    return WITH_ANY_CONTEXT(cu.cuEventElapsedTime(ms, (CUevent)start, (CUevent)stop));
}

/* Events that remember the stream they were recorded on. */

#include <stdatomic.h>

#include "base/alloc.h"
#include "device/scope.h"

struct event {
    hipEvent_t handle;
    _Atomic(hipStream_t) stream;
};

static struct event *event_of(hipEvent_t event)
{
    return (struct event *)event;
}

hipError_t device_event_create(hipEvent_t *event)
{
    struct event *made = mem_alloc_small(sizeof *made);
    if (!made)
        return hipErrorOutOfMemory;
    const hipError_t error =
        checked(hip.hipEventCreateWithFlags(&made->handle, hipEventDisableTiming));
    if (error == hipSuccess)
        *event = (hipEvent_t)made;
    else
        mem_free(made);
    return error;
}

hipError_t device_event_destroy(hipEvent_t event)
{
    const hipError_t error = checked(hip.hipEventDestroy(event_of(event)->handle));
    mem_free(event); /* Also if HIP refuses, as it does once a reset has destroyed the event. */
    return error;
}

hipError_t device_event_record(hipEvent_t event, hipStream_t stream)
{
    atomic_store_explicit(&event_of(event)->stream, stream, memory_order_relaxed);
    return checked(hip.hipEventRecord(event_of(event)->handle, stream));
}

/* From ROCm 6.2, asking about an event ruins a capture that its stream has begun since. */
static bool would_ruin_capture(struct event *event)
{
    hipStream_t stream = atomic_load_explicit(&event->stream, memory_order_relaxed);
    if (!stream || hip.hipcudaCopyKernel || runtime_version() < HIP_RELEASE(6, 2) ||
        !hip.hipStreamGetCaptureInfo_v2)
        return false;
    /* A stream that has been destroyed gives an error, and is not capturing. */
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    (void)checked(hip.hipStreamGetCaptureInfo_v2(stream, &status, NULL, NULL, NULL, NULL));
    return status != hipStreamCaptureStatusNone;
}

hipError_t device_event_query(hipEvent_t event)
{
    if (would_ruin_capture(event_of(event)))
        return hipErrorNotReady;
    return checked(hip.hipEventQuery(event_of(event)->handle));
}

hipError_t device_event_wait(hipEvent_t event)
{
    if (would_ruin_capture(event_of(event)))
        return hipErrorStreamCaptureUnsupported;
    return checked(hip.hipEventSynchronize(event_of(event)->handle));
}

hipError_t device_stream_wait_event(hipStream_t stream, hipEvent_t event)
{
    return checked(hip.hipStreamWaitEvent(stream, event_of(event)->handle, 0));
}

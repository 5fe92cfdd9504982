/* The calls that only libsluice needs: memory for batches, and work on a user's stream. */

#include "device/scope.h"

hipError_t device_allocate(bool pinned_host, size_t size, void **memory)
{
    if (pinned_host)
        return hip.hipHostMalloc ? checked(hip.hipHostMalloc(memory, size, 0))
                                 : hipErrorNotSupported;
    return hip.hipMalloc ? checked(hip.hipMalloc(memory, size)) : hipErrorNotSupported;
}

hipError_t device_deallocate(bool pinned_host, void *memory)
{
    return checked(pinned_host && hip.hipHostFree ? hip.hipHostFree(memory) : hip.hipFree(memory));
}

hipError_t device_stream_create_plain(hipStream_t *stream)
{
    return checked(hip.hipStreamCreateWithPriority(stream, hipStreamNonBlocking, 0));
}

/* The event is gone before the call returns, so ROCm cannot follow it to a destroyed stream. */
hipError_t device_order_streams(hipStream_t first, hipStream_t second, int second_device)
{
    hipEvent_t event;
    struct device_scope scope;
    hipError_t error = hip.hipStreamWaitEvent ? device_event_create(&event) : hipErrorNotSupported;
    if (error)
        return error;
    error = device_event_record(event, first);
    if (!error && !(error = device_enter(&scope, second_device))) {
        error = checked(hip.hipStreamWaitEvent(second, event, 0));
        device_leave(&scope);
    }
    (void)device_event_destroy(event);
    return error;
}

hipError_t device_enqueue_callback(hipStream_t stream, hipStreamCallback_t callback, void *context)
{
    return checked(hip.hipStreamAddCallback(stream, callback, context, 0));
}

hipError_t device_enqueue_rows(hipStream_t stream, char *to, size_t to_stride, const char *from,
                               size_t from_stride, size_t width, size_t count)
{
    if (count > 1 && hip.hipMemcpy2DAsync && (to_stride | from_stride) <= INT32_MAX)
        return checked(hip.hipMemcpy2DAsync(to, to_stride, from, from_stride, width, count,
                                            hipMemcpyDefault, stream));
    hipError_t error = hipSuccess;
    for (size_t i = 0; !error && i < count; i++)
        error = checked(hip.hipMemcpyAsync(to + i * to_stride, from + i * from_stride, width,
                                           hipMemcpyDefault, stream));
    return error;
}

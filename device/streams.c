/* Streams, events and gates. */

#include <stdatomic.h>
#include <string.h>

#include "device/scope.h"

/* Enough bits for the compute units of any GPU. ROCm ignores those left over. */
#define MASK_WORDS 32

static atomic_bool no_stream_ids;
static atomic_bool no_capture;
static _Atomic enum answer wait_values[DEVICE_MAX];

hipError_t device_stream_create(hipStream_t *stream, enum private_stream kind)
{
    exit_note_device();
    if (kind == PRIVATE_OWN_QUEUE) {
        uint32_t all[MASK_WORDS];
        memset(all, 0xff, sizeof all);
        return hip.hipExtStreamCreateWithCUMask
                   ? checked(hip.hipExtStreamCreateWithCUMask(stream, MASK_WORDS, all))
                   : hipErrorNotSupported;
    }
    int least = 0;
    int greatest = 0;
    const hipError_t error = checked(hip.hipDeviceGetStreamPriorityRange(&least, &greatest));
    if (error != hipSuccess)
        return error;
    return checked(hip.hipStreamCreateWithPriority(stream, hipStreamNonBlocking,
                                                   kind == PRIVATE_HIGH ? greatest : least));
}

hipError_t device_stream_destroy(hipStream_t stream)
{
    /* Otherwise ROCm 6.3, with AMD_DIRECT_DISPATCH=0, keeps a dangling pointer to it, which the
     * program's next use of the null stream follows. */
    (void)device_stream_wait(stream);
    return checked(hip.hipStreamDestroy(stream));
}

hipError_t device_stream_wait(hipStream_t stream)
{
    return checked(hip.hipStreamSynchronize(stream));
}

hipError_t device_event_create(hipEvent_t *event)
{
    return checked(hip.hipEventCreateWithFlags(event, hipEventDisableTiming));
}

hipError_t device_event_destroy(hipEvent_t event)
{
    return checked(hip.hipEventDestroy(event));
}

hipError_t device_event_record(hipEvent_t event, hipStream_t stream)
{
    return checked(hip.hipEventRecord(event, stream));
}

hipError_t device_event_query(hipEvent_t event)
{
    return checked(hip.hipEventQuery(event));
}

hipError_t device_event_wait(hipEvent_t event)
{
    return checked(hip.hipEventSynchronize(event));
}

/* After a fault, CUDA answers every call with it. ROCm ends the process. */
bool device_has_failed(int device)
{
    struct device_scope scope;
    hipEvent_t event;
    hipError_t error = device_enter(&scope, device);
    if (!error) {
        error = device_event_create(&event);
        if (!error)
            (void)device_event_destroy(event);
        device_leave(&scope);
    }
    return error && error != hipErrorOutOfMemory;
}

/* Notes in `absent` that the runtime has the function only in name, which is no failure. */
static hipError_t unless_absent(hipError_t error, atomic_bool *absent)
{
    if (checked(error) != hipErrorNotSupported)
        return error;
    atomic_store(absent, true);
    return hipSuccess;
}

/* Early ROCm 5 fails the question for the null stream, which never captures. */
static bool is_null_streams_refusal(hipError_t error)
{
    if (error == hipErrorStreamCaptureImplicit)
        return runtime_version() < HIP_RELEASE(5, 2);
    return error == hipErrorUnknown && runtime_version() < HIP_RELEASE(6, 0);
}

static hipError_t describe_capture(hipStream_t stream, struct stream_info *info)
{
    if (!hip.hipStreamGetCaptureInfo_v2 || atomic_load(&no_capture))
        return hipSuccess;
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    unsigned long long id = 0;
    const hipError_t error = unless_absent(
        hip.hipStreamGetCaptureInfo_v2(stream, &status, &id, &info->graph, NULL, NULL),
        &no_capture);
    if (!stream && is_null_streams_refusal(error))
        return hipSuccess;
    info->capturing = status == hipStreamCaptureStatusActive;
    info->capture_id = id;
    if (error == hipSuccess && status == hipStreamCaptureStatusInvalidated)
        return hipErrorStreamCaptureInvalidated;
    return error;
}

static hipError_t describe_device(hipStream_t stream, struct stream_info *info)
{
    if (device_stream_is_default(stream) || runtime_device_count() == 1)
        return scope_device(&info->device);
    if (hip.hipStreamGetDevice) {
        const hipError_t error = checked(hip.hipStreamGetDevice(stream, &info->device));
        if (error != hipErrorNotSupported)
            return error;
    }
    if (!hip.hipGetStreamDeviceId)
        return scope_device(&info->device);
    info->device = hip.hipGetStreamDeviceId(stream);
    return checked(info->device < 0 ? hipErrorInvalidHandle : hipSuccess);
}

static hipError_t describe_id(hipStream_t stream, struct stream_info *info)
{
    /* On CUDA, asking a capturing stream for its id invalidates the capture. */
    if (info->capturing || !hip.hipStreamGetId || atomic_load(&no_stream_ids))
        return hipSuccess;
    unsigned long long id = 0;
    const hipError_t error = hip.hipStreamGetId(stream, &id);
    info->has_id = error == hipSuccess;
    info->id = id;
    return unless_absent(error, &no_stream_ids);
}

hipError_t device_enter_stream(struct device_scope *scope, hipStream_t stream,
                               struct stream_info *info)
{
    *info = (struct stream_info){0};
    /* The current device gives the null stream its meaning. */
    hipError_t error = device_enter(scope, DEVICE_CURRENT);
    if (error)
        return error;
    info->takes_no_work =
        stream == hipStreamPerThread && table_is_rocm() && runtime_version() < HIP_RELEASE(5, 3);
    error = describe_capture(stream, info);
    if (!error)
        error = describe_device(stream, info);
    if (!error)
        error = describe_id(stream, info);
    if (!error)
        error = scope_switch(scope, info->device);
    if (error)
        device_leave(scope);
    return error;
}

void device_stream_finish(hipStream_t stream, const struct stream_info *info)
{
    struct device_scope scope;
    struct stream_info now;
    if (hip.hipcudaCopyKernel || device_enter_stream(&scope, stream, &now))
        return;
    if (!now.capturing && (!now.has_id || !info->has_id || now.id == info->id))
        (void)device_stream_wait(stream);
    device_leave(&scope);
}

bool device_has_wait_values(void)
{
    int device = 0;
    if (!hip.hipStreamWaitValue32 || scope_device(&device) != hipSuccess)
        return false;
    if (atomic_load(&wait_values[device]) == UNKNOWN) {
        int can = 0;
        const hipError_t error = checked(
            hip.hipDeviceGetAttribute(&can, hipDeviceAttributeCanUseStreamWaitValue, device));
        if (error != hipSuccess && error != hipErrorNotSupported)
            return false;
        atomic_store(&wait_values[device], error == hipSuccess && can ? YES : NO);
    }
    return atomic_load(&wait_values[device]) == YES;
}

/* Runtimes that advertise wait-values and then refuse them do so with all sorts of errors. */
static hipError_t gate_result(hipError_t error)
{
    return checked(error) && error != hipErrorOutOfMemory ? hipErrorNotSupported : error;
}

hipError_t device_gate_create(struct gate *gate)
{
    void *signal = NULL;
    const hipError_t error =
        gate_result(hip.hipExtMallocWithFlags(&signal, sizeof(uint64_t), hipMallocSignalMemory));
    gate->word = NULL;
    if (error != hipSuccess)
        return error;
    /* ROCm starts a signal at 1, and may compare all 64 bits of it. */
    gate->word = signal;
    atomic_store(&gate->word[0], 0);
    atomic_store(&gate->word[1], 0);
    return hipSuccess;
}

hipError_t device_gate_destroy(const struct gate *gate)
{
    return checked(hip.hipFree((void *)gate->word));
}

hipError_t device_enqueue_gate(hipStream_t stream, const struct gate *gate, uint32_t ticket)
{
    return gate_result(hip.hipStreamWaitValue32(stream, (void *)gate->word, ticket,
                                                hipStreamWaitValueGte, UINT32_MAX));
}

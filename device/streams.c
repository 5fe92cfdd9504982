/* Streams and gates. */

#include <stdatomic.h>

#include "device/scope.h"

/* hipStreamLegacy, which the headers of ROCm 5 lack. */
#define LEGACY_STREAM ((hipStream_t)1)

static atomic_bool no_stream_ids;
static atomic_bool no_capture;
static _Atomic enum answer wait_values[DEVICE_MAX];

hipError_t device_stream_create(hipStream_t *stream)
{
    int least = 0;
    int greatest = 0;
    const hipError_t error = checked(hip.hipDeviceGetStreamPriorityRange(&least, &greatest));
    if (error != hipSuccess)
        return error;
    return checked(hip.hipStreamCreateWithPriority(stream, hipStreamNonBlocking, greatest));
}

hipError_t device_stream_destroy(hipStream_t stream)
{
    return checked(hip.hipStreamDestroy(stream));
}

hipError_t device_stream_wait(hipStream_t stream)
{
    return checked(hip.hipStreamSynchronize(stream));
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
    /* ROCm 6 takes the legacy handle for a pointer in both queries. */
    const bool current = !stream || stream == LEGACY_STREAM || stream == hipStreamPerThread;
    if (current || runtime_device_count() == 1)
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

hipError_t device_stream_describe(hipStream_t stream, struct stream_info *info)
{
    *info = (struct stream_info){0};
    hipError_t error = describe_capture(stream, info);
    if (error == hipSuccess)
        error = describe_device(stream, info);
    if (error == hipSuccess)
        error = describe_id(stream, info);
    return error == hipSuccess && info->device >= DEVICE_MAX ? hipErrorInvalidDevice : error;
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

hipError_t device_gate_create(struct gate *gate)
{
    void *signal = NULL;
    const hipError_t error =
        checked(hip.hipExtMallocWithFlags(&signal, sizeof(uint64_t), hipMallocSignalMemory));
    gate->word = NULL;
    if (error != hipSuccess)
        return error;
    /* ROCm starts a signal at 1, and may compare all 64 bits of it. */
    gate->word = signal;
    atomic_store(&gate->word[0], 0);
    atomic_store(&gate->word[1], 0);
    return hipSuccess;
}

hipError_t device_gate_destroy(struct gate *gate)
{
    const hipError_t error = gate->word ? checked(hip.hipFree((void *)gate->word)) : hipSuccess;
    if (error == hipSuccess)
        gate->word = NULL;
    return error;
}

hipError_t device_enqueue_gate(hipStream_t stream, const struct gate *gate, uint32_t ticket)
{
    if (!hip.hipStreamWaitValue32)
        return hipErrorNotSupported;
    return checked(hip.hipStreamWaitValue32(stream, (void *)gate->word, ticket,
                                            hipStreamWaitValueGte, UINT32_MAX));
}

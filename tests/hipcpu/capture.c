#include "fixtures.h"

static hipStream_t capturing(hipStreamCaptureMode mode)
{
    hipStream_t stream;
    ASSERT_HIP(hipStreamCreate(&stream));
    ASSERT_HIP(hipStreamBeginCapture(stream, mode));
    return stream;
}

static hipError_t end(hipStream_t stream)
{
    hipGraph_t graph;
    const hipError_t error = hipStreamEndCapture(stream, &graph);
    ASSERT_EQ(graph != NULL, error == hipSuccess);
    return error;
}

static void assert_invalidated(hipStream_t stream)
{
    hipStreamCaptureStatus status;
    ASSERT_HIP(hipStreamIsCapturing(stream, &status));
    ASSERT_EQ(status, hipStreamCaptureStatusInvalidated);
    ASSERT_EQ(hipLaunchHostFunc(stream, count_up, NULL), hipErrorStreamCaptureInvalidated);
    ASSERT_EQ(end(stream), hipErrorStreamCaptureInvalidated);
    ASSERT_HIP(hipStreamSynchronize(stream));
}

Test(capture, waiting_in_any_way_invalidates_it)
{
    void *word;
    ASSERT_HIP(hipExtMallocWithFlags(&word, sizeof(uint64_t), hipMallocSignalMemory));
    hipStream_t stream = capturing(hipStreamCaptureModeRelaxed);
    ASSERT_EQ(hipStreamWaitValue32(stream, word, 0, 0, 1), hipErrorStreamCaptureUnsupported);
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeRelaxed);
    ASSERT_EQ(hipStreamQuery(stream), hipErrorStreamCaptureUnsupported);
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeRelaxed);
    ASSERT_EQ(hipDeviceSynchronize(), hipErrorStreamCaptureUnsupported);
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeRelaxed);
    hipEvent_t event = new_event();
    ASSERT_HIP(hipEventRecord(event, stream));
    ASSERT_EQ(hipEventSynchronize(event), hipErrorCapturedEvent);
    assert_invalidated(stream);
}

static bool allocates(unsigned index, void *unused)
{
    (void)index;
    (void)unused;
    void *memory;
    return hipMalloc(&memory, 1) == hipSuccess;
}

Test(capture, its_mode_decides_which_threads_may_allocate)
{
    hipStream_t stream = capturing(hipStreamCaptureModeGlobal);
    ASSERT_EQ(failures_on_threads(1, allocates, NULL), 1);
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeThreadLocal);
    ASSERT_EQ(failures_on_threads(1, allocates, NULL), 0);
    cr_assert_not(allocates(0, NULL));
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeRelaxed);
    cr_assert(allocates(0, NULL));
    ASSERT_HIP(end(stream));
}

Test(capture, a_relaxed_thread_may_allocate_during_a_global_one)
{
    hipStream_t stream = capturing(hipStreamCaptureModeGlobal);
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    ASSERT_HIP(hipThreadExchangeStreamCaptureMode(&mode));
    ASSERT_EQ(mode, hipStreamCaptureModeGlobal);
    ASSERT_HIP(hipHostFree(new_pinned_memory(1)));
    ASSERT_HIP(end(stream));
}

Test(capture, the_null_stream_is_unusable_while_a_blocking_stream_captures)
{
    void *device = new_device_memory(1);
    ASSERT_EQ(hipStreamBeginCapture(NULL, hipStreamCaptureModeGlobal),
              hipErrorStreamCaptureUnsupported);
    hipStream_t stream = capturing(hipStreamCaptureModeRelaxed);
    hipStreamCaptureStatus status;
    ASSERT_EQ(hipStreamIsCapturing(NULL, &status), hipErrorStreamCaptureImplicit);
    ASSERT_HIP(hipMemsetAsync(device, 0, 1, stream));
    ASSERT_EQ(hipMemsetAsync(device, 0, 1, NULL), hipErrorStreamCaptureImplicit);
    assert_invalidated(stream);
}

static void link_streams(hipStream_t from, hipStream_t to, hipError_t expected)
{
    hipEvent_t event = new_event();
    ASSERT_HIP(hipEventRecord(event, from));
    ASSERT_EQ(hipStreamWaitEvent(to, event, 0), expected);
}

Test(capture, a_branch_shares_its_id_and_has_to_be_joined)
{
    for (int join = 0; join < 2; join++) {
        hipStream_t origin = capturing(hipStreamCaptureModeGlobal);
        hipStream_t branch = test_stream_create();
        ASSERT_HIP(hipLaunchHostFunc(origin, count_up, NULL));
        link_streams(origin, branch, hipSuccess);
        ASSERT_HIP(hipLaunchHostFunc(branch, count_up, NULL));
        if (join)
            link_streams(branch, origin, hipSuccess);

        hipStreamCaptureStatus status;
        unsigned long long ids[2];
        ASSERT_HIP(hipStreamGetCaptureInfo(origin, &status, &ids[0]));
        ASSERT_HIP(hipStreamGetCaptureInfo(branch, &status, &ids[1]));
        ASSERT_EQ(ids[0], ids[1]);
        ASSERT_EQ(end(origin), join ? hipSuccess : hipErrorStreamCaptureUnjoined);
        ASSERT_HIP(hipStreamQuery(branch));
    }
}

Test(capture, it_cannot_wait_for_outside_work_or_another_capture)
{
    hipStream_t stream = capturing(hipStreamCaptureModeRelaxed);
    link_streams(test_stream_create(), stream, hipErrorStreamCaptureIsolation);
    assert_invalidated(stream);

    stream = capturing(hipStreamCaptureModeRelaxed);
    link_streams(capturing(hipStreamCaptureModeRelaxed), stream, hipErrorStreamCaptureMerge);
    assert_invalidated(stream);
}

static hipStream_t capturing_after_record(const char *version, hipEvent_t *event)
{
    set_control("HIPCPU_VERSION", version);
    hipStream_t stream = test_stream_create();
    *event = new_event();
    ASSERT_HIP(hipEventRecord(*event, stream));
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    return stream;
}

Test(capture, earlier_events_and_unrelated_sets_are_allowed_before_rocm_6_2)
{
    hipEvent_t event;
    hipStream_t stream = capturing_after_record("60100000", &event);
    ASSERT_HIP(hipEventQuery(event));
    ASSERT_HIP(hipMemset(new_device_memory(1), 0, 1));
    ASSERT_HIP(end(stream));
}

Test(capture, earlier_events_and_unrelated_sets_invalidate_it_from_rocm_6_2)
{
    hipEvent_t event;
    hipStream_t stream = capturing_after_record("60200000", &event);
    ASSERT_EQ(hipStreamWaitEvent(NULL, event, 0), hipErrorStreamCaptureIsolation);
    ASSERT_EQ(hipEventQuery(event), hipErrorCapturedEvent);
    assert_invalidated(stream);
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    ASSERT_EQ(hipMemset(new_device_memory(1), 0, 1), hipErrorStreamCaptureImplicit);
    assert_invalidated(stream);
}

static bool cannot_end(unsigned index, void *stream)
{
    (void)index;
    hipGraph_t graph;
    return hipStreamEndCapture(stream, &graph) == hipErrorStreamCaptureWrongThread;
}

Test(capture, it_ends_on_its_own_thread_or_with_its_stream)
{
    hipStream_t stream = capturing(hipStreamCaptureModeGlobal);
    ASSERT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipErrorIllegalState);
    ASSERT_EQ(failures_on_threads(1, cannot_end, stream), 0);
    ASSERT_HIP(hipStreamDestroy(stream));
    ASSERT_EQ(hipcpuLiveObjects(), 0);
    cr_assert(allocates(0, NULL));
}

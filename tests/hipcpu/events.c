#include <unistd.h>

#include "fixtures.h"

Test(events, a_wait_is_for_the_record_at_the_time_of_the_call)
{
    hipStream_t first = test_stream_create();
    hipStream_t second = test_stream_create();
    hipEvent_t event = new_event();
    ASSERT_HIP(hipEventQuery(event));
    struct blocker blocker;
    block_stream(&blocker, first);
    ASSERT_HIP(hipEventRecord(event, first));
    ASSERT_HIP(hipStreamWaitEvent(second, event, 0));
    ASSERT_EQ(hipEventQuery(event), hipErrorNotReady);

    ASSERT_HIP(hipEventRecord(event, NULL));
    ASSERT_HIP(hipEventSynchronize(event));
    ASSERT_HIP(hipEventDestroy(event));
    ASSERT_EQ(hipStreamQuery(second), hipErrorNotReady);
    blocker_release(&blocker);
    ASSERT_HIP(hipStreamSynchronize(second));
    ASSERT_EQ(hipEventQuery(event), hipErrorInvalidHandle);
}

Test(events, they_carry_a_byte_through_many_streams)
{
    enum {
        STREAMS = 64
    };
    char *device = new_device_memory(STREAMS + 1);
    hipEvent_t event = new_event();
    hipStream_t first = test_stream_create();
    struct blocker blocker;
    block_stream(&blocker, first);
    ASSERT_HIP(hipMemsetAsync(device, 42, 1, first));
    ASSERT_HIP(hipEventRecord(event, first));
    for (int i = 0; i < STREAMS; i++) {
        hipStream_t stream = test_stream_create();
        ASSERT_HIP(hipStreamWaitEvent(stream, event, 0));
        ASSERT_HIP(hipMemcpyDtoDAsync(device + i + 1, device + i, 1, stream));
        ASSERT_HIP(hipEventRecord(event, stream));
    }
    assert_waits_for(&blocker, (hipError_t(*)(void *))hipEventSynchronize, event);
    ASSERT_EQ(byte_at(device, STREAMS), 42);
}

Test(events, elapsed_time_is_taken_when_the_stream_passes)
{
    hipEvent_t start = new_event();
    hipEvent_t stop = new_event();
    float ms = 0;
    ASSERT_EQ(hipEventElapsedTime(&ms, start, stop), hipErrorInvalidHandle);
    struct blocker blocker;
    ASSERT_HIP(hipEventRecord(start, NULL));
    block_stream(&blocker, NULL);
    ASSERT_HIP(hipEventRecord(stop, NULL));
    ASSERT_EQ(hipEventElapsedTime(&ms, start, stop), hipErrorNotReady);
    usleep(5000);
    blocker_release(&blocker);
    ASSERT_HIP(hipEventSynchronize(stop));
    ASSERT_HIP(hipEventElapsedTime(&ms, start, stop));
    cr_assert(ms >= 5 && ms < 60000);

    ASSERT_HIP(hipEventCreateWithFlags(&stop, hipEventDisableTiming));
    ASSERT_HIP(hipEventRecord(stop, NULL));
    ASSERT_EQ(hipEventElapsedTime(&ms, start, stop), hipErrorInvalidHandle);
}

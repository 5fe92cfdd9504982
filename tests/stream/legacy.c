/* hipStreamLegacy is another name for the null stream, but many of ROCm's calls dereference it. */

#include "tests/stream/fixture.h"

#define LEGACY ((hipStream_t)1)
#define PART (SIZE / 4)

/* Each operation copies what the one before it left. */
static void relay_on(const hipStream_t streams[4])
{
    struct stream_io ios[3];
    hipFileIOEvents_t event = {0};
    ssize_t flushed = RESULT_UNSET;
    const hipFileIOParams_t requests[] = {expected_read(&file, &buffer, PART, 1, 0),
                                          expected_write(&file, &buffer, PART, 2 * PART, 0)};
    ASSERT_OK(enqueue_request(&requests[0], &ios[0], streams[0]));
    ASSERT_OK(enqueue_request(&requests[1], &ios[1], streams[1]));
    memcpy(buffer.expected + PART, buffer.expected, PART);
    const hipFileIOParams_t back = read_request(file.handle, buffer.base, PART, 2 * PART, PART);
    ASSERT_OK(hipFileExtBatchAsync(1, &back, &event, 0, streams[2]));
    ASSERT_OK(hipFileExtSyncAsync(file.handle, &flushed, streams[3]));
    ASSERT_HIP(hipStreamSynchronize(NULL));
    ASSERT_EQ(ios[0].result, PART);
    ASSERT_EQ(ios[1].result, PART);
    ASSERT_EQ(event.ret, PART);
    ASSERT_EQ(flushed, 0);
    check_both();
}

Test(legacy, operations_of_each_kind_follow_one_another)
{
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
        set_up(kind);
        relay_on((hipStream_t[]){LEGACY, LEGACY, LEGACY, LEGACY});
        tear_down();
    }
    ASSERT_OK(hipFileDriverClose());
}

Test(legacy, they_keep_their_order_with_the_null_stream_and_blocking_streams)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    hipStream_t blocking;
    ASSERT_HIP(hipStreamCreate(&blocking));
    relay_on((hipStream_t[]){NULL, LEGACY, NULL, LEGACY});
    test_buffer_refill(&buffer);
    relay_on((hipStream_t[]){LEGACY, blocking, LEGACY, NULL});
    test_stream_destroy(blocking);
    tear_down();
}

/* Ordering at its hardest: many streams and threads on one hardware queue, with the least staging.
 */

#include "tests/stream/fixture.h"

#define STREAMS 64
#define THREADS 4
#define SHARE (SIZE / THREADS)

/* Stream i reads what stream i - 1 wrote, adds one, and writes it back. */
static void run_linked_streams(unsigned flags)
{
    const size_t size = 40001;
    hipStream_t streams[STREAMS];
    hipEvent_t done[STREAMS];
    struct stream_io ios[STREAMS][2];
    struct blocker blocker;
    set_up(IN_DEVICE);
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = test_stream_create();
        ASSERT_HIP(hipEventCreateWithFlags(&done[i], hipEventDisableTiming));
        ASSERT_OK(hipFileStreamRegister(streams[i], flags));
    }
    /* A GPU's queue would fill up behind a blocker. */
    block_stream(&blocker, streams[0]);
    if (!on_cpu_runtime())
        blocker_release(&blocker);
    for (size_t i = 0; i < STREAMS; i++) {
        const size_t at = i % 2 * SIZE / 2;
        ios[i][0] = ios[i][1] = (struct stream_io){size, 511, (hoff_t)at, 0};
        if (i > 0)
            ASSERT_HIP(hipStreamWaitEvent(streams[i], done[i - 1], 0));
        ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[i][0], streams[i]));
        launch_add(buffer.base + at, buffer.base + at, size, 1, streams[i]);
        ASSERT_OK(enqueue_write(file.handle, buffer.base, &ios[i][1], streams[i]));
        ASSERT_HIP(hipEventRecord(done[i], streams[i]));
    }
    add_to_model(buffer.expected, file.expected + 511, size, STREAMS - 1);
    add_to_model(buffer.expected + SIZE / 2, file.expected + 511, size, STREAMS);
    test_file_expect(&file, 511, buffer.expected + SIZE / 2, size);
    blocker_finish(&blocker, streams[STREAMS - 1]);
    for (size_t i = 0; i < STREAMS; i++) {
        ASSERT_EQ(ios[i][0].result, size);
        ASSERT_EQ(ios[i][1].result, size);
        ASSERT_OK(hipFileStreamDeregister(streams[i]));
        ASSERT_HIP(hipEventDestroy(done[i]));
        test_stream_destroy(streams[i]);
    }
    tear_down();
}

Test(crowds, sixty_four_streams_linked_by_events_keep_their_order)
{
    use_small_chunks();
    run_linked_streams(0);
    run_linked_streams(ALL_FIXED);
}

Test(crowds, streams_that_read_ahead_cannot_starve_the_one_they_wait_for)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    hipStream_t waiters[8];
    struct stream_io ios[COUNT_OF(waiters) + 1];
    const size_t each = SIZE / COUNT_OF(ios);
    struct blocker blocker;
    hipEvent_t start;
    ASSERT_HIP(hipEventCreateWithFlags(&start, hipEventDisableTiming));
    block_stream(&blocker, stream);
    ASSERT_HIP(hipEventRecord(start, stream));
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = test_stream_create();
        ASSERT_OK(hipFileStreamRegister(waiters[i], ALL_FIXED));
        ASSERT_OK(hipFileExtStreamSetReadAhead(waiters[i], true));
        ASSERT_HIP(hipStreamWaitEvent(waiters[i], start, 0));
        const hipFileIOParams_t request = expected_read(&file, &buffer, each, i, i * each);
        ASSERT_OK(enqueue_request(&request, &ios[i], waiters[i]));
    }
    /* They hold all of staging until the blocker goes, and that waits for these. */
    const size_t last = COUNT_OF(waiters) * each;
    for (enum test_path path = VIA_SYNC; path <= VIA_BATCH; path++)
        ASSERT_EQ(transfer(path, expected_read(&file, &buffer, each, path, last)), each);
    blocker_finish(&blocker, stream);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        test_stream_destroy(waiters[i]);
        ASSERT_EQ(ios[i].result, each);
    }
    ASSERT_HIP(hipEventDestroy(start));
    tear_down();
}

/* It peeks ahead of the stream, which a real program must not do. */
__attribute__((no_sanitize("thread"))) static void await_result(const volatile ssize_t *result)
{
    while (*result == RESULT_UNSET)
        usleep(20);
}

Test(crowds, staging_is_not_taken_from_a_stream_whose_last_copy_has_yet_to_run)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    struct fake_file *slow = fake_file_create(4096);
    for (size_t round = 1; round <= 8; round++) {
        /* A stream that has waited for long is slow to see its gate open. */
        struct stream_io io = {.size = 4096, .buffer_offset = (hoff_t)(round * 4096)};
        const hipFileIOParams_t hungry = expected_read(&file, &buffer, SHARE, round, SHARE);
        fake_file_stall(slow);
        ASSERT_OK(enqueue_read(fake_file_handle(slow), buffer.base, &io, stream));
        linger();
        fake_file_resume(slow);
        await_result(&io.result);
        ASSERT_EQ(transfer(VIA_SYNC, hungry), SHARE);
        memcpy(buffer.expected + round * 4096, fake_file_bytes(slow), 4096);
        check_both();
    }
    fake_file_destroy(slow);
    tear_down();
}

Test(crowds, the_null_stream_orders_io_with_blocking_streams)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    hipStream_t blocking;
    ASSERT_HIP(hipStreamCreate(&blocking));
    struct stream_io ios[8][2];
    for (size_t i = 0; i < COUNT_OF(ios); i++) {
        hipStream_t first = i % 2 ? blocking : NULL;
        hipStream_t second = i % 2 ? NULL : blocking;
        ios[i][0] = ios[i][1] = (struct stream_io){.size = SHARE, .file_offset = 1};
        ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[i][0], first));
        launch_add(buffer.base, buffer.base, SHARE, 1, second);
        ASSERT_OK(enqueue_write(file.handle, buffer.base, &ios[i][1], first));
    }
    ASSERT_HIP(hipDeviceSynchronize());
    add_to_model(buffer.expected, file.expected + 1, SHARE, COUNT_OF(ios));
    test_file_expect(&file, 1, buffer.expected, SHARE);
    test_stream_destroy(blocking);
    tear_down();
}

enum {
    ROUNDS = 6
};

/* Adds one to its share of the file, ROUNDS times. */
static bool count_up_share(unsigned index, void *on)
{
    const size_t at = index * SHARE;
    struct stream_io ios[ROUNDS][2];
    bool passed = true;
    for (size_t i = 0; i < ROUNDS; i++) {
        ios[i][0] = ios[i][1] = (struct stream_io){SHARE - 1, (hoff_t)at + 1, (hoff_t)at, 0};
        passed &= enqueue_read(file.handle, buffer.base, &ios[i][0], on).err == hipFileSuccess;
        launch_add(buffer.base + at, buffer.base + at, SHARE - 1, 1, on);
        passed &= enqueue_write(file.handle, buffer.base, &ios[i][1], on).err == hipFileSuccess;
    }
    passed &= hipStreamSynchronize(on) == hipSuccess;
    for (size_t i = 0; i < ROUNDS; i++)
        passed &= ios[i][0].result == SHARE - 1 && ios[i][1].result == SHARE - 1;
    return passed;
}

static void count_up_on_threads(hipStream_t on)
{
    ASSERT_EQ(failures_on_threads(THREADS, count_up_share, on), 0);
    for (size_t at = 0; at < SIZE; at += SHARE) {
        add_to_model(buffer.expected + at, file.expected + at + 1, SHARE - 1, ROUNDS);
        test_file_expect(&file, at + 1, buffer.expected + at, SHARE - 1);
    }
    check_both();
}

Test(crowds, several_threads_enqueue_on_one_stream)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    count_up_on_threads(stream);
    count_up_on_threads(NULL);
    tear_down();
}

Test(crowds, each_thread_has_its_own_per_thread_stream_and_later_threads_do_too)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    count_up_on_threads(hipStreamPerThread);
    count_up_on_threads(hipStreamPerThread);
    tear_down();
}

Test(crowds, a_stream_may_be_destroyed_with_io_queued)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    struct stream_io ios[32];
    const size_t each = SIZE / COUNT_OF(ios);
    for (size_t i = 0; i < COUNT_OF(ios); i++) {
        hipStream_t brief = test_stream_create();
        const hipFileIOParams_t request =
            i % 2 ? expected_read(&file, &buffer, each, i * each, i * each)
                  : expected_write(&file, &buffer, each, i * each, i * each);
        ASSERT_OK(enqueue_request(&request, &ios[i], brief));
        ASSERT_HIP(hipStreamDestroy(brief));
    }
    ASSERT_HIP(hipDeviceSynchronize());
    for (size_t i = 0; i < COUNT_OF(ios); i++)
        ASSERT_EQ(ios[i].result, each);
    tear_down();
}

/* Cancel, Destroy, timeouts and the last Close, with requests that cannot finish. */

#include "tests/support/support.h"

#include <pthread.h>

#define COUNT 200
#define EACH (4 * KIB)

static struct fake_file *file;
static struct test_buffer buffer;
static hipFileBatchHandle_t batch;
static hipFileIOEvents_t events[COUNT];

static void submit_all(hipFileHandle_t handle, hipFileOpcode_t opcode)
{
    hipFileIOParams_t requests[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        const hoff_t at = (hoff_t)(i * EACH);
        requests[i] = read_request(handle, buffer.base, EACH, at, at);
        requests[i].opcode = opcode;
        requests[i].cookie = (void *)(i * EACH);
    }
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
}

static void submit_stalled(enum test_memory kind, hipFileOpcode_t opcode)
{
    file = fake_file_create(COUNT * EACH);
    buffer = test_buffer_create(kind, COUNT * EACH);
    batch = test_batch_create(COUNT);
    fake_file_stall(file);
    submit_all(fake_file_handle(file), opcode);
}

/* Closing waits for calls that the library has given up on, so a late copy would show. */
static void tear_down(void)
{
    fake_file_resume(file);
    ASSERT_OK(hipFileDriverClose());
    test_buffer_check_and_destroy(&buffer);
    fake_file_destroy(file);
}

static unsigned count_status(hipFileStatus_t status)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT; i++)
        count += events[i].status == status;
    return count;
}

/* Every request has one event, and each that is complete has read its part of `source`. */
static void expect_completed_reads(const unsigned char *source)
{
    bool seen[COUNT] = {false};
    for (size_t i = 0; i < COUNT; i++) {
        const size_t at = (uintptr_t)events[i].cookie;
        cr_assert_not(seen[at / EACH]);
        seen[at / EACH] = true;
        if (events[i].status == hipFileComplete)
            memcpy(buffer.expected + at, source + at, EACH);
    }
    ASSERT_EQ(count_status(hipFileComplete) + count_status(hipFileCanceled), COUNT);
}

Test(cancel, staged_reads_are_reported_at_once_and_their_buffer_is_never_touched)
{
    submit_stalled(IN_DEVICE, hipFileBatchRead);
    fake_file_await_running(file, 1);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, COUNT, events);
    ASSERT_EQ(count_status(hipFileCanceled), COUNT);
    tear_down();
}

Test(cancel, the_batch_takes_new_requests_while_cancelled_ones_are_still_stalled)
{
    submit_stalled(IN_DEVICE, hipFileBatchRead);
    fake_file_await_running(file, 1);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, COUNT, events);
    struct test_file other = test_file_create(COUNT * EACH, O_RDONLY | O_DIRECT);
    submit_all(other.handle, hipFileBatchRead);
    collect_events(batch, COUNT, events);
    assert_all_complete(events, COUNT, EACH);
    expect_completed_reads(other.expected);
    test_file_destroy(&other);
    tear_down();
}

/* With the pool's sixteen calls for one file stalled, every other request is still queued. */
static void cancel_with_sixteen_running(void)
{
    fake_file_await_running(file, 16);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, COUNT - 16, events);
    linger();
    ASSERT_EQ(poll_events(batch, 16, events + COUNT - 16), 0);
    fake_file_resume(file);
    collect_events(batch, 16, events + COUNT - 16);
    ASSERT_EQ(count_status(hipFileCanceled), COUNT - 16);
    assert_all_complete(events + COUNT - 16, 16, EACH);
}

Test(cancel, reads_into_host_memory_that_have_begun_give_their_real_result)
{
    submit_stalled(IN_HOST, hipFileBatchRead);
    cancel_with_sixteen_running();
    expect_completed_reads(fake_file_bytes(file));
    tear_down();
}

Test(cancel, writes_that_have_begun_give_their_real_result_and_cancelled_ones_write_nothing)
{
    submit_stalled(IN_DEVICE, hipFileBatchWrite);
    cancel_with_sixteen_running();
    for (size_t i = 0; i < COUNT; i++) {
        const size_t at = (uintptr_t)events[i].cookie;
        const bool written = memcmp(fake_file_bytes(file) + at, buffer.expected + at, EACH) == 0;
        ASSERT_EQ(written, events[i].status == hipFileComplete);
    }
    tear_down();
}

Test(cancel, reads_that_wait_for_their_copy_are_dropped_or_delivered_as_reported)
{
    /* With one queue for each priority, the blocker holds up the library's copies. */
    setenv("HIPCPU_QUEUES", "1", 1);
    submit_stalled(IN_DEVICE, hipFileBatchRead);
    hipStream_t urgent = test_stream_create_urgent();
    struct blocker blocker;
    block_stream(&blocker, urgent);
    fake_file_allow(file, 1);
    linger();
    fake_file_resume(file);
    fake_file_await_moved(file, 16 * EACH);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    blocker_finish(&blocker, urgent);
    collect_events(batch, COUNT, events);
    expect_completed_reads(fake_file_bytes(file));
    test_stream_destroy(urgent);
    tear_down();
}

Test(cancel, a_write_cancelled_during_its_copy_does_not_queue_behind_a_stalled_file)
{
    setenv("HIPCPU_QUEUES", "1", 1);
    submit_stalled(IN_HOST, hipFileBatchWrite);
    fake_file_await_running(file, 16);
    struct test_buffer source = test_buffer_create(IN_DEVICE, EACH);
    hipFileIOParams_t request = write_request(fake_file_handle(file), source.base, EACH, 0, 0);
    hipFileBatchHandle_t other = test_batch_create(1);
    hipStream_t urgent = test_stream_create_urgent();
    struct blocker blocker;
    block_stream(&blocker, urgent);
    ASSERT_OK(hipFileBatchIOSubmit(other, 1, &request, 0));
    linger();
    ASSERT_OK(hipFileBatchIOCancel(other));
    blocker_finish(&blocker, urgent);
    collect_events(other, 1, events);
    ASSERT_EQ(events[0].status, hipFileCanceled);
    test_stream_destroy(urgent);
    test_buffer_destroy(&source);
    tear_down();
}

Test(cancel, racing_with_completion_gives_one_true_event_each)
{
    struct test_file real = test_file_create(COUNT * EACH, O_RDONLY | O_DIRECT);
    batch = test_batch_create(COUNT);
    for (unsigned round = 0; round < 8; round++) {
        buffer = test_buffer_create(round % 2 ? IN_HOST : IN_DEVICE, COUNT * EACH);
        const unsigned early = round / 2 * 40;
        submit_all(real.handle, hipFileBatchRead);
        if (early)
            collect_events(batch, early, events);
        ASSERT_OK(hipFileBatchIOCancel(batch));
        collect_events(batch, COUNT - early, events + early);
        expect_completed_reads(real.expected);
        test_buffer_check_and_destroy(&buffer);
    }
    hipFileBatchIODestroy(batch);
    test_file_destroy(&real);
}

static void cancel_a_large_read(enum test_memory kind)
{
    use_small_chunks();
    file = fake_file_create(COUNT * EACH);
    buffer = test_buffer_create(kind, COUNT * EACH);
    batch = test_batch_create(1);
    hipFileIOParams_t request =
        read_request(fake_file_handle(file), buffer.base, COUNT * EACH, 0, 0);
    fake_file_stall(file);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    fake_file_allow(file, 5);
    while (fake_file_calls(file).reads <= 5)
        linger();
    ASSERT_OK(hipFileBatchIOCancel(batch));
    if (kind == IN_HOST) {
        /* A stalled call still has the user's memory. */
        linger();
        ASSERT_EQ(poll_events(batch, 1, events), 0);
        fake_file_resume(file);
    }
    collect_events(batch, 1, events);
    ASSERT_EQ(events[0].status, hipFileCanceled);
    test_buffer_refill(&buffer);
    fake_file_resume(file);
    linger();
    cr_assert_lt(fake_file_calls(file).bytes, COUNT * EACH);
    tear_down();
}

Test(cancel, a_large_read_stops_short_and_is_reported_once_its_buffer_is_safe)
{
    cancel_a_large_read(IN_DEVICE);
    cancel_a_large_read(IN_HOST);
}

Test(cancel, destroy_does_not_wait_for_stalled_reads_into_staging)
{
    submit_stalled(IN_DEVICE, hipFileBatchRead);
    fake_file_await_running(file, 1);
    hipFileBatchIODestroy(batch);
    tear_down();
}

static void *resume_later(void *argument)
{
    linger();
    linger();
    fake_file_resume(argument);
    return NULL;
}

static void assert_waits_for_host_reads(void (*end)(void))
{
    submit_stalled(IN_HOST, hipFileBatchRead);
    fake_file_await_running(file, 1);
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, resume_later, file), 0);
    end();
    ASSERT_EQ(fake_file_calls(file).running, 0);
    test_buffer_refill(&buffer);
    pthread_join(thread, NULL);
    tear_down();
}

static void destroy(void)
{
    hipFileBatchIODestroy(batch);
}

Test(cancel, destroy_returns_only_once_the_buffer_is_safe)
{
    assert_waits_for_host_reads(destroy);
}

static void close_and_open(void)
{
    ASSERT_OK(hipFileDriverClose());
    ASSERT_OK(hipFileDriverOpen());
}

Test(cancel, the_last_close_returns_only_once_the_buffer_is_safe)
{
    assert_waits_for_host_reads(close_and_open);
}

static bool close_or_destroy(unsigned index, void *shared)
{
    (void)shared;
    if (index)
        return hipFileDriverClose().err == hipFileSuccess;
    while (hipFileBatchIOCancel(batch).err == hipFileSuccess)
        usleep(100);
    pthread_t thread;
    if (pthread_create(&thread, NULL, resume_later, file))
        return false;
    destroy();
    const bool safe = !fake_file_calls(file).running;
    pthread_join(thread, NULL);
    return safe;
}

Test(cancel, destroy_during_the_last_close_returns_only_once_the_buffer_is_safe)
{
    submit_stalled(IN_HOST, hipFileBatchRead);
    fake_file_await_running(file, 1);
    ASSERT_EQ(failures_on_threads(2, close_or_destroy, NULL), 0);
    test_buffer_refill(&buffer);
    ASSERT_OK(hipFileDriverOpen());
    tear_down();
}

static bool wait_or_destroy(unsigned index, void *shared)
{
    (void)shared;
    if (index == 0) {
        linger();
        hipFileBatchIODestroy(batch);
        return true;
    }
    hipFileIOEvents_t own[COUNT];
    unsigned nr = COUNT;
    const hipFileOpError_t error = hipFileBatchIOGetStatus(batch, COUNT, &nr, own, NULL).err;
    return error == hipFileSuccess || error == hipFileInvalidValue;
}

Test(cancel, destroy_releases_threads_that_wait_for_events)
{
    submit_stalled(IN_DEVICE, hipFileBatchRead);
    ASSERT_EQ(failures_on_threads(4, wait_or_destroy, NULL), 0);
    tear_down();
}

static void assert_stalled_reads_time_out(enum test_memory kind)
{
    setenv("HIPFILE_BATCH_TIMEOUT_MS", "20", 1);
    const uint64_t start = now_ns();
    submit_stalled(kind, hipFileBatchRead);
    collect_events(batch, COUNT, events);
    cr_assert_geq(now_ns() - start, 20 * NS_PER_MS);
    ASSERT_EQ(count_status(hipFileTimeout), COUNT);
    ASSERT_EQ(events[0].ret, 0);
    tear_down();
}

Test(cancel, stalled_reads_time_out_and_their_buffer_is_never_touched)
{
    assert_stalled_reads_time_out(IN_DEVICE);
    assert_stalled_reads_time_out(IN_HOST);
}

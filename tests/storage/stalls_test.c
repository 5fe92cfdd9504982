/* A file whose reads and writes hang in the kernel. */

#include "tests/storage/cases.h"

/* More than the queue depth, the blocking pool or the kernel's own workers have room for. */
#define REQUESTS 200
#define REQUEST_SIZE (8 * KIB)

static struct faultfs *faults;
static bool through_page_cache;
static struct test_file stalled;
static struct test_buffer buffer;
static hipFileBatchHandle_t batch;
static hipFileIOEvents_t events[REQUESTS];

/* Later files go to the ordinary test directory. */
static void stall_file(enum test_memory memory, int flags)
{
    char *ordinary = strdup(test_directory());
    faults = mount_faultfs();
    faults->cached = through_page_cache;
    stalled = test_file_create(REQUESTS * REQUEST_SIZE, flags);
    ASSERT_EQ(posix_fadvise(stalled.fd, 0, 0, POSIX_FADV_DONTNEED), 0);
    setenv("SLUICE_TEST_DIR", ordinary, 1);
    free(ordinary);
    buffer = test_buffer_create(memory, stalled.size);
    faults->stall = true;
}

static void await_stall(void)
{
    while (!faults->stalled)
        usleep(1000);
}

static void submit(hipFileOpcode_t opcode)
{
    hipFileIOParams_t requests[REQUESTS];
    /* Backwards, since neighbours would be merged into too few to fill anything. */
    for (size_t i = 0; i < REQUESTS; i++) {
        const hoff_t offset = (hoff_t)((REQUESTS - 1 - i) * REQUEST_SIZE);
        requests[i] = read_request(stalled.handle, buffer.base, REQUEST_SIZE, offset, offset);
        requests[i].opcode = opcode;
        requests[i].cookie = (void *)offset;
    }
    batch = test_batch_create(REQUESTS);
    ASSERT_OK(hipFileBatchIOSubmit(batch, REQUESTS, requests, 0));
}

/* Tells the models of the requests that completed, and returns how many have `status`. */
static unsigned count_events(hipFileOpcode_t opcode, hipFileStatus_t status)
{
    unsigned count = 0;
    for (const hipFileIOEvents_t *event = events; event < events + REQUESTS; event++) {
        const size_t offset = (size_t)event->cookie;
        count += event->status == status;
        ASSERT_EQ(event->ret, event->status == hipFileComplete ? REQUEST_SIZE : 0);
        if (event->status == hipFileComplete && opcode == hipFileBatchRead)
            memcpy(buffer.expected + offset, stalled.expected + offset, REQUEST_SIZE);
        else if (event->status == hipFileComplete)
            test_file_expect(&stalled, offset, buffer.expected + offset, REQUEST_SIZE);
    }
    return count;
}

/* The last Close waits for whatever the kernel still has, so nothing can come later. */
static void resume_and_check(void)
{
    faults->stall = false;
    ASSERT_OK(hipFileDriverClose());
    test_buffer_check(&buffer);
    test_file_check(&stalled);
}

static void works_elsewhere(struct io_case *io)
{
    struct test_file file = test_file_create(0, io->flags);
    case_works(io, &file);
    test_file_destroy(&file);
}

static void others_go_on(enum test_memory memory, int flags, hipFileOpcode_t opcode)
{
    use_small_chunks();
    stall_file(memory, flags);
    submit(opcode);
    await_stall();
    for_each_case(works_elsewhere);
    ASSERT_EQ(poll_events(batch, REQUESTS, events), 0);
    faults->stall = false;
    collect_events(batch, REQUESTS, events);
    ASSERT_EQ(count_events(opcode, hipFileComplete), REQUESTS);
    resume_and_check();
}

Test(stalls, stalled_reads_do_not_stop_other_files)
{
    others_go_on(IN_HOST, O_RDWR, hipFileBatchRead);
}

Test(stalls, stalled_direct_reads_that_hold_all_staging_do_not_stop_other_files)
{
    others_go_on(IN_DEVICE, O_RDWR | O_DIRECT, hipFileBatchRead);
}

Test(stalls, reads_that_stall_in_the_page_cache_do_not_stop_other_files)
{
    through_page_cache = true;
    others_go_on(IN_HOST, O_RDWR, hipFileBatchRead);
}

Test(stalls, stalled_writes_do_not_stop_other_files)
{
    others_go_on(IN_DEVICE, O_RDWR, hipFileBatchWrite);
}

Test(stalls, a_stalled_file_does_not_hold_back_the_rest_of_its_own_batch)
{
    use_small_chunks();
    stall_file(IN_DEVICE, O_RDWR);
    struct test_file file = test_file_create(CASE_END, O_RDWR);
    struct test_buffer other = test_buffer_create(IN_DEVICE, CASE_END);
    hipFileIOParams_t requests[] = {read_request(stalled.handle, buffer.base, buffer.size, 0, 0),
                                    read_request(file.handle, other.base, CASE_END, 0, 0)};
    requests[1].cookie = &other;
    batch = test_batch_create(2);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 2, requests, 0));
    collect_events(batch, 1, events);
    cr_assert_eq(events[0].cookie, &other);
    ASSERT_EQ(events[0].ret, test_buffer_expect_read(&other, 0, &file, 0, CASE_END));
    test_buffer_check(&other);
    faults->stall = false;
    collect_events(batch, 1, events);
    ASSERT_EQ(events[0].ret, test_buffer_expect_read(&buffer, 0, &stalled, 0, buffer.size));
    resume_and_check();
    test_buffer_destroy(&other);
    test_file_destroy(&file);
}

Test(stalls, a_stream_waits_for_a_stalled_read_while_synchronous_io_goes_on)
{
    use_small_chunks();
    stall_file(IN_DEVICE, O_RDWR);
    struct test_file file = test_file_create(CASE_END, O_RDWR);
    struct test_buffer other = test_buffer_create(IN_DEVICE, CASE_END);
    hipStream_t stream = test_stream_create();
    struct stream_io io = {.size = buffer.size};
    ASSERT_OK(enqueue_read(stalled.handle, buffer.base, &io, stream));
    await_stall();
    ASSERT_EQ(hipFileRead(file.handle, other.base, CASE_END, 0, 0), CASE_END);
    ASSERT_EQ(hipStreamQuery(stream), hipErrorNotReady);
    faults->stall = false;
    test_stream_destroy(stream);
    ASSERT_EQ(io.result, test_buffer_expect_read(&buffer, 0, &stalled, 0, buffer.size));
    resume_and_check();
    test_buffer_destroy(&other);
    test_file_destroy(&file);
}

Test(stalls, waiting_for_events_ends_at_its_timeout)
{
    stall_file(IN_HOST, O_RDWR);
    submit(hipFileBatchRead);
    unsigned count = REQUESTS;
    const uint64_t start = now_ns();
    ASSERT_OK(hipFileBatchIOGetStatus(batch, 1, &count, events, &(struct timespec){0, 20000000}));
    cr_assert_geq(now_ns() - start, 20 * NS_PER_MS);
    ASSERT_EQ(count, 0);
    faults->stall = false;
    collect_events(batch, REQUESTS, events);
    ASSERT_EQ(count_events(hipFileBatchRead, hipFileComplete), REQUESTS);
    resume_and_check();
}

Test(stalls, cancel_reports_staged_reads_at_once_and_their_bytes_never_arrive)
{
    stall_file(IN_DEVICE, O_RDWR);
    submit(hipFileBatchRead);
    await_stall();
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, REQUESTS, events);
    ASSERT_EQ(count_events(hipFileBatchRead, hipFileCanceled), REQUESTS);
    hipFileBatchIODestroy(batch);
    resume_and_check();
}

/* What the kernel has cannot be taken back, so its event has to wait. */
static void cancel_with_some_in_the_kernel(enum test_memory memory, hipFileOpcode_t opcode)
{
    enum {
        DEPTH = 4,
        QUEUED = REQUESTS - DEPTH
    };
    setenv("HIPFILE_QUEUE_DEPTH", "4", 1);
    setenv("HIPFILE_THREADS", "1", 1);
    stall_file(memory, O_RDWR);
    submit(opcode);
    await_stall();
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, QUEUED, events);
    linger();
    const unsigned early = QUEUED + poll_events(batch, DEPTH, events + QUEUED);
    cr_assert_lt(early, REQUESTS);
    faults->stall = false;
    collect_events(batch, REQUESTS - early, events + early);
    cr_assert_geq(count_events(opcode, hipFileCanceled), early);
    resume_and_check();
}

Test(stalls, cancel_reports_queued_reads_at_once_and_those_into_user_memory_when_they_end)
{
    cancel_with_some_in_the_kernel(IN_HOST, hipFileBatchRead);
}

Test(stalls, a_write_reported_canceled_never_reaches_the_file)
{
    cancel_with_some_in_the_kernel(IN_DEVICE, hipFileBatchWrite);
}

static void time_out(enum test_memory memory)
{
    setenv("HIPFILE_BATCH_TIMEOUT_MS", "50", 1);
    stall_file(memory, O_RDWR);
    submit(hipFileBatchRead);
    collect_events(batch, REQUESTS, events);
    ASSERT_EQ(count_events(hipFileBatchRead, hipFileTimeout), REQUESTS);
    resume_and_check();
}

Test(stalls, stalled_reads_into_host_memory_time_out_and_their_bytes_never_arrive)
{
    time_out(IN_HOST);
}

Test(stalls, stalled_reads_into_device_memory_time_out_and_their_bytes_never_arrive)
{
    time_out(IN_DEVICE);
}

/* What SetUp, Submit and GetStatus accept, refuse and wait for. */

#include "tests/support/support.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>

#define ROOM 8
#define EACH 100

static struct fake_file *file;
static struct test_buffer buffer;
static hipFileBatchHandle_t batch;
static hipFileIOParams_t requests[ROOM + 1];
static hipFileIOEvents_t events[ROOM + 1];

static void set_up(void)
{
    file = fake_file_create(EACH);
    buffer = test_buffer_create(IN_HOST, (ROOM + 1) * EACH);
    batch = test_batch_create(ROOM);
    for (hoff_t i = 0; i <= ROOM; i++)
        requests[i] = read_request(fake_file_handle(file), buffer.base, EACH, 0, i * EACH);
}

static void tear_down(void)
{
    fake_file_resume(file);
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&buffer);
    fake_file_destroy(file);
}

TestSuite(calls, .init = set_up, .fini = tear_down);

static unsigned get_status(unsigned min_nr, unsigned room, struct timespec *timeout)
{
    ASSERT_OK(hipFileBatchIOGetStatus(batch, min_nr, &room, events, timeout));
    return room;
}

Test(calls, a_batch_holds_from_1_to_65536_requests)
{
    hipFileBatchHandle_t other = NULL;
    ASSERT_CODE(hipFileBatchIOSetUp(NULL, 1), hipFileInvalidValue);
    ASSERT_CODE(hipFileBatchIOSetUp(&other, 0), hipFileInvalidValue);
    ASSERT_CODE(hipFileBatchIOSetUp(&other, 65537), hipFileInvalidValue);
    ASSERT_CODE(hipFileBatchIOSetUp(&other, UINT_MAX), hipFileInvalidValue);
    hipFileBatchIODestroy(test_batch_create(65536));
}

Test(calls, one_bad_request_refuses_the_whole_submission)
{
    hipFileIOParams_t bad[] = {requests[0], requests[0], requests[0], requests[0], requests[0]};
    bad[0].mode = (hipFileBatchMode_t)0;
    bad[1].opcode = (hipFileOpcode_t)2;
    bad[2].fh = NULL;
    bad[3].u.batch.devPtr_base = NULL;
    bad[4].u.batch.file_offset = -1;
    const hipFileIOParams_t good = requests[5];
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        note_case("bad request %zu", i);
        requests[5] = bad[i];
        ASSERT_CODE(hipFileBatchIOSubmit(batch, ROOM, requests, 0), hipFileInvalidValue);
        cr_assert_not_null(strstr(hipFileExtLastErrorMessage(), "equest 5"), "%s",
                           hipFileExtLastErrorMessage());
        ASSERT_EQ(get_status(1, ROOM, NULL), 0);
    }
    linger();
    ASSERT_EQ(fake_file_calls(file).reads, 0);
    test_buffer_check(&buffer);
    requests[5] = good;
    ASSERT_OK(hipFileBatchIOSubmit(batch, ROOM, requests, 0));
    collect_events(batch, ROOM, events);
}

Test(calls, a_refused_submission_keeps_no_hold_on_its_files)
{
    struct test_file real = test_file_unregistered(EACH, O_RDONLY);
    const unsigned descriptors = count_descriptors();
    ASSERT_OK(register_fd(&real.handle, real.fd));
    requests[0].fh = real.handle;
    requests[1].fh = NULL;
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 2, requests, 0), hipFileInvalidValue);
    hipFileHandleDeregister(real.handle);
    ASSERT_EQ(count_descriptors(), descriptors);
    test_file_destroy(&real);
}

Test(calls, room_comes_back_when_events_are_collected_and_not_before)
{
    ASSERT_CODE(hipFileBatchIOSubmit(batch, ROOM + 1, requests, 0), hipFileBatchFull);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 5, requests, 0));
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 4, requests + 5, 0), hipFileBatchFull);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 3, requests + 5, 0));
    fake_file_await_moved(file, ROOM * EACH);
    linger();
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 1, requests, 0), hipFileBatchFull);
    collect_events(batch, 2, events);
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 3, requests, 0), hipFileBatchFull);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, requests + ROOM, 0));
    ASSERT_EQ(get_status(ROOM, ROOM, NULL), ROOM - 1);
    ASSERT_EQ(fake_file_calls(file).reads, ROOM + 1);
}

Test(calls, get_status_fills_no_more_than_the_room_it_is_given)
{
    ASSERT_OK(hipFileBatchIOSubmit(batch, ROOM, requests, 0));
    fake_file_await_moved(file, ROOM * EACH);
    linger();
    ASSERT_EQ(get_status(3, 3, NULL), 3);
    ASSERT_EQ(events[3].status, 0);
    ASSERT_EQ(get_status(ROOM - 3, ROOM, NULL), ROOM - 3);
}

Test(calls, get_status_never_waits_for_more_than_are_outstanding)
{
    ASSERT_EQ(get_status(1, ROOM, NULL), 0);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 2, requests, 0));
    ASSERT_EQ(get_status(ROOM, ROOM, NULL), 2);
    ASSERT_EQ(get_status(ROOM, ROOM, NULL), 0);
}

Test(calls, a_timeout_is_no_error_and_gives_what_there_is)
{
    fake_file_stall(file);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 3, requests, 0));
    ASSERT_EQ(get_status(0, ROOM, NULL), 0);
    ASSERT_EQ(get_status(3, ROOM, &(struct timespec){0, 0}), 0);
    const uint64_t start = now_ns();
    ASSERT_EQ(get_status(1, ROOM, &(struct timespec){0, 20000000}), 0);
    cr_assert_geq(now_ns() - start, 20 * NS_PER_MS);
    fake_file_allow(file, 1);
    unsigned count = 0;
    while (count == 0)
        count = get_status(3, ROOM, &(struct timespec){0, 5000000});
    ASSERT_EQ(count, 1);
}

Test(calls, polling_with_a_zero_timeout_collects_everything)
{
    ASSERT_OK(hipFileBatchIOSubmit(batch, ROOM, requests, 0));
    for (unsigned count = 0; count < ROOM; usleep(100))
        count += poll_events(batch, ROOM - count, events + count);
    assert_all_complete(events, ROOM, EACH);
}

static void *allow_one_by_one(void *argument)
{
    for (int i = 0; i < 3; i++) {
        linger();
        fake_file_allow(argument, 1);
    }
    return NULL;
}

Test(calls, get_status_waits_for_min_nr_however_long_the_timeout)
{
    fake_file_stall(file);
    ASSERT_OK(hipFileBatchIOSubmit(batch, ROOM, requests, 0));
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, allow_one_by_one, file), 0);
    ASSERT_EQ(get_status(3, ROOM, &(struct timespec){INT64_MAX, 999999999}), 3);
    pthread_join(thread, NULL);
}

Test(calls, an_invalid_timespec_is_refused_and_loses_no_event)
{
    struct timespec bad[] = {{-1, 0}, {0, -1}, {0, 1000000000}};
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, requests, 0));
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        unsigned nr = 1;
        ASSERT_CODE(hipFileBatchIOGetStatus(batch, 1, &nr, events, &bad[i]), hipFileInvalidValue);
    }
    collect_events(batch, 1, events);
}

Test(calls, null_pointers_and_impossible_counts_are_invalid)
{
    unsigned nr = 1;
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 1, NULL, 0), hipFileInvalidValue);
    ASSERT_CODE(hipFileBatchIOGetStatus(batch, 0, NULL, events, NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileBatchIOGetStatus(batch, 0, &nr, NULL, NULL), hipFileInvalidValue);
    nr = 1;
    ASSERT_CODE(hipFileBatchIOGetStatus(batch, 2, &nr, events, NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileExtBatchEventFd(batch, NULL), hipFileInvalidValue);
}

Test(calls, stale_and_made_up_batch_handles_are_invalid)
{
    hipFileBatchHandle_t stale = batch;
    hipFileBatchIODestroy(stale);
    batch = test_batch_create(ROOM);
    void *const handles[] = {NULL, stale, fake_file_handle(file), &stale, (void *)UINTPTR_MAX};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        note_case("handle %zu", i);
        unsigned nr = 1;
        int fd = -1;
        ASSERT_CODE(hipFileBatchIOSubmit(handles[i], 1, requests, 0), hipFileInvalidValue);
        ASSERT_CODE(hipFileBatchIOGetStatus(handles[i], 0, &nr, events, NULL), hipFileInvalidValue);
        ASSERT_CODE(hipFileBatchIOCancel(handles[i]), hipFileInvalidValue);
        ASSERT_CODE(hipFileExtBatchEventFd(handles[i], &fd), hipFileInvalidValue);
        hipFileBatchIODestroy(handles[i]);
    }
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, requests, 0));
    collect_events(batch, 1, events);
}

Test(calls, cancel_spares_finished_and_later_requests)
{
    ASSERT_OK(hipFileBatchIOCancel(batch));
    ASSERT_OK(hipFileBatchIOSubmit(batch, ROOM, requests, 0));
    fake_file_await_moved(file, ROOM * EACH);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    collect_events(batch, ROOM, events);
    assert_all_complete(events, ROOM, EACH);
}

static bool readable(int fd, int timeout_ms)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return poll(&watch, 1, timeout_ms) == 1 && watch.revents == POLLIN;
}

Test(calls, the_event_descriptor_is_readable_exactly_while_events_wait)
{
    int fd = -1;
    ASSERT_OK(hipFileExtBatchEventFd(batch, &fd));
    ASSERT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    for (int round = 0; round < 2; round++) {
        fake_file_stall(file);
        ASSERT_OK(hipFileBatchIOSubmit(batch, 3, requests, 0));
        cr_assert_not(readable(fd, 10));
        fake_file_resume(file);
        linger();
        for (int i = 0; i < 3; i++) {
            cr_assert(readable(fd, -1));
            ASSERT_EQ(poll_events(batch, 1, events), 1);
        }
        cr_assert_not(readable(fd, 0));
    }
}

Test(calls, the_event_descriptor_shows_earlier_events_and_goes_with_its_batch)
{
    int fd = -1;
    int again = -1;
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, requests, 0));
    fake_file_await_moved(file, EACH);
    linger();
    ASSERT_OK(hipFileExtBatchEventFd(batch, &fd));
    ASSERT_OK(hipFileExtBatchEventFd(batch, &again));
    ASSERT_EQ(again, fd);
    cr_assert(readable(fd, -1));
    hipFileBatchIODestroy(batch);
    while (fcntl(fd, F_GETFD) != -1)
        linger();
}

Test(calls, an_event_loop_that_only_polls_collects_device_reads)
{
    struct test_buffer device = test_buffer_create(IN_DEVICE, EACH);
    hipFileIOParams_t request = read_request(fake_file_handle(file), device.base, EACH, 0, 0);
    int fd = -1;
    ASSERT_OK(hipFileExtBatchEventFd(batch, &fd));
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    cr_assert(readable(fd, -1));
    ASSERT_EQ(poll_events(batch, 1, events), 1);
    memcpy(device.expected, fake_file_bytes(file), EACH);
    test_buffer_check_and_destroy(&device);
}

/* Two calls on the empty batch make it look like a caller that will be back at once. */
Test(calls, a_caller_that_stops_refilling_has_its_copies_made_for_it)
{
    struct test_buffer device = test_buffer_create(IN_DEVICE, EACH);
    hipFileIOParams_t request = read_request(fake_file_handle(file), device.base, EACH, 0, 0);
    int fd = -1;
    ASSERT_OK(hipFileExtBatchEventFd(batch, &fd));
    for (int round = 0; round < 20; round++) {
        ASSERT_EQ(get_status(1, 1, NULL) + get_status(1, 1, NULL), 0);
        ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
        cr_assert(readable(fd, 20000));
        ASSERT_EQ(poll_events(batch, 1, events), 1);
    }
    memcpy(device.expected, fake_file_bytes(file), EACH);
    test_buffer_check_and_destroy(&device);
}

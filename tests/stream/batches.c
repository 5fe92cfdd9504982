/* hipFileExtBatchAsync: a batch as one stream operation. */

#include "tests/stream/fixture.h"

#define COUNT 300
#define SLOT (SIZE / COUNT)

static hipFileIOParams_t requests[COUNT];
static hipFileIOEvents_t events[COUNT];

Test(batches, a_batch_takes_its_turn_and_each_event_answers_its_own_request)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    struct test_buffer host = test_buffer_create(IN_HOST, SIZE);
    struct blocker blocker;
    block_stream(&blocker, stream);
    launch_add(buffer.base, buffer.base, SIZE, 1, stream);
    add_to_model(buffer.expected, buffer.expected, SIZE, 1);
    for (size_t i = 0; i < COUNT; i++) {
        struct test_buffer *target = i % 7 ? &buffer : &host;
        requests[i] = i % 19 ? expected_read(&file, target, SLOT - i, i * SLOT, i * SLOT + i)
                             : expected_write(&file, target, SLOT - i, i * SLOT, i * SLOT + i);
        requests[i].cookie = &events[i];
    }
    ASSERT_OK(hipFileExtBatchAsync(COUNT, requests, events, 0, stream));
    memset(requests, 0xff, sizeof requests);
    launch_add(buffer.base, buffer.base, SIZE, 2, stream);
    add_to_model(buffer.expected, buffer.expected, SIZE, 2);
    linger();
    ASSERT_EQ(events[1].status, 0);
    blocker_finish(&blocker, stream);
    for (size_t i = 0; i < COUNT; i++) {
        cr_assert_eq(events[i].cookie, &events[i]);
        assert_all_complete(&events[i], 1, SLOT - i);
    }
    test_buffer_check_and_destroy(&host);
    tear_down();
}

Test(batches, large_and_small_requests_far_exceed_staging_and_a_second_batch_sees_the_first)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    const size_t sizes[] = {1, 70001, 0, 4096, 511, 40 * KIB, 4097};
    hipFileIOParams_t reads[COUNT_OF(sizes)];
    for (size_t i = 0, at = 0; i < COUNT_OF(sizes); at += sizes[i++]) {
        requests[i] = expected_write(&file, &buffer, sizes[i], at + 1, at);
        reads[i] = read_request(file.handle, buffer.base, sizes[i], (hoff_t)at + 1,
                                (hoff_t)(SIZE / 2 + at));
        memcpy(buffer.expected + SIZE / 2 + at, buffer.expected + at, sizes[i]);
    }
    ASSERT_OK(hipFileExtBatchAsync(COUNT_OF(sizes), requests, events, 0, stream));
    ASSERT_OK(hipFileExtBatchAsync(COUNT_OF(sizes), reads, events + COUNT_OF(sizes), 0, stream));
    check_both();
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++)
        assert_all_complete(&events[i], 1, sizes[i % COUNT_OF(sizes)]);
    tear_down();
}

Test(batches, bad_failed_and_short_requests_leave_the_others_alone)
{
    set_up(IN_DEVICE);
    struct fake_file *failing = fake_file_create(SLOT);
    fake_file_fail_at(failing, 0, EIO);
    const ssize_t results[] = {
        SLOT, -EIO, SLOT, -hipFileInvalidValue, -hipFileInvalidValue, 10, 0, -hipFileInvalidValue,
        SLOT};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        requests[i] = read_request(file.handle, buffer.base, SLOT, 0, (hoff_t)(i * SLOT));
        if (results[i] >= 0)
            requests[i] = expected_read(&file, &buffer, SLOT, SIZE - (size_t)results[i], i * SLOT);
    }
    requests[1].fh = fake_file_handle(failing);
    requests[3].opcode = (hipFileOpcode_t)7;
    requests[4].u.batch.size = 2 * SIZE;
    requests[7].fh = &file;
    ASSERT_OK(hipFileExtBatchAsync(COUNT_OF(results), requests, events, 0, stream));
    ASSERT_HIP(hipStreamSynchronize(stream));
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        note_case("request %zu", i);
        ASSERT_EQ(events[i].ret, results[i]);
        ASSERT_EQ(events[i].status, results[i] < 0 ? hipFileFailed : hipFileComplete);
    }
    test_buffer_accept(&buffer, SLOT, SLOT);
    fake_file_destroy(failing);
    tear_down();
}

Test(batches, small_requests_are_in_flight_together)
{
    for (unsigned i = 0; i < 4; i++) {
        set_up(i & 1 ? IN_HOST : IN_DEVICE);
        struct fake_file *slow = fake_file_create(16 * SLOT);
        for (hoff_t n = 0; n < 16; n++)
            requests[n] = (i & 2 ? write_request : read_request)(
                fake_file_handle(slow), buffer.base, SLOT, n * (hoff_t)SLOT, n * (hoff_t)SLOT);
        fake_file_stall(slow);
        ASSERT_OK(hipFileExtBatchAsync(16, requests, events, 0, stream));
        fake_file_await_running(slow, 16);
        fake_file_resume(slow);
        ASSERT_HIP(hipStreamSynchronize(stream));
        assert_all_complete(events, 16, SLOT);
        memcpy(buffer.expected, fake_file_bytes(slow), 16 * SLOT);
        fake_file_destroy(slow);
        tear_down();
    }
}

/* Large work does not starve small work. */

#include "tests/support/support.h"

#define CHUNK (4 * KIB)
#define CHUNKS 1000

/* One thread serves a file that lets only half of the large work through. The small request came
 * last, so it finishes only if it overtakes. */
static void assert_small_read_overtakes(unsigned large_requests, enum test_memory kind)
{
    setenv("HIPFILE_CHUNK_KB", "4", 1);
    setenv("HIPFILE_THREADS", "1", 1);
    static hipFileIOParams_t requests[CHUNKS];
    static hipFileIOEvents_t events[CHUNKS];
    const size_t each = CHUNKS * CHUNK / large_requests;
    struct fake_file *file = fake_file_create(CHUNKS * CHUNK);
    struct test_buffer buffer = test_buffer_create(kind, (CHUNKS + 1) * CHUNK);
    hipFileBatchHandle_t large = test_batch_create(CHUNKS);
    hipFileBatchHandle_t small = test_batch_create(1);
    for (size_t i = 0; i < large_requests; i++)
        requests[i] = read_request(fake_file_handle(file), buffer.base, each, (hoff_t)(i * each),
                                   (hoff_t)(i * each));
    fake_file_stall(file);
    ASSERT_OK(hipFileBatchIOSubmit(large, large_requests, requests, 0));
    fake_file_await_running(file, 1);
    requests[0] = read_request(fake_file_handle(file), buffer.base, 100, 0, CHUNKS * CHUNK);
    ASSERT_OK(hipFileBatchIOSubmit(small, 1, requests, 0));
    linger();
    fake_file_allow(file, CHUNKS / 2);
    collect_events(small, 1, events);
    assert_all_complete(events, 1, 100);
    fake_file_resume(file);
    collect_events(large, large_requests, events);
    assert_all_complete(events, large_requests, each);
    hipFileBatchIODestroy(large);
    hipFileBatchIODestroy(small);
    test_buffer_destroy(&buffer);
    fake_file_destroy(file);
}

Test(fairness, a_small_read_overtakes_a_large_one)
{
    assert_small_read_overtakes(1, IN_HOST);
}

Test(fairness, a_small_batch_overtakes_a_long_one)
{
    assert_small_read_overtakes(CHUNKS, IN_HOST);
}

Test(fairness, a_small_read_overtakes_a_large_one_that_wants_all_of_staging)
{
    setenv("HIPFILE_STAGING_KB", "64", 1);
    assert_small_read_overtakes(1, IN_DEVICE);
}

Test(fairness, a_small_read_overtakes_a_large_one_on_a_ring)
{
    setenv("HIPFILE_CHUNK_KB", "4", 1);
    setenv("HIPFILE_THREADS", "1", 1);
    const size_t size = 8 * MIB;
    struct test_file file = test_file_create(size, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_HOST, size + 100);
    hipFileBatchHandle_t batch = test_batch_create(2);
    hipFileIOParams_t requests[] = {read_request(file.handle, buffer.base, size, 0, 0),
                                    read_request(file.handle, buffer.base, 100, 0, (hoff_t)size)};
    /* The submitter may be descheduled between the two, so one win is enough. */
    hipFileIOEvents_t events[2] = {0};
    for (int attempt = 0; attempt < 100 && events[0].ret != 100; attempt++) {
        ASSERT_OK(hipFileBatchIOSubmit(batch, 2, requests, 0));
        collect_events(batch, 2, events);
    }
    ASSERT_EQ(events[0].ret, 100);
    ASSERT_EQ(events[1].ret, size);
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

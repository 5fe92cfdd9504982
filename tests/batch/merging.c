/* Neighbours that run as one job still each get an event and an outcome of their own. */

#include "tests/rig/mounts.h"
#include "tests/support/support.h"

#define COUNT 64
#define PAGE (4 * KIB)

static hipFileIOParams_t requests[COUNT];
static hipFileIOEvents_t events[COUNT];

static void number_requests(void)
{
    for (size_t i = 0; i < COUNT; i++)
        requests[i].cookie = (void *)i;
}

/* Puts each event at the index of its request. */
static void collect_each_once(hipFileBatchHandle_t batch)
{
    hipFileIOEvents_t found[COUNT];
    bool seen[COUNT] = {false};
    collect_events(batch, COUNT, found);
    for (size_t i = 0; i < COUNT; i++) {
        const size_t index = (size_t)found[i].cookie;
        cr_assert_not(seen[index], "request %zu has two events", index);
        seen[index] = true;
        events[index] = found[i];
    }
    ASSERT_EQ(poll_events(batch, COUNT, found), 0);
}

static void run_requests(void)
{
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    number_requests();
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    collect_each_once(batch);
    hipFileBatchIODestroy(batch);
}

/* On the device they lie in fours, with a gap after each four. The file ends inside one. */
Test(merging, rows_of_an_odd_size_are_read_together_and_counted_apart)
{
    const size_t row = 1000, start = 77, size = start + (COUNT - 5) * row + 123;
    struct faultfs *faults = mount_faultfs();
    for (int on_device = 0; on_device < 2; on_device++) {
        struct test_file file = test_file_create(size, O_RDONLY | O_DIRECT);
        struct test_buffer buffer =
            test_buffer_create(on_device ? IN_DEVICE : IN_HOST, COUNT * (row + 1));
        for (size_t i = 0; i < COUNT; i++)
            requests[i] = expected_read(&file, &buffer, row, start + i * row,
                                        i * row + (on_device ? i / 4 : 0));
        const unsigned before = faults->calls;
        run_requests();
        cr_assert_leq(faults->calls - before, COUNT / 4);
        for (size_t i = 0; i < COUNT; i++) {
            ASSERT_EQ(events[i].status, hipFileComplete);
            ASSERT_EQ(events[i].ret, i < COUNT - 5 ? row : i == COUNT - 5 ? 123 : 0);
        }
        test_buffer_check_and_destroy(&buffer);
        test_file_destroy(&file);
    }
}

Test(merging, a_bad_block_fails_only_the_write_that_covers_it)
{
    const size_t bad = 40;
    struct faultfs *faults = mount_faultfs();
    struct test_file file = test_file_create(COUNT * PAGE, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, COUNT * PAGE);
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = i == bad
                          ? write_request(file.handle, buffer.base, PAGE, (hoff_t)(i * PAGE), 0)
                          : expected_write(&file, &buffer, PAGE, i * PAGE, i * PAGE);
    faults->bad_offset = bad * PAGE;
    faults->error = ENOSPC;
    run_requests();
    faults->error = 0;
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_EQ(events[i].ret, i == bad ? (size_t)-ENOSPC : PAGE);
    test_buffer_destroy(&buffer);
    test_file_check_and_destroy(&file);
}

/* The file is deregistered before its read returns, so only the merged job keeps it open. */
static void assert_stalled_neighbours_end(hipFileStatus_t status)
{
    struct faultfs *faults = mount_faultfs();
    struct test_file file = test_file_create(COUNT * PAGE, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, COUNT * PAGE);
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = read_request(file.handle, buffer.base, PAGE, (hoff_t)(i * PAGE),
                                   (hoff_t)((COUNT - 1 - i) * PAGE));
    number_requests();
    faults->stall = true;
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    if (status == hipFileCanceled) {
        while (!faults->stalled)
            usleep(1000);
        ASSERT_OK(hipFileBatchIOCancel(batch));
    }
    collect_each_once(batch);
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_EQ(events[i].status, status);
    hipFileBatchIODestroy(batch);
    hipFileHandleDeregister(file.handle);
    faults->stall = false;
    while (library_info().staging_in_use)
        usleep(1000);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

Test(merging, stalled_neighbours_are_each_cancelled_at_once)
{
    assert_stalled_neighbours_end(hipFileCanceled);
}

Test(merging, stalled_neighbours_each_time_out)
{
    setenv("HIPFILE_BATCH_TIMEOUT_MS", "20", 1);
    assert_stalled_neighbours_end(hipFileTimeout);
}

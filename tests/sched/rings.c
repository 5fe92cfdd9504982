/* What the ring workers do with requests: merging them, bouncing them, and sharing them out. */

#include "tests/rig/mounts.h"
#include "tests/support/support.h"

#define COUNT 64
#define EACH (4 * KIB)

static hipFileIOParams_t requests[COUNT];
static hipFileIOEvents_t events[COUNT];

static void require_rings(void)
{
    ASSERT_OK(hipFileDriverOpen());
    if (!library_info().workers)
        cr_skip_test("io_uring is refused here");
}

/* The buffer takes the parts in reverse, so that no two adjoin in memory. */
static void move_neighbours(hipFileOpcode_t opcode, const struct test_file *file,
                            const struct test_buffer *buffer)
{
    for (size_t i = 0; i < COUNT; i++) {
        requests[i] = read_request(file->handle, buffer->base, EACH, (hoff_t)(i * EACH),
                                   (hoff_t)((COUNT - 1 - i) * EACH));
        requests[i].opcode = opcode;
        requests[i].cookie = (void *)i;
    }
    transfer_together(VIA_BATCH, requests, COUNT, events);
}

Test(rings, neighbouring_requests_reach_the_file_system_as_a_few)
{
    struct faultfs *faults = mount_faultfs();
    require_rings();
    struct test_file file = test_file_create(COUNT * EACH, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_PINNED, COUNT * EACH);
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_read(&file, &buffer, EACH, i * EACH, i * EACH);
    const unsigned before = faults->calls;
    transfer_together(VIA_BATCH, requests, COUNT, events);
    cr_assert_leq(faults->calls - before, COUNT / 4);
    assert_all_complete(events, COUNT, EACH);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

/* The first read starts inside a page and the last ends inside one. */
Test(rings, neighbours_for_a_device_lie_side_by_side_in_staging)
{
    struct faultfs *faults = mount_faultfs();
    for (hipFileOpcode_t opcode = hipFileBatchRead; opcode <= hipFileBatchWrite; opcode++) {
        struct test_file file = test_file_create(COUNT * EACH, O_RDWR | O_DIRECT);
        struct test_buffer buffer = test_buffer_create(IN_DEVICE, COUNT * EACH);
        for (size_t i = 0; i < COUNT; i++) {
            const size_t ragged = opcode == hipFileBatchRead ? 100 : 0;
            const size_t skip = i == 0 ? ragged : 0;
            const size_t size = EACH - skip - (i == COUNT - 1 ? ragged : 0);
            const size_t offset = i * EACH + skip, at = (COUNT - 1 - i) * EACH;
            requests[i] = opcode == hipFileBatchRead
                              ? expected_read(&file, &buffer, size, offset, at)
                              : expected_write(&file, &buffer, size, offset, at);
        }
        hipFileBatchHandle_t batch = test_batch_create(COUNT);
        faults->stall = true;
        ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
        const uint64_t taken = library_info().staging_in_use;
        faults->stall = false;
        collect_events(batch, COUNT, events);
        hipFileBatchIODestroy(batch);
        ASSERT_EQ(taken, COUNT * EACH);
        ASSERT_EQ(library_info().staging_in_use, 0);
        test_buffer_check_and_destroy(&buffer);
        test_file_check_and_destroy(&file);
    }
}

Test(rings, each_of_merged_reads_gets_its_own_error_or_short_count)
{
    struct faultfs *faults = mount_faultfs();
    require_rings();
    const size_t bad = 10;
    for (int i = 0; i < 2; i++) {
        struct test_file file = test_file_create((COUNT - 3) * EACH + 100, O_RDONLY | O_DIRECT);
        struct test_buffer buffer = test_buffer_create(i ? IN_DEVICE : IN_PINNED, COUNT * EACH);
        faults->bad_offset = bad * EACH;
        faults->error = EIO;
        move_neighbours(hipFileBatchRead, &file, &buffer);
        faults->error = 0;
        for (const hipFileIOEvents_t *event = events; event < events + COUNT; event++) {
            const size_t part = (size_t)event->cookie;
            const size_t at = (COUNT - 1 - part) * EACH;
            const size_t count = test_buffer_expect_read(&buffer, at, &file, part * EACH, EACH);
            ASSERT_EQ(event->ret, part == bad ? (size_t)-EIO : count);
        }
        test_buffer_accept(&buffer, (COUNT - 1 - bad) * EACH, EACH);
        test_buffer_check_and_destroy(&buffer);
        test_file_destroy(&file);
    }
}

Test(rings, merged_writes_land_each_in_its_place)
{
    struct test_file file = test_file_create(0, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_PINNED, COUNT * EACH);
    move_neighbours(hipFileBatchWrite, &file, &buffer);
    assert_all_complete(events, COUNT, EACH);
    for (size_t i = 0; i < COUNT; i++)
        test_file_expect(&file, i * EACH, buffer.expected + (COUNT - 1 - i) * EACH, EACH);
    test_file_check_and_destroy(&file);
    test_buffer_destroy(&buffer);
}

Test(rings, unaligned_direct_reads_into_host_memory_start_no_blocking_thread)
{
    const size_t size = 300 * KIB + 1;
    require_rings();
    struct test_file file = test_file_create(COUNT * size + 100, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_HOST, COUNT * size);
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_read(&file, &buffer, size, 128 + i * size, i * size);
    transfer_together(VIA_BATCH, requests, COUNT, events);
    ASSERT_EQ(count_threads("sluice-block"), 1);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

Test(rings, a_deep_batch_is_shared_among_the_workers)
{
    setenv("HIPFILE_THREADS", "3", 1);
    setenv("HIPFILE_QUEUE_DEPTH", "1", 1);
    struct faultfs *faults = mount_faultfs();
    require_rings();
    struct test_file file = test_file_create(COUNT * EACH, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_PINNED, COUNT * EACH);
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    /* Backwards, so that none is merged with the next. */
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_read(&file, &buffer, EACH, (COUNT - 1 - i) * EACH, i * EACH);
    faults->stall = true;
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    for (int look = 0; look < 10000 && faults->stalled < 3; look++)
        usleep(1000);
    const unsigned at_once = faults->stalled;
    faults->stall = false;
    collect_events(batch, COUNT, events);
    ASSERT_EQ(at_once, 3);
    hipFileBatchIODestroy(batch);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

/* How many of `count` reads, no two of them neighbours, reach the stalled file system together. It
 * waits for `least`. */
static unsigned reads_at_once(struct faultfs *faults, const struct test_file *file,
                              const struct test_buffer *buffer, unsigned count, size_t size,
                              unsigned least)
{
    hipFileBatchHandle_t batch = test_batch_create(count);
    for (size_t i = 0; i < count; i++)
        requests[i] = read_request(file->handle, buffer->base, size,
                                   (hoff_t)((count - 1 - i) * size), (hoff_t)(i * size));
    faults->stall = true;
    ASSERT_OK(hipFileBatchIOSubmit(batch, count, requests, 0));
    while (faults->stalled < least)
        usleep(1000);
    linger();
    const unsigned at_once = faults->stalled;
    faults->stall = false;
    collect_events(batch, count, events);
    assert_all_complete(events, count, size);
    hipFileBatchIODestroy(batch);
    return at_once;
}

Test(rings, small_reads_stay_with_one_worker_and_large_cached_ones_go_round)
{
    setenv("HIPFILE_THREADS", "2", 1);
    setenv("HIPFILE_QUEUE_DEPTH", "4", 1);
    struct faultfs *faults = mount_faultfs();
    require_rings();
    struct test_file file = test_file_create(6 * 64 * KIB, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_HOST, file.size);
    ASSERT_EQ(reads_at_once(faults, &file, &buffer, 6, EACH, 4), 4);
    ASSERT_EQ(reads_at_once(faults, &file, &buffer, 6, 64 * KIB, 6), 6);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

/* Pacing lasts only a moment, which a busy host may sleep through, so one win is enough. */
Test(rings, large_reads_go_one_slice_at_a_time_after_a_small_one_was_slow)
{
    enum {
        LARGE = 512 * KIB,
        READS = 4
    };
    struct faultfs *faults = mount_faultfs();
    require_rings();
    struct test_file file = test_file_create(READS * LARGE, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_HOST, READS * LARGE);
    ASSERT_EQ(reads_at_once(faults, &file, &buffer, READS, LARGE, READS), READS);
    bool paced = false;
    for (int attempt = 0; attempt < 50 && !paced; attempt++) {
        test_buffer_refill(&buffer);
        reads_at_once(faults, &file, &buffer, 1, EACH, 1);
        paced = reads_at_once(faults, &file, &buffer, READS, LARGE, 1) == 1 &&
                faults->stalled_size <= 256 * KIB;
    }
    cr_assert(paced);
    for (size_t i = 0; i < READS; i++)
        test_buffer_expect_read(&buffer, i * LARGE, &file, (READS - 1 - i) * LARGE, LARGE);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

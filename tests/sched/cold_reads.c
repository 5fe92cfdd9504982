/* Long reads of what the page cache lacks go in the file's order, unless that is slower. Times are
 * made up, not measured. */

#include "runtime/transfer/cold_read.h"
#include "sched/flows.h"
#include "tests/support/support.h"

#define LONG (17 * MIB)

static struct cold_drive drive;

/* Returns how many of the stretches went in order. */
static unsigned read_stretches(unsigned count, uint64_t in_order_ms, uint64_t parallel_ms)
{
    unsigned ordered = 0;
    for (unsigned i = 0; i < count; i++) {
        const bool in_order = cold_drive_wants_order(&drive);
        cold_drive_note(&drive, in_order, 64 * MIB,
                        (in_order ? in_order_ms : parallel_ms) * NS_PER_MS);
        ordered += in_order;
    }
    return ordered;
}

Test(cold_reads, a_drive_is_read_the_faster_way_and_the_other_is_tried_now_and_then)
{
    cr_assert(cold_drive_wants_order(&drive));
    ASSERT_EQ(read_stretches(128, 25, 60), 126);
    read_stretches(16, 250, 60);
    ASSERT_EQ(read_stretches(128, 250, 60), 16);
    read_stretches(32, 25, 60);
    ASSERT_EQ(read_stretches(128, 25, 60), 126);
}

Test(cold_reads, a_stall_of_the_drive_does_not_change_the_way)
{
    read_stretches(8, 25, 60);
    read_stretches(1, 300, 60);
    ASSERT_EQ(read_stretches(8, 25, 60), 8);
}

Test(cold_reads, parallel_reads_that_are_hardly_faster_are_not_worth_their_cpu_time)
{
    ASSERT_EQ(read_stretches(128, 66, 60), 126);
}

static void drop(const struct test_file *file, off_t from)
{
    ASSERT_EQ(fdatasync(file->plain_fd), 0);
    ASSERT_EQ(posix_fadvise(file->plain_fd, from, 0, POSIX_FADV_DONTNEED), 0);
}

/* A probe sets off the read that it asks about, which a fast drive may finish in time. */
static bool seems_cold(const struct test_file *file, off_t from, size_t size)
{
    struct io_file io;
    io_file_init(&io);
    io.fd = file->fd;
    bool in_order = false;
    for (int attempt = 0; attempt < 20 && !in_order; attempt++) {
        drop(file, from);
        in_order = cold_read_begin(&io, 0, size).in_order;
    }
    if (io.cannot_try)
        cr_skip_test("this file system cannot be asked what is cached");
    return in_order;
}

Test(cold_reads, a_read_is_cold_if_it_is_long_and_either_of_its_ends_is_not_cached)
{
    struct test_file file = test_file_unregistered(LONG, O_RDONLY);
    cr_assert_not(seems_cold(&file, 2 * LONG, LONG));
    cr_assert(seems_cold(&file, 8 * MIB, LONG));
    cr_assert(seems_cold(&file, 8 * MIB, 2 * LONG), "one that runs past the end");
    cr_assert_not(seems_cold(&file, 0, 4 * MIB));
    cr_assert(seems_cold(&file, 0, LONG));
    test_file_destroy(&file);
}

Test(cold_reads, every_path_reads_a_cold_file_whole)
{
    struct test_file file = test_file_create(LONG, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, LONG + MIB);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        const hipFileIOParams_t request = expected_read(&file, &buffer, LONG + 9, 1 + path, 0);
        drop(&file, 0);
        ASSERT_EQ(transfer(path, request), LONG - 1 - path);
        test_buffer_check(&buffer);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(cold_reads, requests_in_order_start_one_at_a_time_and_hold_up_no_other_owner)
{
    struct io_file file;
    struct io_request first = {.file = &file, .in_order = true}, second = first, other = first;
    other.owner.id = 1;
    struct flows flows;
    flows_init(&flows, 8);
    flows_push(&flows, &first);
    flows_push(&flows, &second);
    flows_start(&flows, flows_peek(&flows, NULL));
    cr_assert_null(flows_peek(&flows, NULL));
    flows_push(&flows, &other);
    cr_assert_eq(flows_peek(&flows, NULL), &other);
    flows_start(&flows, &other);
    flows_finish(&flows, &other);

    /* What is left after a short read comes first. */
    flows_finish(&flows, &first);
    first.moved = 1;
    flows_push(&flows, &first);
    for (struct io_request *const *next = (struct io_request *[]){&first, &second, NULL}; *next;
         next++) {
        cr_assert_eq(flows_peek(&flows, NULL), *next);
        flows_start(&flows, *next);
        cr_assert_null(flows_peek(&flows, NULL));
        flows_finish(&flows, *next);
    }
    flows_destroy(&flows);
}

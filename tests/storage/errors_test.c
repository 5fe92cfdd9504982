/* Storage that fails, or does less than it was asked. */

#include <signal.h>
#include <sys/resource.h>

#include "tests/storage/cases.h"

static struct faultfs *faults;
static int ballast;

/* Leaves the file system with less room than a case needs, and more than none. */
static void fill_disk(void)
{
    const struct test_file file = test_file_unregistered(0, O_RDWR);
    ballast = file.plain_fd;
    off_t end = 0;
    for (off_t step = 64 * MIB; step >= 4096; step /= 2)
        while (fallocate(ballast, 0, end, step) == 0)
            end += step;
    ASSERT_EQ(errno, ENOSPC);
    ASSERT_EQ(ftruncate(ballast, end - 48 * (off_t)KIB), 0);
    ASSERT_EQ(fsync(ballast), 0);
}

static void write_to_full_disk(struct io_case *io)
{
    struct test_file file = test_file_create(CASE_OFFSET, io->flags);
    struct test_buffer large = test_buffer_create(io->buffer.kind, 2 * MIB);
    ASSERT_EQ(
        transfer(io->path, write_request(file.handle, large.base, large.size, CASE_OFFSET, 0)),
        -ENOSPC);
    ASSERT_EQ(ftruncate(file.plain_fd, CASE_OFFSET), 0);
    ASSERT_EQ(fsync(file.plain_fd), 0);
    test_file_check(&file);
    write_and_check(io->path, &file, &io->buffer, 100, 1, 0);
    test_buffer_destroy(&large);
    test_file_destroy(&file);
}

static void works(struct io_case *io)
{
    struct test_file file = test_file_create(CASE_END + 100, io->flags);
    case_works(io, &file);
    test_file_destroy(&file);
}

Test(errors, a_full_disk_gives_enospc_and_works_again_once_there_is_room)
{
    mount_disk("ext4", 512);
    fill_disk();
    for_each_case(write_to_full_disk);
    ASSERT_EQ(ftruncate(ballast, 0), 0);
    ASSERT_EQ(fsync(ballast), 0);
    for_each_case(works);
}

static void write_past_limit(struct io_case *io)
{
    /* On a chunk's boundary, inside a sector, and inside the last edge. */
    static const rlim_t limits[] = {64 * KIB, 50001, CASE_END - 1};
    struct test_file file = test_file_create(CASE_OFFSET, io->flags);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limits[i], before.rlim_max});
        const ssize_t result = case_write(io, &file);
        setrlimit(RLIMIT_FSIZE, &before);
        ASSERT_EQ(result, -EFBIG);
    }
    case_works(io, &file);
    test_file_destroy(&file);
}

Test(errors, a_write_past_the_file_size_limit_gives_efbig)
{
    signal(SIGXFSZ, SIG_IGN);
    for_each_case(write_past_limit);
}

static void meet_bad_byte(struct io_case *io)
{
    static const size_t places[] = {CASE_OFFSET, CASE_END / 2, CASE_END - 1};
    struct test_file file = test_file_create(CASE_END + 100, io->flags);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        faults->bad_offset = places[i];
        faults->error = EIO;
        ASSERT_EQ(case_read(io, &file), -EIO);
        ASSERT_EQ(case_write(io, &file), -EIO);
        faults->error = 0;
    }
    test_buffer_accept(&io->buffer, CASE_OFFSET, CASE_SIZE);
    case_works(io, &file);
    test_file_destroy(&file);
}

Test(errors, eio_anywhere_in_a_transfer_is_its_result_and_nothing_outside_it_changes)
{
    faults = mount_faultfs();
    for_each_case(meet_bad_byte);
}

static void go_short(struct io_case *io)
{
    static const size_t limits[] = {4096, 3001};
    struct test_file file = test_file_create(CASE_END + 100, io->flags);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        test_buffer_refill(&io->buffer);
        faults->most_bytes = limits[i];
        ASSERT_EQ(case_write(io, &file), CASE_SIZE);
        test_file_expect(&file, CASE_OFFSET, io->buffer.expected + CASE_OFFSET, CASE_SIZE);
        test_buffer_refill(&io->buffer);
        ASSERT_EQ(case_read(io, &file), CASE_SIZE);
        faults->most_bytes = 0;
        test_file_check(&file);
        test_buffer_expect_read(&io->buffer, CASE_OFFSET, &file, CASE_OFFSET, CASE_SIZE);
        test_buffer_check(&io->buffer);
    }
    test_file_destroy(&file);
}

Test(errors, short_reads_and_writes_are_resumed)
{
    faults = mount_faultfs();
    for_each_case(go_short);
}

static void works_buffered(struct io_case *io)
{
    io->flags &= ~O_DIRECT;
    works(io);
}

Test(errors, forced_direct_io_falls_back_where_open_refuses_it)
{
    setenv("HIPFILE_FORCE_ODIRECT", "true", 1);
    mount_faultfs()->direct_refusal = REFUSE_DIRECT_AT_OPEN;
    for_each_case(works_buffered);
}

Test(errors, direct_io_falls_back_where_the_first_transfer_refuses_it)
{
    mount_faultfs()->direct_refusal = REFUSE_DIRECT_AT_IO;
    for_each_case(works);
}

static void go_against_access_mode(struct io_case *io)
{
    struct test_file readable = test_file_create(CASE_END, (io->flags & O_DIRECT) | O_RDONLY);
    ASSERT_EQ(case_write(io, &readable), -EBADF);
    test_file_check(&readable);
    read_and_check(io->path, &readable, &io->buffer, CASE_SIZE, CASE_OFFSET, 0);
    test_file_destroy(&readable);

    struct test_file writable = test_file_create(CASE_END, (io->flags & O_DIRECT) | O_WRONLY);
    ASSERT_EQ(case_read(io, &writable), -EBADF);
    write_and_check(io->path, &writable, &io->buffer, CASE_SIZE, CASE_OFFSET, 0);
    test_file_destroy(&writable);
}

Test(errors, a_descriptor_allows_only_what_it_was_opened_for)
{
    for_each_case(go_against_access_mode);
}

Test(errors, a_failed_flush_is_reported_and_the_stream_runs_on)
{
    faults = mount_faultfs();
    struct test_file file = test_file_create(100, O_RDWR);
    hipStream_t stream = test_stream_create();
    for (int error = EIO; error >= 0; error -= EIO) {
        ssize_t result = RESULT_UNSET;
        faults->error = error;
        ASSERT_OK(hipFileExtSyncAsync(file.handle, &result, stream));
        ASSERT_HIP(hipStreamSynchronize(stream));
        ASSERT_EQ(result, -error);
    }
    test_stream_destroy(stream);
    test_file_destroy(&file);
}

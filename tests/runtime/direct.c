/* The peer-to-peer path, against libhipcpu's hipAmdFileRead and hipAmdFileWrite. */

#include "tests/support/support.h"

#include <hipcpu.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define CHUNK (16 * KIB)
#define SIZE (8 * CHUNK)

static struct test_file file;
static struct test_buffer buffer;

/* libhipcpu's direct reads come here. When armed, they wait until this many have arrived. */
static atomic_int reads_awaited;
static _Atomic off_t bad_offset = -1;
static atomic_int bad_errno = EIO;

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    if (offset == bad_offset) {
        errno = bad_errno;
        bad_offset = bad_errno == EIO ? offset : -1;
        return -1;
    }
    if (reads_awaited > 0) {
        reads_awaited--;
        while (reads_awaited > 0)
            usleep(100);
    }
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

static void set_up(const char *mode, int flags)
{
    setenv("HIPCPU_DIRECT_IO", mode, 1);
    setenv("HIPFILE_CHUNK_KB", "16", 1);
    setenv("HIPFILE_INLINE_KB", "0", 1);
    /* So that the outcome does not depend on where the test's files lie. */
    setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true", 0);
    file = test_file_create(SIZE + 100, O_RDWR | flags);
    buffer = test_buffer_create(IN_DEVICE, 2 * SIZE);
}

static void tear_down(void)
{
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

/* Since it was last asked. */
static unsigned long direct_calls(void)
{
    static unsigned long before;
    const unsigned long now =
        hipcpuCallCount("hipAmdFileRead") + hipcpuCallCount("hipAmdFileWrite");
    const unsigned long calls = now - before;
    before = now;
    return calls;
}

static void write_and_read(enum test_path path, size_t size, size_t file_offset,
                           size_t buffer_offset)
{
    test_buffer_refill(&buffer);
    write_and_check(path, &file, &buffer, size, file_offset, buffer_offset);
    test_buffer_refill(&buffer);
    read_and_check(path, &file, &buffer, size, file_offset, buffer_offset);
}

Test(direct, aligned_transfers_take_it_and_stage_nothing)
{
    set_up("1", O_DIRECT);
    cr_assert(library_info().direct_path);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_read(path, SIZE, 0, 4096);
        cr_assert_geq(direct_calls(), 2 * SIZE / CHUNK, "%s", path_names[path]);
    }
    hipFileStatsLevel3_t stats;
    ASSERT_OK(hipFileGetStatsL3(&stats));
    ASSERT_EQ(stats.per_gpu_stats[0].n_nvfs_reads, PATH_COUNT);
    ASSERT_EQ(stats.per_gpu_stats[0].n_nvfs_writes, PATH_COUNT);
    ASSERT_EQ(stats.per_gpu_stats[0].n_posix_reads + stats.per_gpu_stats[0].n_posix_writes, 0);
    tear_down();
}

Test(direct, several_chunks_are_in_flight)
{
    set_up("1", O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        reads_awaited = 4;
        read_and_check(path, &file, &buffer, SIZE, 0, path * 4096);
    }
    tear_down();
}

Test(direct, unaligned_edges_are_staged_around_a_direct_middle)
{
    set_up("1", O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_read(path, SIZE - 5000, 1001, 4096 + 1001);
        cr_assert_geq(direct_calls(), 2 * (SIZE / CHUNK - 2), "%s", path_names[path]);
    }
    tear_down();
}

Test(direct, a_read_across_the_end_of_the_file_touches_no_byte_past_it)
{
    set_up("1", O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        test_buffer_refill(&buffer);
        read_and_check(path, &file, &buffer, 2 * SIZE, 0, 0);
        cr_assert_gt(direct_calls(), 0, "%s", path_names[path]);
    }
    tear_down();
}

Test(direct, what_it_cannot_serve_is_never_offered_to_it)
{
    set_up("1", O_DIRECT);
    struct test_file buffered = test_file_create(SIZE, O_RDWR);
    struct test_buffer pinned = test_buffer_create(IN_PINNED, SIZE);
    struct test_buffer managed = test_buffer_create(IN_MANAGED, SIZE);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_read(path, SIZE, 0, 1);
        read_and_check(path, &buffered, &buffer, SIZE, 0, 0);
        read_and_check(path, &file, &pinned, SIZE, 0, 0);
        read_and_check(path, &file, &managed, SIZE, 0, 0);
        ASSERT_EQ(direct_calls(), 0);
    }
    test_buffer_destroy(&managed);
    test_buffer_destroy(&pinned);
    test_file_destroy(&buffered);
    tear_down();
}

static void assert_refusals_are_staged(const char *mode)
{
    set_up(mode, O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        /* The library may remember that a file was refused. */
        hipFileHandleDeregister(file.handle);
        ASSERT_OK(register_fd(&file.handle, file.fd));
        write_and_read(path, SIZE, 0, 0);
        cr_assert_gt(direct_calls(), 0, "%s", path_names[path]);
    }
    tear_down();
}

Test(direct, refused_chunks_are_staged)
{
    assert_refusals_are_staged("refuse");
}

Test(direct, refused_and_accepted_chunks_mix_in_one_transfer)
{
    assert_refusals_are_staged("alternate");
}

/* As it is while an unaligned write finds no spare descriptor. */
Test(direct, chunks_are_staged_while_the_descriptor_lacks_o_direct)
{
    set_up("1", O_DIRECT);
    ASSERT_EQ(fcntl(file.fd, F_SETFL, 0), 0);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_read(path, SIZE, 0, 0);
        cr_assert_gt(direct_calls(), 0, "%s", path_names[path]);
    }
    tear_down();
}

Test(direct, an_io_error_is_reported_and_not_retried)
{
    set_up("1", O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        bad_offset = 2 * CHUNK;
        ASSERT_EQ(transfer(path, read_request(file.handle, buffer.base, SIZE, 0, 0)), -EIO);
        bad_offset = -1;
        test_buffer_accept(&buffer, 0, SIZE);
        read_and_check(path, &file, &buffer, SIZE, 1, 1);
    }
    tear_down();
}

Test(direct, forcing_compat_mode_turns_it_off)
{
    setenv("HIPFILE_FORCE_COMPAT_MODE", "TRUE", 1);
    set_up("1", O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++)
        write_and_read(path, SIZE, 0, 0);
    ASSERT_EQ(direct_calls(), 0);
    tear_down();
}

static void assert_refused_without_change(enum test_path path, const struct test_file *target,
                                          size_t size, hoff_t offset)
{
    cr_assert_lt(transfer(path, read_request(target->handle, buffer.base, size, offset, 0)), 0,
                 "%s", path_names[path]);
    cr_assert_lt(transfer(path, write_request(target->handle, buffer.base, size, offset, 0)), 0,
                 "%s", path_names[path]);
    test_buffer_check(&buffer);
    test_file_check(target);
}

Test(direct, without_compat_mode_only_direct_and_host_transfers_succeed)
{
    setenv("HIPFILE_ALLOW_COMPAT_MODE", "False", 1);
    set_up("1", O_DIRECT);
    struct test_file buffered = test_file_create(SIZE, O_RDWR);
    struct test_buffer host = test_buffer_create(IN_HOST, SIZE);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_read(path, SIZE, 0, 0);
        read_and_check(path, &buffered, &host, 5000, 1, path);
        test_buffer_refill(&buffer);
        assert_refused_without_change(path, &file, SIZE, 1);
        assert_refused_without_change(path, &file, SIZE - 1, 0);
        assert_refused_without_change(path, &buffered, SIZE, 0);
    }
    test_buffer_destroy(&host);
    test_file_destroy(&buffered);
    tear_down();
}

static void assert_device_transfers_fail_without_compat_mode(const char *mode)
{
    ASSERT_OK(hipFileSetParameterBool(hipFileParamPropertiesAllowCompatMode, false));
    set_up(mode, O_DIRECT);
    for (enum test_path path = 0; path < PATH_COUNT; path++)
        assert_refused_without_change(path, &file, SIZE, 0);
    tear_down();
}

Test(direct, without_compat_mode_a_runtime_that_lacks_it_fails_device_transfers)
{
    assert_device_transfers_fail_without_compat_mode("0");
}

Test(direct, without_compat_mode_a_refused_chunk_fails_the_transfer)
{
    assert_device_transfers_fail_without_compat_mode("refuse");
}

Test(direct, without_compat_mode_read_ahead_stages_nothing)
{
    setenv("HIPFILE_ALLOW_COMPAT_MODE", "false", 1);
    set_up("1", O_DIRECT);
    for (int write = 0; write < 2; write++) {
        const hipFileIOParams_t request = write ? expected_write(&file, &buffer, SIZE, 0, SIZE)
                                                : expected_read(&file, &buffer, SIZE, 0, 0);
        hipFileIOEvents_t event;
        ASSERT_OK(hipFileExtBatchAsync(1, &request, &event, HIPFILE_EXT_READ_AHEAD, NULL));
        ASSERT_HIP(hipStreamSynchronize(NULL));
        assert_all_complete(&event, 1, SIZE);
        ASSERT_EQ(direct_calls(), SIZE / CHUNK);
    }
    test_file_check(&file);
    test_buffer_check(&buffer);
    tear_down();
}

Test(direct, other_file_systems_qualify_only_when_told_to)
{
    struct statfs system;
    if (statfs("/dev/shm", &system) != 0 || system.f_type != TMPFS_MAGIC)
        cr_skip_test("/dev/shm is no tmpfs");
    setenv("SLUICE_TEST_DIR", "/dev/shm", 1);
    setenv("HIPCPU_DIRECT_IO", "1", 1);
    for (int told = 0; told < 2; told++) {
        setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", told ? "true" : "false", 1);
        file = test_file_create(SIZE, O_RDWR | O_DIRECT);
        buffer = test_buffer_create(IN_DEVICE, SIZE);
        write_and_read(VIA_SYNC, SIZE, 0, 0);
        ASSERT_EQ(direct_calls() > 0, told);
        tear_down();
        ASSERT_OK(hipFileDriverClose());
    }
}

Test(direct, a_kernel_driver_that_lacks_it_is_asked_only_once)
{
    set_up("1", O_DIRECT);
    bad_errno = ENOTTY;
    bad_offset = 0;
    read_and_check(VIA_SYNC, &file, &buffer, CHUNK, 0, 0);
    ASSERT_EQ(direct_calls(), 1);
    write_and_read(VIA_SYNC, CHUNK, 0, 0);
    ASSERT_EQ(direct_calls(), 0);
    cr_assert(!library_info().direct_path);
    tear_down();
}

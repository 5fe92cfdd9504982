/* Registering files, and what the library does to the user's descriptor. */

#include "tests/support/support.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

Test(files, the_same_descriptor_registers_once_at_a_time)
{
    struct test_file file = test_file_create(1, O_RDONLY);
    hipFileHandle_t other = NULL;
    ASSERT_CODE(register_fd(&other, file.fd), hipFileHandleAlreadyRegistered);
    ASSERT_OK(register_fd(&other, file.plain_fd));
    cr_assert_neq(other, file.handle);
    hipFileHandleDeregister(other);
    hipFileHandleDeregister(file.handle);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    test_file_destroy(&file);
}

static bool register_shared(unsigned index, void *shared)
{
    (void)index;
    hipFileHandle_t handle = NULL;
    return register_fd(&handle, *(int *)shared).err == hipFileSuccess;
}

Test(files, one_of_several_racing_registrations_wins)
{
    struct test_file file = test_file_unregistered(1, O_RDONLY);
    for (int round = 0; round < 10; round++) {
        ASSERT_EQ(failures_on_threads(8, register_shared, &file.fd), 7);
        ASSERT_OK(hipFileDriverClose());
    }
    test_file_destroy(&file);
}

Test(files, fs_ops_may_be_garbage_for_a_descriptor)
{
    struct test_file file = test_file_unregistered(100, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 100);
    hipFileDescr_t description;
    memset(&description, 0xa5, sizeof description);
    description.type = hipFileHandleTypeOpaqueFD;
    description.handle.fd = file.fd;
    ASSERT_OK(hipFileHandleRegister(&file.handle, &description));
    write_and_check(VIA_SYNC, &file, &buffer, 50, 0, 0);
    read_and_check(VIA_SYNC, &file, &buffer, 100, 0, 0);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(files, windows_handles_and_unknown_types_are_not_supported)
{
    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueWin32};
    ASSERT_CODE(hipFileHandleRegister(&handle, &description), hipFileIONotSupported);
    description.type = (hipFileFileHandleType_t)0;
    ASSERT_CODE(hipFileHandleRegister(&handle, &description), hipFileIONotSupported);
    description.type = (hipFileFileHandleType_t)4;
    ASSERT_CODE(hipFileHandleRegister(&handle, &description), hipFileIONotSupported);
}

Test(files, a_userspace_file_needs_its_operations)
{
    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {.type = hipFileHandleTypeUserspaceFS};
    ASSERT_CODE(hipFileHandleRegister(&handle, &description), hipFileInvalidValue);
}

Test(files, a_descriptor_that_is_not_open_is_invalid)
{
    hipFileHandle_t handle = NULL;
    ASSERT_CODE(register_fd(&handle, -1), hipFileInvalidValue);
    ASSERT_CODE(register_fd(&handle, 1000000), hipFileInvalidValue);
}

Test(files, pipes_sockets_directories_and_character_devices_are_refused)
{
    int fds[6];
    ASSERT_EQ(pipe(fds), 0);
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds + 2), 0);
    fds[4] = open(test_directory(), O_RDONLY | O_DIRECTORY);
    fds[5] = open("/dev/zero", O_RDONLY);
    ASSERT_OK(hipFileDriverOpen());
    const unsigned descriptors = count_descriptors();
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        hipFileHandle_t handle = NULL;
        ASSERT_CODE(register_fd(&handle, fds[i]), hipFileInvalidFileType);
    }
    ASSERT_EQ(count_descriptors(), descriptors);
}

Test(files, an_appending_descriptor_is_refused)
{
    struct test_file file = test_file_unregistered(1, O_RDWR | O_APPEND);
    hipFileHandle_t handle = NULL;
    ASSERT_CODE(register_fd(&handle, file.fd), hipFileInvalidFileOpenFlag);
    test_file_destroy(&file);
}

Test(files, a_file_in_memory_works)
{
    struct test_file file = {.fd = memfd_create("test", MFD_CLOEXEC)};
    file.plain_fd = dup(file.fd);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 10000);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_check(path, &file, &buffer, 9000, 5000 * path, 1);
        read_and_check(path, &file, &buffer, 9000, 4000 * path, 7);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(files, running_out_of_descriptors_is_reported_and_passes)
{
    struct test_file file = test_file_unregistered(1, O_RDONLY);
    struct rlimit before;
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    const struct rlimit none_left = {3, before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none_left), 0);
    /* Criterion closes nothing below 3, but whoever ran it may have. */
    while (dup(file.fd) >= 0)
        continue;
    const hipFileError_t error = register_fd(&file.handle, file.fd);
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    ASSERT_CODE(error, hipFileGetNewFDFailed);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    test_file_destroy(&file);
}

Test(files, deregistering_null_or_a_stale_handle_does_nothing)
{
    struct test_file file = test_file_create(1, O_RDONLY);
    hipFileHandle_t stale = file.handle;
    hipFileHandleDeregister(stale);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    hipFileHandleDeregister(NULL);
    hipFileHandleDeregister(stale);
    hipFileHandleDeregister(&file);
    char byte = 0;
    ASSERT_EQ(hipFileRead(file.handle, &byte, 1, 0, 0), 1);
    test_file_destroy(&file);
}

Test(files, hundreds_of_handles_each_reach_their_own_file)
{
    enum {
        FILES = 200
    };
    static struct test_file files[FILES];
    for (size_t i = 0; i < FILES; i++)
        files[i] = test_file_create(16, O_RDONLY);
    for (size_t i = 0; i < FILES; i++) {
        char bytes[16];
        ASSERT_EQ(hipFileRead(files[i].handle, bytes, sizeof bytes, 0, 0), sizeof bytes);
        assert_same_bytes(bytes, files[i].expected, sizeof bytes, 0, "the buffer");
        test_file_destroy(&files[i]);
    }
}

Test(files, deregistering_closes_our_descriptors_and_not_the_users)
{
    struct test_file file = test_file_unregistered(8192, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 8192);
    ASSERT_OK(hipFileDriverOpen());
    (void)library_info();
    const unsigned descriptors = count_descriptors();
    ASSERT_OK(register_fd(&file.handle, file.fd));
    write_and_check(VIA_SYNC, &file, &buffer, 5000, 1, 1);
    hipFileHandleDeregister(file.handle);
    ASSERT_EQ(count_descriptors(), descriptors);
    cr_assert_geq(fcntl(file.fd, F_GETFD), 0);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(files, the_descriptors_position_and_flags_never_change)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 20000);
    for (int flags = O_RDWR, i = 0; i < 2; flags |= O_DIRECT, i++) {
        struct test_file file = test_file_unregistered(20000, flags);
        const int before = fcntl(file.fd, F_GETFL);
        ASSERT_EQ(lseek(file.fd, 123, SEEK_SET), 123);
        ASSERT_OK(register_fd(&file.handle, file.fd));
        for (enum test_path path = 0; path < PATH_COUNT; path++) {
            write_and_check(path, &file, &buffer, 10000, 77, 0);
            read_and_check(path, &file, &buffer, 20000, 0, 0);
            ASSERT_EQ(lseek(file.fd, 0, SEEK_CUR), 123);
            ASSERT_EQ(fcntl(file.fd, F_GETFL), before);
        }
        test_file_destroy(&file);
    }
    test_buffer_destroy(&buffer);
}

/* A lock of an open file description conflicts with those of its own process. */
static bool is_locked(int fd)
{
    struct flock probe = {.l_type = F_WRLCK};
    ASSERT_EQ(fcntl(fd, F_OFD_GETLK, &probe), 0);
    return probe.l_type != F_UNLCK;
}

Test(files, the_users_record_locks_survive_deregistering_and_closing)
{
    struct test_file file = test_file_unregistered(8192, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 8192);
    const struct flock lock = {.l_type = F_WRLCK, .l_start = 100, .l_len = 1};
    ASSERT_EQ(fcntl(file.fd, F_SETLK, &lock), 0);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    write_and_check(VIA_SYNC, &file, &buffer, 5000, 1, 1);
    cr_assert(is_locked(file.plain_fd));
    hipFileHandleDeregister(file.handle);
    cr_assert(is_locked(file.plain_fd));
    ASSERT_OK(hipFileDriverClose());
    cr_assert(is_locked(file.plain_fd));
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

/* Clean pages do not show that the drive was flushed, but the flags of our descriptors do. */
static void assert_every_descriptor_has(const struct test_file *file, int flags)
{
    struct stat wanted;
    ASSERT_EQ(fstat(file->fd, &wanted), 0);
    for (int fd = 0; fd < 1024; fd++) {
        struct stat found;
        if (fd != file->plain_fd && fstat(fd, &found) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino)
            ASSERT_EQ(fcntl(fd, F_GETFL) & flags, flags);
    }
}

static void assert_writes_leave_nothing_dirty(int flags)
{
    struct test_file file = test_file_create(20000, O_RDWR | flags);
    require_dirty_pages(&file);
    ASSERT_EQ(fsync(file.plain_fd), 0);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 20000);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        write_and_check(path, &file, &buffer, 13001, 1001 + 5000 * path, 3);
        ASSERT_EQ(unwritten_pages(&file), 0);
    }
    assert_every_descriptor_has(&file, flags & O_SYNC);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(files, unaligned_writes_to_a_direct_descriptor_leave_no_dirty_page)
{
    assert_writes_leave_nothing_dirty(O_DIRECT);
}

Test(files, o_sync_holds)
{
    assert_writes_leave_nothing_dirty(O_SYNC);
    assert_writes_leave_nothing_dirty(O_SYNC | O_DIRECT);
}

Test(files, o_dsync_holds_when_direct_io_is_forced)
{
    setenv("HIPFILE_FORCE_ODIRECT", "true", 1);
    assert_writes_leave_nothing_dirty(O_DSYNC);
}

/* Eight processes write interleaved, unaligned ranges of one file that starts empty. */

#include <sys/socket.h>

#include "tests/places/shared.h"
#include "tests/rig/mounts.h"
#include "tests/rig/programs.h"
#include "tests/support/support.h"

#define PATH FAULTFS_MOUNT "/shared"

TestSuite(shared, .timeout = 180);

static void run_writers(unsigned direct_writers)
{
    int start[2];
    pid_t writers[WRITERS];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, start), 0);
    for (unsigned i = 0; i < WRITERS; i++) {
        const char rank[] = {(char)('0' + i), 0};
        const char *const arguments[] = {(PROGRAMS "test-shared-writer"), (PATH), rank,
                                         i < direct_writers ? "direct" : "buffered", NULL};
        setenv("HIPFILE_PREFER_IO_URING", i % 4 ? "true" : "false", 1);
        writers[i] = start_program(arguments, start[1]);
    }
    close(start[1]);
    char ready[WRITERS];
    ASSERT_EQ(recv(start[0], ready, WRITERS, MSG_WAITALL), WRITERS);
    close(start[0]);
    for (unsigned i = 0; i < WRITERS; i++)
        assert_exits_cleanly(writers[i]);
}

static void write_together(const char *type)
{
    mount_disk(type, 512);
    struct test_file file = {
        .fd = -1, .plain_fd = open(PATH, O_RDWR | O_CREAT, 0600), .size = piece_offset(PIECES)};
    file.expected = malloc(file.size);
    fill_from(file.expected, file.size, 0);
    for (unsigned direct_writers = 0; direct_writers <= WRITERS; direct_writers += WRITERS / 2) {
        note_case("%u writers with O_DIRECT", direct_writers);
        ASSERT_EQ(ftruncate(file.plain_fd, 0), 0);
        run_writers(direct_writers);
        test_file_check(&file);
        /* Now from the disk, in case the page cache was hiding something. */
        ASSERT_EQ(fsync(file.plain_fd), 0);
        ASSERT_EQ(posix_fadvise(file.plain_fd, 0, 0, POSIX_FADV_DONTNEED), 0);
        test_file_check(&file);
    }
    test_file_destroy(&file);
}

Test(shared, every_byte_is_right_and_the_length_exact_on_ext4)
{
    write_together("ext4");
}

Test(shared, every_byte_is_right_and_the_length_exact_on_xfs)
{
    write_together("xfs");
}

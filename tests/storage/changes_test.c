/* Files that are truncated or unlinked under a transfer. */

#include <glob.h>
#include <pthread.h>

#include "tests/storage/cases.h"

#define CUT 40001

static struct faultfs *faults;

/* It goes behind the file system's back, where a stalled call holds no lock against it. */
static void *cut_once_stalled(void *failed)
{
    while (!faults->stalled)
        usleep(1000);
    glob_t found = {0};
    *(bool *)failed = glob(FAULTFS_BACKING "/.fuse*", 0, NULL, &found) != 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (truncate(found.gl_pathv[i], CUT) && errno != ENOENT)
            *(bool *)failed = true;
    globfree(&found);
    faults->stall = false;
    return NULL;
}

static void read_while_cut(struct io_case *io)
{
    struct test_file file = test_file_create(CASE_END, io->flags);
    pthread_t cutter;
    bool failed = false;
    faults->stall = true;
    ASSERT_EQ(pthread_create(&cutter, NULL, cut_once_stalled, &failed), 0);
    const ssize_t result = case_read(io, &file);
    pthread_join(cutter, NULL);
    cr_assert_not(failed);
    ASSERT_EQ(result, CUT - CASE_OFFSET);
    test_buffer_expect_read(&io->buffer, CASE_OFFSET, &file, CASE_OFFSET, CASE_SIZE);
    test_file_destroy(&file);
}

Test(changes, a_read_of_a_file_truncated_under_it_is_short_and_leaves_the_rest_alone)
{
    faults = mount_faultfs();
    for_each_case(read_while_cut);
}

struct cutter {
    struct test_file file;
    atomic_bool done;
};

/* The file is always the same bytes, of which a whole number of pages are there. */
static void *cut_and_restore(void *argument)
{
    struct cutter *cutter = argument;
    const struct test_file *file = &cutter->file;
    while (!cutter->done)
        if (ftruncate(file->plain_fd, 0) ||
            pwrite(file->plain_fd, file->expected, file->size, 0) < 0)
            return cutter;
    return NULL;
}

static void race_with_truncation(struct io_case *io)
{
    struct cutter cutter = {.file = test_file_create(CASE_END, io->flags)};
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, cut_and_restore, &cutter), 0);
    for (int i = 0; i < 5; i++) {
        test_buffer_refill(&io->buffer);
        const ssize_t result = case_read(io, &cutter.file);
        cr_assert(result >= 0 && result <= (ssize_t)CASE_SIZE, "the result is %zd", result);
        test_buffer_accept(&io->buffer, CASE_OFFSET, CASE_SIZE);
        /* Even pread may see zeros where a truncation is under way. */
        size_t at = CASE_OFFSET;
        const unsigned char *bytes = io->buffer.expected;
        while (at < CASE_END && (!bytes[at] || bytes[at] == cutter.file.expected[at]))
            at++;
        cr_assert_geq(at, CASE_OFFSET + (size_t)result,
                      "the count covers a byte that was not read");
    }
    cutter.done = true;
    void *failed = NULL;
    pthread_join(thread, &failed);
    cr_assert_null(failed);
    test_file_destroy(&cutter.file);
}

Test(changes, a_read_that_races_with_truncation_counts_an_unbroken_prefix)
{
    for_each_case(race_with_truncation);
}

Test(changes, io_goes_to_the_unlinked_file_and_not_to_the_one_that_took_its_name)
{
    mount_disk("ext4", 512);
    const char *path = FAULTFS_MOUNT "/file";
    struct test_file file = {.fd = open(path, O_RDWR | O_CREAT | O_DIRECT, 0600),
                             .plain_fd = open(path, O_RDWR)};
    ASSERT_OK(register_fd(&file.handle, file.fd));
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, CASE_SIZE);
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    block_stream(&blocker, stream);
    struct stream_io io = {.size = CASE_SIZE, .file_offset = CASE_OFFSET};
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &io, stream));

    ASSERT_EQ(unlink(path), 0);
    const int successor = open(path, O_RDWR | O_CREAT, 0600);
    blocker_release(&blocker);
    test_stream_destroy(stream);

    ASSERT_EQ(io.result, CASE_SIZE);
    test_file_expect(&file, CASE_OFFSET, buffer.expected, CASE_SIZE);
    test_file_check(&file);
    ASSERT_EQ(lseek(successor, 0, SEEK_END), 0);
    blocker_destroy(&blocker);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

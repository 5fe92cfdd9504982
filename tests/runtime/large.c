/* Sizes and offsets past 32 bits, without the memory or the disk that they suggest. */

#include "tests/support/support.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define GIB (1024 * MIB)

static char *reserve(size_t size)
{
    void *range = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(range, MAP_FAILED);
    return range;
}

/* All but the last `window` bytes are one window of memory, mapped over and over. */
static char *map_repeating(size_t size, size_t window)
{
    char *range = reserve(size);
    const int fd = memfd_create("window", MFD_CLOEXEC);
    ASSERT_EQ(ftruncate(fd, (off_t)(2 * window)), 0);
    for (size_t at = 0; at < size; at += window) {
        const off_t offset = at + window == size ? (off_t)window : 0;
        cr_assert_neq(mmap(range + at, window, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, offset),
                      MAP_FAILED);
    }
    close(fd);
    return range;
}

Test(large, a_read_above_2_gib_is_whole, .timeout = 300)
{
#ifdef __SANITIZE_THREAD__
    cr_skip_test("ThreadSanitizer would shadow every byte");
#endif
    const size_t window = 8 * MIB;
    const size_t size = 2 * GIB + window;
    struct test_file file = test_file_create(0, O_RDONLY | O_DIRECT);
    char tail[1000];
    fill_pattern(tail, sizeof tail, 1);
    ASSERT_EQ(pwrite(file.plain_fd, tail, sizeof tail, (off_t)(size - sizeof tail)), sizeof tail);
    char *memory = map_repeating(size, window);
    memory[size - window] = 1;
    ASSERT_EQ(hipFileRead(file.handle, memory, size, 0, 0), size);
    ASSERT_EQ(memory[size - window], 0);
    cr_assert_arr_eq(memory + size - sizeof tail, tail, sizeof tail);
    munmap(memory, size);
    test_file_destroy(&file);
}

/* A file that touches no memory, and counts the bytes that were asked at the right address. */
struct tally {
    const char *base;
    atomic_size_t bytes;
};

static ssize_t tally_write(void *handle, const char *memory, size_t size, hoff_t offset,
                           hipFileRDMAInfo_t *rdma)
{
    (void)rdma;
    struct tally *tally = handle;
    if (memory == tally->base + offset)
        tally->bytes += size;
    return (ssize_t)size;
}

static ssize_t tally_read(void *handle, char *memory, size_t size, hoff_t offset,
                          hipFileRDMAInfo_t *rdma)
{
    return tally_write(handle, memory, size, offset, rdma);
}

Test(large, every_path_carries_sizes_above_4_gib)
{
    setenv("HIPFILE_CHUNK_KB", "16384", 1);
    const size_t size = 4 * GIB + 12345;
    char *memory = reserve(size);
    struct tally tally = {.base = memory};
    const hipFileFSOps_t operations = {.read = tally_read, .write = tally_write};
    hipFileDescr_t description = {hipFileHandleTypeUserspaceFS, {.hFile = &tally}, &operations};
    hipFileHandle_t handle = NULL;
    ASSERT_OK(hipFileHandleRegister(&handle, &description));
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        note_case("%s", path_names[path]);
        ASSERT_EQ(transfer(path, read_request(handle, memory, size, 0, 0)), size);
        ASSERT_EQ(atomic_exchange(&tally.bytes, 0), size);
        ASSERT_EQ(transfer(path, write_request(handle, memory, size, 0, 0)), size);
        ASSERT_EQ(atomic_exchange(&tally.bytes, 0), size);
    }
    hipFileHandleDeregister(handle);
    munmap(memory, size);
}

Test(large, every_path_reaches_file_offsets_above_4_gib)
{
    struct test_file file = test_file_create(0, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 20000);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        const size_t offset = (path + 1) * 4 * GIB - 5001;
        char written[10000];
        ASSERT_EQ(transfer(path, write_request(file.handle, buffer.base, 10000, (hoff_t)offset, 0)),
                  10000);
        ASSERT_EQ(pread(file.plain_fd, written, sizeof written, (off_t)offset), 10000);
        assert_same_bytes(written, buffer.expected, sizeof written, 0, "the file");
        read_and_check(path, &file, &buffer, 15000, offset - 100, 3);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

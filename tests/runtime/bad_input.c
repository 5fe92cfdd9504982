/* Each bad argument gives its code on every path, says why, and changes nothing. */

#include "tests/support/support.h"

#define SIZE (16 * KIB)

static struct test_file file;
static struct test_buffer buffers[2];

static void set_up(void)
{
    file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    buffers[0] = test_buffer_create(IN_DEVICE, SIZE);
    buffers[1] = test_buffer_create(IN_HOST, SIZE);
}

static void assert_nothing_changed_and_tear_down(void)
{
    test_file_check(&file);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        test_buffer_check_and_destroy(&buffers[i]);
    }
    test_file_destroy(&file);
}

struct bad_case {
    hipFileHandle_t handle;
    bool null_base;
    size_t size;
    hoff_t file_offset;
    hoff_t buffer_offset;
    ssize_t results[PATH_COUNT];
};

static void assert_refused(const struct bad_case *bad)
{
    for (unsigned i = 0; i < PATH_COUNT * 4; i++) {
        const enum test_path path = i / 4;
        const struct test_buffer *buffer = &buffers[i & 1];
        hipFileIOParams_t request = (i & 2 ? write_request : read_request)(
            bad->handle, bad->null_base ? NULL : buffer->base, bad->size, bad->file_offset,
            bad->buffer_offset);
        note_case("%s %s, %s memory, size %zu, offsets %lld and %lld", path_names[path],
                  i & 2 ? "write" : "read", memory_names[buffer->kind], bad->size,
                  (long long)bad->file_offset, (long long)bad->buffer_offset);
        ASSERT_EQ(transfer(path, request), bad->results[path]);
    }
    cr_assert_str_not_empty(hipFileExtLastErrorMessage());
}

#define INVALID (-hipFileInvalidValue)
#define UNKNOWN (-hipFileHandleNotRegistered)

Test(bad_input, a_null_base_is_invalid)
{
    set_up();
    assert_refused(
        &(struct bad_case){file.handle, true, 1, 0, 0, {INVALID, INVALID, INVALID, INVALID}});
    assert_nothing_changed_and_tear_down();
}

Test(bad_input, a_negative_offset_is_invalid)
{
    set_up();
    const hoff_t offsets[][2] = {{-1, 0}, {0, -1}, {INT64_MIN, 0}, {0, INT64_MIN}};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        assert_refused(&(struct bad_case){file.handle,
                                          false,
                                          1,
                                          offsets[i][0],
                                          offsets[i][1],
                                          {-EINVAL, INVALID, -EINVAL, INVALID}});
    assert_nothing_changed_and_tear_down();
}

Test(bad_input, sizes_and_offsets_that_overflow_are_invalid)
{
    set_up();
    const struct {
        size_t size;
        hoff_t file_offset;
        hoff_t buffer_offset;
    } ranges[] = {{SIZE_MAX, 0, 0},         {SIZE_MAX, 1, 1},     {(size_t)INT64_MAX + 1, 0, 0},
                  {2, INT64_MAX, 0},        {INT64_MAX, 4096, 0}, {4096, INT64_MAX - 4094, 0},
                  {INT64_MAX, 0, INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        assert_refused(&(struct bad_case){file.handle,
                                          false,
                                          ranges[i].size,
                                          ranges[i].file_offset,
                                          ranges[i].buffer_offset,
                                          {INVALID, INVALID, INVALID, INVALID}});
    assert_nothing_changed_and_tear_down();
}

Test(bad_input, stale_and_made_up_file_handles_are_not_registered)
{
    set_up();
    hipFileHandle_t stale = file.handle;
    hipFileHandleDeregister(stale);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    hipFileBatchHandle_t batch = test_batch_create(1);
    void *const handles[] = {stale, batch, &file, (void *)1, (void *)UINTPTR_MAX};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        assert_refused(
            &(struct bad_case){handles[i], false, 1, 0, 0, {UNKNOWN, INVALID, UNKNOWN, INVALID}});
    hipFileBatchIODestroy(batch);
    assert_nothing_changed_and_tear_down();
}

Test(bad_input, the_descriptors_access_mode_holds)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    for (int direct = 0; direct <= O_DIRECT; direct += O_DIRECT) {
        struct test_file readable = test_file_create(SIZE, O_RDONLY | direct);
        struct test_file writable = test_file_create(SIZE, O_WRONLY | direct);
        for (enum test_path path = 0; path < PATH_COUNT; path++) {
            write_and_check(path, &writable, &buffer, 9000, 1 + path, 0);
            ASSERT_EQ(transfer(path, write_request(readable.handle, buffer.base, 9000, 1, 0)),
                      -EBADF);
            ASSERT_EQ(transfer(path, read_request(writable.handle, buffer.base, 9000, 1, 0)),
                      -EBADF);
        }
        test_file_check_and_destroy(&readable);
        test_file_destroy(&writable);
    }
    test_buffer_check_and_destroy(&buffer);
}

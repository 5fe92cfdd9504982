/* Sizes and offsets that are read at the operation's turn, or in the call. */

#include "tests/stream/fixture.h"

struct change {
    struct host_step step;
    struct stream_io *io;
    struct stream_io to;
};

static void apply(void *argument)
{
    const struct change *change = argument;
    change->io->size = change->to.size;
    change->io->file_offset = change->to.file_offset;
    change->io->buffer_offset = change->to.buffer_offset;
}

/* Enqueues with `io`, behind a callback that changes it to `late` once the call has returned. */
static ssize_t run_changed(bool write, struct stream_io io, struct stream_io late)
{
    struct blocker blocker;
    struct change change = {{apply, &change}, &io, late};
    block_with_callback(&blocker, stream);
    enqueue_host_step(stream, &change.step);
    ASSERT_OK((write ? enqueue_write : enqueue_read)(file.handle, buffer.base, &io, stream));
    blocker_finish(&blocker, stream);
    return io.result;
}

static void assert_moves(struct stream_io early, struct stream_io late, struct stream_io used)
{
    const size_t file_offset = (size_t)used.file_offset;
    const size_t buffer_offset = (size_t)used.buffer_offset;
    ASSERT_EQ(run_changed(true, early, late), used.size);
    (void)expected_write(&file, &buffer, used.size, file_offset, buffer_offset);
    check_both();
    test_buffer_refill(&buffer);
    ASSERT_EQ(run_changed(false, early, late), used.size);
    (void)expected_read(&file, &buffer, used.size, file_offset, buffer_offset);
    check_both();
    test_buffer_refill(&buffer);
}

Test(arguments, an_earlier_callback_may_set_them)
{
    use_small_chunks();
    const struct stream_io late[] = {{.size = 96 * KIB, .file_offset = 4097, .buffer_offset = 511},
                                     {.size = 32 * KIB, .file_offset = 8192, .buffer_offset = 4096},
                                     {.size = 1, .file_offset = 1, .buffer_offset = SIZE - 1},
                                     {.size = 0}};
    for (enum test_memory kind = IN_DEVICE; kind < MEMORY_KINDS; kind += IN_HOST) {
        set_up(kind);
        for (size_t i = 0; i < COUNT_OF(late); i++)
            assert_moves((struct stream_io){.size = 96 * KIB}, late[i], late[i]);
        tear_down();
    }
}

Test(arguments, late_offsets_may_be_garbage_at_the_call)
{
    set_up(IN_DEVICE);
    const struct stream_io early = {.size = 9000, .file_offset = -1, .buffer_offset = INT64_MAX};
    const struct stream_io late = {.size = 9000, .file_offset = 1, .buffer_offset = 2};
    assert_moves(early, late, late);
    tear_down();
}

Test(arguments, each_fixed_flag_has_its_own_argument_read_in_the_call)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    const struct stream_io early = {.size = 40000, .file_offset = 4096, .buffer_offset = 8192};
    const struct stream_io late = {.size = 20001, .file_offset = 511, .buffer_offset = 3};
    for (unsigned flags = 0; flags <= ALL_FIXED; flags++) {
        note_case("flags %u", flags);
        const struct stream_io used = {
            .size = (flags & HIPFILE_STREAM_FIXED_FILE_SIZE ? early : late).size,
            .file_offset = (flags & HIPFILE_STREAM_FIXED_FILE_OFFSET ? early : late).file_offset,
            .buffer_offset =
                (flags & HIPFILE_STREAM_FIXED_BUF_OFFSET ? early : late).buffer_offset};
        ASSERT_OK(hipFileStreamRegister(stream, flags));
        assert_moves(early, late, used);
        ASSERT_OK(hipFileStreamDeregister(stream));
    }
    assert_moves(early, late, late);
    tear_down();
}

Test(arguments, the_promise_of_alignment_is_not_relied_on)
{
    set_up(IN_DEVICE);
    const struct stream_io aligned = {.size = 16 * KIB, .file_offset = 4096, .buffer_offset = 8192};
    const struct stream_io odd = {.size = 9001, .file_offset = 511, .buffer_offset = 3};
    ASSERT_OK(hipFileStreamRegister(stream, HIPFILE_STREAM_PAGE_ALIGNED_INPUTS));
    assert_moves(aligned, aligned, aligned);
    assert_moves(aligned, odd, odd);
    tear_down();
}

Test(arguments, bad_late_values_give_an_error_and_change_nothing)
{
    use_small_chunks();
    const struct stream_io late[] = {
        {50001, 0, 0, -hipFileInvalidValue},
        {SIZE_MAX, 0, 0, -hipFileInvalidValue},
        {50000, -1, 0, -EINVAL},
        {50000, 0, -1, -EINVAL},
        {50000, INT64_MAX - 1, 0, -hipFileInvalidValue},
        {50000, 0, SIZE - 49999, -hipFileInvalidValue},
        {50000, 0, INT64_MAX, -hipFileInvalidValue},
    };
    for (enum test_memory kind = IN_DEVICE; kind < MEMORY_KINDS; kind += IN_HOST) {
        set_up(kind);
        ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
        for (size_t i = 0; i < 2 * COUNT_OF(late); i++) {
            note_case("%s memory, case %zu", memory_names[kind], i);
            ASSERT_EQ(run_changed(i % 2, (struct stream_io){.size = 50000}, late[i / 2]),
                      late[i / 2].result);
        }
        ASSERT_OK(hipFileBufDeregister(buffer.base));
        tear_down();
    }
}

Test(arguments, one_operations_result_can_be_the_next_ones_size)
{
    set_up(IN_DEVICE);
    struct stream_io read = {.size = 50000, .file_offset = SIZE - 12345};
    struct stream_io write = {.size = 50000};
    struct blocker blocker;
    block_stream(&blocker, stream);
    ASSERT_OK(hipFileReadAsync(file.handle, buffer.base, &read.size, &read.file_offset,
                               &read.buffer_offset, (ssize_t *)&write.size, stream));
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &write, stream));
    (void)expected_read(&file, &buffer, 50000, SIZE - 12345, 0);
    (void)expected_write(&file, &buffer, 12345, 0, 0);
    blocker_finish(&blocker, stream);
    ASSERT_EQ(write.result, 12345);
    tear_down();
}

/* Every way that a transfer can go, for tests that put one fault under all of them. */

#pragma once

#include "tests/rig/mounts.h"
#include "tests/support/support.h"

/* Several chunks once use_small_chunks has been called, with an unaligned edge at each end. */
#define CASE_SIZE (100 * KIB + 77)
#define CASE_OFFSET 1234
#define CASE_END (CASE_OFFSET + CASE_SIZE)

struct io_case {
    enum test_path path;
    int flags; /* For the file. */
    struct test_buffer buffer;
};

/* Ends each case by comparing its buffer with the model. */
static inline void for_each_case(void (*body)(struct io_case *io))
{
    use_small_chunks();
    for (unsigned i = 0; i < PATH_COUNT * 4; i++) {
        struct io_case io = {.path = (enum test_path)(i / 4),
                             .flags = O_RDWR | (i & 1 ? O_DIRECT : 0),
                             .buffer = test_buffer_create(i & 2 ? IN_HOST : IN_DEVICE, CASE_END)};
        note_case("%s, %s file, %s memory", path_names[io.path], i & 1 ? "direct" : "buffered",
                  memory_names[io.buffer.kind]);
        body(&io);
        test_buffer_check(&io.buffer);
        test_buffer_destroy(&io.buffer);
    }
}

static inline ssize_t case_read(const struct io_case *io, const struct test_file *file)
{
    return transfer(
        io->path, read_request(file->handle, io->buffer.base, CASE_SIZE, CASE_OFFSET, CASE_OFFSET));
}

static inline ssize_t case_write(const struct io_case *io, const struct test_file *file)
{
    return transfer(io->path, write_request(file->handle, io->buffer.base, CASE_SIZE, CASE_OFFSET,
                                            CASE_OFFSET));
}

static inline void case_works(struct io_case *io, struct test_file *file)
{
    write_and_check(io->path, file, &io->buffer, CASE_SIZE, CASE_OFFSET, 0);
    read_and_check(io->path, file, &io->buffer, CASE_SIZE, CASE_OFFSET, CASE_OFFSET);
}

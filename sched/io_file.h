/* A file as the scheduler sees it: its descriptors and what direct I/O asks of it. */

#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define IO_PAGE ((size_t)4096)

struct io_file {
    /* Fixed while requests use the file. */
    int fd; /* Ours, or -1 when functions serve both directions. */
    int open_flags;
    bool direct; /* `fd` has O_DIRECT. */
    bool block_device;
    unsigned offset_alignment;
    unsigned memory_alignment;
    /* A direct write covers whole units of this size. The rest goes through the page cache, so that
     * no page or block is ever written both ways by neighbouring writers. */
    unsigned write_unit;
    uint64_t drive;
    bool one_at_a_time; /* Its functions are called so. */
    /* Where set, these serve in place of the descriptor, and answer as pread and pwrite do. */
    ssize_t (*read)(const struct io_file *file, void *buffer, size_t size, off_t offset);
    ssize_t (*write)(const struct io_file *file, const void *buffer, size_t size, off_t offset);

    /* Any thread. The same file without O_DIRECT, opened at first need, or -1. */
    atomic_int cached_fd;
    atomic_bool cannot_try;  /* Its file system refuses RWF_NOWAIT. */
    atomic_long file_system; /* 0 until io_file_is_on has asked. */

    /* Under the blocking pool's lock. */
    unsigned pool_threads;
};

/* A file with no descriptor. */
void io_file_init(struct io_file *file);

/* Gives the file its own duplicate of `fd`, which with `force_direct` is reopened with O_DIRECT if
 * it can be. Returns 0, -ESPIPE for a kind of file that has no offsets, -ENOTSUP for O_APPEND, or
 * another negative errno. */
int io_file_open(struct io_file *file, int fd, bool force_direct);
/* The same, but takes over `fd` if it succeeds. */
int io_file_adopt(struct io_file *file, int fd, bool force_direct);
void io_file_close(struct io_file *file);

static inline bool io_file_is_cached(const struct io_file *file)
{
    return !file->direct && !file->read && !file->cannot_try;
}

/* Reads what the page cache has, and never waits. Returns the count or a negative errno, which is
 * -EAGAIN if the first page is not there. */
ssize_t io_file_try(struct io_file *file, void *buffer, size_t size, off_t offset);

/* Takes a magic number of statfs. The first call may ask a server, so not on a ring worker. */
bool io_file_is_on(struct io_file *file, long file_system);

/* Whether its page cache always has what was last written. It may ask a server too. */
bool io_file_is_local(struct io_file *file);

/* The size as far as the kernel knows it, without asking a server. 0 if it will not say. */
uint64_t io_file_size(const struct io_file *file);

/* Whether `fd` is the descriptor that the file was opened from, and not a later one of its number.
 */
bool io_file_came_from(const struct io_file *file, int fd);

/* Whether a direct write at `offset` of a file that had `size_before` may have left a dirty page.
 * A file system that extends a file zeroes the rest of its last block in the page cache. */
static inline bool io_file_gap_is_dirty(const struct io_file *file, uint64_t size_before,
                                        off_t offset)
{
    return (uint64_t)offset > size_before &&
           (size_before % file->write_unit || file->cached_fd >= 0);
}

/* Writes out the range's dirty pages. Returns 0 or a negative errno. */
int io_file_write_back(struct io_file *file, off_t offset, off_t size);

/* One pread or pwrite through the page cache, whatever `fd` was opened with. A write to a direct
 * file leaves no dirty page. Returns the count or a negative errno. */
ssize_t io_file_cached(struct io_file *file, bool write, void *buffer, size_t size, off_t offset);

void io_file_forked(void);

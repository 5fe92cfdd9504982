#include "runtime/transfer/cold_read.h"

#include <errno.h>

#include "base/util.h"

/* A shorter read is over before the kernel's read-ahead has grown. */
#define LONG_READ (16 * MIB)
/* Several times what is in flight, so that a timing is mostly of one way. */
#define STRETCH (64 * MIB)
/* The slower way is timed again after this many stretches. Reading in order is cheap to try. */
#define RETRY_IN_ORDER 8
#define RETRY_PARALLEL 64
#define DRIVES 16

/* Drives with one hash are timed together. */
static struct cold_drive drives[DRIVES];

static struct cold_drive *drive_of(const struct io_file *file)
{
    return &drives[hash_key(file->drive) % DRIVES];
}

bool cold_drive_wants_order(const struct cold_drive *drive)
{
    const uint64_t parallel = drive->ns_per_kib[false], in_order = drive->ns_per_kib[true];
    /* Parallel reads have to be a quarter faster, to be worth their CPU time. */
    if (parallel && parallel + parallel / 4 < in_order)
        return drive->timings % RETRY_IN_ORDER == 0;
    return drive->timings % RETRY_PARALLEL != 2;
}

void cold_drive_note(struct cold_drive *drive, bool in_order, size_t bytes, uint64_t ns)
{
    const uint64_t now = min_size(ns / (bytes / KIB) + 1, UINT32_MAX);
    const uint64_t before = drive->ns_per_kib[in_order];
    /* Other work only ever adds time, so a slower timing is believed only bit by bit. */
    drive->ns_per_kib[in_order] = (uint32_t)(before ? min_size(now, before + before / 4 + 1) : now);
    drive->timings++;
}

static ssize_t try_byte(struct io_file *file, off_t offset)
{
    char byte;
    return io_file_try(file, &byte, 1, offset);
}

/* Only its ends are asked about, since each miss leaves a page in the read-ahead's way. */
static bool is_cold(struct io_file *file, off_t offset, size_t size)
{
    const ssize_t first = try_byte(file, offset);
    if (first <= 0)
        return first == -EAGAIN;
    ssize_t last = try_byte(file, offset + (off_t)size - 1);
    if (last == 0)
        last = try_byte(file, (off_t)io_file_size(file) - 1);
    return last == -EAGAIN;
}

struct cold_read cold_read_begin(struct io_file *file, off_t offset, size_t size)
{
    if (size < LONG_READ || !io_file_is_cached(file) || !is_cold(file, offset, size))
        return (struct cold_read){0};
    return (struct cold_read){now_ns(), 0, cold_drive_wants_order(drive_of(file))};
}

void cold_read_landed(struct cold_read *read, const struct io_file *file, size_t bytes, bool last)
{
    if (!read->since || (read->landed += (uint32_t)bytes) < (last ? LONG_READ : STRETCH))
        return;
    const uint64_t now = now_ns();
    cold_drive_note(drive_of(file), read->in_order, read->landed, now - read->since);
    *read = (struct cold_read){now, 0, cold_drive_wants_order(drive_of(file))};
}

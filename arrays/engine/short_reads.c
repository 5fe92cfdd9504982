#include "arrays/engine/short_reads.h"

#include "arrays/engine/files.h"
#include "arrays/support/list.h"

#include <sys/uio.h>

#define LARGEST (32 * 1024)

bool short_read_suits(const struct sluice_source *source, uint64_t size)
{
    return size <= LARGEST && !source->contents && !source->handle &&
           source->access != SLUICE_DIRECT;
}

static int by_source(const void *a, const void *b)
{
    const struct short_read *left = a, *right = b;
    return compare_numbers((uintptr_t)left->source, (uintptr_t)right->source);
}

static void group_by_source(struct short_read *reads, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (reads[i].source != reads->source) {
            qsort(reads, count, sizeof *reads, by_source);
            return;
        }
    }
}

/* Gives how many of the reads have their file open. */
static size_t open_files(const struct short_read *reads, size_t count, struct ring_read *made)
{
    int fd = -1;
    for (size_t i = 0; i < count; i++) {
        const struct short_read *read = &reads[i];
        if (!i || read->source != read[-1].source) {
            if (open_files_are_many() || (fd = descriptor_open(read->source)) < 0)
                return i;
        }
        made[i] = (struct ring_read){fd, (uint32_t)read->size, read->offset, read->memory, 0};
    }
    return count;
}

/* False at the first that is not cached. */
static bool read_cached(struct ring_read *reads, size_t count)
{
    for (struct ring_read *read = reads; read < reads + count; read++) {
        if (preadv2(read->fd, &(struct iovec){read->bytes, read->size}, 1, (off_t)read->offset,
                    RWF_NOWAIT) != (ssize_t)read->size)
            return false;
        read->moved = read->size;
    }
    return true;
}

static int plan_read(struct plan *plan, const struct short_read *read)
{
    return plan_add_range(plan, read->source, read->offset, read->memory, read->size);
}

int short_reads_try(struct read_ring *ring, struct short_read *reads, size_t count,
                    const atomic_bool *cancelled, struct plan *rest)
{
    const struct short_read *const end = reads + count;
    int status = 0;
    group_by_source(reads, count);
    for (bool goes_on = true; reads < end && goes_on && !status && !*cancelled;) {
        struct ring_read made[SHORT_READS_AT_ONCE];
        const size_t opened =
            open_files(reads, lesser((size_t)(end - reads), SHORT_READS_AT_ONCE), made);
        goes_on = opened && (read_ring_run(ring, made, opened) || read_cached(made, opened));
        for (size_t i = 0; i < opened; i++, reads++) {
            if (!i || made[i].fd != made[i - 1].fd)
                descriptor_release(made[i].fd);
            if (made[i].moved != made[i].size && !status)
                status = plan_read(rest, reads);
        }
    }
    for (; reads < end && !status; reads++)
        status = plan_read(rest, reads);
    return status;
}

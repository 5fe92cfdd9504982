#include "arrays/checkpoint/checkpoint.h"

#include "arrays/checkpoint/header.h"
#include "arrays/engine/gpu.h"
#include "arrays/source.h"
#include "arrays/support/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int check_options(const sluice_checkpoint_options *options)
{
    const unsigned flags = options->flags;
    const unsigned caching = SLUICE_CACHED | SLUICE_DIRECT;
    const unsigned overlap = SLUICE_CHECKPOINT_SNAPSHOT | SLUICE_CHECKPOINT_IN_PLACE;
    const unsigned unknown =
        flags & ~(caching | overlap | SLUICE_CHECKPOINT_FALL_BACK | SLUICE_CHECKPOINT_READ_ONLY);
    if (unknown)
        return FAIL(EINVAL, "checkpoints do not take the flags %#x", unknown);
    if ((flags & caching) == caching)
        return FAIL(EINVAL, "SLUICE_CACHED and SLUICE_DIRECT exclude each other");
    if ((flags & overlap) == overlap)
        return FAIL(EINVAL, "SLUICE_CHECKPOINT_SNAPSHOT and _IN_PLACE exclude each other");
    if (options->stripe_size % CHECKPOINT_PAGE_SIZE || options->stripe_size > CHECKPOINT_MAX_STRIPE)
        return FAIL(EINVAL, "stripe_size is %" PRIu64 ", and must be a multiple of 4096 up to 2^30",
                    options->stripe_size);
    return 0;
}

/* These decide which collectives are called, so ranks that differed in them would hang. */
static int check_ranks_match(const sluice_checkpoint *checkpoint)
{
    const unsigned mine[] = {checkpoint->flags &
                                 (SLUICE_CHECKPOINT_FALL_BACK | SLUICE_CHECKPOINT_READ_ONLY),
                             checkpoint->ranks.group.exchange != NULL};
    unsigned first[] = {mine[0], mine[1]};
    const int status = ranks_broadcast(&checkpoint->ranks, first, sizeof first);
    if (!status && first[0] != mine[0])
        return FAIL(EINVAL, "the ranks differ in SLUICE_CHECKPOINT_FALL_BACK or _READ_ONLY");
    if (!status && first[1] != mine[1])
        return FAIL(EINVAL, "only some of the ranks' groups have an exchange");
    return status;
}

/* A group has no size of its own: it has `exchange` where the options have `stripe_size`. */
static const sluice_group *copy_group(const sluice_checkpoint_options *options, sluice_group *copy)
{
    if (!options->group)
        return NULL;
    *copy = (sluice_group){0};
    return memcpy(copy, options->group,
                  options->struct_size > offsetof(sluice_checkpoint_options, stripe_size)
                      ? sizeof *copy
                      : offsetof(sluice_group, exchange));
}

int sluice_checkpoint_open(const char *directory, const sluice_checkpoint_options *options,
                           sluice_checkpoint **checkpoint)
{
    if (checkpoint)
        *checkpoint = NULL;
    sluice_checkpoint_options chosen;
    int status = options_copy(&chosen, sizeof chosen, options);
    if (status)
        return status;

    sluice_checkpoint opened = {.keep = chosen.keep,
                                .flags = chosen.flags,
                                .stripe_size = chosen.stripe_size,
                                .process = getpid()};
    sluice_checkpoint *room = malloc(sizeof *room);
    status = store_init(&opened.store, directory);
    if (!status)
        status = check_options(&chosen);
    if (!status && !checkpoint)
        status = FAIL(EINVAL, "there is nowhere to put the checkpoint");
    sluice_group group;
    status = ranks_open(&opened.ranks, copy_group(&chosen, &group),
                        status || room ? status : FAIL_MEMORY());
    if (!status) {
        status = check_ranks_match(&opened);
        if (!status && checkpoint_leads(&opened) && !(opened.flags & SLUICE_CHECKPOINT_READ_ONLY))
            status = store_claim(&opened.store);
        status = ranks_agree(&opened.ranks, status);
    }
    if (!status && room && checkpoint) {
        *room = opened;
        *checkpoint = room;
        return 0;
    }
    store_close(&opened.store, true);
    ranks_close(&opened.ranks);
    free(room);
    return status;
}

int sluice_checkpoint_close(sluice_checkpoint *checkpoint)
{
    if (!checkpoint)
        return 0;
    /* In a forked child, the save, the lock and the device's memory are still the parent's. */
    const bool mine = checkpoint->process == getpid();
    const int status = mine ? sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER) : 0;
    if (mine)
        snapshots_free(&checkpoint->snapshots);
    series_end(&checkpoint->series);
    store_close(&checkpoint->store, mine);
    ranks_close(&checkpoint->ranks);
    free(checkpoint);
    return status;
}

int checkpoint_check(const sluice_checkpoint *checkpoint)
{
    if (!checkpoint)
        return FAIL(EINVAL, "the checkpoint is NULL");
    if (checkpoint->process != getpid())
        return FAIL(ECHILD, "%s: it was opened before a fork", checkpoint->store.directory);
    return 0;
}

int checkpoint_check_idle(const sluice_checkpoint *checkpoint)
{
    const int status = checkpoint_check(checkpoint);
    if (!status && checkpoint->save)
        return FAIL(EBUSY, "%s: a save is under way: end it with sluice_checkpoint_wait",
                    checkpoint->store.directory);
    return status;
}

int checkpoint_check_writable(const sluice_checkpoint *checkpoint)
{
    return checkpoint->flags & SLUICE_CHECKPOINT_READ_ONLY
               ? FAIL(EROFS, "%s: it was opened with SLUICE_CHECKPOINT_READ_ONLY",
                      checkpoint->store.directory)
               : 0;
}

int checkpoint_source(const sluice_checkpoint *checkpoint, const char *path, int flags,
                      uint64_t id_offset, uint64_t id, struct sluice_source **source)
{
    const int fd = header_open_same(path, flags, id_offset, id);
    if (fd < 0)
        return error_in(path, fd);
    if (!(checkpoint->flags & SLUICE_CACHED))
        (void)file_go_direct(fd);
    return source_from_descriptor(fd, path, source);
}

static int mark_stream(hipStream_t stream, bool wait)
{
    struct fence *fence;
    int status = fence_create(stream, &fence);
    if (status == -ENOTSUP)
        return FAIL(EINVAL, "a checkpoint cannot be captured into a graph");
    if (status || !fence)
        return status;
    status = wait ? fence_wait(fence) : 0;
    fence_release(fence);
    return status;
}

int checkpoint_await_stream(hipStream_t stream)
{
    return mark_stream(stream, true);
}

int checkpoint_check_stream(hipStream_t stream)
{
    return mark_stream(stream, false);
}

int sluice_checkpoint_protect(sluice_checkpoint *checkpoint, uint64_t step, bool protect)
{
    int status = checkpoint_check(checkpoint);
    if (status || (status = checkpoint_check_writable(checkpoint)))
        return status;
    if (checkpoint_leads(checkpoint))
        status = store_protect(&checkpoint->store, step, protect,
                               checkpoint->save && checkpoint->saving == step);
    return ranks_agree(&checkpoint->ranks, status);
}

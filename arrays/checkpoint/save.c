/* A save. The ranks plan it in begin. Each then writes its blocks and commits them with no word to
 * the others, which is enough for the save to count. Wait, or else the next open, publishes it. */

#include "arrays/checkpoint/assignment.h"
#include "arrays/checkpoint/checkpoint.h"
#include "arrays/checkpoint/exit.h"
#include "arrays/checkpoint/header.h"
#include "arrays/engine/engine.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <unistd.h>
#include <xxhash.h>

/* The job reads all of it, and writes the checksums and the digests. */
struct save {
    int rank;
    struct assignment assignment;
    struct duties *duties;
    struct step_path path;
    int fd;

    size_t part_count;
    struct saved_part {
        char *name; /* The user's need not outlive begin. */
        uint32_t *checksums;
        size_t chunk_count;
    } * parts;
    uint64_t *digests;
    uint32_t *checksums; /* Those of this rank's blocks, and then those of its copies. */
    size_t stored_checksums;

    sluice_job *job;
    struct failure failure; /* If the job could not start. */
    sem_t written;          /* The user's memory is no longer read. */
    struct save_watch at_exit;
};

static int flush(int fd)
{
    return fdatasync(fd) ? FAIL_SYSTEM("cannot flush it") : 0;
}

static struct commit take_digests(const struct save *save)
{
    struct commit commit = {0};
    for (size_t i = 0; i < save->part_count; i++) {
        const struct duty *duty = &save->duties->of_parts[i];
        const struct saved_part *part = &save->parts[i];
        if (duty->block == NO_BLOCK)
            continue;
        save->digests[i] = XXH3_64bits_withSeed(
            part->checksums, part->chunk_count * sizeof *part->checksums, duty->block);
        commit.digest += duty->offset ? save->digests[i] : 0;
        commit.balance += duty->weight * save->digests[i];
    }
    return commit;
}

/* Every rank flushes, because each machine has its own cache of a shared file. The commit record
 * comes after one flush, so that it is never on the drive without what it vouches for. */
static int commit(const struct save *save)
{
    const struct duties *duties = save->duties;
    int status = file_write(save->fd, save->checksums, save->stored_checksums * sizeof(uint32_t),
                            duties->commit + sizeof(struct commit));
    if (!status)
        status = flush(save->fd);
    if (!status && save->rank == 0)
        status = file_sync_parent(save->path.text);
    if (!status)
        status =
            header_commit(save->fd, duties->commit, duties->id, save->rank, take_digests(save));
    return error_in(save->path.text, status ? status : flush(save->fd));
}

static int finish_job(void *context, int status, const atomic_bool *cancelled)
{
    (void)cancelled;
    struct save *save = context;
    save->at_exit.is_written = true;
    sem_post(&save->written);
    return status ? status : commit(save);
}

static int end_save(sluice_checkpoint *checkpoint, struct save *save, int status)
{
    /* The ranks cannot say whether all finished, so that is left for the next open to find. */
    const bool may_be_whole = checkpoint->save && status == -ECOMM;
    if (checkpoint->save)
        save_watch_remove(&save->at_exit);
    checkpoint->save = NULL;
    struct failure failure = {0};
    failure_keep(&failure, status);
    (void)sluice_finish(save->job);
    if (save->fd >= 0)
        close(save->fd);
    if (status && !may_be_whole && save->assignment.manifest)
        store_discard(&checkpoint->store);
    for (size_t i = 0; save->parts && i < save->part_count; i++)
        free(save->parts[i].name);
    assignment_free(&save->assignment);
    sem_destroy(&save->written);
    free(save->duties);
    free(save->parts);
    free(save->digests);
    free(save->checksums);
    free(save);
    return failure_raise(&failure);
}

static int make_room(struct save *save, const struct placement *parts)
{
    const struct duty *duties = save->duties->of_parts;
    save->parts = LIST_NEW(struct saved_part, save->part_count);
    save->digests = LIST_NEW(uint64_t, save->part_count);
    if (!save->parts || !save->digests)
        return FAIL_MEMORY();
    size_t total = 0;
    for (size_t i = 0; i < save->part_count; i++) {
        struct saved_part *part = &save->parts[i];
        if (!(part->name = strdup(parts[i].array->name)))
            return FAIL_MEMORY();
        part->chunk_count = parts[i].size ? chunks_in(parts[i].size, CHECKPOINT_CHUNK_SIZE) : 0;
        save->stored_checksums += duties[i].offset ? part->chunk_count : 0;
        total += part->chunk_count;
    }
    if (!(save->checksums = LIST_NEW(uint32_t, total)))
        return FAIL_MEMORY();
    uint32_t *next[2] = {save->checksums + save->stored_checksums, save->checksums};
    for (size_t i = 0; i < save->part_count; i++) {
        save->parts[i].checksums = next[duties[i].offset != 0];
        next[duties[i].offset != 0] += save->parts[i].chunk_count;
    }
    return 0;
}

/* With no source, it only takes the checksums. */
static int plan_part(struct plan *plan, const struct sluice_source *source, uint64_t offset,
                     const struct placement *part, const struct saved_part *saved)
{
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    const struct mapping mapping = placement_map(part, part->slice, part->slice, offset, axes);
    int status = 0;
    for (size_t i = 0; !status && i < saved->chunk_count; i++) {
        const uint64_t at = i * CHECKPOINT_CHUNK_SIZE;
        const struct extent extent = {
            source,
            saved->name,
            {.offset = offset + at, .size = lesser(CHECKPOINT_CHUNK_SIZE, part->size - at)},
            .crc32 = &saved->checksums[i]};
        status = plan_add(plan, &extent);
        if (!status)
            status = plan_map(plan, &mapping);
    }
    return status;
}

static int plan_parts(struct plan *plan, const struct sluice_source *source,
                      const struct save *save, const struct placement *parts)
{
    const uint64_t commit = save->duties->commit;
    uint64_t end = commit, unwritten = commit;
    int status = 0;
    for (size_t i = 0; !status && i < save->part_count; i++) {
        const struct duty *duty = &save->duties->of_parts[i];
        if (duty->offset) {
            status = plan_part(plan, source, duty->offset, &parts[i], &save->parts[i]);
            end = duty->offset + parts[i].size;
        } else if (duty->block != NO_BLOCK) {
            status = plan_part(plan, NULL, unwritten, &parts[i], &save->parts[i]);
            unwritten += parts[i].size;
        }
    }
    /* Zeros fill the last page, so that every write can bypass the page cache. */
    const struct extent padding = {source, .encoding = {.offset = end, .size = commit - end}};
    return status || end == commit ? status : plan_add(plan, &padding);
}

/* This rank's share of begin, up to the point where it could write. */
static int prepare(sluice_checkpoint *checkpoint, struct save *save, struct placement *parts,
                   hipStream_t stream, struct plan *plan)
{
    const uint64_t id = save->duties->id;
    save->path = step_path(checkpoint->store.directory, step_partial_name(id));
    save->fd = header_open_same(save->path.text, O_RDWR, CHECKPOINT_ID_OFFSET, id);
    if (save->fd < 0)
        return error_in(save->path.text, save->fd);
    struct sluice_source *source = NULL;
    int status = make_room(save, parts);
    if (!status)
        status = checkpoint_source(checkpoint, save->path.text, O_RDWR, CHECKPOINT_ID_OFFSET, id,
                                   &source);
    if (!status && (checkpoint->flags & SLUICE_CHECKPOINT_SNAPSHOT))
        status = snapshots_take(&checkpoint->snapshots, parts, save->part_count, stream);
    if (!status)
        status = plan_parts(plan, source, save, parts);
    source_release(source);
    return status;
}

/* A save abandons the steps between the one that the run came from and itself, and any after. A
 * run that goes forward comes from the highest that it reached, whatever else it has looked at. */
static uint64_t first_abandoned(const sluice_checkpoint *checkpoint, uint64_t step)
{
    const uint64_t after =
        step >= checkpoint->after_reached ? checkpoint->after_reached : checkpoint->after_restored;
    return after ? lesser(after, step + 1) : step + 1;
}

static int assign(sluice_checkpoint *checkpoint, int status, const struct save_request *request,
                  struct assignment *assignment, struct duties **duties)
{
    status = assignment_collect(&checkpoint->ranks, status, request, assignment);
    if (!status && assignment->manifest) {
        assignment->manifest->stripe_size = checkpoint->stripe_size;
        assignment->manifest->abandons_from = first_abandoned(checkpoint, request->step);
        status = store_begin(&checkpoint->store, assignment->manifest);
    }
    return assignment_deal(&checkpoint->ranks, status, assignment, duties);
}

/* After a failure, the user may free the source of copies into the snapshot that are queued. */
static int settle_snapshot(const sluice_checkpoint *checkpoint, hipStream_t stream, int status)
{
    struct failure failure = {0};
    failure_keep(&failure, status);
    if (status && checkpoint->snapshots.count)
        (void)checkpoint_await_stream(stream);
    return failure_raise(&failure);
}

/* From here on a failure is this rank's alone, until wait tells the others. */
static void start(const sluice_checkpoint *checkpoint, struct save *save, struct plan *plan,
                  hipStream_t stream)
{
    const struct job_options options = {stream, .finish = finish_job, .context = save};
    failure_keep(&save->failure,
                 settle_snapshot(checkpoint, stream, engine_start(plan, &options, &save->job)));
    save->at_exit.directory = checkpoint->store.directory;
    save->at_exit.step = checkpoint->saving;
    save->at_exit.job = save->job;
    save_watch_add(&save->at_exit);
    if (!(checkpoint->flags & (SLUICE_CHECKPOINT_SNAPSHOT | SLUICE_CHECKPOINT_IN_PLACE)))
        while (sem_wait(&save->written) && errno == EINTR)
            continue;
}

int sluice_checkpoint_begin(sluice_checkpoint *checkpoint, uint64_t step, const sluice_part *parts,
                            size_t part_count, const sluice_value *values, size_t value_count,
                            hipStream_t stream)
{
    int status = checkpoint_check_idle(checkpoint);
    if (status || (status = checkpoint_check_writable(checkpoint)))
        return status;

    struct placement *placements;
    struct save *save = LIST_NEW(struct save, 1);
    status = placements_create(parts, part_count, &placements);
    if (!status && step > SLUICE_MAX_STEP)
        status = FAIL(EINVAL, "step %" PRIu64 " is past the last, %" PRIu64, step, SLUICE_MAX_STEP);
    if (!status)
        status = save ? checkpoint_check_stream(stream) : FAIL_MEMORY();

    const struct save_request request = {step, placements, part_count, values, value_count};
    struct assignment assignment = {0};
    struct duties *duties;
    status = assign(checkpoint, status, &request, &assignment, &duties);
    if (!save) {
        free(placements);
        return status;
    }
    *save = (struct save){checkpoint->ranks.group.rank, assignment, duties, .fd = -1,
                          .part_count = part_count};
    sem_init(&save->written, 0, 0);
    struct plan plan = {.write = true};
    if (!status)
        status =
            ranks_agree(&checkpoint->ranks, prepare(checkpoint, save, placements, stream, &plan));
    free(placements);
    if (status) {
        plan_free(&plan);
        return end_save(checkpoint, save, settle_snapshot(checkpoint, stream, status));
    }
    checkpoint->save = save;
    checkpoint->saving = step;
    start(checkpoint, save, &plan, stream);
    return 0;
}

static int publish(sluice_checkpoint *checkpoint, struct save *save)
{
    int status = save->job ? sluice_wait(save->job, SLUICE_FOREVER) : failure_raise(&save->failure);
    /* NFS gives a file that is removed while open another name, and keeps it. */
    close(save->fd);
    save->fd = -1;
    status = assignment_compare(&checkpoint->ranks, status, save->digests, save->part_count,
                                &save->assignment);
    if (!status && checkpoint_leads(checkpoint))
        status = store_publish(&checkpoint->store, save->assignment.manifest, checkpoint->keep);
    return status;
}

int sluice_checkpoint_wait(sluice_checkpoint *checkpoint, int timeout_ms)
{
    int status = checkpoint_check(checkpoint);
    if (status || !checkpoint->save)
        return status;
    struct save *save = checkpoint->save;
    const bool ended = !save->job || sluice_wait(save->job, timeout_ms) != SLUICE_PENDING;
    status = ranks_all(&checkpoint->ranks, ended);
    if (status <= 0)
        return status ? end_save(checkpoint, save, status) : SLUICE_PENDING;

    status = ranks_agree(&checkpoint->ranks, publish(checkpoint, save));
    if (!status) {
        checkpoint->after_reached = checkpoint->saving + 1;
        checkpoint->after_restored = 0;
        series_end(&checkpoint->series);
    }
    return end_save(checkpoint, save, status);
}

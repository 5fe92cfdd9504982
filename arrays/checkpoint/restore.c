/* A restore. Rank 0 picks the file and reads its header, every rank checks that it holds that very
 * file, and each fills its own parts. */

#include "arrays/checkpoint/catalog.h"
#include "arrays/checkpoint/checkpoint.h"
#include "arrays/checkpoint/header.h"
#include "arrays/checkpoint/resplit.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* How often a job that saves beside this one may take a file away before a restore gives up. */
#define MOST_TRIES 20

/* What rank 0 found. */
struct choice {
    bool exists, is_newest;
    bool is_unreadable; /* The failure is the file's fault, whatever its code. */
    struct step_name name;
    uint64_t step, id, id_offset, chunk_size, file_size;
    unsigned version;
    struct failure failure;
};

/* Which file is wanted. */
struct wish {
    const char *path; /* Or else one of the directory's: */
    uint64_t step;    /* that of this step, or with SLUICE_NEWEST the newest before `end`. */
    uint64_t end;
    const uint64_t *id; /* If not NULL, no other file will do. */
};

struct restore {
    sluice_checkpoint *checkpoint;
    struct placement *parts;
    size_t part_count;
    bool wants_info;
    struct series_relation relation;

    /* Of the last attempt. */
    struct choice choice;
    struct step_path path;
    struct manifest *manifest;

    char **skipped;
    size_t skipped_count;
};

/* ---- One file ---- */

static struct step_path path_of(const struct restore *restore, const struct wish *wish)
{
    struct step_path path;
    if (!wish->path)
        return step_path(restore->checkpoint->store.directory, restore->choice.name);
    stpcpy(path.text, wish->path);
    return path;
}

static int open_chosen(const char *path, struct choice *choice, struct stat *about)
{
    const int fd = file_open(path, O_RDONLY, about);
    if (fd == -ENOENT && lstat(path, about) == 0) {
        choice->is_unreadable = true;
        return FAIL(ENOENT, "a symbolic link to nothing");
    }
    choice->is_unreadable =
        fd == -EACCES || fd == -EISDIR || fd == -EINVAL || fd == -ELOOP || fd == -EIO;
    return fd == -ENOENT && *choice->name.text ? FAIL(ESTALE, "it was removed while in use") : fd;
}

static int read_header(struct restore *restore, const struct wish *wish)
{
    struct choice *choice = &restore->choice;
    const struct step_path path = path_of(restore, wish);
    struct stat about;
    const int fd = open_chosen(path.text, choice, &about);
    if (fd < 0)
        return error_in(path.text, fd);
    int status = header_read(fd, (uint64_t)about.st_size, &restore->manifest);
    close(fd);
    const struct manifest *manifest = restore->manifest;
    if (!manifest)
        return error_in(path.text, status);
    if (wish->path)
        choice->step = manifest->info.step;
    if (manifest->info.step != choice->step)
        status = FAIL(EBADMSG, "it holds step %" PRIu64 ", not the step in its name",
                      manifest->info.step);
    else if (wish->id && manifest->id != *wish->id)
        status = FAIL(ESTALE, "it was replaced while in use");
    choice->id = manifest->id;
    choice->id_offset = manifest->id_offset;
    choice->chunk_size = manifest->chunk_size;
    choice->file_size = manifest->file_size;
    choice->version = manifest->info.version;
    return error_in(path.text, status);
}

/* Rank 0's. A failure that is about the file goes into the choice. */
static int choose(struct restore *restore, const struct wish *wish)
{
    const sluice_checkpoint *checkpoint = restore->checkpoint;
    struct choice *choice = &restore->choice;
    choice->exists = wish->path;
    if (!wish->path) {
        struct steps steps;
        const int status = steps_list_for_reading(checkpoint->store.directory, &steps);
        const struct step *step = wish->step == SLUICE_NEWEST ? steps_newest(&steps, wish->end)
                                                              : steps_find(&steps, wish->step);
        if (step)
            *choice = (struct choice){true, step == steps_newest(&steps, SLUICE_NEWEST),
                                      .name = step->name, .step = step->step};
        steps_free(&steps);
        if (status || !step)
            return status;
    }
    const bool may_pass_over = (checkpoint->flags & SLUICE_CHECKPOINT_FALL_BACK) &&
                               (wish->step == SLUICE_NEWEST || wish->id);
    const int known = may_pass_over ? store_recall_damage(&checkpoint->store, choice->name) : 0;
    choice->is_unreadable = known;
    failure_keep(&choice->failure, known ? known : read_header(restore, wish));
    return 0;
}

static int read_parts(struct restore *restore)
{
    sluice_checkpoint *checkpoint = restore->checkpoint;
    struct ranks *ranks = &checkpoint->ranks;
    const struct choice *choice = &restore->choice;
    const char *path = restore->path.text;
    struct overlaps overlaps = {0};
    struct sluice_source *source = NULL;
    int fd = -1;
    int status =
        error_in(path, catalog_find_overlaps(ranks, restore->manifest, choice->version,
                                             restore->parts, restore->part_count, &overlaps));
    if (!status)
        status =
            checkpoint_source(checkpoint, path, O_RDONLY, choice->id_offset, choice->id, &source);
    if (!status && (fd = header_open_same(path, O_RDONLY, choice->id_offset, choice->id)) < 0)
        status = error_in(path, fd);
    status = ranks_agree(ranks, status);
    if (!status && source) {
        /* The ranks work out from it who reads what, so it is rank 0's. */
        source->size = choice->file_size;
        struct stored_file file = {source, fd, choice->version, .chunk_size = choice->chunk_size};
        status = resplit_read(ranks, &file, &overlaps);
    }
    if (fd >= 0)
        close(fd);
    source_release(source);
    overlaps_free(&overlaps);
    return status;
}

/* A mistake of the caller's, a shortage or a failure of HIP says nothing against the file. */
static bool blames_file(const struct restore *restore, int status)
{
    return status < 0 &&
           (status == -EBADMSG || status == -ENOTSUP || restore->choice.is_unreadable);
}

/* Collective. SLUICE_NO_CHECKPOINT if there is no such file, and -ESTALE if it went away. */
static int attempt(struct restore *restore, const struct wish *wish)
{
    sluice_checkpoint *checkpoint = restore->checkpoint;
    struct choice *choice = &restore->choice;
    manifest_free(restore->manifest);
    restore->manifest = NULL;
    memset(choice, 0, sizeof *choice);
    int status =
        ranks_share(&checkpoint->ranks, checkpoint_leads(checkpoint) ? choose(restore, wish) : 0,
                    choice, sizeof *choice);
    if (status || !choice->exists)
        return status ? status : SLUICE_NO_CHECKPOINT;
    restore->path = path_of(restore, wish);
    status = failure_raise(&choice->failure);
    if (!status && restore->relation.has_parts)
        status = read_parts(restore);
    if (!blames_file(restore, status) || wish->path)
        return status;

    struct failure failure = {0};
    failure_keep(&failure, status);
    const int noted = ranks_agree(&checkpoint->ranks,
                                  checkpoint_leads(checkpoint)
                                      ? store_note_damage(&checkpoint->store, choice->name, status)
                                      : 0);
    choice->is_unreadable = !noted;
    return noted ? noted : failure_raise(&failure);
}

static int attempt_until_held(struct restore *restore, const struct wish *wish)
{
    int status = -ESTALE;
    for (int tries = 0; status == -ESTALE && tries < MOST_TRIES; tries++)
        status = attempt(restore, wish);
    /* To the caller, -ESTALE says that another try will get further. */
    return status == -ESTALE ? -EAGAIN : status;
}

/* ---- The newest ---- */

/* Keeps the sentence of the failure that has just been agreed on. */
static int note_skipped(struct restore *restore)
{
    char *sentence =
        LIST_GROW(restore->skipped, restore->skipped_count) ? strdup(sluice_last_error()) : NULL;
    if (sentence)
        restore->skipped[restore->skipped_count++] = sentence;
    return ranks_agree(&restore->checkpoint->ranks, sentence ? 0 : FAIL_MEMORY());
}

static int start_again(struct series *series, const char *cause)
{
    const uint64_t step = series->step;
    series_end(series);
    return FAIL(ESTALE,
                "%.800s; earlier calls restored from step %" PRIu64 ", so restore everything again",
                cause, step);
}

/* The newest that is whole, or just the newest without SLUICE_CHECKPOINT_FALL_BACK. */
static int search(struct restore *restore)
{
    sluice_checkpoint *checkpoint = restore->checkpoint;
    struct failure newest = {0};
    for (struct wish wish = {NULL, SLUICE_NEWEST, .end = SLUICE_NEWEST};;) {
        int status = attempt_until_held(restore, &wish);
        if (status == SLUICE_NO_CHECKPOINT && newest.status)
            return FAIL(-newest.status, "%s; nor is there a whole checkpoint before it",
                        newest.text);
        if (!blames_file(restore, status) || !(checkpoint->flags & SLUICE_CHECKPOINT_FALL_BACK))
            return status;
        /* A file that was known to be damaged has no id here: the caller has heard of that. */
        if (restore->relation.mixes && restore->choice.version &&
            restore->choice.id == checkpoint->series.id)
            return start_again(&checkpoint->series, sluice_last_error());
        failure_keep(&newest, status);
        if ((status = note_skipped(restore)))
            return status;
        wish.end = restore->choice.step;
    }
}

static int restore_newest(struct restore *restore)
{
    sluice_checkpoint *checkpoint = restore->checkpoint;
    struct series *series = &checkpoint->series;
    if (!restore->relation.continues)
        return search(restore);

    int status = attempt(restore, &(struct wish){.step = series->step, .id = &series->id});
    if (status == SLUICE_NO_CHECKPOINT)
        status = FAIL(ESTALE, "%s: it was removed while in use",
                      step_path(checkpoint->store.directory, step_file_name(series->step)).text);
    if (status != -ESTALE &&
        !(blames_file(restore, status) && (checkpoint->flags & SLUICE_CHECKPOINT_FALL_BACK)))
        return status;
    struct failure lost = {0};
    failure_keep(&lost, status);
    /* Parts that were made from the lost header need not fit another. */
    if (restore->relation.mixes || (status = search(restore)) == -EINVAL)
        return start_again(series, lost.text);
    return status;
}

/* ---- The calls ---- */

static int begin(struct restore *restore, const sluice_part *parts, hipStream_t stream,
                 const struct wish *wish, int status)
{
    const sluice_checkpoint *checkpoint = restore->checkpoint;
    uint64_t first = wish->step;
    const int broken = ranks_broadcast(&checkpoint->ranks, &first, sizeof first);
    if (broken)
        return broken;
    if (!status && first != wish->step)
        status = FAIL(EINVAL, "the ranks ask for different steps");
    if (!status)
        status = placements_create(parts, restore->part_count, &restore->parts);
    if (!status && restore->part_count)
        status = checkpoint_await_stream(stream);
    status = ranks_agree(&checkpoint->ranks, status);
    return status ? status
                  : series_relate(&checkpoint->series, &checkpoint->ranks, restore->parts,
                                  restore->part_count, restore->wants_info, &restore->relation);
}

/* A look at an older step neither joins the series nor ends it. */
static int remember(struct restore *restore, const struct wish *wish)
{
    sluice_checkpoint *checkpoint = restore->checkpoint;
    struct series *series = &checkpoint->series;
    const struct choice *choice = &restore->choice;
    if (restore->relation.has_parts)
        checkpoint->after_reached = greater(checkpoint->after_reached, choice->step + 1);
    /* A file may be another run's, such as a mesh, so it never takes this one back. */
    if (wish->path)
        return 0;
    if (restore->relation.has_parts)
        checkpoint->after_restored = choice->step + 1;
    const bool is_same = (series->has_header || series->has_parts) && choice->id == series->id;
    if (!is_same && wish->step != SLUICE_NEWEST && !choice->is_newest)
        return 0;
    if (!is_same || !restore->relation.continues)
        series_end(series);
    series->step = choice->step;
    series->id = choice->id;
    return series_add(series, restore->parts, restore->part_count, restore->relation.has_parts);
}

static int describe(struct restore *restore)
{
    int status = 0;
    if (restore->relation.wants_info && restore->checkpoint->ranks.group.size > 1)
        status = catalog_share_contents(&restore->checkpoint->ranks, &restore->manifest,
                                        restore->wants_info);
    return status || !restore->wants_info
               ? status
               : manifest_set_path(restore->manifest, restore->path.text);
}

static int run(struct restore *restore, const struct wish *wish)
{
    const char *directory = restore->checkpoint->store.directory;
    int status =
        wish->step == SLUICE_NEWEST ? restore_newest(restore) : attempt_until_held(restore, wish);
    if (status == SLUICE_NO_CHECKPOINT && wish->step != SLUICE_NEWEST)
        return FAIL(ENOENT, "%s: it has no checkpoint of step %" PRIu64, directory, wish->step);
    if (status == SLUICE_NO_CHECKPOINT)
        error_set("%s: no checkpoint to restore", directory);
    if (status)
        return status;
    status = describe(restore);
    if (!status)
        status = remember(restore, wish);
    return ranks_agree(&restore->checkpoint->ranks, status);
}

static int restore_as_wished(sluice_checkpoint *checkpoint, int status, const struct wish *wish,
                             const sluice_part *parts, size_t part_count, hipStream_t stream,
                             const sluice_checkpoint_info **info)
{
    if (info)
        *info = NULL;
    const int refused = checkpoint_check_idle(checkpoint);
    if (refused)
        return refused;
    struct restore restore = {checkpoint, .part_count = part_count, .wants_info = info};
    status = begin(&restore, parts, stream, wish, status);
    if (!status)
        status = run(&restore, wish);
    free(restore.parts);
    if (!status && restore.manifest && info) {
        restore.manifest->info.skipped = (const char *const *)restore.skipped;
        restore.manifest->info.skipped_count = restore.skipped_count;
        *info = &restore.manifest->info;
        return 0;
    }
    for (size_t i = 0; i < restore.skipped_count; i++)
        free(restore.skipped[i]);
    free(restore.skipped);
    manifest_free(restore.manifest);
    return status;
}

int sluice_checkpoint_restore(sluice_checkpoint *checkpoint, uint64_t step,
                              const sluice_part *parts, size_t part_count, hipStream_t stream,
                              const sluice_checkpoint_info **info)
{
    return restore_as_wished(checkpoint, 0, &(struct wish){.step = step}, parts, part_count, stream,
                             info);
}

int sluice_checkpoint_restore_file(sluice_checkpoint *checkpoint, const char *path,
                                   const sluice_part *parts, size_t part_count, hipStream_t stream,
                                   const sluice_checkpoint_info **info)
{
    const int status = !path || !*path            ? FAIL(EINVAL, "the file has no name")
                       : strlen(path) >= PATH_MAX ? FAIL(ENAMETOOLONG, "the path is too long")
                                                  : 0;
    return restore_as_wished(checkpoint, status, &(struct wish){.path = path}, parts, part_count,
                             stream, info);
}

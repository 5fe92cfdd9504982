#include "arrays/checkpoint/steps.h"

#include "arrays/checkpoint/header.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define STEP "step-%012" PRIu64

struct step_name step_file_name(uint64_t step)
{
    struct step_name name;
    snprintf(name.text, sizeof name.text, STEP ".ckpt", step);
    return name;
}

struct step_name step_abandoned_name(uint64_t step, unsigned time)
{
    struct step_name name;
    snprintf(name.text, sizeof name.text, "abandoned-%u-" STEP ".ckpt", time, step);
    return name;
}

struct step_name step_keep_name(uint64_t step)
{
    struct step_name name;
    snprintf(name.text, sizeof name.text, STEP ".keep", step);
    return name;
}

struct step_name step_partial_name(uint64_t id)
{
    struct step_name name;
    snprintf(name.text, sizeof name.text, "next-%016" PRIx64 ".partial", id);
    return name;
}

struct step_path step_path(const char *directory, struct step_name name)
{
    struct step_path path;
    const size_t length = strlen(directory);
    snprintf(path.text, sizeof path.text, "%s%s%s", directory,
             length && directory[length - 1] == '/' ? "" : "/", name.text);
    return path;
}

static int add(struct steps *steps, struct step step)
{
    if (!LIST_GROW(steps->items, steps->count))
        return FAIL_MEMORY();
    steps->items[steps->count++] = step;
    return 0;
}

static bool is(const char *found, struct step_name name)
{
    return strcmp(found, name.text) == 0;
}

/* A name is ours if we would spell its numbers just so. `protected` gets the markers. */
static int add_name(struct steps *steps, struct steps *protected, const char *found)
{
    const char *const dash = strchr(found, '-'), *const last_dash = strrchr(found, '-');
    if (!dash || !strchr("ans", *found))
        return 0;
    const uint64_t step = lesser(strtoull(last_dash + 1, NULL, 10), SLUICE_MAX_STEP);
    const unsigned time = (unsigned)lesser(strtoull(dash + 1, NULL, 10), INT_MAX);
    const struct step_name partial = step_partial_name(strtoull(dash + 1, NULL, 16));
    if (is(found, step_file_name(step)))
        return add(steps, (struct step){step, .name = step_file_name(step)});
    if (is(found, step_keep_name(step)))
        return add(protected, (struct step){.step = step});
    if (time && is(found, step_abandoned_name(step, time))) {
        steps->times_abandoned = (unsigned)greater(steps->times_abandoned, time);
        return add(steps, (struct step){step, step_abandoned_name(step, time), .abandoned = time});
    }
    if (is(found, partial)) {
        if (!LIST_GROW(steps->partials, steps->partial_count))
            return FAIL_MEMORY();
        steps->partials[steps->partial_count++] = partial;
    }
    return 0;
}

static int by_step(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    /* Taking 1 puts those that are not abandoned last. */
    return a->step != b->step ? compare_numbers(a->step, b->step)
                              : compare_numbers(a->abandoned - 1, b->abandoned - 1);
}

static void sort(const struct steps *steps)
{
    if (steps->count)
        qsort(steps->items, steps->count, sizeof *steps->items, by_step);
}

static int list(const char *directory, struct steps *steps, struct steps *protected)
{
    DIR *entries = opendir(directory);
    int status = 0;
    while (entries && !status) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            break;
        status = add_name(steps, protected, entry->d_name);
    }
    if (!status && errno)
        status = FAIL_SYSTEM("%s: cannot list the directory", directory);
    if (entries)
        closedir(entries);
    sort(steps);
    return status;
}

int steps_read_partial(const char *directory, struct step_name name, struct manifest **manifest)
{
    *manifest = NULL;
    struct stat about;
    const struct step_path path = step_path(directory, name);
    const int fd = file_open(path.text, O_RDONLY, &about);
    const int status = fd < 0 ? fd : header_read_if_whole(fd, (uint64_t)about.st_size, manifest);
    if (fd >= 0)
        close(fd);
    if (*manifest && (*manifest)->info.version != CHECKPOINT_VERSION) {
        manifest_free(*manifest);
        *manifest = NULL;
    }
    return status == -ENOENT
               ? 0
               : error_in(path.text,
                          error_in("cannot tell whether this save was finished", status));
}

uint64_t steps_first_abandoned(const struct steps *steps, const struct manifest *save)
{
    /* With later steps about, one of the same number is theirs, and not this run's to replace. */
    const struct step *newest = steps_newest(steps, SLUICE_NEWEST);
    const uint64_t step = save->info.step;
    return lesser(save->abandons_from, newest && newest->step > step ? step : step + 1);
}

static bool is_locked(const char *directory)
{
    const struct step_path path = step_path(directory, (struct step_name){STEPS_LOCK_NAME});
    struct flock lock = {.l_type = F_RDLCK};
    struct stat about;
    const int fd = file_open(path.text, O_RDONLY, &about);
    const bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (fd >= 0)
        close(fd);
    return locked;
}

static int add_if_finished(const char *directory, struct steps *steps, struct step_name name)
{
    struct manifest *save;
    const int status = steps_read_partial(directory, name, &save);
    if (!save)
        return status;
    const struct step added = {save->info.step, .name = name};
    const uint64_t first = steps_first_abandoned(steps, save);
    manifest_free(save);
    steps->times_abandoned++;
    for (struct step *step = steps->items; step < steps->items + steps->count; step++) {
        if (!step->abandoned && step->step >= first)
            step->abandoned = steps->times_abandoned;
        if (!step->abandoned && step->step == added.step)
            return *step = added, 0;
    }
    return add(steps, added);
}

static int list_all(const char *directory, struct steps *steps, bool with_finished)
{
    *steps = (struct steps){0};
    struct steps protected = {0};
    int status = list(directory, steps, &protected);
    /* A live job publishes its own save, which would pull the name from under a reader. */
    if (!status && with_finished && steps->partial_count && !is_locked(directory))
        for (size_t i = 0; !status && i < steps->partial_count; i++) {
            status = add_if_finished(directory, steps, steps->partials[i]);
            sort(steps);
        }
    for (size_t i = 0; steps->count && i < protected.count; i++) {
        struct step *step =
            bsearch(&protected.items[i], steps->items, steps->count, sizeof *step, by_step);
        if (step)
            step->is_protected = true;
    }
    steps_free(&protected);
    return status;
}

int steps_list(const char *directory, struct steps *steps)
{
    return list_all(directory, steps, false);
}

int steps_list_for_reading(const char *directory, struct steps *steps)
{
    return list_all(directory, steps, true);
}

void steps_free(struct steps *steps)
{
    free(steps->items);
    free(steps->partials);
}

const struct step *steps_find(const struct steps *steps, uint64_t step)
{
    for (size_t i = steps->count; i-- > 0;)
        if (steps->items[i].step == step)
            return &steps->items[i];
    return NULL;
}

const struct step *steps_newest(const struct steps *steps, uint64_t end)
{
    for (size_t i = steps->count; i-- > 0;)
        if (steps->items[i].step < end && !steps->items[i].abandoned)
            return &steps->items[i];
    return NULL;
}

int sluice_checkpoint_list(const char *directory, sluice_checkpoint_step **steps, size_t *count)
{
    if (!directory || !steps || !count)
        return FAIL(EINVAL, "the directory, or the place for its steps, is NULL");
    *steps = NULL;
    *count = 0;
    struct steps found;
    int status = steps_list_for_reading(directory, &found);
    /* The paths follow the list, so that one free releases both. */
    const size_t path_size = strlen(directory) + 1 + sizeof(struct step_name);
    if (!status && !(*steps = calloc(found.count + 1, sizeof **steps + path_size)))
        status = FAIL_MEMORY();
    for (size_t i = 0; !status && i < found.count; i++, ++*count) {
        const struct step *step = &found.items[i];
        char *path = (char *)(*steps + found.count) + i * path_size;
        stpcpy(path, step_path(directory, step->name).text);
        struct stat about;
        (*steps)[i] = (sluice_checkpoint_step){step->step, path,
                                               stat(path, &about) ? 0 : (uint64_t)about.st_size,
                                               step->is_protected, .is_abandoned = step->abandoned};
    }
    steps_free(&found);
    return status;
}

void sluice_checkpoint_free_list(sluice_checkpoint_step *steps)
{
    free(steps);
}

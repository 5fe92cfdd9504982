#include "arrays/checkpoint/open.h"

#include "arrays/checkpoint/box_tree.h"
#include "arrays/checkpoint/overlaps.h"
#include "arrays/checkpoint/steps.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

struct opened_checkpoint {
    struct manifest *manifest;
    const struct box **boxes;
    struct box_tree trees[]; /* Of each array's blocks. */
};

static void free_opened(void *data)
{
    struct opened_checkpoint *opened = data;
    for (size_t i = 0; i < opened->manifest->info.array_count; i++)
        free(opened->trees[i].bounds);
    manifest_free(opened->manifest);
    free((void *)opened->boxes);
    free(opened);
}

struct finding {
    const char *name;
    const struct placement *part;
    struct overlaps overlaps;
};

static int add_overlap(void *context, const struct box *found, struct box shared)
{
    struct finding *finding = context;
    const int status = overlaps_add(&finding->overlaps, finding->name, (const struct block *)found,
                                    finding->part, shared);
    if (!status && !finding->part->data)
        finding->overlaps.items[finding->overlaps.count - 1].mapping.memory = NULL;
    return status;
}

static int plan_overlaps(const struct overlaps *overlaps, const struct sluice_source *source,
                         const struct manifest *manifest, struct plan *plan)
{
    const int fd = source_reopen(source);
    if (fd < 0)
        return error_in(source->path, fd);
    struct stored_file file = {source, fd, manifest->info.version,
                               .chunk_size = manifest->chunk_size};
    const int status = overlaps_plan(overlaps, &file, WHOLE_FILE, NULL, plan);
    close(fd);
    return status;
}

/* The part has been checked. With no memory, its chunks are only compared with their checksums. */
static int plan_part(struct plan *plan, const sluice_part *part)
{
    const struct sluice_source *source = part->array->source;
    const struct opened_checkpoint *opened = source->format_data;
    const sluice_array *stored = manifest_find(opened->manifest, part->array->name);
    int status =
        stored ? manifest_check_same(stored, "in the file", part->array, "in the part") : -EINVAL;
    if (status)
        return error_in(source->path, status);

    /* Any memory will do for making the placement. */
    struct placement *placement;
    status = placements_create(&(sluice_part){stored, &status, part->start, .count = part->count},
                               1, &placement);
    struct finding finding = {stored->name, .part = placement};
    if (!status) {
        placement->data = part->data;
        status = box_tree_search(&opened->trees[stored - opened->manifest->arrays],
                                 placement->slice, add_overlap, &finding);
    }
    if (!status)
        status = plan_overlaps(&finding.overlaps, source, opened->manifest, plan);
    overlaps_free(&finding.overlaps);
    free(placement);
    return status;
}

/* A real gets the fewest digits that give it back, whatever the program's locale. */
static int add_value(struct sluice_source *source, const sluice_value *value)
{
    char text[40];
    if (value->kind == SLUICE_INTEGER)
        snprintf(text, sizeof text, "%" PRId64, value->integer);
    if (value->kind == SLUICE_REAL) {
        const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
        if (!plain)
            return FAIL_MEMORY();
        const locale_t own = uselocale(plain);
        for (int digits = 15; digits == 15 || (digits <= 17 && strtod(text, NULL) != value->real);)
            snprintf(text, sizeof text, "%.*g", digits++, value->real);
        uselocale(own);
        freelocale(plain);
    }
    return source_add_pair(source, value->name, value->kind == SLUICE_TEXT ? value->text : text);
}

static int add_values(struct sluice_source *source, const sluice_checkpoint_info *info)
{
    int status = 0;
    bool has_step = false;
    for (size_t i = 0; !status && i < info->value_count; i++) {
        has_step |= strcmp(info->values[i].name, "step") == 0;
        status = add_value(source, &info->values[i]);
    }
    const sluice_value step = {"step", SLUICE_INTEGER, .integer = (int64_t)info->step};
    return status || has_step ? status : add_value(source, &step);
}

int checkpoint_read(struct input *input, struct sluice_source *source)
{
    struct manifest *manifest;
    int status = header_parse(input, &manifest);
    if (status)
        return status;
    const size_t count = manifest->info.array_count;
    struct opened_checkpoint *opened = calloc(1, sizeof *opened + count * sizeof *opened->trees);
    if (!opened) {
        manifest_free(manifest);
        return FAIL_MEMORY();
    }
    opened->manifest = manifest;
    source->format_data = opened;
    source->free_format_data = free_opened;
    source->plan_part = plan_part;
    if (!(opened->boxes = LIST_NEW(const struct box *, manifest->block_count)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < manifest->block_count; i++)
        opened->boxes[i] = &manifest->by_array[i]->box;
    for (size_t i = 0; !status && i < count; i++) {
        const size_t *first = &manifest->first_block[i];
        opened->trees[i] = (struct box_tree){manifest->arrays[i].ndim, opened->boxes + first[0],
                                             .count = first[1] - first[0]};
        status = box_tree_build(&opened->trees[i]);
        if (!status)
            status = source_add(source, &manifest->arrays[i]);
    }
    return status ? status : add_values(source, &manifest->info);
}

int checkpoint_newest(const char *directory, char **path)
{
    *path = NULL;
    struct steps steps;
    int status = steps_list_for_reading(directory, &steps);
    const struct step *newest = status ? NULL : steps_newest(&steps, SLUICE_NEWEST);
    if (newest && !(*path = strdup(step_path(directory, newest->name).text)))
        status = FAIL_MEMORY();
    steps_free(&steps);
    return status;
}

#include "arrays/loader/files.h"

#include "arrays/support/list.h"

#define LEAST_WINDOW 256

struct files {
    const sluice_dataset *dataset;
    const struct order *order;
    struct opener *opener;
    struct sluice_source *first; /* Whose fields all must have. */
};

static const char *path_of_turn(const void *context, uint64_t number)
{
    const struct files *files = context;
    return files->dataset->files.paths[order_sample(files->order, number)];
}

static int parse_nothing(void *context, uint64_t number, struct input *input)
{
    (void)context, (void)number, (void)input;
    return 0;
}

int files_start(const sluice_dataset *dataset, const struct order *order, struct files **files)
{
    if (!(*files = malloc(sizeof **files)))
        return FAIL_MEMORY();
    **files = (struct files){.dataset = dataset, .order = order};
    const size_t largest_batch = lesser(order->options.batch_size, dataset->info.samples);
    const struct opener_plan plan = {
        .path_of = path_of_turn,
        .context = *files,
        .count = order->length,
        .window = greater(LEAST_WINDOW, 2 * largest_batch),
        .flags = dataset->flags,
        .directory = dataset->directory,
        .keep_contents = true,
        .parse = dataset->info.kind == SLUICE_BYTE_FILES ? parse_nothing : NULL};
    return opener_start(&plan, &(*files)->opener);
}

static const char *field_name(const struct sluice_source *source, size_t field)
{
    return source->is_npy ? "" : source->arrays[field].name;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const sluice_array *)a)->name, ((const sluice_array *)b)->name);
}

static int check_fields(struct files *files, struct sluice_source *source)
{
    if (source->count > 1)
        qsort(source->arrays, source->count, sizeof *source->arrays, by_name);
    if (!files->first)
        files->first = source_retain(source);
    const struct sluice_source *first = files->first;
    if (source->count != first->count)
        return FAIL(EINVAL, "%s: has %zu arrays, where %s has %zu", source->path, source->count,
                    first->path, first->count);
    for (size_t i = 0; i < source->count; i++)
        if (strcmp(field_name(source, i), field_name(first, i)) != 0)
            return FAIL(EINVAL, "%s: has the array '%.200s', where %s has '%.200s'", source->path,
                        field_name(source, i), first->path, field_name(first, i));
    return 0;
}

static int describe_arrays(struct files *files, struct sluice_source *source, struct batch *batch)
{
    int status = check_fields(files, source);
    if (!status && !batch->fields)
        status = batch_set_fields(batch, source->count);
    for (size_t i = 0; i < source->count && !status; i++) {
        batch->fields[i].name = field_name(files->first, i);
        batch_next_sample(batch, i)->array = source->arrays[i];
    }
    return status;
}

static int describe_bytes(const struct sluice_source *source, const struct sluice_source *labels,
                          uint64_t index, struct batch *batch)
{
    const int status = batch->fields ? 0 : batch_set_fields(batch, labels ? 2 : 1);
    if (status)
        return status;
    batch->fields[0].name = "data";
    sample_of_bytes(batch_next_sample(batch, 0), source, "data", 0, source->size);
    if (labels) {
        struct sample *label = batch_next_sample(batch, 1);
        batch->fields[1].name = "label";
        sample_of_bytes(label, labels, "label", index * sizeof(int64_t), sizeof(int64_t));
        label->array.dtype = SLUICE_INT64;
        label->array.descr = "<i8";
        label->array.ndim = 0;
    }
    return 0;
}

int files_form(struct files *files, uint64_t first, struct batch *batch, size_t *used)
{
    const sluice_dataset *dataset = files->dataset;
    if (!opener_wait(files->opener, batch->capacity))
        return FAIL(ECANCELED, "cancelled");
    int status = 0;
    for (*used = 0; *used < batch->capacity && !status; ++*used) {
        struct opened *opened = opener_peek(files->opener, *used);
        if (!opened->source) {
            status = opened_is_skippable(opened, dataset->flags)
                         ? listing_add(&batch->skipped, NULL, opened->problem)
                         : opened_raise(opened);
            continue;
        }
        const uint64_t index = order_sample(files->order, first + *used);
        status = dataset->info.kind == SLUICE_BYTE_FILES
                     ? describe_bytes(opened->source, dataset->labels, index, batch)
                     : describe_arrays(files, opened->source, batch);
        if (status || !batch_accept(batch, index, files->order->options.max_batch_bytes))
            break;
        batch->sources[batch->public.count - 1] = opened->source;
        opened->source = NULL;
    }
    opener_advance(files->opener, *used);
    return status;
}

void files_drop_contents(struct files *files, const struct batch *batch)
{
    for (size_t i = 0; i < batch->public.count; i++)
        opener_drop_contents(files->opener, batch->sources[i]);
}

void files_interrupt(struct files *files)
{
    if (files && files->opener)
        opener_stop(files->opener);
}

void files_stop(struct files *files)
{
    if (files)
        opener_free(files->opener);
}

void files_free(struct files *files)
{
    if (files)
        source_release(files->first);
    free(files);
}

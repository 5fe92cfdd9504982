/* The index of a data set whose samples are the rows of large arrays, or of files of tokens. */

#include "arrays/dtype.h"
#include "arrays/formats/formats.h"
#include "arrays/loader/dataset.h"
#include "arrays/plan/plan.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <jansson.h>

struct shard {
    uint64_t end;     /* The number, in the whole field, of the row after its last. */
    sluice_array row; /* The first. It holds its source. */
};

struct field {
    struct shard *shards;
    size_t count;
};

struct rows {
    struct field *fields;
    size_t count;
    json_t *numbers; /* Of the fields, by name. */
    sluice_dtype token;
    uint64_t sequence_length;
};

static void find(const void *index, uint64_t number, size_t field, struct sample *sample)
{
    const struct field *all = &((const struct rows *)index)->fields[field];
    const struct shard *shard = dataset_find_shard(all->shards, all->count, sizeof *shard, &number);
    sample->array = shard->row;
    sample->array.offset += number * shard->row.size;
}

static void free_rows(void *index)
{
    struct rows *rows = index;
    for (struct field *field = rows->fields; rows->count--; field++) {
        for (size_t i = 0; i < field->count; i++)
            source_release((struct sluice_source *)field->shards[i].row.source);
        free(field->shards);
    }
    json_decref(rows->numbers);
    free(rows->fields);
    free(rows);
}

static int start(sluice_dataset *dataset)
{
    struct rows *rows = dataset->index = LIST_NEW(struct rows, 1);
    dataset->find = find;
    dataset->free_index = free_rows;
    return rows && (rows->numbers = json_object()) ? 0 : FAIL_MEMORY();
}

static int add_field(sluice_dataset *dataset, const char *name)
{
    struct rows *rows = dataset->index;
    if (!LIST_GROW(rows->fields, rows->count) ||
        json_object_set_new_nocheck(rows->numbers, name, json_integer((json_int_t)rows->count)))
        return FAIL_MEMORY();
    rows->fields[rows->count++] = (struct field){0};
    return listing_add(&dataset->fields, NULL, name);
}

static int check_shard(const sluice_array *array, const struct field *field)
{
    if (array->ndim == 0)
        return FAIL(EINVAL, "a scalar has no rows");
    if (array_order_matters(array))
        return FAIL(ENOTSUP, "its rows are scattered, since it is in Fortran order: save it with "
                             "numpy.ascontiguousarray");
    if (array->strides || array->source->plan_part)
        return FAIL(ENOTSUP, "its rows are scattered in the file: save a contiguous copy");
    if (array->encoding && array->encoding->deflated_size)
        return FAIL(ENOTSUP, "it is compressed, so a row cannot be read alone: save it with "
                             "numpy.savez");
    if (array->shape[0] && array->size % array->shape[0])
        return FAIL(ENOTSUP, "its rows do not fill whole bytes");
    const sluice_array *first = field->count ? field->shards->row.source->arrays : array;
    if (!arrays_match(array, first, 1))
        return FAIL(EINVAL, "its rows differ in dtype or shape from those in %s", first->path);
    return 0;
}

/* A source of its own keeps the name and shape, which may be the caller's, and the flags. */
static int add_shard(sluice_dataset *dataset, size_t number, const sluice_array *array)
{
    struct field *field = &((struct rows *)dataset->index)->fields[number];
    int status = check_shard(array, field);
    if (status) {
        error_prefix("%s: array '%.200s'", array->source->path, array->name);
        return status;
    }
    if (!LIST_GROW(field->shards, field->count))
        return FAIL_MEMORY();
    struct shard *shard = &field->shards[field->count];
    if (__builtin_add_overflow(field->count ? shard[-1].end : 0, array->shape[0], &shard->end))
        return FAIL(EFBIG, "%s: there are more than 2^64 rows", array->source->path);

    struct sluice_source *source = source_copy_identity(array->source, dataset->flags);
    if ((status = source ? source_add(source, array) : FAIL_MEMORY())) {
        source_release(source);
        return status;
    }
    shard->row = source->arrays[0];
    shard->row.size /= greater(array->shape[0], 1);
    shard->row.ndim--;
    shard->row.shape++;
    shard->row.fortran_order = false;
    shard->row.encoding = NULL; /* A checksum is of all the rows. */
    field->count++;
    if (number == 0)
        dataset_count(dataset, array->shape[0]);
    return 0;
}

static int count_rows(sluice_dataset *dataset)
{
    const struct rows *rows = dataset->index;
    if (!rows->count)
        return FAIL(EINVAL, "%s",
                    dataset->skipped.count ? dataset->skipped.paths[0]
                                           : "there is no array to take rows from");
    const struct shard *first = &rows->fields->shards[rows->fields->count - 1];
    dataset->info.samples = first->end;
    for (size_t i = 1; i < rows->count; i++) {
        const struct shard *last = &rows->fields[i].shards[rows->fields[i].count - 1];
        if (last->end != first->end)
            return FAIL(EINVAL,
                        "%s: array '%.200s' has %" PRIu64
                        " rows, where '%.200s' of %s has %" PRIu64,
                        last->row.path, last->row.name, last->end, first->row.name, first->row.path,
                        first->end);
    }
    return 0;
}

static int take_arrays(sluice_dataset *dataset, size_t file, const struct sluice_source *source)
{
    (void)file;
    const struct rows *rows = dataset->index;
    int status = 0;
    for (size_t i = 0; i < source->count && !status; i++) {
        const char *name = source->is_npy ? "" : source->arrays[i].name;
        const json_t *known = json_object_get(rows->numbers, name);
        if (known || !(status = add_field(dataset, name)))
            status = add_shard(dataset, known ? (size_t)json_integer_value(known) : rows->count - 1,
                               &source->arrays[i]);
        /* Otherwise the rows of later files would be paired with the wrong ones. */
        const sluice_array *first = source->arrays, *array = first + i;
        if (!status && array->shape[0] != first->shape[0])
            status =
                FAIL(EINVAL, "%s: array '%.200s' has %" PRIu64 " rows, where '%.200s' has %" PRIu64,
                     source->path, array->name, array->shape[0], first->name, first->shape[0]);
    }
    return status;
}

int rows_index(sluice_dataset *dataset)
{
    int status = start(dataset);
    if (!status)
        status = dataset_open_shards(dataset, NULL, NULL, take_arrays);
    return status ? status : count_rows(dataset);
}

int rows_index_arrays(sluice_dataset *dataset, const sluice_array *const *arrays, size_t fields,
                      size_t shards)
{
    int status = start(dataset);
    for (size_t field = 0; field < fields && !status; field++) {
        for (size_t shard = 0; shard < shards && !status; shard++) {
            const sluice_array *array = arrays[field * shards + shard];
            status = part_check_load(&(sluice_part){.array = array});
            if (!status && shard == 0)
                status = add_field(dataset, array->name);
            if (!status && field == 0)
                status = listing_add(&dataset->files, NULL, array->path);
            if (!status)
                status = add_shard(dataset, field, array);
        }
    }
    return status ? status : count_rows(dataset);
}

/* Any bytes may be tokens, so only a long signature shows that these are not. */
static int check_tokens(void *context, uint64_t number, struct input *input)
{
    (void)number;
    const sluice_dtype dtype = ((const struct rows *)context)->token;
    char first[NPY_MAGIC_SIZE] = "";
    const int status = input_read(input, 0, first, lesser(input->size, sizeof first), "it");
    if (status)
        return status;
    if (memcmp(first, NPY_MAGIC, sizeof first) == 0)
        return FAIL(ENOTSUP, "a .npy file, whose header is not tokens: save it with tofile");
    if (input->size % (sluice_dtype_bits(dtype) / 8))
        return FAIL(EBADMSG, "truncated, or not of %s: it ends inside a token, at byte %" PRIu64,
                    sluice_dtype_name(dtype), input->size);
    return 0;
}

static int take_tokens(sluice_dataset *dataset, size_t file, const struct sluice_source *source)
{
    (void)file;
    const struct rows *rows = dataset->index;
    const uint64_t element = sluice_dtype_bits(rows->token) / 8, length = rows->sequence_length;
    const uint64_t count = source->size / element / length;
    const sluice_array array = {.name = "",
                                .dtype = rows->token,
                                .ndim = 2,
                                .shape = (const uint64_t[]){count, length},
                                .descr = sluice_dtype_name(rows->token),
                                .size = count * length * element,
                                .source = source};
    const int status = rows->count ? 0 : add_field(dataset, "");
    return status ? status : add_shard(dataset, 0, &array);
}

int rows_index_tokens(sluice_dataset *dataset, sluice_dtype dtype, uint64_t length)
{
    int status = start(dataset);
    if (status)
        return status;
    struct rows *rows = dataset->index;
    rows->token = dtype;
    rows->sequence_length = length;
    status = dataset_open_shards(dataset, check_tokens, rows, take_tokens);
    return status ? status : count_rows(dataset);
}

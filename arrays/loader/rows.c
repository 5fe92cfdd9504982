/* A data set whose samples are the rows of large arrays. */

#include "arrays/dtype.h"
#include "arrays/loader/dataset.h"
#include "arrays/plan/plan.h"
#include "arrays/support/list.h"

#include <inttypes.h>

struct shard {
    sluice_array row; /* The first. It holds its source. */
    uint64_t end;     /* The number, in the whole field, of the row after its last. */
};

struct rows {
    struct dataset dataset;
    size_t fields, shards_per_field, count;
    struct shard shards[];
};

static sluice_array find_row(const struct rows *rows, size_t field, uint64_t index)
{
    const struct shard *shards = rows->shards + field * rows->shards_per_field;
    size_t low = 0;
    for (size_t high = rows->shards_per_field - 1; low < high;) {
        const size_t middle = (low + high) / 2;
        if (shards[middle].end > index)
            high = middle;
        else
            low = middle + 1;
    }
    sluice_array row = shards[low].row;
    row.offset += (index - (low ? shards[low - 1].end : 0)) * row.size;
    return row;
}

static int form(struct dataset *dataset, const struct order *order, uint64_t first,
                struct batch *batch, size_t *used)
{
    const struct rows *rows = (const struct rows *)dataset;
    const int status = batch_set_fields(batch, rows->fields);
    if (status)
        return status;
    for (size_t field = 0; field < rows->fields; field++)
        batch->fields[field].name = rows->shards[field * rows->shards_per_field].row.name;
    for (*used = 0; *used < batch->capacity; ++*used) {
        const uint64_t index = order_sample(order, first + *used);
        for (size_t field = 0; field < rows->fields; field++)
            *batch_next_array(batch, field) = find_row(rows, field, index);
        if (!batch_accept(batch, index, order->options.max_batch_bytes))
            break;
    }
    return 0;
}

static void destroy(struct dataset *dataset)
{
    struct rows *rows = (struct rows *)dataset;
    for (size_t i = 0; i < rows->count; i++)
        source_release((struct sluice_source *)rows->shards[i].row.source);
    free(rows);
}

static int check_shard(const sluice_array *array, const sluice_array *first)
{
    if (array->ndim == 0)
        return FAIL(EINVAL, "a scalar has no rows");
    if (array_order_matters(array))
        return FAIL(ENOTSUP, "its rows are scattered, since it is in Fortran order: save it with "
                             "numpy.ascontiguousarray");
    if (array->shape[0] && array->size % array->shape[0])
        return FAIL(ENOTSUP, "its rows do not fill whole bytes");
    if (!arrays_match(array, first, 1))
        return FAIL(EINVAL, "its rows differ in dtype or shape from those in %s", first->path);
    return 0;
}

/* A source of its own keeps the name and shape, which may be the caller's, and the loader's flags.
 */
static int add_shard(struct rows *rows, const sluice_array *array, const sluice_array *first,
                     unsigned flags)
{
    int status = part_check_load(&(sluice_part){.array = array});
    if (status)
        return status;
    if ((status = check_shard(array, first))) {
        error_prefix("%s: array '%.200s'", array->source->path, array->name);
        return status;
    }
    struct shard *shard = &rows->shards[rows->count];
    const uint64_t before = rows->count % rows->shards_per_field ? shard[-1].end : 0;
    if (__builtin_add_overflow(before, array->shape[0], &shard->end))
        return FAIL(EFBIG, "%s: there are more than 2^64 rows", array->source->path);

    struct sluice_source *source = source_copy_identity(array->source, flags);
    if ((status = source ? source_add(source, array) : FAIL_MEMORY())) {
        source_release(source);
        return status;
    }
    shard->row = source->arrays[0];
    shard->row.size /= greater(array->shape[0], 1);
    shard->row.ndim--;
    shard->row.shape++;
    shard->row.fortran_order = false;
    rows->count++;
    return 0;
}

static int count_rows(struct rows *rows)
{
    const struct shard *first = &rows->shards[rows->shards_per_field - 1];
    rows->dataset.samples = first->end;
    for (size_t field = 1; field < rows->fields; field++) {
        const struct shard *last = first + field * rows->shards_per_field;
        if (last->end != first->end)
            return FAIL(EINVAL,
                        "%s: array '%.200s' has %" PRIu64
                        " rows, where '%.200s' of %s has %" PRIu64,
                        last->row.path, last->row.name, last->end, first->row.name, first->row.path,
                        first->end);
    }
    return 0;
}

int sluice_loader_open_rows(const sluice_array *const *arrays, size_t fields, size_t shards,
                            const sluice_loader_options *options, sluice_loader **loader)
{
    if (!loader)
        return FAIL(EINVAL, "the place for the loader is NULL");
    *loader = NULL;
    sluice_loader_options chosen;
    int status = loader_options(options, &chosen);
    if (status)
        return status;
    if (!arrays || !fields || !shards || fields > UINT32_MAX / shards)
        return FAIL(EINVAL, "rows need from 1 to 2^32 - 1 arrays");

    struct rows *rows = calloc(1, sizeof *rows + fields * shards * sizeof *rows->shards);
    if (!rows)
        return FAIL_MEMORY();
    rows->dataset = (struct dataset){.form = form, .destroy = destroy};
    rows->fields = fields;
    rows->shards_per_field = shards;
    for (size_t i = 0; i < fields * shards && !status; i++)
        status = add_shard(rows, arrays[i], arrays[i - i % shards], chosen.flags);
    if (!status && !(status = count_rows(rows)))
        return loader_start(&rows->dataset, &chosen, loader);
    destroy(&rows->dataset);
    return status;
}

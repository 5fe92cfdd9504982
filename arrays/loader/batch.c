#include "arrays/loader/batch.h"

#include "arrays/dtype.h"
#include "arrays/engine/engine.h"
#include "arrays/engine/files.h"
#include "arrays/engine/gpu.h"
#include "arrays/support/list.h"

struct column {
    _Atomic(sluice_block *) block;
    sluice_array stacked;
    uint64_t shape[SLUICE_MAX_DIMS];
};

struct batch *batch_create(size_t capacity)
{
    struct batch *batch = LIST_NEW(struct batch, 1);
    if (!batch)
        return NULL;
    batch->capacity = capacity;
    batch->public.indices = batch->indices = LIST_NEW(uint64_t, capacity);
    batch->sources = LIST_NEW(struct sluice_source *, capacity);
    if (batch->indices && batch->sources)
        return batch;
    batch_free(batch, SLUICE_NO_STREAM);
    return NULL;
}

int batch_set_fields(struct batch *batch, size_t count)
{
    size_t total;
    if (__builtin_mul_overflow(count, batch->capacity, &total))
        return FAIL_MEMORY();
    batch->public.fields = batch->fields = LIST_NEW(sluice_field, count);
    batch->columns = LIST_NEW(struct column, count);
    batch->parts = LIST_NEW(sluice_part, total);
    batch->samples = LIST_NEW(struct sample, total);
    if (!batch->fields || !batch->columns || !batch->parts || !batch->samples)
        return FAIL_MEMORY();
    batch->public.field_count = count;
    return 0;
}

struct sample *batch_next_sample(const struct batch *batch, size_t field)
{
    return &batch->samples[field * batch->capacity + batch->public.count];
}

bool batch_accept(struct batch *batch, uint64_t index, uint64_t max_bytes)
{
    /* Capped where no allocation can succeed, so that sums cannot wrap. */
    uint64_t bytes = batch->bytes;
    for (size_t field = 0; field < batch->public.field_count; field++)
        bytes = lesser(bytes + batch_next_sample(batch, field)->array.size, INT64_MAX);
    if (max_bytes && bytes > max_bytes && batch->public.count)
        return false;
    batch->bytes = bytes;
    batch->indices[batch->public.count++] = index;
    return true;
}

/* A sample's array describes it in memory, where big-endian numbers have been swapped. */
static void show_as_native(struct sample *sample)
{
    sluice_array *array = &sample->array;
    const sluice_dtype native = array->dtype ? SLUICE_OTHER : sluice_native_dtype(array);
    if (native) {
        sample->swapped_from = array->descr;
        array->dtype = native;
        array->descr = dtype_numpy_name(native);
    }
}

static const sluice_array *stack_up(struct column *column, const struct sample *samples,
                                    size_t count, const sluice_field *field)
{
    const sluice_array *first = &samples->array;
    if (first->ndim == SLUICE_MAX_DIMS)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!arrays_match(first, &samples[i].array, 0) || array_order_matters(&samples[i].array))
            return NULL;
    column->shape[0] = count;
    memcpy(column->shape + 1, first->shape, first->ndim * sizeof *column->shape);
    column->stacked = (sluice_array){.name = field->name,
                                     .dtype = first->dtype,
                                     .ndim = first->ndim + 1,
                                     .shape = column->shape,
                                     .descr = first->descr,
                                     .size = field->size};
    return &column->stacked;
}

/* Leaves a gap only after a narrower dtype. */
static uint64_t place_after(uint64_t end, const sluice_array *array)
{
    return align_up(end, greater(sluice_dtype_bits(array->dtype) / 8, 1));
}

static int lay_out(struct batch *batch, size_t number, struct blocks *blocks)
{
    sluice_field *field = &batch->fields[number];
    struct sample *samples = batch->samples + number * batch->capacity;
    sluice_part *parts = batch->parts + number * batch->capacity;
    for (size_t i = 0; i < batch->public.count; i++) {
        show_as_native(&samples[i]);
        field->size = place_after(field->size, &samples[i].array) + samples[i].array.size;
    }
    field->stacked = stack_up(&batch->columns[number], samples, batch->public.count, field);
    field->samples = parts;
    sluice_block *block = NULL;
    /* With a byte between them, the plan cannot join the reads of two blocks. */
    const int status = blocks_take(blocks, field->size + 1, !field->stacked, &block);
    batch->columns[number].block = block;
    if (status)
        return status;
    field->data = block->data;
    for (uint64_t i = 0, end = 0; i < batch->public.count; end += samples[i++].array.size) {
        end = place_after(end, &samples[i].array);
        parts[i] = (sluice_part){.array = &samples[i].array, .data = block->data + end};
    }
    return 0;
}

static bool is_plain(const struct sample *sample)
{
    const sluice_array *array = &sample->array;
    return !array->source ||
           !(array->encoding || array->strides || array->source->plan_part || sample->swapped_from);
}

static int plan_encoded(struct plan *plan, const struct sample *sample, void *memory)
{
    sluice_array stored = sample->array;
    sluice_part part = {.array = &stored, .data = memory};
    if (sample->swapped_from) {
        part.dtype = stored.dtype;
        stored.dtype = SLUICE_OTHER;
        stored.descr = sample->swapped_from;
    }
    const size_t first = plan->count;
    const int status = plan_add_part(plan, &part);
    if (!status && plan->count > first && *sample->name)
        plan->extents[first].name = sample->name;
    return status;
}

/* Short ones go to `reads` instead, unless it is NULL. */
static int plan_field(struct plan *plan, const struct sample *samples, const sluice_part *parts,
                      size_t count, struct short_read *reads, size_t *read_count)
{
    int status = 0;
    for (size_t i = 0, next; i < count && !status; i = next) {
        const sluice_array *array = &samples[i].array;
        next = i + 1;
        if (!is_plain(&samples[i])) {
            status = plan_encoded(plan, &samples[i], parts[i].data);
            continue;
        }
        /* Rows in their order are one range. */
        uint64_t size = array->size;
        while (next < count && is_plain(&samples[next]) &&
               samples[next].array.source == array->source &&
               samples[next].array.offset == array->offset + size &&
               parts[next].data == (char *)parts[i].data + size)
            size += samples[next++].array.size;
        if (size && reads && short_read_suits(array->source, size))
            reads[(*read_count)++] =
                (struct short_read){array->source, array->offset, size, parts[i].data};
        else if (size)
            status = plan_add_range(plan, array->source, array->offset, parts[i].data, size);
    }
    return status;
}

int batch_fill(struct batch *batch, struct blocks *blocks, struct read_ring *ring,
               const atomic_bool *cancelled)
{
    batch->public.skipped = (const char *const *)batch->skipped.paths;
    batch->public.skipped_count = batch->skipped.count;
    if (batch->public.count == 0)
        return 0;
    /* The engine chooses one way to each file of a plan, and labels want another than images. */
    struct plan plans[2] = {{.one_allocation = true}, {.one_allocation = true}};
    const size_t count = batch->public.count;
    struct short_read *reads =
        reallocarray(NULL, count * batch->public.field_count + 1, sizeof *reads);
    size_t read_count = 0;
    int status = reads && batch->bytes < INT64_MAX / 4 ? 0 : FAIL_MEMORY();
    for (size_t f = 0; f < batch->public.field_count && !status; f++) {
        const sluice_field *field = &batch->fields[f];
        int device;
        if (!(status = lay_out(batch, f, blocks)) && !(status = gpu_locate(field->data, &device)))
            status = plan_field(&plans[field->size / count >= LEAST_DIRECT_READ],
                                batch->samples + f * batch->capacity, field->samples, count,
                                device == CORE_HOST ? reads : NULL, &read_count);
    }
    if (!status)
        status = short_reads_try(ring, reads, read_count, cancelled, &plans[0]);
    free(reads);
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        if (!status && plans[i].count)
            status = engine_run(&plans[i], cancelled);
        plan_free(&plans[i]);
    }
    return status;
}

sluice_block *sluice_batch_take(const sluice_batch *batch, size_t field)
{
    if (!batch || field >= batch->field_count)
        return NULL;
    return atomic_exchange(&((const struct batch *)batch)->columns[field].block, NULL);
}

void batch_free(struct batch *batch, hipStream_t stream)
{
    for (size_t field = 0; field < batch->public.field_count; field++)
        sluice_block_release(batch->columns[field].block, stream);
    for (size_t i = 0; i < batch->public.count; i++)
        source_release(batch->sources[i]);
    listing_free(&batch->skipped);
    free((void *)batch->sources);
    free(batch->indices);
    free(batch->fields);
    free(batch->columns);
    free(batch->parts);
    free(batch->samples);
    free(batch);
}

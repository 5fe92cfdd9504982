#include "arrays/loader/batch.h"

#include "arrays/dtype.h"
#include "arrays/engine/engine.h"
#include "arrays/support/list.h"

struct stack {
    sluice_array array;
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
    batch_free(batch);
    return NULL;
}

int batch_set_fields(struct batch *batch, size_t count)
{
    size_t total;
    if (__builtin_mul_overflow(count, batch->capacity, &total))
        return FAIL_MEMORY();
    batch->public.field_count = count;
    batch->public.fields = batch->fields = LIST_NEW(sluice_field, count);
    batch->stacks = LIST_NEW(struct stack, count);
    batch->parts = LIST_NEW(sluice_part, total);
    batch->arrays = LIST_NEW(sluice_array, total);
    return batch->fields && batch->stacks && batch->parts && batch->arrays ? 0 : FAIL_MEMORY();
}

sluice_array *batch_next_array(const struct batch *batch, size_t field)
{
    return &batch->arrays[field * batch->capacity + batch->public.count];
}

bool batch_accept(struct batch *batch, uint64_t index, uint64_t max_bytes)
{
    /* Capped where no allocation can succeed, so that sums cannot wrap. */
    uint64_t bytes = batch->bytes;
    for (size_t field = 0; field < batch->public.field_count; field++)
        bytes = lesser(bytes + batch_next_array(batch, field)->size, INT64_MAX);
    if (max_bytes && bytes > max_bytes && batch->public.count)
        return false;
    batch->bytes = bytes;
    batch->indices[batch->public.count++] = index;
    return true;
}

static const sluice_array *stack_up(struct stack *stack, const sluice_array *samples, size_t count,
                                    const sluice_field *field)
{
    if (samples->ndim == SLUICE_MAX_DIMS)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!arrays_match(samples, &samples[i], 0) || array_order_matters(&samples[i]))
            return NULL;
    stack->shape[0] = count;
    memcpy(stack->shape + 1, samples->shape, samples->ndim * sizeof *stack->shape);
    stack->array = (sluice_array){.name = field->name,
                                  .dtype = samples->dtype,
                                  .ndim = samples->ndim + 1,
                                  .shape = stack->shape,
                                  .descr = samples->descr,
                                  .size = field->size};
    return &stack->array;
}

/* Gives the size of the block. With a NULL `data`, that is all it does. */
static uint64_t lay_out(struct batch *batch, char *data)
{
    uint64_t end = 0;
    for (size_t f = 0; f < batch->public.field_count; f++) {
        const sluice_array *arrays = batch->arrays + f * batch->capacity;
        sluice_part *parts = batch->parts + f * batch->capacity;
        const uint64_t start = end = align_up(end, FIELD_ALIGNMENT);
        for (size_t i = 0; i < batch->public.count; i++) {
            /* Leaves a gap only after a narrower dtype. */
            end = align_up(end, greater(sluice_dtype_bits(arrays[i].dtype) / 8, 1));
            if (data)
                parts[i] = (sluice_part){.array = &arrays[i], .data = data + end};
            end += arrays[i].size;
        }
        if (!data)
            continue;
        sluice_field *field = &batch->fields[f];
        field->data = data + start;
        field->size = end - start;
        field->samples = parts;
        field->stacked = stack_up(&batch->stacks[f], arrays, batch->public.count, field);
    }
    return end;
}

static int load(const struct batch *batch, bool on_host, const atomic_bool *cancelled)
{
    struct plan plan = {.one_allocation = true};
    int status = 0;
    for (size_t f = 0; f < batch->public.field_count; f++) {
        for (size_t i = 0; i < batch->public.count && !status; i++) {
            const sluice_part *part = &batch->fields[f].samples[i];
            const sluice_array *array = part->array;
            if (on_host && array->source->contents && !array->encoding)
                memcpy(part->data, array->source->contents + array->offset, array->size);
            else
                status = plan_add_part(&plan, part);
        }
    }
    if (!status)
        status = engine_run(&plan, cancelled);
    plan_free(&plan);
    return status;
}

int batch_fill(struct batch *batch, struct blocks *blocks, const atomic_bool *cancelled)
{
    batch->public.skipped = (const char *const *)batch->skipped.paths;
    batch->public.skipped_count = batch->skipped.count;
    if (batch->public.count == 0)
        return 0;
    int status = batch->bytes < INT64_MAX / 2
                     ? blocks_take(blocks, lay_out(batch, NULL), &batch->block)
                     : FAIL_MEMORY();
    if (status)
        return status;
    lay_out(batch, batch->block->data);
    const sluice_memory memory = blocks->options.memory;
    status = load(batch, memory == SLUICE_HOST || memory == SLUICE_PINNED, cancelled);
    /* After a failure, a read that hipFile gave up on may still be looking at them. */
    for (size_t i = 0; i < batch->public.count && !status && batch->sources[i]; i++) {
        free(batch->sources[i]->contents);
        batch->sources[i]->contents = NULL;
    }
    return status;
}

void batch_free(struct batch *batch)
{
    for (size_t i = 0; i < batch->public.count; i++)
        source_release(batch->sources[i]);
    listing_free(&batch->skipped);
    free((void *)batch->sources);
    free(batch->indices);
    free(batch->fields);
    free(batch->stacks);
    free(batch->parts);
    free(batch->arrays);
    free(batch);
}

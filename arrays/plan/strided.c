#include "arrays/plan/strided.h"

#include "arrays/support/list.h"

#define MAX_REPEATS (1 << 20)

uint64_t strided_span(const sluice_array *array, const uint64_t *count)
{
    uint64_t span = sluice_dtype_bits(array->dtype) / 8;
    for (unsigned i = 0; i < array->ndim; i++)
        span += (count[i] - 1) * array->strides[i];
    return span;
}

/* A checksum is worth the rest of its range only where that is no more than a member's header. */
bool array_fills_encoding(const sluice_array *array)
{
    const struct sluice_encoding *encoding = array->encoding;
    return encoding && array->offset + array_span(array) == encoding->offset + encoding->size &&
           array->offset - encoding->offset <= greater(array->size / 2, 1 << 16);
}

static int by_file_stride(const void *a, const void *b)
{
    return compare_numbers(((const struct mapping_axis *)a)->file_stride,
                           ((const struct mapping_axis *)b)->file_stride);
}

static int map_each(struct plan *plan, struct mapping mapping, const struct mapping_axis *repeats,
                    unsigned count)
{
    int status = count ? 0 : plan_map(plan, &mapping);
    for (uint64_t i = 0; count && i < repeats->count && !status; i++) {
        status = map_each(plan, mapping, repeats + 1, count - 1);
        mapping.offset += repeats->file_stride;
        mapping.memory += repeats->memory_stride;
    }
    return status;
}

int strided_map(struct plan *plan, const sluice_array *array, const uint64_t *count,
                uint64_t offset, void *memory)
{
    const uint64_t element = sluice_dtype_bits(array->dtype) / 8;
    struct mapping_axis sorted[SLUICE_MAX_DIMS], axes[SLUICE_MAX_DIMS], repeats[SLUICE_MAX_DIMS];
    unsigned long_axes = 0, repeat_axes = 0;
    uint64_t stride = element, reach = element, copies = 1;
    for (unsigned i = array->ndim; i-- > 0; stride *= count[i])
        if (count[i] > 1)
            sorted[long_axes++] = (struct mapping_axis){count[i], array->strides[i], stride};
    qsort(sorted, long_axes, sizeof *sorted, by_file_stride);

    /* A mapping goes through its file once, so an axis that comes back to the same bytes, as after
     * expand() or unfold(), takes one for each of its steps. */
    struct mapping mapping = {offset, memory, element, element, 0, axes};
    for (const struct mapping_axis *axis = sorted; axis < sorted + long_axes; axis++) {
        if (axis->file_stride < reach) {
            repeats[repeat_axes++] = *axis;
            copies *= axis->count;
            continue;
        }
        if (!mapping.axis_count && axis->file_stride == reach && axis->memory_stride == reach)
            mapping.run *= axis->count;
        else
            axes[mapping.axis_count++] = *axis;
        mapping.size *= axis->count;
        reach += (axis->count - 1) * axis->file_stride;
    }
    if (copies > MAX_REPEATS)
        return FAIL(EFBIG, "it repeats its elements more than %d times: save it after contiguous()",
                    MAX_REPEATS);
    return map_each(plan, mapping, repeats, repeat_axes);
}

#include "arrays/checkpoint/placement.h"

#include "arrays/dtype.h"
#include "arrays/support/list.h"

#include <inttypes.h>

static int place_in_memory(const sluice_part *part, struct placement *placement, uint64_t *origin,
                           uint64_t *shape)
{
    const sluice_array *array = part->array;
    placement->memory = (struct box){origin, shape};
    for (unsigned i = 0; i < array->ndim; i++) {
        const uint64_t count = placement->slice.count[i];
        const uint64_t extent = shape[i] = part->memory_shape ? part->memory_shape[i] : count;
        const uint64_t start = part->memory_start ? part->memory_start[i] : 0;
        if (start > extent || count > extent - start)
            return FAIL(EINVAL,
                        "a part of array '%s' takes %" PRIu64 " from %" PRIu64
                        " on axis %u of its memory, which has %" PRIu64,
                        array->name, count, start, i, extent);
        origin[i] = placement->slice.start[i] - start;
    }
    uint64_t span = sluice_dtype_bits(array->dtype) / 8;
    if (!shape_scale(shape, array->ndim, &span))
        return FAIL(EINVAL, "the memory of array '%s' has 2^63 bytes or more", array->name);
    if (part->capacity && span > part->capacity)
        return FAIL(EINVAL, "a part of array '%s' needs %" PRIu64 " bytes, and has %" PRIu64,
                    array->name, span, part->capacity);
    if (placement->size && !part->data)
        return FAIL(EINVAL, "a part of array '%s' has no memory", array->name);
    return 0;
}

/* `numbers` has room for four on each axis. */
static int place(const sluice_part *part, struct placement *placement, uint64_t *numbers)
{
    const sluice_array *array = part->array;
    uint64_t *const start = numbers, *const count = start + array->ndim;
    *placement = (struct placement){{start, count}, .array = array, .data = part->data};
    for (unsigned i = 0; i < array->ndim; i++) {
        start[i] = part->start ? part->start[i] : 0;
        count[i] =
            part->count ? part->count[i] : array->shape[i] - lesser(start[i], array->shape[i]);
    }
    const int status = manifest_check_slice(array, placement->slice, &placement->size);
    return status ? status
                  : place_in_memory(part, placement, count + array->ndim, count + 2 * array->ndim);
}

int placements_create(const sluice_part *parts, size_t count, struct placement **placements)
{
    *placements = NULL;
    int status = count && !parts ? FAIL(EINVAL, "the parts are NULL") : 0;
    size_t axes = 0;
    for (size_t i = 0; !status && i < count; i++) {
        uint64_t size;
        const sluice_array *array = parts[i].array;
        status = array ? manifest_check_array(array, &size) : FAIL(EINVAL, "a part has no array");
        axes += status ? 0 : array->ndim;
    }
    if (status)
        return status;
    if (!(*placements = malloc(count * sizeof **placements + (4 * axes + 1) * sizeof(uint64_t))))
        return FAIL_MEMORY();
    uint64_t *numbers = (uint64_t *)(*placements + count);
    for (size_t i = 0; !status && i < count; numbers += 4 * parts[i++].array->ndim)
        status = place(&parts[i], &(*placements)[i], numbers);
    return status;
}

struct mapping placement_map(const struct placement *placement, struct box wanted, struct box block,
                             uint64_t offset, struct mapping_axis *axes)
{
    const sluice_array *array = placement->array;
    const struct layout layout = {array->ndim, array->fortran_order,
                                  sluice_dtype_bits(array->dtype) / 8};
    return mapping_of_boxes(&layout, wanted, block, offset, placement->memory, placement->data,
                            axes);
}

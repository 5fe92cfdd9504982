/* From a caller's parts to extents. */

#include "arrays/dtype.h"
#include "arrays/formats/formats.h"
#include "arrays/plan/strided.h"
#include "arrays/support/list.h"

#include <inttypes.h>

/* A part, checked. */
struct slice {
    uint64_t start[SLUICE_MAX_DIMS], count[SLUICE_MAX_DIMS];
    struct mapping mapping; /* As if the array had no strides. */
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    struct conversion conversion;
    uint64_t size; /* In memory. */
};

/* An element takes `size / per_byte` bytes: types below a byte are counted in bits. */
struct element {
    uint64_t size, per_byte;
};

static int in_array(const sluice_array *array, int status)
{
    if (status && array->name)
        error_prefix("array '%.200s'", array->name);
    return status;
}

static int measure(const sluice_array *array, struct element *element, uint64_t *size)
{
    if (array->ndim > SLUICE_MAX_DIMS)
        return FAIL(EINVAL, "has %u dimensions, and the limit is %d", array->ndim, SLUICE_MAX_DIMS);
    if (array->ndim && !array->shape)
        return FAIL(EINVAL, "its shape is NULL");
    if (!sluice_dtype_name(array->dtype) || (array->dtype == SLUICE_OTHER && !array->descr))
        return FAIL(EINVAL, "needs a dtype, or SLUICE_OTHER with a descr");

    const unsigned bits = sluice_dtype_bits(array->dtype);
    *element = bits % 8 ? (struct element){bits, 8} : (struct element){bits / 8, 1};
    const int status = bits ? 0 : npy_element_size(array->descr, &element->size);
    if (status)
        return status;
    *size = element->size;
    if (!shape_scale(array->shape, array->ndim, size))
        return FAIL(EFBIG, "its shape is larger than any file");
    if (*size % element->per_byte)
        return FAIL(EINVAL, "does not fill a whole number of bytes");
    *size /= element->per_byte;
    return 0;
}

int array_measure(const sluice_array *array, uint64_t *size)
{
    struct element element;
    return array ? in_array(array, measure(array, &element, size))
                 : FAIL(EINVAL, "an array is NULL");
}

static int select_box(const sluice_part *part, uint64_t *start, uint64_t *count)
{
    for (unsigned axis = 0; axis < part->array->ndim; axis++) {
        const uint64_t extent = part->array->shape[axis];
        start[axis] = part->start ? part->start[axis] : 0;
        count[axis] = part->count ? part->count[axis] : extent - lesser(start[axis], extent);
        if (start[axis] > extent || count[axis] > extent - start[axis])
            return FAIL(EINVAL,
                        "axis %u has %" PRIu64 " elements, and the slice takes %" PRIu64
                        " from number %" PRIu64,
                        axis, extent, count[axis], start[axis]);
    }
    return 0;
}

static bool divide(uint64_t *number, uint64_t by)
{
    const bool whole = *number % by == 0;
    *number /= by;
    return whole;
}

static int check_slice(const sluice_part *part, struct slice *slice)
{
    static const uint64_t origin[SLUICE_MAX_DIMS];
    const sluice_array *array = part->array;
    struct element element;
    uint64_t size;
    int status = part->reserved ? FAIL(EINVAL, "the reserved field is not zero") : 0;
    if (status || (status = measure(array, &element, &size)) ||
        (status = select_box(part, slice->start, slice->count)) ||
        (status = conversion_choose(array, part->dtype, part->data, &slice->conversion)))
        return status;
    if (array->source && size != array->size)
        return FAIL(EINVAL, "its dtype and shape are not those of its %" PRIu64 " bytes",
                    array->size);

    const struct box wanted = {slice->start, slice->count};
    struct mapping *mapping = &slice->mapping;
    *mapping =
        mapping_of_boxes(&(struct layout){array->ndim, array->fortran_order, element.size}, wanted,
                         (struct box){origin, array->shape}, 0, wanted, part->data, slice->axes);
    bool whole = divide(&mapping->offset, element.per_byte) &&
                 divide(&mapping->run, element.per_byte) &&
                 divide(&mapping->size, element.per_byte);
    for (unsigned i = 0; i < mapping->axis_count; i++)
        whole = whole && divide(&slice->axes[i].file_stride, element.per_byte) &&
                divide(&slice->axes[i].memory_stride, element.per_byte);
    if (!whole)
        return FAIL(EINVAL, "the slice splits a byte of %s", sluice_dtype_name(array->dtype));
    mapping->offset += array->offset;
    slice->size = conversion_size(&slice->conversion, mapping->size);
    return 0;
}

int sluice_part_size(const sluice_part *part, uint64_t *size)
{
    if (!part || !part->array || !size)
        return FAIL(EINVAL, size ? "a part has no array" : "the place for the size is NULL");
    struct slice slice;
    const int status = in_array(part->array, check_slice(part, &slice));
    *size = status ? 0 : slice.size;
    return status;
}

int part_check_memory(const sluice_part *part, uint64_t size)
{
    int status = 0;
    if (part->memory_shape || part->memory_start)
        status = FAIL(ENOTSUP, "memory_shape and memory_start are for checkpoints only");
    else if (size && !part->data)
        status = FAIL(EINVAL, "its memory is NULL");
    else if (part->capacity && size > part->capacity)
        status = FAIL(EINVAL, "needs %" PRIu64 " bytes, and its memory has %" PRIu64, size,
                      part->capacity);
    return in_array(part->array, status);
}

static int check_load(const sluice_part *part, struct slice *slice)
{
    const sluice_array *array = part->array;
    if (!array || !array->source || !array->name || !array->descr)
        return FAIL(EINVAL, "an array is NULL, or is not from a set");
    const struct sluice_source *source = array->source;
    const struct sluice_encoding *encoding = array->encoding;
    const uint64_t room = encoding ? encoding->size : source->size;
    const uint64_t at = array->offset - (encoding ? encoding->offset : 0);
    const bool inside = source->plan_part || (at <= room && array_span(array) <= room - at);
    return error_in(source->path, inside ? in_array(array, check_slice(part, slice))
                                         : FAIL(EINVAL, "the array's place is outside the file"));
}

int part_check_load(const sluice_part *part)
{
    struct slice slice;
    return check_load(part, &slice);
}

static struct sluice_encoding range_for(const sluice_array *array, const struct slice *slice,
                                        uint64_t start, uint64_t end)
{
    const struct sluice_encoding *encoding = array->encoding;
    if (slice->mapping.size == array->size && array_fills_encoding(array))
        return *encoding;
    if (encoding && encoding->deflated_size)
        return (struct sluice_encoding){.offset = encoding->offset,
                                        .size = end - encoding->offset,
                                        .deflated_size = encoding->deflated_size};
    return (struct sluice_encoding){.offset = start, .size = end - start};
}

static int plan_slice(struct plan *plan, const sluice_part *part, const struct slice *slice)
{
    const sluice_array *array = part->array;
    const struct mapping *mapping = &slice->mapping;
    uint64_t start = array->strides ? array->offset : mapping->offset;
    for (unsigned i = 0; array->strides && i < array->ndim; i++)
        start += slice->start[i] * array->strides[i];
    const uint64_t end =
        array->strides ? start + strided_span(array, slice->count)
                       : mapping_rows_at(mapping, mapping->size - 1, mapping->size).offset + 1;
    const int status =
        plan_add(plan, &(struct extent){.source = array->source,
                                        .encoding = range_for(array, slice, start, end)});
    if (status || !array->strides)
        return status ? status : plan_map(plan, mapping);
    return error_in(array->source->path,
                    in_array(array, strided_map(plan, array, slice->count, start, part->data)));
}

int plan_add_part(struct plan *plan, const sluice_part *part)
{
    struct slice slice;
    int status = check_load(part, &slice);
    if (status)
        return status;
    const struct sluice_source *source = part->array->source;
    if ((status = part_check_memory(part, slice.size)) || !slice.size)
        return error_in(source->path, status);

    const size_t first = plan->count;
    status = source->plan_part ? source->plan_part(plan, part) : plan_slice(plan, part, &slice);
    for (size_t i = first; i < plan->count; i++)
        plan->extents[i].conversion = slice.conversion;
    return status;
}

#include "arrays/io/runs.h"

#include "arrays/dtype.h"
#include "arrays/formats/formats.h"
#include "arrays/support/list.h"

#include <inttypes.h>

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

static int select_range(const sluice_part *part, unsigned axis, uint64_t *start, uint64_t *count)
{
    const uint64_t extent = part->array->shape[axis];
    *start = part->start ? part->start[axis] : 0;
    *count = part->count ? part->count[axis] : extent - lesser(*start, extent);
    if (*start > extent || *count > extent - *start)
        return FAIL(EINVAL,
                    "axis %u has %" PRIu64 " elements, and the slice takes %" PRIu64
                    " from number %" PRIu64,
                    axis, extent, *count, *start);
    return 0;
}

/* Works in the element's unit, and from the start of the array. */
static int slice(const sluice_part *part, uint64_t element, struct runs *runs, struct axis *axes)
{
    const sluice_array *array = part->array;
    uint64_t stride = element;
    *runs = (struct runs){.size = element, .count = 1};
    for (unsigned i = 0; i < array->ndim; i++) {
        const unsigned axis = array->fortran_order ? i : array->ndim - 1 - i;
        uint64_t start, count;
        const int status = select_range(part, axis, &start, &count);
        if (status)
            return status;
        runs->offset += start * stride;
        if (runs->size == stride) {
            runs->size *= count;
        } else if (count != 1) {
            axes[runs->axis_count++] = (struct axis){count, stride};
            runs->count *= count;
        }
        stride *= array->shape[axis];
    }
    if (runs_bytes(runs) == 0)
        *runs = (struct runs){0};
    return 0;
}

static int locate(const sluice_part *part, struct runs *runs)
{
    const sluice_array *array = part->array;
    struct element element;
    struct axis axes[SLUICE_MAX_DIMS];
    uint64_t size;
    int status = measure(array, &element, &size);
    if (status || (status = slice(part, element.size, runs, axes)))
        return status;
    if (array->source && size != array->size)
        return FAIL(EINVAL, "its dtype and shape are not those of its %" PRIu64 " bytes",
                    array->size);

    uint64_t split = runs->offset | runs->size;
    runs->offset = array->offset + runs->offset / element.per_byte;
    runs->size /= element.per_byte;
    for (unsigned i = 0; i < runs->axis_count; i++) {
        split |= axes[i].stride;
        axes[i].stride /= element.per_byte;
    }
    if (split % element.per_byte)
        return FAIL(EINVAL, "the slice splits a byte of %s", sluice_dtype_name(array->dtype));
    if (!runs->axis_count)
        return 0;
    if (!(runs->axes = LIST_NEW(struct axis, runs->axis_count)))
        return FAIL_MEMORY();
    memcpy(runs->axes, axes, runs->axis_count * sizeof *axes);
    return 0;
}

int runs_of_part(const sluice_part *part, struct runs *runs)
{
    *runs = (struct runs){0};
    if (!part || !part->array)
        return FAIL(EINVAL, "a part has no array");
    if (part->reserved[0] | part->array->reserved[0])
        return in_array(part->array, FAIL(EINVAL, "the reserved fields are not zero"));
    return in_array(part->array, locate(part, runs));
}

int runs_to_load(const sluice_part *part, struct runs *runs)
{
    const sluice_array *array = part->array;
    if (!array || !array->source || !array->name || !array->descr)
        return FAIL(EINVAL, "an array is NULL, or is not from a set");
    const uint64_t file_size = array->source->size;
    const bool inside = array->offset <= file_size && array->size <= file_size - array->offset;
    return error_in(array->source->path,
                    inside ? runs_of_part(part, runs)
                           : FAIL(EINVAL, "the array's place is outside the file"));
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

uint64_t runs_offset(const struct runs *runs, uint64_t index)
{
    uint64_t offset = runs->offset;
    for (unsigned i = 0; i < runs->axis_count; i++) {
        offset += index % runs->axes[i].count * runs->axes[i].stride;
        index /= runs->axes[i].count;
    }
    return offset;
}

int sluice_part_size(const sluice_part *part, uint64_t *size)
{
    if (!size)
        return FAIL(EINVAL, "the place for the size is NULL");
    struct runs runs;
    const int status = runs_of_part(part, &runs);
    *size = status ? 0 : runs_bytes(&runs);
    free(runs.axes);
    return status;
}

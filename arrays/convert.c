/* Copying arrays into a new file, through buffers of a fixed size. */

#include "arrays/dtype.h"
#include "arrays/engine/engine.h"
#include "arrays/engine/inflate.h"
#include "arrays/engine/new_file.h"
#include "arrays/formats/formats.h"
#include "arrays/plan/strided.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <unistd.h>

#define BUFFER_BYTES (32 << 20)
#define HEADER_ALIGNMENT 64

struct converter {
    const sluice_array **inputs;  /* In the order of the output's arrays. */
    struct sluice_source *output; /* Offsets count from the header's end. */
    struct header header;
    char *loaded, *transposed;
    const sluice_watcher *watcher;
    uint64_t done;
};

/* One array on its way, a box at a time. */
struct copy {
    sluice_array from;
    const sluice_array *to;
    struct layout layout; /* The output's. */
    uint64_t start[SLUICE_MAX_DIMS], count[SLUICE_MAX_DIMS];
    struct inflater *inflater;
};

static void advance(struct converter *converter, uint64_t size)
{
    const sluice_watcher *watcher = converter->watcher;
    converter->done += size;
    if (watcher && watcher->progress)
        watcher->progress(watcher->context, converter->done, converter->output->size);
}

static int write_at(const struct converter *converter, const char *bytes, size_t size, uint64_t at)
{
    const struct sluice_source *output = converter->output;
    return error_in(output->path, file_write(output->fd, bytes, size, converter->header.size + at));
}

static bool is_transposed(const sluice_array *from, const sluice_array *to)
{
    return array_order_matters(from) && !to->fortran_order;
}

/* From Fortran order to C order, for the axes from `axis` on, where the first has `stride`. */
static char *transpose(const struct copy *copy, unsigned axis, uint64_t stride, const char *in,
                       char *out)
{
    const uint64_t count = copy->count[axis];
    for (uint64_t i = 0; i < count; i++, in += stride)
        out = axis + 1 < copy->layout.ndim ? transpose(copy, axis + 1, stride * count, in, out)
                                           : mempcpy(out, in, copy->layout.element);
    return out;
}

/* A load would inflate the member from its start for each box. These come in order, so one inflater
 * can go on where it stopped. */
static int inflate_box(struct copy *copy, const struct mapping *box, char *out)
{
    const struct extent extent = {.source = copy->from.source, .encoding = *copy->from.encoding};
    const uint64_t offset = copy->from.offset + (box->offset - copy->to->offset);
    struct open_file *file = NULL;
    struct conversion conversion;
    int status = conversion_choose(&copy->from, copy->to->dtype, out, &conversion);
    if (!status && !(status = open_file_for(&extent, 0, &file)))
        status = inflate_range(&copy->inflater, &extent, file, offset, out, box->size);
    open_file_release(file);
    if (!status && conversion.to)
        conversion_run(&conversion, out, out, box->size);
    return error_in(copy->from.path, status);
}

static int copy_box(struct converter *converter, struct copy *copy)
{
    static const uint64_t origin[SLUICE_MAX_DIMS];
    const sluice_array *from = &copy->from;
    const bool transposed = is_transposed(from, copy->to);
    const struct box box = {copy->start, copy->count};
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    const struct mapping mapping =
        mapping_of_boxes(&copy->layout, box, (struct box){origin, from->shape}, copy->to->offset,
                         box, transposed ? converter->transposed : converter->loaded, axes);
    const sluice_part part = {from, converter->loaded, box.start, box.count,
                              .dtype = from->dtype ? from->dtype : copy->to->dtype};
    int status = from->encoding && from->encoding->deflated_size && !from->strides && !transposed &&
                         mapping.size < from->size
                     ? inflate_box(copy, &mapping, converter->loaded)
                     : sluice_load(&part, 1, SLUICE_NO_STREAM, NULL);
    if (!status && transposed)
        transpose(copy, 0, copy->layout.element, converter->loaded, converter->transposed);
    for (uint64_t at = 0; at < mapping.size && !status; at += mapping.run)
        status = write_at(converter, mapping.memory + at, mapping.run,
                          mapping_rows_at(&mapping, at, mapping.size).offset);
    advance(converter, status ? 0 : mapping.size);
    return status;
}

/* Halves the box until it fits: on its slowest axis, which keeps it in one piece, or where the
 * order changes on its longest, which keeps the runs long in both files. */
static int copy_in_boxes(struct converter *converter, struct copy *copy, uint64_t size)
{
    if (size <= BUFFER_BYTES)
        return copy_box(converter, copy);
    const bool transposed = is_transposed(&copy->from, copy->to);
    unsigned axis = 0;
    for (unsigned depth = 0; depth < copy->layout.ndim; depth++) {
        const unsigned i = copy->layout.fortran_order ? depth : copy->layout.ndim - 1 - depth;
        if (transposed ? copy->count[i] >= copy->count[axis] : copy->count[i] > 1)
            axis = i;
    }
    const uint64_t start = copy->start[axis], count = copy->count[axis];
    const uint64_t layer = size / greater(count, 1);
    int status = 0;
    for (uint64_t at = 0; at < count && !status; at += copy->count[axis]) {
        copy->start[axis] = start + at;
        copy->count[axis] = at ? count - at : count / 2;
        status = copy_in_boxes(converter, copy, layer * copy->count[axis]);
    }
    copy->start[axis] = start;
    copy->count[axis] = count;
    return status;
}

static int copy_array(struct converter *converter, size_t index)
{
    const sluice_array *input = converter->inputs[index], *to = &converter->output->arrays[index];
    struct copy copy = {.from = *input, .to = to};
    unsigned bits = sluice_dtype_bits(to->dtype);
    /* A box must not split a byte, and one record may be larger than the buffer. */
    if (bits < 8) {
        copy.from.dtype = SLUICE_UINT8;
        copy.from.ndim = 1;
        copy.from.shape = &to->size;
        bits = 8;
    }
    copy.layout = (struct layout){copy.from.ndim, to->fortran_order, bits / 8};
    memcpy(copy.count, copy.from.shape, copy.from.ndim * sizeof *copy.count);
    const int status = copy_in_boxes(converter, &copy, to->size);
    free(copy.inflater);
    return status;
}

/* Takes as many arrays as fit the buffer as they are, in one load. `*taken` may be 0. */
static int copy_small_arrays(struct converter *converter, size_t first, size_t *taken)
{
    const struct sluice_source *output = converter->output;
    struct plan plan = {.one_allocation = true};
    uint64_t size = 0;
    int status = 0;
    size_t i = first;
    for (; i < output->count && !status && output->arrays[i].size <= BUFFER_BYTES - size &&
           !is_transposed(converter->inputs[i], &output->arrays[i]);
         size += output->arrays[i++].size)
        status = plan_add_part(&plan, &(sluice_part){.array = converter->inputs[i],
                                                     .data = converter->loaded + size,
                                                     .dtype = output->arrays[i].dtype});
    *taken = i - first;
    if (!status && size && !(status = engine_run(&plan, NULL)) &&
        !(status = write_at(converter, converter->loaded, size, output->arrays[first].offset)))
        advance(converter, size);
    plan_free(&plan);
    return status;
}

static int add_array(struct converter *converter, const sluice_array *input)
{
    struct sluice_source *output = converter->output;
    converter->inputs[output->count] = input;
    const sluice_array array = {.name = input->name,
                                .dtype = output->is_npy ? input->dtype : sluice_native_dtype(input),
                                .ndim = input->ndim,
                                .shape = input->shape,
                                .fortran_order = output->is_npy && input->fortran_order,
                                .descr = input->descr,
                                .offset = output->size,
                                .size = input->size};
    if (array.size > INT64_MAX / 2 - output->size)
        return FAIL(EFBIG, "the arrays are larger than any file");
    output->size += array.size;
    return source_add(output, &array);
}

static int describe(struct converter *converter, const sluice_array *const *arrays, size_t count,
                    const sluice_pair *metadata, size_t metadata_count)
{
    struct sluice_source *output = converter->output;
    output->is_npy = path_ends_in(output->path, ".npy");
    if (!output->is_npy && !path_ends_in(output->path, ".safetensors"))
        return FAIL(EINVAL, "the name ends in neither .npy nor .safetensors");
    int status = output->is_npy ? 0 : source_add_pairs(output, metadata, metadata_count);
    /* Wider types first, so that each tensor is aligned for those who map the file. */
    for (unsigned bits = sluice_dtype_bits(SLUICE_COMPLEX128) + 2; bits > 0;) {
        bits -= 2;
        for (size_t i = 0; i < count && !status; i++)
            if (sluice_dtype_bits(sluice_native_dtype(arrays[i])) == bits)
                status = add_array(converter, arrays[i]);
    }
    return status ? status
                  : (output->is_npy ? npy_write : safetensors_write)(output, HEADER_ALIGNMENT,
                                                                     &converter->header);
}

/* A load compares a CRC only if it takes all of its bytes at once. */
static int verify_the_rest(const struct converter *converter)
{
    const sluice_array **rest = LIST_NEW(const sluice_array *, converter->output->count);
    if (!rest)
        return FAIL_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < converter->output->count; i++) {
        const sluice_array *input = converter->inputs[i];
        if (input->encoding && input->encoding->kind &&
            (input->size > BUFFER_BYTES || !array_fills_encoding(input)))
            rest[count++] = input;
    }
    const int status = sluice_verify(rest, count, NULL);
    free((void *)rest);
    return status;
}

static int write_file(struct converter *converter)
{
    static const atomic_bool never;
    struct sluice_source *output = converter->output;
    const struct header *header = &converter->header;
    struct new_file file;
    int status = new_file_create(&file, output, header->size + output->size, false);
    if (!status)
        status = file_write(output->fd, header->bytes, header->size, 0);
    status = status ? error_in(output->path, status) : verify_the_rest(converter);
    for (size_t i = 0, taken; i < output->count && !status; i += greater(taken, 1))
        if (!(status = copy_small_arrays(converter, i, &taken)) && !taken)
            status = copy_array(converter, i);
    if (!status)
        status = error_in(output->path, new_file_publish(&file, true, &never));
    new_file_discard(&file);
    return status;
}

int sluice_convert(const char *path, const sluice_array *const *arrays, size_t count,
                   const sluice_pair *metadata, size_t metadata_count,
                   const sluice_watcher *watcher)
{
    if (!path || (count && !arrays))
        return FAIL(EINVAL, "the %s is NULL", path ? "list of arrays" : "path");
    int status = 0;
    for (size_t i = 0; i < count; i++)
        if ((status = part_check_load(&(sluice_part){.array = arrays[i]})))
            return status;

    char *directory = getcwd(NULL, 0);
    struct converter converter = {.inputs = LIST_NEW(const sluice_array *, count),
                                  .output = source_create(directory, path, 0),
                                  .loaded = malloc(BUFFER_BYTES),
                                  .transposed = malloc(BUFFER_BYTES),
                                  .watcher = watcher};
    free(directory);
    status = converter.inputs && converter.output && converter.loaded && converter.transposed
                 ? describe(&converter, arrays, count, metadata, metadata_count)
                 : FAIL_MEMORY();
    status = status ? error_in(path, status) : write_file(&converter);
    source_release(converter.output);
    free((void *)converter.inputs);
    free(converter.header.bytes);
    free(converter.loaded);
    free(converter.transposed);
    return status;
}

#include "arrays/engine/engine.h"
#include "arrays/engine/files.h"
#include "arrays/engine/new_file.h"
#include "arrays/formats/formats.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* NumPy's own, and a block where the data is written directly. */
#define HEADER_ALIGNMENT 64
#define BLOCK_ALIGNMENT 4096

#define CHECKSUMS_KEY "sluice.crc32"

struct save {
    struct sluice_source
        *source; /* What the file will hold. Offsets count from the header's end. */
    struct new_file file;
    unsigned flags;
    size_t alignment;
    struct header header;
    uint32_t *checksums; /* With SLUICE_CHECKSUMS. */
};

static int choose_format(const char *path, sluice_format *format)
{
    if (*format == SLUICE_NPY || *format == SLUICE_SAFETENSORS)
        return 0;
    if (*format != SLUICE_BY_EXTENSION)
        return FAIL(EINVAL, "%d is not a format", (int)*format);
    *format = path_ends_in(path, ".npy") ? SLUICE_NPY : SLUICE_SAFETENSORS;
    if (*format == SLUICE_NPY || path_ends_in(path, ".safetensors"))
        return 0;
    return FAIL(EINVAL, "the name ends in neither .npy nor .safetensors, and no format is given");
}

/* Wider types first, so that each tensor is aligned for those who map the file. */
static int by_width(const void *a, const void *b)
{
    const sluice_part *left = *(const sluice_part *const *)a,
                      *right = *(const sluice_part *const *)b;
    const int widths = compare_numbers(sluice_dtype_bits(right->array->dtype),
                                       sluice_dtype_bits(left->array->dtype));
    return widths ? widths : compare_numbers((uintptr_t)left, (uintptr_t)right);
}

static int add_array(struct sluice_source *source, const sluice_part *part)
{
    if (part->start || part->count || (part->dtype && part->dtype != part->array->dtype))
        return FAIL(
            EINVAL,
            "arrays are saved whole and as they are: `start`, `count` and `dtype` must be zero");
    const sluice_array *given = part->array;
    sluice_array array = {.name = given->name ? given->name : "",
                          .dtype = given->dtype,
                          .ndim = given->ndim,
                          .shape = given->shape,
                          .fortran_order = given->fortran_order,
                          .descr = given->dtype == SLUICE_OTHER ? given->descr : "",
                          .offset = source->size};
    int status = array_measure(given, &array.size);
    if (status || (status = part_check_memory(part, array.size)))
        return status;
    if (array.size > INT64_MAX / 2 - source->size)
        return FAIL(EFBIG, "the arrays are larger than any file");
    source->size += array.size;
    return source_add(source, &array);
}

static int describe(struct sluice_source *source, const sluice_part **order, size_t count,
                    const sluice_save_options *options)
{
    int status = source_add_pairs(source, options->metadata, options->metadata_count);
    for (size_t i = 0; i < count && !status; i++)
        status = add_array(source, order[i]);
    return status;
}

static int make_header(struct save *save)
{
    struct sluice_source *source = save->source;
    char *text = save->checksums ? malloc(8 * source->count + 18) : NULL;
    int status = save->checksums && !text ? FAIL_MEMORY() : 0;
    if (text) {
        /* Its numbers have a fixed width, so the header keeps its size once they are known. */
        char *end = text + sprintf(text, "%016zx:", save->header.size);
        for (size_t i = 0; i < source->count; i++)
            end += sprintf(end, "%08" PRIx32, save->checksums[i]);
        if (save->header.size)
            free((void *)source->metadata[--source->metadata_count].key);
        status = source_add_pair(source, CHECKSUMS_KEY, text);
        free(text);
    }
    free(save->header.bytes);
    save->header.bytes = NULL;
    return status ? status
                  : (source->is_npy ? npy_write : safetensors_write)(source, save->alignment,
                                                                     &save->header);
}

/* A stream writes each array by itself, where the engine otherwise packs them. */
static bool writes_directly(const struct save *save, bool on_stream)
{
    if (save->flags & ACCESS_FLAGS)
        return save->flags & SLUICE_DIRECT;
    const size_t writes = on_stream ? greater(save->source->count, 1) : 1;
    return !(save->flags & SLUICE_NO_SYNC) && save->source->size / writes >= LEAST_DIRECT_WRITE;
}

static int create(struct save *save, bool on_stream)
{
    struct sluice_source *source = save->source;
    const bool direct = writes_directly(save, on_stream), sums = save->flags & SLUICE_CHECKSUMS;
    if (sums && source->is_npy)
        return FAIL(ENOTSUP, "a .npy file has no place for checksums");
    if (sums && !(save->checksums = LIST_NEW(uint32_t, source->count)))
        return FAIL_MEMORY();
    /* A writer that copies the checksums with the metadata is told by its header's size. */
    save->alignment = direct || sums ? BLOCK_ALIGNMENT : HEADER_ALIGNMENT;
    const int status = make_header(save);
    return status ? status
                  : new_file_create(&save->file, source, save->header.size + source->size, direct);
}

static int plan_array(struct plan *plan, const struct save *save, size_t index, void *memory)
{
    const struct sluice_source *source = save->source;
    const sluice_array *array = &source->arrays[index];
    const struct mapping mapping =
        mapping_of_range(save->header.size + array->offset, memory, array->size);
    const int status = plan_add(
        plan, &(struct extent){.source = source,
                               .name = source->is_npy ? NULL : array->name,
                               .encoding = {.offset = mapping.offset, .size = mapping.size},
                               .crc32 = save->checksums ? &save->checksums[index] : NULL});
    return status ? status : plan_map(plan, &mapping);
}

static int prepare(struct save *save, const sluice_part *parts, size_t count,
                   const sluice_save_options *options, bool on_stream, struct plan *plan)
{
    for (size_t i = 0; i < count; i++)
        if (!parts || !parts[i].array)
            return FAIL(EINVAL, "part %zu has no array", i);
    const sluice_part **order = LIST_NEW(const sluice_part *, count);
    if (!order)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++)
        order[i] = &parts[i];
    qsort((void *)order, count, sizeof(sluice_part *), by_width);

    save->source->is_npy = options->format == SLUICE_NPY;
    int status = describe(save->source, order, count, options);
    if (!status)
        status = create(save, on_stream);
    for (size_t i = 0; i < count && !status; i++)
        status = plan_array(plan, save, i, order[i]->data);
    free((void *)order);
    return status;
}

static int publish(struct save *save, const atomic_bool *cancelled)
{
    int status = save->checksums ? make_header(save) : 0;
    if (!status)
        status = open_file_write(&(struct open_file){.handle = save->source->handle},
                                 save->header.bytes, save->header.size, 0);
    return status ? status
                  : new_file_publish(&save->file, !(save->flags & SLUICE_NO_SYNC), cancelled);
}

static int finish(void *context, int status, const atomic_bool *cancelled)
{
    struct save *save = context;
    if (!status)
        status = error_in(save->source->path, publish(save, cancelled));
    new_file_discard(&save->file);
    source_release(save->source);
    free(save->header.bytes);
    free(save->checksums);
    free(save);
    return status;
}

int save_start(const char *path, const sluice_part *parts, size_t count,
               const sluice_save_options *options, struct job_options order, sluice_job **job)
{
    if (job)
        *job = NULL;
    if (!path)
        return FAIL(EINVAL, "the path is NULL");
    sluice_save_options chosen;
    int status = options_copy(&chosen, sizeof chosen, options);
    if (status ||
        (status = flags_check(chosen.flags, ACCESS_FLAGS | SLUICE_NO_SYNC | SLUICE_CHECKSUMS)) ||
        (status = choose_format(path, &chosen.format)))
        return error_in(path, status);

    struct save *save = LIST_NEW(struct save, 1);
    if (!save)
        return FAIL_MEMORY();
    char *directory = getcwd(NULL, 0);
    save->source = source_create(directory, path, 0);
    save->flags = chosen.flags;
    free(directory);

    struct plan plan = {.write = true};
    status = save->source ? prepare(save, parts, count, &chosen, order.holds_stream, &plan)
                          : FAIL_MEMORY();
    order.finish = finish;
    order.context = save;
    return status ? engine_abandon(&plan, &order, error_in(path, status))
                  : engine_start(&plan, &order, job);
}

int sluice_save(const char *path, const sluice_part *parts, size_t count,
                const sluice_save_options *options, hipStream_t stream, sluice_job **job)
{
    const struct job_options order = {.stream = stream, .holds_stream = stream != SLUICE_NO_STREAM};
    return save_start(path, parts, count, options, order, job);
}

/* safetensors: the length of a JSON header, the header, and the tensors with no gap. */

#include "arrays/dtype.h"
#include "arrays/formats/formats.h"
#include "arrays/formats/json.h"
#include "arrays/support/list.h"

#include <inttypes.h>

#define LENGTH_SIZE 8
#define METADATA "__metadata__"
#define CHECKSUMS "sluice.crc32"
/* Ends a header that has checksums. The package safetensors pads with fewer. */
#define SPACES "        "
#define SPACES_SIZE (sizeof SPACES - 1)

static bool read_numbers(const json_t *list, uint64_t *numbers, size_t least, size_t most)
{
    if (!json_is_array(list) || json_array_size(list) < least || json_array_size(list) > most)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *number = json_array_get(list, i);
        if (!json_is_integer(number) || json_integer_value(number) < 0)
            return false;
        numbers[i] = (uint64_t)json_integer_value(number);
    }
    return true;
}

static bool read_hex(const char *text, size_t digits, uint64_t *number)
{
    char copy[17] = "";
    strncat(copy, text, digits);
    *number = strtoull(copy, NULL, 16);
    return strspn(copy, "0123456789abcdefABCDEF") == digits;
}

static const json_t *checksums_in(const json_t *root)
{
    return json_object_get(json_object_get(root, METADATA), CHECKSUMS);
}

/* Gives 8 digits for each tensor, or NULL. Checksums in a header of another size or padding were
 * copied by another writer with the rest of the metadata, and the tensors may have changed. */
static int find_checksums(struct input *input, const json_t *root, uint64_t data_start,
                          const char **digits)
{
    const json_t *value = checksums_in(root);
    const char *text = json_string_value(value);
    uint64_t start;
    char end[SPACES_SIZE];
    *digits = NULL;
    if (json_string_length(value) != 17 + 8 * (json_object_size(root) - 1) ||
        !read_hex(text, 16, &start) || start != data_start)
        return 0;
    const int status = input_read(input, data_start - sizeof end, end, sizeof end, "the header");
    if (!status && memcmp(end, SPACES, sizeof end) == 0)
        *digits = text + 17;
    return status;
}

/* The offset that it gives counts from the start of the data. */
static int add_tensor(const char *name, const json_t *entry, const char *checksum,
                      struct sluice_source *source)
{
    const char *descr = json_string_value(json_object_get(entry, "dtype"));
    if (!descr)
        return FAIL(EBADMSG, "tensor '%.200s' has no dtype", name);
    const sluice_dtype dtype = dtype_from_safetensors(descr);
    if (dtype == SLUICE_OTHER)
        return FAIL(ENOTSUP, "tensor '%.200s' has the unknown dtype '%.40s'", name, descr);

    const json_t *extents = json_object_get(entry, "shape");
    const unsigned ndim = (unsigned)json_array_size(extents);
    uint64_t shape[SLUICE_MAX_DIMS], bits = sluice_dtype_bits(dtype), range[2] = {0};
    if (!read_numbers(extents, shape, 0, SLUICE_MAX_DIMS))
        return FAIL(EBADMSG, "tensor '%.200s' needs a shape of up to %d whole numbers", name,
                    SLUICE_MAX_DIMS);
    if (!shape_scale(shape, ndim, &bits))
        return FAIL(EFBIG, "tensor '%.200s' has a shape larger than any file", name);
    if (bits % 8)
        return FAIL(EBADMSG, "tensor '%.200s' does not fill a whole number of bytes", name);

    if (!read_numbers(json_object_get(entry, "data_offsets"), range, 2, 2) || range[0] > range[1])
        return FAIL(EBADMSG, "tensor '%.200s' needs data_offsets of a start and an end", name);
    if (range[1] - range[0] != bits / 8)
        return FAIL(EBADMSG,
                    "tensor '%.200s' has %" PRIu64 " bytes, but its dtype and shape need %" PRIu64,
                    name, range[1] - range[0], bits / 8);
    struct sluice_encoding encoding = {.size = bits / 8, .kind = CHECKSUM_CRC32};
    if (checksum && !read_hex(checksum, 8, &encoding.checksum))
        return FAIL(EBADMSG, "tensor '%.200s' has a damaged checksum in " CHECKSUMS, name);
    return source_add(source, &(sluice_array){.name = name,
                                              .dtype = dtype,
                                              .ndim = ndim,
                                              .shape = shape,
                                              .descr = descr,
                                              .offset = range[0],
                                              .size = bits / 8,
                                              .encoding = checksum ? &encoding : NULL});
}

/* The format allows only strings. Some writers put in more, which is given as its JSON. */
static int add_metadata(json_t *metadata, struct sluice_source *source)
{
    int status = 0;
    for (void *at = json_object_iter(metadata); at && !status;
         at = json_object_iter_next(metadata, at)) {
        if (strcmp(json_object_iter_key(at), CHECKSUMS) == 0)
            continue;
        const json_t *value = json_object_iter_value(at);
        char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        const char *text = dumped ? dumped : json_string_value(value);
        status = text
                     ? source_add_pair(source, json_object_iter_key(at), text)
                     : FAIL(EBADMSG, "metadata '%.200s' is not a string", json_object_iter_key(at));
        free(dumped);
    }
    return status;
}

static int by_place(const void *a, const void *b)
{
    const sluice_array *left = a, *right = b;
    if (left->offset != right->offset)
        return compare_numbers(left->offset, right->offset);
    return left->size != right->size ? compare_numbers(left->size, right->size)
                                     : strcmp(left->name, right->name);
}

static int place_tensors(struct sluice_source *source, uint64_t data_start, uint64_t data_size)
{
    if (source->count)
        qsort(source->arrays, source->count, sizeof *source->arrays, by_place);
    uint64_t end = 0;
    for (size_t i = 0; i < source->count; i++) {
        sluice_array *tensor = &source->arrays[i];
        if (tensor->offset < end)
            return FAIL(EBADMSG, "tensor '%.200s' overlaps '%.200s'", tensor->name,
                        tensor[-1].name);
        if (tensor->offset > end)
            return FAIL(EBADMSG, "%" PRIu64 " bytes before tensor '%.200s' belong to no tensor",
                        tensor->offset - end, tensor->name);
        end += tensor->size;
        if (end > data_size)
            return FAIL(EBADMSG, "truncated: tensor '%.200s' ends %" PRIu64 " bytes past the file",
                        tensor->name, end - data_size);
        tensor->offset += data_start;
        if (tensor->encoding)
            ((struct sluice_encoding *)tensor->encoding)->offset = tensor->offset;
    }
    if (end != data_size)
        return FAIL(EBADMSG, "the last %" PRIu64 " bytes belong to no tensor", data_size - end);
    return 0;
}

int safetensors_read(struct input *input, struct sluice_source *source)
{
    unsigned char length[LENGTH_SIZE];
    int status = input_read(input, 0, length, sizeof length, "the header");
    if (status)
        return status;
    const uint64_t size = little_endian(length, sizeof length);
    json_t *root;
    if ((status = json_read_object(input, LENGTH_SIZE, size, "the header", &root)))
        return status;
    const uint64_t data_start = LENGTH_SIZE + size;
    const char *checksums;
    status = find_checksums(input, root, data_start, &checksums);
    for (void *at = json_object_iter(root); at && !status; at = json_object_iter_next(root, at)) {
        const char *name = json_object_iter_key(at);
        json_t *entry = json_object_iter_value(at);
        const char *checksum = checksums ? checksums + 8 * source->count : NULL;
        status = strcmp(name, METADATA) == 0 ? add_metadata(entry, source)
                                             : add_tensor(name, entry, checksum, source);
    }
    json_decref(root);
    return status ? status : place_tensors(source, data_start, input->size - data_start);
}

/* Takes `value`. Jansson refuses text that is not UTF-8, in a key as in a value. */
static int put(json_t *object, const char *what, const char *key, json_t *value)
{
    if (json_object_get(object, key)) {
        json_decref(value);
        return FAIL(EINVAL, "%s '%.200s' is given twice", what, key);
    }
    if (json_object_set_new(object, key, value))
        return errno == ENOMEM ? FAIL_MEMORY()
                               : FAIL(EINVAL, "%s '%.200s' has text that is not UTF-8", what, key);
    return 0;
}

static int put_tensor(json_t *root, const sluice_array *array)
{
    const char *dtype = dtype_safetensors_name(array->dtype);
    if (!dtype)
        return FAIL(ENOTSUP, "array '%.200s': safetensors has no type for %.200s", array->name,
                    array->dtype ? sluice_dtype_name(array->dtype) : array->descr);
    if (array_order_matters(array))
        return FAIL(ENOTSUP, "array '%.200s': safetensors has no Fortran order", array->name);
    if (!*array->name || strcmp(array->name, METADATA) == 0)
        return FAIL(EINVAL, "a tensor needs a name, other than " METADATA);

    json_t *shape = json_array();
    for (unsigned i = 0; i < array->ndim; i++)
        json_array_append_new(shape, json_integer((json_int_t)array->shape[i]));
    const bool whole = json_array_size(shape) == array->ndim;
    const uint64_t end = array->offset + array->size;
    json_t *entry = json_pack("{ss so s[II]}", "dtype", dtype, "shape", shape, "data_offsets",
                              (json_int_t)array->offset, (json_int_t)end);
    if (entry && whole)
        return put(root, "the name", array->name, entry);
    json_decref(entry);
    return FAIL_MEMORY();
}

static int describe(json_t *root, const struct sluice_source *source)
{
    int status = 0;
    if (source->metadata_count && json_object_set_new(root, METADATA, json_object()))
        return FAIL_MEMORY();
    for (size_t i = 0; i < source->metadata_count && !status; i++)
        status = put(json_object_get(root, METADATA), "the metadata key", source->metadata[i].key,
                     json_string_with_nuls(source->metadata[i].value));
    for (size_t i = 0; i < source->count && !status; i++)
        status = put_tensor(root, &source->arrays[i]);
    return status;
}

static int dump(const json_t *root, size_t alignment, struct header *header)
{
    const size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
    header->size =
        align_up(LENGTH_SIZE + length + (checksums_in(root) ? SPACES_SIZE : 0), alignment);
    const uint64_t padded = header->size - LENGTH_SIZE;
    if (padded > JSON_MAX_SIZE)
        return FAIL(EFBIG, "oversized: the header needs %" PRIu64 " bytes, and the limit is %d",
                    padded, JSON_MAX_SIZE);
    header->bytes = length ? malloc(header->size) : NULL;
    if (!header->bytes)
        return FAIL_MEMORY();
    for (unsigned i = 0; i < LENGTH_SIZE; i++)
        header->bytes[i] = (char)(padded >> 8 * i);
    memset(header->bytes + LENGTH_SIZE, ' ', padded);
    return json_dumpb(root, header->bytes + LENGTH_SIZE, length, JSON_COMPACT) ? 0 : FAIL_MEMORY();
}

int safetensors_write(const struct sluice_source *source, size_t alignment, struct header *header)
{
    errno = 0;
    json_t *root = json_object();
    int status = root ? describe(root, source) : FAIL_MEMORY();
    if (!status)
        status = dump(root, alignment, header);
    json_decref(root);
    return status;
}

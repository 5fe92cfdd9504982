#include "loader/npy.h"

#include "common/program.h"
#include "loader/dtype.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE 6

enum key {
    DESCR,
    FORTRAN_ORDER,
    SHAPE,
    KEY_COUNT
};
static const char *const key_names[KEY_COUNT] = {"descr", "fortran_order", "shape"};

struct header {
    unsigned version;
    uint64_t start, length; /* Of the dictionary, in the file. */
    struct text descr;
    uint64_t element_size;
    bool fortran_order;
    struct shape shape;
};

static bool read_preamble(const struct input *input, struct header *header, struct problem *problem)
{
    unsigned char bytes[12];
    const size_t size = input->size < sizeof bytes ? input->size : sizeof bytes;
    if (!input_read(input, 0, bytes, size, "the header", problem))
        return false;
    if (size == 0 || memcmp(bytes, MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return input_is_no_stand_in(input, problem) &&
               REFUSE(problem, "not a .npy file: it does not start with NumPy's signature");
    if (size < sizeof bytes)
        return REFUSE(problem, "truncated: the file ends inside the header, after %zu bytes", size);

    header->version = bytes[6];
    if (header->version < 1 || header->version > 3 || bytes[7] != 0)
        return REFUSE(problem, "format version %u.%u is not one of 1.0, 2.0 and 3.0", bytes[6],
                      bytes[7]);
    header->start = header->version == 1 ? 10 : 12;
    header->length = little_endian(bytes + 8, header->start - 8);
    return header->length <= NPY_MAX_HEADER_MIB * MIB ||
           REFUSE(problem, "oversized header: it claims %" PRIu64 " bytes, and the limit is %d MiB",
                  header->length, NPY_MAX_HEADER_MIB);
}

static bool parse_value(struct literal *literal, enum key key, struct header *header)
{
    if (key == SHAPE)
        return literal_shape(literal, &header->shape);
    if (key == FORTRAN_ORDER) {
        header->fortran_order = literal_take(literal, "True");
        return header->fortran_order || literal_take(literal, "False") ||
               literal_expected(literal, "True or False");
    }
    literal_peek(literal);
    struct literal before = *literal;
    if (!dtype_parse(literal, &header->element_size))
        return false;
    header->descr = (struct text){before.at, (size_t)(literal->at - before.at)};
    return strchr("[(", *before.at) || literal_string(&before, &header->descr);
}

static bool parse_dictionary(struct literal *literal, struct header *header)
{
    bool seen[KEY_COUNT] = {false};
    if (!literal_expect(literal, "{"))
        return false;
    while (!literal_take(literal, "}")) {
        struct literal before = *literal;
        struct text name;
        if (!literal_string(literal, &name))
            return false;
        enum key key = DESCR;
        while (key < KEY_COUNT && !text_is(name, key_names[key]))
            key++;
        if (key == KEY_COUNT || seen[key])
            return literal_expected(&before, "descr, fortran_order or shape, once each");
        seen[key] = true;
        if (!literal_expect(literal, ":") || !parse_value(literal, key, header) ||
            !literal_end_item(literal, '}'))
            return false;
    }
    for (enum key key = DESCR; key < KEY_COUNT; key++)
        if (!seen[key])
            return REFUSE(literal->problem, "malformed header: it has no '%s'", key_names[key]);
    literal_peek(literal);
    return literal->at == literal->end || literal_expected(literal, "only padding");
}

static bool locate_data(const struct input *input, const struct header *header,
                        struct npy_array *array, struct problem *problem)
{
    array->offset = header->start + header->length;
    array->size = header->element_size;
    if (!shape_scale(&header->shape, &array->size))
        return REFUSE(problem, "the shape is larger than any file");
    /* As in NumPy, bytes after the array are ignored. */
    return array->size <= input->size - array->offset ||
           REFUSE(problem,
                  "truncated: the array needs %" PRIu64 " bytes, and the file holds %" PRIu64,
                  array->size, input->size - array->offset);
}

/* Headers are Latin-1 before version 3. */
static char *in_utf8(struct text text, unsigned version)
{
    unsigned char *const copy = allocate(2 * text.length + 1, 1), *out = copy;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.start[i];
        if (byte >= 0x80 && version < 3) {
            *out++ = 0xc0 | byte >> 6;
            *out++ = byte & 0xbf;
        } else {
            *out++ = byte;
        }
    }
    return (char *)copy;
}

bool npy_read_header(const struct input *input, struct npy_array *array, struct problem *problem)
{
    struct header header = {0};
    if (!read_preamble(input, &header, problem))
        return false;
    char *const text = input_load(input, header.start, header.length, "the header", problem);
    if (!text)
        return false;

    struct literal literal = {text, text, text + header.length, problem};
    const bool good =
        parse_dictionary(&literal, &header) && locate_data(input, &header, array, problem);
    if (good) {
        array->dtype = in_utf8(header.descr, header.version);
        array->shape = shape_text(&header.shape);
        array->fortran_order = header.fortran_order;
    }
    free(text);
    return good;
}

void npy_free(const struct npy_array *array)
{
    free(array->dtype);
    free(array->shape);
}

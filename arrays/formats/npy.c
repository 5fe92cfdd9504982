/* NumPy's .npy, format versions 1 to 3. */

#include "arrays/dtype.h"
#include "arrays/formats/descr.h"
#include "arrays/formats/formats.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_HEADER_MIB 16

enum key {
    DESCR,
    FORTRAN_ORDER,
    SHAPE,
    KEY_COUNT
};
static const char *const key_names[KEY_COUNT] = {"descr", "fortran_order", "shape"};

struct dictionary {
    unsigned version;
    uint64_t start, length; /* In the .npy file. */
    struct text descr;
    sluice_dtype dtype;
    uint64_t element_size;
    bool fortran_order;
    struct shape shape;
};

static size_t preamble_size(unsigned version)
{
    return version == 1 ? 10 : 12;
}

static int read_preamble(const struct member *member, struct dictionary *found)
{
    unsigned char bytes[12] = {0};
    const uint64_t room = member->encoding.size;
    const size_t size = lesser(room, sizeof bytes);
    const int status = member_read(member, bytes, size);
    if (status)
        return status;
    if (memcmp(bytes, NPY_MAGIC, lesser(size, NPY_MAGIC_SIZE)) != 0)
        return FAIL(EBADMSG, "not a .npy file: it does not start with NumPy's signature");

    found->version = bytes[6];
    found->start = preamble_size(found->version);
    found->length = little_endian(bytes + 8, found->start - 8);
    if (size == sizeof bytes && (found->version < 1 || found->version > 3 || bytes[7] != 0))
        return FAIL(ENOTSUP, "format version %u.%u is not one of 1.0, 2.0 and 3.0", bytes[6],
                    bytes[7]);
    if (found->length > MAX_HEADER_MIB << 20)
        return FAIL(EFBIG, "oversized header: it claims %" PRIu64 " bytes, and the limit is %d MiB",
                    found->length, MAX_HEADER_MIB);
    if (found->start + found->length > room)
        return FAIL(EBADMSG, "truncated: the file ends inside the header, after %" PRIu64 " bytes",
                    room);
    return 0;
}

static bool parse_value(struct literal *literal, enum key key, struct dictionary *found)
{
    if (key == SHAPE)
        return literal_shape(literal, &found->shape);
    if (key == FORTRAN_ORDER) {
        found->fortran_order = literal_take(literal, "True");
        return found->fortran_order || literal_take(literal, "False") ||
               literal_expected(literal, "True or False");
    }
    literal_peek(literal);
    struct literal before = *literal;
    if (!descr_parse(literal, &found->element_size))
        return false;
    found->descr = (struct text){before.at, (size_t)(literal->at - before.at)};
    if (!strchr("[(", *before.at) && literal_string(&before, &found->descr))
        found->dtype = descr_dtype(found->descr, found->element_size);
    return true;
}

static bool parse_dictionary(struct literal *literal, struct dictionary *found)
{
    bool seen[KEY_COUNT] = {false};
    if (!literal_expect(literal, "{"))
        return false;
    while (!literal_take(literal, "}")) {
        const char *before = literal->at;
        struct text name;
        if (!literal_string(literal, &name))
            return false;
        enum key key = DESCR;
        while (key < KEY_COUNT && !text_is(name, key_names[key]))
            key++;
        if (key == KEY_COUNT || seen[key]) {
            literal->at = before;
            return literal_expected(literal, "descr, fortran_order or shape, once each");
        }
        seen[key] = true;
        if (!literal_expect(literal, ":") || !parse_value(literal, key, found) ||
            !literal_end_item(literal, '}'))
            return false;
    }
    for (enum key key = DESCR; key < KEY_COUNT; key++)
        if (!seen[key])
            return LITERAL_REFUSE(literal, EBADMSG, "malformed header: it has no '%s'",
                                  key_names[key]);
    literal_peek(literal);
    return literal->at == literal->end || literal_expected(literal, "only padding");
}

/* Headers are Latin-1 before version 3. `out` has room for twice the length, and a NUL. */
static char *in_utf8(struct text text, unsigned version, char *out)
{
    unsigned char *at = (unsigned char *)out;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.start[i];
        if (byte >= 0x80 && version < 3) {
            *at++ = 0xc0 | byte >> 6;
            *at++ = byte & 0xbf;
        } else {
            *at++ = byte;
        }
    }
    *at = '\0';
    return out;
}

static int add_array(const struct dictionary *found, const struct member *member, const char *name,
                     const char *descr, struct sluice_source *source)
{
    const uint64_t header_size = found->start + found->length;
    sluice_array array = {.name = name,
                          .dtype = found->dtype,
                          .ndim = found->shape.dimensions,
                          .shape = found->shape.extents,
                          .fortran_order = found->fortran_order,
                          .descr = descr,
                          .offset = member->encoding.offset + header_size,
                          .size = found->element_size,
                          .encoding = member->archive ? &member->encoding : NULL};
    if (!shape_scale(array.shape, array.ndim, &array.size))
        return FAIL(EFBIG, "the shape is larger than any file");
    /* As in NumPy, bytes after the array are ignored. */
    if (array.size > member->encoding.size - header_size)
        return FAIL(EBADMSG,
                    "truncated: the array needs %" PRIu64 " bytes, and the file holds %" PRIu64,
                    array.size, member->encoding.size - header_size);
    /* A load checks a member that its array fills. In another, the shape may be the damage. */
    const bool fills = array.size && array.size == member->encoding.size - header_size;
    const int status = member->archive && !fills ? member_check(member) : 0;
    return status ? status : source_add(source, &array);
}

int npy_read(const struct member *member, const char *name, struct sluice_source *source)
{
    struct dictionary found = {0};
    int status = read_preamble(member, &found);
    if (status)
        return status;
    /* The header, and after it the descr in UTF-8. */
    const size_t size = found.start + found.length;
    char usual[1024], *const bytes = 3 * size < sizeof usual ? usual : malloc(3 * size);
    status = bytes ? member_read(member, bytes, size) : FAIL_MEMORY();
    if (!status) {
        bytes[size] = '\0';
        struct literal literal = {bytes + found.start, bytes + found.start, bytes + size, 0};
        status = parse_dictionary(&literal, &found)
                     ? add_array(&found, member, name,
                                 in_utf8(found.descr, found.version, bytes + size), source)
                     : literal.status;
    }
    if (bytes != usual)
        free(bytes);
    return status;
}

sluice_dtype npy_native_dtype(const char *descr)
{
    uint64_t size;
    if (*descr != '>' || !descr_size((struct text){descr + 1, strlen(descr + 1)}, &size))
        return SLUICE_OTHER;
    return descr_dtype((struct text){descr + 1, strlen(descr + 1)}, size);
}

/* A type string has no quotes in sluice_array. */
static const char *quote_for(const char *descr)
{
    return *descr == '[' || *descr == '(' ? "" : "'";
}

int npy_element_size(const char *descr, uint64_t *size)
{
    char *text;
    const int length = asprintf(&text, "%s%s%s", quote_for(descr), descr, quote_for(descr));
    if (length < 0)
        return FAIL_MEMORY();
    struct literal literal = {text, text, text + length, 0};
    const bool good = descr_parse(&literal, size) && !literal_peek(&literal);
    free(text);
    return good ? 0 : FAIL(EINVAL, "the descr '%.200s' is no NumPy type of a fixed size", descr);
}

static unsigned version_for(const char *dictionary, size_t alignment)
{
    for (const char *at = dictionary; *at; at++)
        if (*at & 0x80)
            return 3;
    return align_up(preamble_size(1) + strlen(dictionary) + 1, alignment) > UINT16_MAX ? 2 : 1;
}

static int wrap(const char *dictionary, size_t alignment, struct header *header)
{
    const unsigned version = version_for(dictionary, alignment);
    const size_t start = preamble_size(version), length = strlen(dictionary);
    header->size = align_up(start + length + 1, alignment);
    if (header->size > MAX_HEADER_MIB << 20)
        return FAIL(EFBIG, "oversized header: the limit is %d MiB", MAX_HEADER_MIB);
    char *bytes = header->bytes = malloc(header->size);
    if (!bytes)
        return FAIL_MEMORY();
    memset(bytes, ' ', header->size - 1);
    bytes[header->size - 1] = '\n';
    memcpy(bytes, NPY_MAGIC, NPY_MAGIC_SIZE);
    bytes[6] = (char)version;
    bytes[7] = 0;
    for (size_t i = 8; i < start; i++)
        bytes[i] = (char)((header->size - start) >> 8 * (i - 8));
    memcpy(bytes + start, dictionary, length);
    return 0;
}

int npy_write(const struct sluice_source *source, size_t alignment, struct header *header)
{
    if (source->count != 1)
        return FAIL(EINVAL, "a .npy file holds one array, not %zu", source->count);
    if (source->metadata_count)
        return FAIL(ENOTSUP, "a .npy file has no place for metadata");
    const sluice_array *array = source->arrays;
    const char *descr = array->dtype ? dtype_numpy_name(array->dtype) : array->descr;
    if (!descr)
        return FAIL(ENOTSUP, "NumPy has no %s: save it as safetensors",
                    sluice_dtype_name(array->dtype));

    char shape[SLUICE_MAX_DIMS * sizeof ", 18446744073709551615"] = "", *dictionary;
    for (size_t i = 0, at = 0; i < array->ndim; i++)
        at += (size_t)snprintf(shape + at, sizeof shape - at, "%s%" PRIu64, i ? ", " : "",
                               array->shape[i]);
    if (asprintf(&dictionary, "{'descr': %s%s%s, 'fortran_order': %s, 'shape': (%s%s), }",
                 quote_for(descr), descr, quote_for(descr), array->fortran_order ? "True" : "False",
                 shape, array->ndim == 1 ? "," : "") < 0)
        return FAIL_MEMORY();
    const int status = wrap(dictionary, alignment, header);
    free(dictionary);
    return status;
}

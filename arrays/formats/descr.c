#include "arrays/formats/descr.h"

#include "arrays/dtype.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NESTING 32
#define SIZE(bytes) ((uint64_t)1 << (bytes))

/* NumPy itself writes a kind and a size. Other writers use these words, which NumPy reads too, with
 * the sizes that C's types have on the machine that reads. */
static const struct alias {
    const char *words;
    char kind;
    uint64_t size;
} aliases[] = {
    {"? bool bool_", 'b', 1},
    {"b int8 byte", 'i', 1},
    {"B uint8 ubyte", 'u', 1},
    {"h int16 short", 'i', 2},
    {"H uint16 ushort", 'u', 2},
    {"i int32 intc", 'i', 4},
    {"I uint32 uintc", 'u', 4},
    {"q int64 longlong", 'i', 8},
    {"Q uint64 ulonglong", 'u', 8},
    {"l n p int int_ intp long", 'i', sizeof(long)},
    {"L N P uint uintp ulong", 'u', sizeof(long)},
    {"e float16 half", 'f', 2},
    {"f float32 single", 'f', 4},
    {"d float64 double float", 'f', 8},
    {"g float128 longdouble", 'f', sizeof(long double)},
    {"F complex64 csingle", 'c', 8},
    {"D complex128 cdouble complex", 'c', 16},
    {"G complex256 clongdouble", 'c', 2 * sizeof(long double)},
    {"c", 'S', 1},
    {"S U V", 'V', 0},
};

static const struct alias *find_alias(struct text code)
{
    if (code.length > 1 && isdigit((unsigned char)code.start[1]))
        return NULL;
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
        if (text_is_among(code, aliases[i].words))
            return &aliases[i];
    return NULL;
}

static struct text without_byte_order(struct text text)
{
    const bool ordered = text.length > 0 && strchr("<>|=", *text.start);
    return (struct text){text.start + ordered, text.length - ordered};
}

/* What may follow M8 or m8: nothing, or a unit such as [ns] or [25s]. */
static bool is_time_unit(const char *at, const char *end)
{
    if (at == end)
        return true;
    if (*at != '[' || end[-1] != ']')
        return false;
    at += 1 + strspn(at + 1, "0123456789");
    return text_is_among((struct text){at, (size_t)(end - 1 - at)},
                         "Y M W D h m s ms us ns ps fs as generic");
}

/* The sizes that a kind of number comes in, as a set of bits. */
static uint64_t number_sizes(char kind)
{
    switch (kind) {
    case 'b':
        return SIZE(1);
    case 'i':
    case 'u':
        return SIZE(1) | SIZE(2) | SIZE(4) | SIZE(8);
    case 'f':
        return SIZE(2) | SIZE(4) | SIZE(8) | SIZE(12) | SIZE(16);
    case 'c':
        return SIZE(8) | SIZE(16) | SIZE(24) | SIZE(32);
    default:
        return 0;
    }
}

bool descr_size(struct text code, uint64_t *size)
{
    const struct alias *alias = find_alias(code);
    if (alias) {
        *size = alias->size;
        return true;
    }
    const char *const end = code.start + code.length;
    const char *unit = memchr(code.start, '[', code.length);
    unit = unit ? unit : end;
    *size = 8;
    if (text_is_among((struct text){code.start, (size_t)(unit - code.start)},
                      "M8 m8 M m datetime64 timedelta64"))
        return is_time_unit(unit, end);
    if (code.length < 2 || !isdigit((unsigned char)code.start[1]))
        return false;

    char *rest;
    const char kind = code.start[0];
    const uint64_t count = strtoull(code.start + 1, &rest, 10);
    *size = kind == 'U' ? 4 * count : count;
    if (rest != end || count > INT32_MAX)
        return false;
    return strchr("SaUV", kind) || (count < 64 && number_sizes(kind) & SIZE(count));
}

static bool parse_type_string(struct literal *literal, uint64_t *size)
{
    struct text text;
    if (!literal_string(literal, &text))
        return false;
    const struct text code = without_byte_order(text);
    if (*code.start == 'O' || text_is(code, "object"))
        return LITERAL_REFUSE(literal, ENOTSUP,
                              "an object array holds pickled Python objects, which a "
                              "device cannot use: save it with a fixed-size dtype");
    return descr_size(code, size) ||
           LITERAL_REFUSE(literal, ENOTSUP, "unknown dtype '%.*s'",
                          (int)(text.length < 40 ? text.length : 40), text.start);
}

/* A name, or (title, name). */
static bool parse_field_name(struct literal *literal)
{
    struct text text;
    uint64_t number;
    if (!literal_take(literal, "("))
        return literal_string(literal, &text);
    const bool titled = isdigit((unsigned char)literal_peek(literal))
                            ? literal_number(literal, &number)
                            : literal_string(literal, &text);
    return titled && literal_expect(literal, ",") && literal_string(literal, &text) &&
           literal_end_item(literal, ')') && literal_expect(literal, ")");
}

static bool too_large(struct literal *literal)
{
    return LITERAL_REFUSE(literal, EFBIG, "the dtype is larger than any file");
}

static bool parse_type(struct literal *literal, unsigned depth, uint64_t *size);

/* The rest of a tuple: a type, perhaps the shape of a subarray, and the closing bracket. */
static bool parse_type_and_shape(struct literal *literal, unsigned depth, uint64_t *size)
{
    if (!parse_type(literal, depth + 1, size) || !literal_end_item(literal, ')'))
        return false;
    if (literal_take(literal, ")"))
        return true;

    struct shape shape = {.dimensions = 1};
    if (!(literal_peek(literal) == '(' ? literal_shape(literal, &shape)
                                       : literal_number(literal, &shape.extents[0])))
        return false;
    if (!shape_scale(shape.extents, shape.dimensions, size))
        return too_large(literal);
    return literal_end_item(literal, ')') && literal_expect(literal, ")");
}

static bool parse_type(struct literal *literal, unsigned depth, uint64_t *size)
{
    if (depth > MAX_NESTING)
        return LITERAL_REFUSE(literal, EFBIG, "the dtype nests more than %d deep", MAX_NESTING);
    if (literal_take(literal, "("))
        return parse_type_and_shape(literal, depth, size);
    if (!literal_take(literal, "["))
        return parse_type_string(literal, size);

    /* Padding is listed as nameless fields, so the sizes simply add up. */
    for (*size = 0; !literal_take(literal, "]");) {
        uint64_t field;
        if (!literal_expect(literal, "(") || !parse_field_name(literal) ||
            !literal_expect(literal, ",") || !parse_type_and_shape(literal, depth, &field) ||
            !literal_end_item(literal, ']'))
            return false;
        if (field > INT64_MAX - *size)
            return too_large(literal);
        *size += field;
    }
    return true;
}

bool descr_parse(struct literal *literal, uint64_t *size)
{
    return parse_type(literal, 0, size);
}

sluice_dtype descr_dtype(struct text text, uint64_t size)
{
    const struct text code = without_byte_order(text);
    const struct alias *alias = find_alias(code);
    if (*text.start == '>' && size > 1)
        return SLUICE_OTHER;
    return dtype_from_numpy(*(alias ? &alias->kind : code.start), size);
}

/* The plain values of a pickle, as text. */

#include "arrays/formats/json.h"
#include "arrays/formats/pickle.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* JSON has no integers of this size, so it is text in hexadecimal. */
static json_t *long_integer(struct text bytes)
{
    unsigned char magnitude[UINT8_MAX];
    const bool negative = bytes.start[bytes.length - 1] & 0x80;
    for (unsigned i = 0, carry = negative; i < bytes.length; i++, carry >>= 8) {
        carry += (unsigned char)(negative ? ~bytes.start[i] : bytes.start[i]);
        magnitude[i] = (unsigned char)carry;
    }
    char digits[2 * sizeof magnitude + 1] = "";
    for (size_t i = 0; i < bytes.length; i++)
        snprintf(digits + 2 * i, 3, "%02x", magnitude[bytes.length - 1 - i]);
    return json_sprintf("%s0x%s", negative ? "-" : "", digits);
}

static json_t *scalar(const struct pickled *value)
{
    switch (value->kind) {
    case PICKLED_NONE:
        return json_null();
    case PICKLED_BOOL:
        return json_boolean(value->integer);
    case PICKLED_INTEGER:
        return json_integer(value->integer);
    case PICKLED_LONG:
        return long_integer(value->text);
    case PICKLED_REAL:
        if (isfinite(value->real))
            return json_real(value->real);
        return json_string(isnan(value->real) ? "nan" : value->real < 0 ? "-inf" : "inf");
    case PICKLED_TEXT:
        return json_stringn(value->text.start, value->text.length);
    case PICKLED_GLOBAL:
        return json_sprintf("%.*s.%.*s", (int)value->module.length, value->module.start,
                            (int)value->name.length, value->name.start);
    default:
        return NULL;
    }
}

/* With the fewest digits that keep its numbers, so that 0.9 is not 0.90000000000000002. */
static char *dump(const json_t *value)
{
    for (unsigned digits = 15;; digits++) {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_t *read = text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
        const bool kept = json_equal(read, value);
        json_decref(read);
        if (kept || digits == 17)
            return text;
        free(text);
    }
}

int pickled_print(const struct pickled *value, char **text)
{
    *text = NULL;
    if (value->kind == PICKLED_TEXT)
        return (*text = text_with_nuls(value->text.start, value->text.length, '\0'))
                   ? 0
                   : FAIL_MEMORY();
    if (value->kind == PICKLED_DICT || value->kind > PICKLED_GLOBAL)
        return 0;
    json_t *json = value->kind == PICKLED_LIST ? json_array() : scalar(value);
    if (!json)
        return FAIL_MEMORY();
    bool plain = true;
    for (size_t i = 0; i < value->count && plain; i++)
        plain = json_array_append_new(json, scalar(value->items[i])) == 0;
    if (plain)
        *text = json_is_string(json) ? strdup(json_string_value(json)) : dump(json);
    json_decref(json);
    return plain && !*text ? FAIL_MEMORY() : 0;
}

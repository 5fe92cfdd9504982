#include "arrays/formats/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONG_NUL "\xc0\x80"

/* Jansson refuses a NUL in a key. So each is read as a control character that the text lacks,
 * which this gives, or 0 if there is no need. */
static char disguise_nuls(char *text)
{
    char *at = strstr(text, "\\u0000") ? text : NULL, escape[sizeof "\\u0000"];
    for (char unused = 0x10; at && unused < 0x20; unused++) {
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)unused);
        if (strcasestr(text, escape))
            continue;
        for (; (at = strchr(at, '\\')) && at[1]; at += 2)
            if (strncmp(at, "\\u0000", 6) == 0)
                memcpy(at, escape, 6);
        return unused;
    }
    return 0;
}

char *text_with_nuls(const char *bytes, size_t size, char nul)
{
    char *const copy = calloc(2 * size + 1, 1), *at = copy;
    for (size_t i = 0; copy && i < size; i++)
        at = bytes[i] == nul ? mempcpy(at, LONG_NUL, 2) : mempcpy(at, &bytes[i], 1);
    return copy;
}

static json_t *unmask_text(const char *text, char disguise)
{
    char *copy = text_with_nuls(text, strlen(text), disguise);
    json_t *string = json_string_nocheck(copy);
    free(copy);
    return string;
}

/* A new value, or NULL when memory runs out. */
static json_t *unmask(json_t *value, char disguise)
{
    if (json_is_string(value))
        return unmask_text(json_string_value(value), disguise);
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    bool failed = false;
    for (size_t i = 0; i < json_array_size(value); i++)
        failed |= json_array_append_new(copy, unmask(json_array_get(value, i), disguise)) != 0;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *key = unmask_text(json_object_iter_key(at), disguise);
        failed |= json_object_set_new_nocheck(copy, json_string_value(key),
                                              unmask(json_object_iter_value(at), disguise)) != 0;
        json_decref(key);
    }
    if (failed)
        json_decref(copy);
    return failed ? NULL : copy;
}

int json_read_object(struct input *input, uint64_t offset, uint64_t size, const char *what,
                     json_t **object)
{
    if (size > JSON_MAX_SIZE)
        return FAIL(EFBIG, "oversized: %s claims %" PRIu64 " bytes, and the limit is %d", what,
                    size, JSON_MAX_SIZE);
    char *text;
    int status = input_load(input, offset, size, what, &text);
    if (status)
        return status;

    /* Windows editors put a mark at the start of an index file. */
    const size_t mark = offset == 0 && strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    const char disguise = disguise_nuls(text);
    json_error_t error;
    json_t *root = json_loadb(text + mark, size - mark, 0, &error);
    free(text);
    if (!root)
        return FAIL(EBADMSG, "%s is not valid JSON in UTF-8: %s, at byte %d of it", what,
                    error.text, error.position);
    if (!json_is_object(root))
        status = FAIL(EBADMSG, "%s is not a JSON object", what);
    else if (!(*object = disguise ? unmask(root, disguise) : json_incref(root)))
        status = FAIL_MEMORY();
    json_decref(root);
    return status;
}

json_t *json_string_with_nuls(const char *text)
{
    char *const copy = malloc(strlen(text) + 1), *at = copy;
    while (copy && *text) {
        const bool nul = strncmp(text, LONG_NUL, 2) == 0;
        at = mempcpy(at, nul ? "" : text, 1);
        text += 1 + nul;
    }
    json_t *string = copy ? json_stringn(copy, (size_t)(at - copy)) : NULL;
    free(copy);
    return string;
}

#include "tools/common/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define LONGEST_CHARACTER 4

/* 0 if Jansson takes no start of the text for a character. */
static size_t character_length(const char *text)
{
    for (size_t length = 1; length <= strnlen(text, LONGEST_CHARACTER); length++) {
        json_t *character = json_stringn(text, length);
        if (character) {
            json_decref(character);
            return length;
        }
    }
    return 0;
}

json_t *json_from_text(const char *text)
{
    if (!text || !*text)
        return json_null();
    char *valid = malloc(strlen(text) * strlen(REPLACEMENT) + 1), *end = valid;
    if (!valid)
        return NULL;
    for (size_t length; *text; text += max_size(length, 1)) {
        length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
    }
    json_t *string = json_stringn(valid, (size_t)(end - valid));
    free(valid);
    return string;
}

json_t *json_from_number(double number)
{
    if (!isfinite(number))
        return json_null();
    const bool whole = fabs(number) >= 1e6 || number == round(number);
    return whole ? json_integer(llround(number)) : json_real(number);
}

bool json_print(json_t *document, FILE *out, struct problem *problem)
{
    if (!document)
        return FAIL(problem, "out of memory");
    const bool printed = json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0 &&
                         fputc('\n', out) != EOF && fflush(out) == 0;
    const int error = errno;
    json_decref(document);
    return printed || FAIL(problem, "cannot write the report: %s", strerror(error));
}

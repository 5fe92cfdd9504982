#include "arrays/formats/literal.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool text_is(struct text text, const char *word)
{
    return text.length == strlen(word) && memcmp(text.start, word, text.length) == 0;
}

bool text_is_among(struct text text, const char *words)
{
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == text.length && memcmp(words, text.start, length) == 0)
            return true;
    }
    return false;
}

char literal_peek(struct literal *literal)
{
    literal->at += strspn(literal->at, " \t\r\n");
    return *literal->at;
}

bool literal_take(struct literal *literal, const char *token)
{
    const size_t length = strlen(token);
    if (literal_peek(literal) != *token || strncmp(literal->at, token, length) != 0)
        return false;
    literal->at += length;
    return true;
}

bool literal_expected(struct literal *literal, const char *what)
{
    return LITERAL_REFUSE(literal, EBADMSG,
                          "malformed header: expected %s at byte %td of it, found '%.*s'", what,
                          literal->at - literal->start, (int)strnlen(literal->at, 16), literal->at);
}

bool literal_expect(struct literal *literal, const char *token)
{
    if (literal_take(literal, token))
        return true;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", token);
    return literal_expected(literal, quoted);
}

bool literal_end_item(struct literal *literal, char closer)
{
    return literal_peek(literal) == closer || literal_expect(literal, ",");
}

bool literal_string(struct literal *literal, struct text *text)
{
    /* Python 2 wrote u'name' for some field names. */
    const bool prefixed = literal_peek(literal) == 'u';
    const char quote = literal->at[prefixed];
    if (quote != '\'' && quote != '"')
        return literal_expected(literal, "a string");

    const char *const start = literal->at + prefixed + 1, *at = start;
    for (; *at != quote; at++) {
        at += *at == '\\';
        if (*at == '\0' || *at == '\n')
            return literal_expected(literal, "a string with a closing quote");
    }
    *text = (struct text){start, (size_t)(at - start)};
    literal->at = at + 1;
    return true;
}

bool literal_number(struct literal *literal, uint64_t *number)
{
    if (!isdigit((unsigned char)literal_peek(literal)))
        return literal_expected(literal, "a number of 0 or more");

    const char *at = literal->at;
    for (*number = 0; isdigit((unsigned char)*at); at++) {
        const uint64_t digit = (uint64_t)(*at - '0');
        if (*number > (INT64_MAX - digit) / 10)
            return literal_expected(literal, "a number below 2^63");
        *number = *number * 10 + digit;
    }
    literal->at = at + (*at == 'L'); /* Python 2's long integers. */
    return true;
}

bool literal_shape(struct literal *literal, struct shape *shape)
{
    if (!literal_expect(literal, "("))
        return false;
    for (shape->dimensions = 0; !literal_take(literal, ")"); shape->dimensions++) {
        if (shape->dimensions == SLUICE_MAX_DIMS)
            return LITERAL_REFUSE(literal, EFBIG, "the shape has more than %d dimensions",
                                  SLUICE_MAX_DIMS);
        if (!literal_number(literal, &shape->extents[shape->dimensions]) ||
            !literal_end_item(literal, ')'))
            return false;
    }
    return true;
}

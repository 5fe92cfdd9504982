/* The tokens of the Python literal in a .npy header. Each call first skips white space. */

#pragma once

#include "arrays/support/error.h"

struct literal {
    const char *start, *at, *end; /* `*end` is a NUL. */
    int status;                   /* Why a call gave false. */
};

#define LITERAL_REFUSE(literal, ...) ((literal)->status = FAIL(__VA_ARGS__), false)

struct shape {
    unsigned dimensions;
    uint64_t extents[SLUICE_MAX_DIMS];
};

struct text {
    const char *start;
    size_t length;
};

bool text_is(struct text text, const char *word);
/* The words are separated by spaces. */
bool text_is_among(struct text text, const char *words);

char literal_peek(struct literal *literal);
/* Consumes `token` if it comes next. */
bool literal_take(struct literal *literal, const char *token);

/* The rest set the error when they give false. */
bool literal_expected(struct literal *literal, const char *what);
bool literal_expect(struct literal *literal, const char *token);
/* Consumes the comma after an item, which is optional before `closer`. */
bool literal_end_item(struct literal *literal, char closer);
/* What lies between the quotes, with its escapes left as they are. */
bool literal_string(struct literal *literal, struct text *text);
bool literal_number(struct literal *literal, uint64_t *number);
bool literal_shape(struct literal *literal, struct shape *shape);

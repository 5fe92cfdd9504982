/* Python's pickles, as data. Nothing is imported or called: a call is a value like any other. */

#pragma once

#include "arrays/formats/literal.h"

enum pickled_kind {
    PICKLED_NONE,
    PICKLED_BOOL,
    PICKLED_INTEGER,
    PICKLED_LONG, /* Past 64 bits. Its text is the bytes, little-endian and signed. */
    PICKLED_REAL,
    PICKLED_TEXT, /* Or bytes. */
    PICKLED_LIST, /* Or a tuple or a set. */
    PICKLED_DICT,
    PICKLED_GLOBAL,     /* A function or class. */
    PICKLED_CALL,       /* Of a global, with a list of arguments. */
    PICKLED_PERSISTENT, /* What lies outside the pickle. Its arguments say what that is. */
};

/* Values may be shared, and may hold themselves. */
struct pickled {
    enum pickled_kind kind;
    bool has_state; /* Of a call, whose result was given one. */
    union {
        int64_t integer;
        double real;
        struct text text;
        struct {
            struct text module, name;
        };
        struct {
            const struct pickled *callee, *arguments;
        };
    };
    /* Those of a list. In a dict or the result of a call, each key and then its value. */
    struct pickled **items;
    size_t count;
    struct pickled *older; /* Links all, for pickle_free. */
};

struct pickle {
    const struct pickled *root;
    struct pickled *newest;
};

/* Stops at the first global that `check` refuses. Texts point into `bytes`. The pickle needs
 * freeing after a failure too. */
int pickle_read(struct text bytes, int (*check)(const struct pickled *global),
                struct pickle *pickle);
void pickle_free(struct pickle *pickle);

/* The item of a list, or None past the end or if it is of another kind. */
const struct pickled *pickled_item(const struct pickled *list, size_t index,
                                   enum pickled_kind kind);

/* A new string for a number, a text, a global or a list of those: a text as it is, and the rest as
 * JSON. NULL for other values. */
int pickled_print(const struct pickled *value, char **text);

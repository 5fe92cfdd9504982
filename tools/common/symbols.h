/* Finding shared libraries, and filling tables of function pointers from them. */

#pragma once

#include <limits.h>

#include "tools/common/problem.h"

struct symbol {
    const char *name;
    size_t offset; /* Of its pointer in the table. */
    bool required;
};

/* Looks up `prefix` + each name in the dlopen handle `from`. Optional ones may be left NULL. */
bool symbols_bind(void *from, const char *prefix, const struct symbol *symbols, size_t count,
                  void *table, struct problem *problem);

/* The real path of the library that defines `name`, or "". */
void symbols_origin(void *from, const char *name, char path[PATH_MAX]);

/* The library `name` in the lib directory beside this command, whatever LD_LIBRARY_PATH says. If
 * it is not there, just `name`, for the dynamic loader to find on the command's run path. */
void symbols_own_library(const char *name, char path[PATH_MAX]);

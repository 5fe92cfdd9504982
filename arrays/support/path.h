/* File names. */

#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A new string, or NULL. An absolute `path`, or a NULL `directory`, gives `path` itself. */
char *path_join(const char *directory, const char *path);

const char *path_base(const char *path);
/* A new string without the last component, such as "." for "a", or NULL. */
char *path_directory(const char *path);
/* The length without the last extension. */
size_t path_stem_length(const char *path);

/* In any letter case. */
bool path_ends_in(const char *path, const char *extension);
/* Likewise, but not for the "._" files that macOS leaves beside the real ones. */
bool path_is_data(const char *path, const char *extension);

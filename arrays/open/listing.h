/* Lists of files, and the search of a directory for them. */

#pragma once

#include "arrays/support/error.h"

struct listing {
    char **paths;
    size_t count;
};

/* Adds `name`, as seen from `directory`, which may be NULL. */
int listing_add(struct listing *listing, const char *directory, const char *name);
void listing_free(struct listing *listing);
/* So that "shard-9" comes before "shard-10". */
void listing_sort_by_numbers(struct listing *listing, size_t first);

/* These match in any letter case, and pass over the "._" files of macOS. As in a shell, a pattern
 * takes a hidden file only by its dot. */

/* A new listing of what is right in `directory` and matches the first of the shell patterns, which
 * end at a NULL, that anything does. It needs freeing after a failure too. */
int listing_scan(struct listing *found, const char *directory, const char *const *patterns);

/* Adds the files at any depth with one of the extensions, which end at a NULL, sorted by the bytes
 * of their paths. It follows links, passes over hidden folders and enters each other once. One
 * that it cannot read is added too, so that opening it says why. */
int listing_walk(struct listing *listing, const char *directory, const char *const *extensions);
/* The same for shell patterns, which match the last names of a path. "**" is any folders. */
int listing_glob(struct listing *listing, const char *directory, const char *const *patterns);

/* Checks a caller's list of paths, and waits for this process's saves to them. */
int paths_check(const char *const *paths, size_t count);
/* Whether one of `count` paths from a caller is a directory. Among many, the name of a data file is
 * believed, since asking about each would take longer than reading them all at once. */
bool paths_is_directory(const char *path, size_t count);

/* The directory of checkpoints: their names, and how one is published. Only rank 0 changes it. */

#pragma once

#include "common/problem.h"

#include <stddef.h>
#include <stdint.h>

#define MAX_STEP 999999999999

struct store {
    const char *directory;
    int fd; /* On rank 0. */
};

/* Paths in new memory. Nothing ever reads a file under its partial name. */
char *store_path(const struct store *store, uint64_t step);
char *store_partial_path(const struct store *store);

/* Makes the directory if need be, locks out other jobs, and removes what a killed one left. */
bool store_open(struct store *store, struct problem *problem);
void store_close(const struct store *store);

/* The step of the newest published checkpoint, or 0 if there is none. */
bool store_newest(const struct store *store, uint64_t *step, struct problem *problem);

/* Creates the partial file at its full size. */
bool store_begin(const struct store *store, uint64_t size, struct problem *problem);
/* Once every rank has flushed its arrays: adds the header, flushes, renames, and flushes the
 * directory. After a crash at any point the final name holds a whole checkpoint or nothing. */
bool store_publish(const struct store *store, uint64_t step, const void *header, size_t size,
                   struct problem *problem);
void store_abandon(const struct store *store);

/* Removes all but the newest `keep` checkpoints. A failure only gets a warning. */
void store_prune(const struct store *store, size_t keep);

/* Collective steps. Each takes this rank's status so far, so a rank that has failed still takes
 * part, and each gives the same status on every rank. That is why a failure cannot hang a job. */

#pragma once

#include "arrays/support/error.h"

#include <sluice/checkpoint.h>

#define RANKS_MAX_MESSAGES ((uint64_t)1 << 30)
#define RANKS_BUFFER_SIZE ((size_t)1 << 20)

/* The tables have an entry for each rank. They and the buffer are allocated first, so that a step
 * has nothing to fail on before it can agree. */
struct ranks {
    sluice_group group;
    int *out_sizes, *out_offsets, *in_sizes, *in_offsets, *widths, *places;
    uint64_t *numbers;
    uint64_t out_total;
    void *buffer; /* Anyone's, between two exchanges. */
};

/* A NULL group is this process alone. */
int ranks_open(struct ranks *ranks, const sluice_group *group, int status);
void ranks_close(struct ranks *ranks);

/* 0, or the failure of the first rank that has one, with its sentence. */
int ranks_agree(const struct ranks *ranks, int status);

/* Replaces `*value` with the least, or the sum, of all ranks' values. */
int ranks_least(const struct ranks *ranks, int *value);
int ranks_sum(const struct ranks *ranks, int64_t *value);

/* 1 if `holds` on every rank, else 0; or a failure. */
int ranks_all(const struct ranks *ranks, bool holds);

/* Gives every rank the bytes of rank 0. */
int ranks_broadcast(const struct ranks *ranks, void *bytes, size_t size);
/* The same, once they have agreed. */
int ranks_share(const struct ranks *ranks, int status, void *bytes, size_t size);

/* Says that `size` more bytes of the next exchange are for `rank`. */
void ranks_address(struct ranks *ranks, int rank, uint64_t size);
/* Sends what was addressed, which lies at `out` in the order of the ranks. `*in` gets what came, in
 * new memory and in that order too, and `in_sizes` and `in_offsets` say where each rank's is. */
int ranks_exchange(struct ranks *ranks, int status, const void *out, void **in);

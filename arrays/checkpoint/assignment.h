/* From each rank's parts to one manifest, which only rank 0 holds, and back to what each rank needs
 * to know of it. */

#pragma once

#include "arrays/checkpoint/placement.h"
#include "arrays/checkpoint/ranks.h"

#define NO_BLOCK UINT64_MAX

/* What a rank is to do with one of its parts. */
struct duty {
    uint64_t block;  /* Which one the part is, or is a copy of. NO_BLOCK if it is empty. */
    uint64_t offset; /* Where to write it, or 0 for a copy, of which only the digest is taken. */
    uint64_t
        weight; /* Of that digest in the balance: 1 for a copy, and less 1 for each of its own. */
};

struct duties {
    uint64_t id, commit; /* Of the file, and the place of the rank's commit record. */
    struct duty of_parts[];
};

/* Rank 0's. Zeroed, it is empty. */
struct assignment {
    struct manifest *manifest;
    uint64_t *blocks; /* That of each part of each rank. */
    size_t part_count;
    size_t *part_counts; /* Of each rank. */
};

struct save_request {
    uint64_t step;
    const struct placement *parts;
    size_t part_count;
    const sluice_value *values;
    size_t value_count;
};

/* Collective, with this rank's status so far. Gives rank 0 a complete manifest whose blocks have no
 * places yet. A failure may be rank 0's alone. */
int assignment_collect(struct ranks *ranks, int status, const struct save_request *request,
                       struct assignment *assignment);
/* Collective, once the blocks have their places. The caller frees `*duties`. */
int assignment_deal(struct ranks *ranks, int status, const struct assignment *assignment,
                    struct duties **duties);
/* Collective, with the digest of each part. Rank 0 checks that copies are equal, and gives the
 * manifest its digest. A failure may be rank 0's alone. */
int assignment_compare(struct ranks *ranks, int status, const uint64_t *digests, size_t part_count,
                       const struct assignment *assignment);

void assignment_free(struct assignment *assignment);

/* Restores that belong together, such as of the header and then of one array after another. They
 * come from one save. A series ends when a restore asks again for what an earlier one gave. */

#pragma once

#include "arrays/checkpoint/placement.h"
#include "arrays/checkpoint/ranks.h"

/* Zeroed, there is none. */
struct series {
    bool has_header, has_parts; /* What its restores gave, on any rank. */
    uint64_t step, id;
    void *parts; /* This rank's, as a tree of hashes. */
    size_t part_count;
};

/* How a restore stands to the series, which is the same on all ranks. */
struct series_relation {
    bool has_parts, wants_info;
    bool continues; /* It asks for nothing again. */
    bool mixes;     /* From another save, it would leave the caller with some of each, unawares. */
};

/* Collective. */
int series_relate(const struct series *series, const struct ranks *ranks,
                  const struct placement *parts, size_t count, bool wants_info,
                  struct series_relation *relation);
/* Adds a restore from the series' save. */
int series_add(struct series *series, const struct placement *parts, size_t count, bool has_parts);
void series_end(struct series *series);

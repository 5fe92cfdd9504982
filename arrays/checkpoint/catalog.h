/* Tells the ranks what they need of a manifest that only rank 0 holds. It goes by a buffer at a
 * time, and each rank keeps only its own share. Both calls are collective, and a failure in them
 * may be one rank's alone. Sentences here do not name the file. */

#pragma once

#include "arrays/checkpoint/overlaps.h"
#include "arrays/checkpoint/ranks.h"

/* Finds what this rank's parts share with the blocks, in the file's order. `manifest` is NULL but
 * on rank 0. */
int catalog_find_overlaps(const struct ranks *ranks, const struct manifest *manifest,
                          unsigned version, const struct placement *parts, size_t count,
                          struct overlaps *overlaps);

/* Gives each other rank that `wants` it a manifest with the arrays and values of rank 0's. */
int catalog_share_contents(const struct ranks *ranks, struct manifest **manifest, bool wants);

/* The user's parts, checked, with their defaults filled in. */

#pragma once

#include "arrays/checkpoint/manifest.h"

struct placement {
    struct box slice;  /* First, so that a tree of boxes leads back to it. */
    struct box memory; /* What `data` holds, with any ghost cells. */
    const sluice_array *array;
    char *data;
    uint64_t size; /* Of the slice. */
};

/* One for each part, in one allocation that the caller frees in any case. */
int placements_create(const sluice_part *parts, size_t count, struct placement **placements);

/* Maps `wanted` from a block that is stored at `offset`. `axes` has room for the array's. */
struct mapping placement_map(const struct placement *placement, struct box wanted, struct box block,
                             uint64_t offset, struct mapping_axis *axes);

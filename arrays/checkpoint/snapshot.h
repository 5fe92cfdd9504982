/* The copy of a rank's parts that SLUICE_CHECKPOINT_SNAPSHOT takes, each where its part lies. */

#pragma once

#include "arrays/checkpoint/placement.h"

/* A buffer for the host and for each device that has had parts. Zeroed, it is empty. */
struct snapshots {
    struct snapshot *items;
    size_t count;
};

/* Copies the parts, those on a device by work on `stream`, and points them at their copies. After
 * a failure too, copies may be queued. */
int snapshots_take(struct snapshots *snapshots, struct placement *parts, size_t count,
                   hipStream_t stream);
void snapshots_free(struct snapshots *snapshots);

/* The order in which one rank takes samples, over all its epochs. It is computed, not stored, so
 * billions of rows need no memory and resuming needs no replay. */

#pragma once

#include "arrays/support/error.h"

struct order {
    sluice_loader_options options;
    sluice_loader_state state; /* At the start. */
    /* This rank's turns, of the epoch that it starts in and of the others, and this worker's. */
    uint64_t first_share, share, first_part, part;
    uint64_t length; /* This worker's turns in all. */
};

/* One sample's place. */
struct turn {
    sluice_position position;
    uint64_t left; /* In this rank's share of the epoch, itself included. */
};

/* `options` have their defaults filled in. */
int order_start(struct order *order, const sluice_loader_options *options,
                const sluice_dataset_info *dataset);

struct turn order_turn(const struct order *order, uint64_t number);
uint64_t order_sample(const struct order *order, uint64_t number);
/* Where all ranks resume, once each has had a batch of the `count` turns from `first`. */
sluice_position order_after(const struct order *order, uint64_t first, size_t count);

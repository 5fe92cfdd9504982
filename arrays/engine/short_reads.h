/* Many short reads into host memory, such as shuffled rows. Planning one costs about as much as
 * reading it from the page cache, so they are first tried on the calling thread. */

#pragma once

#include "arrays/engine/read_ring.h"
#include "arrays/plan/plan.h"

#define SHORT_READS_AT_ONCE 256

struct short_read {
    const struct sluice_source *source;
    uint64_t offset, size;
    char *memory;
};

bool short_read_suits(const struct sluice_source *source, uint64_t size);

/* Reorders the reads, and adds to `rest` each that it has not made, for whatever reason. `ring` is
 * SHORT_READS_AT_ONCE deep. Without one, it takes only what is cached. */
int short_reads_try(struct read_ring *ring, struct short_read *reads, size_t count,
                    const atomic_bool *cancelled, struct plan *rest);

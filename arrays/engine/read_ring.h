/* A ring that belongs to one thread, for small reads into host memory that it would only wait for.
 * Handing those to the scheduler and back costs more than a cached read does. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring_read {
    int fd;
    uint32_t size; /* With 0 it is passed over. */
    uint64_t offset;
    char *bytes;
    uint32_t moved; /* Starts at 0, and stays so after a failure. */
};

/* NULL, which the others take, where io_uring is refused or not wanted, or rings are many. So is
 * one that `replaces_scheduler`, if the scheduler is set to time reads out or to make them direct.
 */
struct read_ring *read_ring_create(unsigned depth, bool replaces_scheduler);
void read_ring_free(struct read_ring *ring);

/* Makes up to `depth` reads at the same time, as far as it can. The caller sees to the rest.
 * False if it has tried none. */
bool read_ring_run(struct read_ring *ring, struct ring_read *reads, size_t count);

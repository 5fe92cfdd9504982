/* Turns queued requests into entries of one ring, and its completions into their outcomes. It
 * belongs to the thread that owns the ring. */

#pragma once

#include "sched/flows.h"
#include "sched/pacing.h"
#include "sched/ring.h"

#define RING_IO_VECTORS 1024

struct ring_io {
    struct ring ring;
    struct pacing *pacing;
    struct flows flows;
    struct flows unaligned;  /* Reads that need a bounce buffer. */
    struct io_list for_pool; /* What the ring cannot do. The owner takes these. */
    struct io_list finished; /* For `done_together`, all of one owner. */
    atomic_uint load;        /* Raised by whoever brings a request, and lowered as it leaves. */
    unsigned in_flight;
    uint64_t poll_until;
    unsigned spinning; /* In flight, and to be polled for. */

    char *bounces;         /* Mapped at first need. */
    uint64_t free_bounces; /* A bit for each. */

    /* For merged requests, until the kernel has taken their entries. */
    struct iovec vectors[RING_IO_VECTORS];
    unsigned vectors_used;
    /* Good for one round of starts, during which no request's file can go away. */
    const struct io_file *sized_file;
    uint64_t file_size;
};

/* All but the ring itself. */
void ring_io_init(struct ring_io *io, struct pacing *pacing, unsigned depth);
void ring_io_destroy(struct ring_io *io);

void ring_io_add(struct ring_io *io, struct io_request *request);
/* Completes the queued requests that were cancelled. */
void ring_io_sweep(struct ring_io *io);
/* Prepares entries. Returns whether it stopped early, to have those submitted first. */
bool ring_io_start(struct ring_io *io);
void ring_io_complete(struct ring_io *io, struct io_request *request, int result);
/* Reports the requests that the calls above have finished and held back. */
void ring_io_deliver(struct ring_io *io);

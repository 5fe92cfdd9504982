/* Counters behind hipFileGetStats. Any thread may record, a HIP callback too; nothing here
 * allocates, calls HIP or holds a lock for more than a moment. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of something to be timed: the time, or 0 when nothing is being collected. */
uint64_t stats_begin(void);

enum stats_call {
    STATS_FILE_REGISTER,
    STATS_FILE_DEREGISTER,
    STATS_BUFFER_REGISTER,
    STATS_BUFFER_DEREGISTER,
    STATS_BATCH_SETUP,
    STATS_BATCH_CANCEL,
    STATS_BATCH_DESTROY,
};
void stats_call(enum stats_call call, bool ok);

/* A registration, or the end of one, of device memory. */
void stats_buffer_registered(int device, size_t size, bool ok);
void stats_buffer_deregistered(int device, size_t size);

struct stats_transfer {
    bool write;
    bool in_batch; /* Of either kind. */
    bool direct;   /* Some of it took the peer-to-peer path. */
    bool staged;   /* Some of it did not. */
    bool unaligned;
    int device;     /* -1 for host memory. */
    int64_t result; /* The bytes moved, or negative. */
    uint64_t start; /* From stats_begin. */
};
/* One finished or refused read or write, on any path. */
void stats_transfer(const struct stats_transfer *transfer);

struct stats_submit {
    bool ok;
    bool on_ring; /* The engine is io_uring. */
    unsigned requests;
    unsigned direct; /* Those that qualify for the peer-to-peer path. */
    uint64_t read_bytes;
    uint64_t write_bytes;
    uint64_t start;
};
/* One call that submits a batch, of either kind. */
void stats_submit(const struct stats_submit *submit);

/* Why some I/O took a slower way than it might have. */
enum slow_reason {
    SLOW_NO_IO_URING,       /* Served by blocking threads because io_uring is refused or off. */
    SLOW_PAGE_CACHE,        /* The descriptor lacks O_DIRECT. */
    SLOW_DIRECT_IO_REFUSED, /* The file system refused O_DIRECT, so the page cache served. */
    SLOW_UNALIGNED,         /* Bounced, or edges written through the page cache. */
    SLOW_NO_PEER_TO_PEER,   /* Staged, because the runtime, file or settings rule the peer-to-peer
                             * path out.
                             */
    SLOW_PEER_TO_PEER_REFUSED, /* The driver refused a chunk, which was then staged. */
    SLOW_STAGING_SHORT,        /* Smaller buffers than wanted, or a spare one past the budget. */
    SLOW_NO_WAIT_VALUES,       /* A blocking callback stood in for a gate. */
    SLOW_IN_CALL,              /* Stream I/O ran inside the call: no copy kernel for this buffer. */
    SLOW_REASON_COUNT
};
/* Counts it, and logs the first of each reason. */
void stats_slow(enum slow_reason reason);

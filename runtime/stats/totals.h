/* The raw counters, which stats.c records and stats_report.c turns into figures. */

#pragma once

#include <hipfile.h>

#include "runtime/stats/stats.h"

#define STATS_CALL_COUNT (STATS_BATCH_DESTROY + 1)
#define STATS_BUCKETS 32

struct flow {
    hipFileOpCounter_t ops;
    uint64_t bytes;
    uint64_t ns;
    uint64_t busy_ns; /* Overlaps count once. Only a snapshot has it. */
};

struct device_totals {
    struct device_flow {
        struct flow flow;
        uint64_t direct;
        uint64_t staged;
        uint64_t unaligned;
    } way[2];
    hipFileOpCounter_t registrations;
    uint64_t deregistrations;
};

/* Nothing but uint64_t, so that it can be summed word by word. Pairs are read, then write. */
struct totals {
    struct flow all[2];
    struct flow batched[2];
    hipFileOpCounter_t batched_staged;
    uint64_t slow[SLOW_REASON_COUNT];
    hipFileOpCounter_t calls[STATS_CALL_COUNT];

    hipFileOpCounter_t submits;
    hipFileOpCounter_t submits_on_ring;
    hipFileOpCounter_t submits_direct;
    hipFileOpCounter_t submits_mixed;
    hipFileOpCounter_t enqueued;
    hipFileOpCounter_t enqueued_staged;
    uint64_t submit_ns;

    uint64_t sizes[2][STATS_BUCKETS];
    struct device_totals devices[HIPFILE_MAX_GPUS];
};

struct snapshot {
    struct totals totals;
    uint64_t last_batch_bytes[2];
    uint64_t registered_bytes[HIPFILE_MAX_GPUS];
    uint64_t elapsed_ns; /* Since the library was loaded, or the last reset. */
};

/* Each counter is exact, but those of I/O that ends meanwhile may be caught half added. */
void stats_snapshot(struct snapshot *snapshot);

const char *stats_slow_text(enum slow_reason reason);

/* What the benchmark measures: its rows, their contenders and their targets. */

#pragma once

#include "tools/bench/job.h"

#define MOST_CONTENDERS 4
#define MOST_TARGETS 4

struct contender {
    const char *name;
    const struct method *method;
    struct work work;
    const struct method *load; /* Repeats a read of the whole file on another thread meanwhile. */
};

enum metric {
    SPEED, /* At least the goal; against the faster, if there are two. */
    TIME,  /* Per byte, or per call. At most the goal; against the slower, if there are two. */
    CPU,   /* The process's CPU time per byte. At most the goal. */
    P50,   /* Latencies, at most the goal. */
    P99
};

/* `subject` and `against` name contenders. */
struct target {
    enum metric metric;
    const char *subject;
    const char *against[2];
    double goal;  /* 0: the ratio is only reported. */
    double floor; /* A lower bar that a release must pass even if it misses the goal, or 0. */
};

enum row_kind {
    ROW_RACE,
    ROW_GROWTH, /* Each contender is set up for its turn only, so that the other's is not there. */
    ROW_LOADER, /* The contenders are both, I/O and compute, and the last is calibrated. */
    ROW_QUEUE_MEMORY,
    ROW_IDLE
};

struct row {
    const char *name;
    const char *title;
    enum row_kind kind;
    struct contender contenders[MOST_CONTENDERS];
    struct target targets[MOST_TARGETS];
    const struct method *peer; /* How a peer does the first contender's work, or NULL. */
    double over_peer;          /* The target for the speed over the peer's, if more than 1. */
    const char *variable;      /* Set to 1 in the row's process, or NULL. */
    bool counts_threads;       /* The library must do this work without blocking threads. */
};

extern const struct row rows[];
extern const size_t row_count;

/* The load of a contender that has one. */
extern const struct work load_work;

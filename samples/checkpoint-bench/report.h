/* The times of a run, and its tables. */

#pragma once

#include "checkpoint-bench/way.h"

#define MOST_ROUNDS 99

enum job {
    SAVE,
    RESTORE,
    RESPLIT,
    JOBS
};

/* Seconds until the slowest rank is done, for each round. */
struct times {
    double of[MOST_ROUNDS];
};

struct entrant {
    const struct way *way;
    struct times jobs[JOBS];
    bool dropped[JOBS]; /* Far behind the other peers in the warm-up, which is all that it has.
                         */
};

struct results {
    int rounds;
    size_t count;
    struct entrant *entrants; /* Sluice is the first. */
    struct times pause, copy;
    /* The most bytes that any rank took beyond its arrays and its snapshot. */
    double memory, budget;
};

void report(const struct results *results, const struct mesh *mesh, const struct mesh *turned);

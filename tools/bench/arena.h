/* Everything that one row needs in its own process: libraries, buffers and contenders. */

#pragma once

#include "tools/bench/memory.h"
#include "tools/bench/result.h"

/* What is measured in each turn. */
enum sample {
    SAMPLE_SECONDS,
    SAMPLE_CPU_SECONDS,
    SAMPLE_STOLEN_SECONDS,
    SAMPLE_P50,
    SAMPLE_P99,
    SAMPLE_COUNT
};

/* A library with its driver open. Its contenders share its staging, and so its account. */
struct session {
    struct library library;
    bool open;
    struct account account;
};

struct entrant {
    struct score *score;
    struct job job;
    struct job load; /* Unused if its method is NULL. */
    struct account own_account, *account;
    const struct entrant *twin; /* The same contender in the earlier library, or NULL. */
    double threads_started;     /* Blocking threads, if the row counts them. */
    double samples[SAMPLE_COUNT][MOST_ROUNDS];
};

struct arena {
    struct bench *bench;
    struct row_result *result;
    struct session subject, before, peer;
    char *buffers[2]; /* In device memory, and in the host's. */
    size_t capacity;
    unsigned entrant_count;
    struct entrant entrants[MOST_SCORES];
};

/* Allocates and touches the buffers before any library is loaded, so no account includes them. */
bool arena_open(struct arena *arena, bool with_peer, struct problem *problem);
void arena_close(struct arena *arena);

/* These three fail the row only for a fault. A contender that this machine or another library
 * cannot serve is withdrawn instead, and is skipped from then on. */
bool entrant_open(struct arena *arena, struct entrant *entrant, struct problem *problem);
/* One timed and verified run, recorded as `round`. */
bool entrant_turn(struct arena *arena, struct entrant *entrant, unsigned round,
                  struct problem *problem);
/* Deals with the failure that `job` has met. */
bool entrant_failed(struct arena *arena, struct entrant *entrant, const struct job *job,
                    struct problem *problem);
void entrant_close(struct entrant *entrant);

/* The subject's staging in bytes, or NAN if it does not say. */
double arena_staging_held(const struct arena *arena);

uint64_t process_cpu_ns(void);

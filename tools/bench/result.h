/* What a run found. It is plain data in memory shared with each row's process. A figure that was
 * not measured is NAN. */

#pragma once

#include "tools/bench/rows.h"
#include "tools/common/hip.h"

#define MOST_ROUNDS 100
/* The fewest rounds that give a median an interval of 95% confidence. */
#define DECISIVE_ROUNDS 6
#define PEER_NAME_MAX 16
/* Each contender may have a twin in the earlier library, and the peer is one more. */
#define MOST_SCORES (2 * MOST_CONTENDERS + 1)
/* Each target, and again against a twin; a speed for each twin and the peer; threads and memory. */
#define MOST_FIGURES (2 * MOST_TARGETS + MOST_CONTENDERS + 1 + 4)

/* One contender's medians over the rounds. */
struct score {
    char name[32];
    bool available;
    struct problem remark; /* Why not; or how it departed from the row's work. */
    bool timed;            /* The fields below are set. */
    double requests, request_bytes;
    double seconds, bytes_per_second, requests_per_second;
    double cpu_seconds_per_gib;
    double stolen_percent;
    double p50_ns, p99_ns;
    double peak_bytes;
};

enum unit {
    UNIT_RATIO,
    UNIT_BYTES,
    UNIT_CPU_PERCENT,
    UNIT_COUNT
};

/* A number that may have a target. */
struct figure {
    char name[64];
    enum unit unit;
    double median, lowest, highest;
    double from, to; /* The true median lies between them with 95% confidence. NAN if unknown. */
    bool at_most;
    double goal, floor;
    bool memory_bound; /* One of the two that every row has. */
};

struct row_result {
    const struct row *row;
    bool failed;
    bool explained; /* Its process named the failure, rather than dying or hanging. */
    struct problem problem;
    unsigned rounds; /* Timed so far. */
    unsigned score_count, figure_count;
    struct score scores[MOST_SCORES];
    struct figure figures[MOST_FIGURES];
};

struct bench {
    const char *library; /* NULL for Sluice. */
    const char *before;  /* An earlier build to compare with, or NULL. */
    const char *peer;    /* NULL for none. */
    const char *peer_prefix;
    char peer_name[PEER_NAME_MAX + 1];
    unsigned rounds;  /* The fewest that a row gets. */
    unsigned seconds; /* For this long, a row with an undecided target gets more. */
    bool quick;

    struct runtime runtime;
    struct scratch scratch;
    unsigned edition; /* Of the pattern. No two runs write the same one. */
    char library_path[PATH_MAX], before_path[PATH_MAX], peer_path[PATH_MAX];
    char engine[16]; /* "" if the library does not say. */
    double staging_budget;
    char kernel[128];
    unsigned cpus;
    unsigned note_count;
    struct problem notes[8];

    size_t result_count;
    struct row_result results[];
};

enum verdict {
    HELD,
    MISSED,
    UNDECIDED,
    NO_TARGET,
    NOT_AVAILABLE
};

/* Against `bar`, which is the figure's goal or its floor. */
enum verdict figure_verdict(const struct figure *figure, double bar);
const char *verdict_name(enum verdict verdict);

/* Adds a figure with no target, from one value for each round. Reorders `values`. */
struct figure *figure_add(struct row_result *result, const char *name, enum unit unit,
                          double *values, size_t count);
/* Adds a figure with no target, from a value that is counted and has no noise. */
struct figure *figure_add_exact(struct row_result *result, const char *name, enum unit unit,
                                double value);

/* Whether a row whose timed rounds began at `started` is to have another. */
bool row_wants_round(const struct bench *bench, const struct row_result *result, uint64_t started);

/* Sorts `values`. Any NAN, or no value, gives NAN. */
double median_of(double *values, size_t count);

/* Each goal counts once, and each of the memory bounds once for the whole run. */
struct tally {
    unsigned verdicts[NOT_AVAILABLE + 1];
    unsigned failed_rows;
    /* The row's figures that came nearest to the memory bounds, or NULL. */
    const struct figure *bounds[2];
    const struct row *bound_rows[2];
};

struct tally bench_tally(const struct bench *bench);

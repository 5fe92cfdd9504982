/* A test in the manner of fsx: seeded random programs, checked against a model in memory.
 *
 * A run is a series of rounds. Each round has its own seed, settings, files and buffers, so it can
 * be replayed alone, and ends with the last Close while I/O is in flight. The engine and the HIP
 * runtime's features come from the environment. */

#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hipfile_ext.h>

struct model_options {
    const char *directory;    /* Where the files go. */
    const char *block_device; /* If set, it is overwritten in place of files. It needs 64 MiB. */
    uint64_t seed;            /* Of the first round; each later round takes the next. */
    uint64_t operations;      /* The run ends with the round that reaches this many. */
    unsigned round_length;    /* Operations for each thread in a round. */
    unsigned threads;
};

struct model_summary {
    uint64_t rounds, operations, bytes, canceled;
    hipFileExtInfo_t info;
};

/* Needs a closed driver. On a mismatch or a hang it prints the seed, the last operations and the
 * command that replays the round, and ends the process with status 1. */
struct model_summary model_run(const struct model_options *options);

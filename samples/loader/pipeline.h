/* The part to copy: batches of files go to the device on several streams, and a kernel runs on
 * each while the next ones load. */

#pragma once

#include "loader/dataset.h"
#include "loader/progress.h"

/* A stream has one batch in the kernel and one reading ahead. */
#define BATCHES_PER_STREAM 2

/* Timing the halves apart shows how well they overlap. */
enum stages {
    LOAD = 1,
    COMPUTE = 2,
    LOAD_AND_COMPUTE = LOAD | COMPUTE
};

struct pipeline;

struct pipeline *pipeline_create(const struct options *options, uint64_t largest_file);
void pipeline_destroy(struct pipeline *pipeline);

/* Runs the samples through, sets each one's device_checksum, and returns the seconds it took.
 * `progress` may be NULL. A failed read ends the program. */
double pipeline_run(struct pipeline *pipeline, struct sample **samples, size_t count,
                    enum stages stages, struct progress *progress);

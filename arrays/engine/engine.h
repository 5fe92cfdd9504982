/* Runs plans on libhipfile's scheduler and staging. Errors name the file and the array. Each call
 * takes over its plan, whatever the result. */

#pragma once

#include "arrays/engine/core.h"
#include "arrays/plan/plan.h"

#include <sys/uio.h>

/* Works on this thread and others, and returns once nothing is in flight. */
int engine_run(struct plan *plan, const atomic_bool *cancelled);

struct job_options {
    hipStream_t stream; /* Or SLUICE_NO_STREAM. The job follows the work that is now on it. */
    bool holds_stream;  /* Later work on the stream follows the job. */
    /* For streams that are not the current device's: these stand in place of `stream`. A job that
     * holds its stream has one. */
    const struct core_stream *streams;
    size_t stream_count;
    /* May be NULL. Gets the plan's result and gives the job's. It runs once, whatever happens, on a
     * thread that may block. */
    int (*finish)(void *context, int status, const atomic_bool *cancelled);
    void *context;
};

/* A job for sluice_wait, sluice_cancel and sluice_finish. With a NULL `job`, it waits. */
int engine_start(struct plan *plan, const struct job_options *options, sluice_job **job);
/* Ends a job that could not start, for `status`: frees the plan, and calls `finish`. */
int engine_abandon(struct plan *plan, const struct job_options *options, int status);

/* sluice_save, in any order with streams. `order` has no `finish`. */
int save_start(const char *path, const sluice_part *parts, size_t count,
               const sluice_save_options *options, struct job_options order, sluice_job **job);

/* The contents of a file: runs of memory, one after another. */
struct byte_runs {
    const struct iovec *runs;
    size_t count;
    /* Four bytes of the file that get a run's CRC-32 afterwards, little-endian. */
    const struct checksum_place {
        size_t run;
        uint64_t offset;
    } * places;
    size_t place_count;
};

/* The same, for those. `path` is absolute. */
int save_bytes_start(const char *path, const struct byte_runs *bytes, bool durable,
                     struct job_options order, sluice_job **job);

/* Requests of one submission that follow one another in a file run as one job. The drive gets one
 * request and one piece of memory, and the scheduler never sees the parts. Lock held throughout. */

#pragma once

#include "batch/state.h"

#define MERGED_PARTS_MAX 32

struct merged_job {
    struct batch_job whole;
    struct job_list requests; /* Open, in the file's order, and not in the pipeline. */
    /* For device memory in which the requests do not adjoin. */
    struct vector vector;
    struct part parts[MERGED_PARTS_MAX];
};

static inline struct merged_job *merged_job_of(struct batch_job *job)
{
    return CONTAINER_OF(job, struct merged_job, whole);
}

/* Takes the first of the open `jobs` off the list, or it and its neighbours as a merged job. */
struct batch_job *merge_next(struct batch *batch, struct job_list *jobs);

/* For one that has ended. Whether its failure may be only that of some of its requests. */
bool merged_job_is_to_be_split(const struct merged_job *merged);
/* Gives one of its requests that request's share of the result. */
void merged_job_settle(const struct merged_job *merged, struct transfer *request);

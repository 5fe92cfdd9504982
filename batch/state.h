/* A batch: a pipeline whose jobs end in events. batch.c serves the user's calls, and progress.c
 * does what happens between them. */

#pragma once

#include "base/task_pool.h"
#include "runtime/transfer/pipeline.h"

struct batch_job {
    struct job job;
    hipFileHandle_t handle;
    void *cookie;
    bool is_merged;              /* It is the `whole` of a merged job, and has no event. */
    uint64_t deadline;           /* 0 for none. */
    TAILQ_ENTRY(batch_job) link; /* In `unreported`, a merged job, or a list of unused ones. */
};

TAILQ_HEAD(job_list, batch_job);

struct batch {
    /* Fixed. */
    struct handle_slot *slot;
    unsigned capacity;

    struct pipeline pipeline; /* Its lock guards the rest. */
    bool destroyed;
    bool lingering; /* Its task has a reference to it and the driver, for reads that were given up.
                     */

    /* Events wait in a ring with room for every request. */
    hipFileIOEvents_t *events;
    unsigned first_event;
    unsigned event_count;
    unsigned pending; /* Requests that have no event yet. */
    int event_fd;
    bool event_fd_raised;

    pthread_cond_t changed;
    unsigned wake_at;     /* The fewest events that a sleeper wants; UINT_MAX with no sleeper. */
    unsigned copiers;     /* Sleepers that would make copies rather than wait for a copy thread. */
    uint64_t copier_left; /* When the last of those did. */
    uint64_t copier_due;  /* Until then, copies are left for it to come back to. */
    struct batch_watcher {
        void (*ready)(void *context);
        void *context;
        unsigned events;
    } watcher;

    bool is_ending;             /* With the driver, so nobody will collect its events. */
    struct job_list unreported; /* Oldest first, which is also by deadline. */
    struct batch_job *next_due; /* The first of those with a deadline that has not passed. */
    struct job_list unused_jobs;
    struct job_list unused_merged_jobs;

    struct task task;
    uint64_t task_due; /* NO_DEADLINE unless it is posted. */
    unsigned task_posts;
};

void batch_release(struct batch *batch);
/* Calls `visit` on each batch, with a reference for it to release. */
void batch_visit_all(void (*visit)(void *batch, void *context), void *context);
void batch_init_progress(struct batch *batch);

static inline void batch_lock(struct batch *batch)
{
    pthread_mutex_lock(&batch->pipeline.lock);
}

static inline void batch_unlock(struct batch *batch)
{
    pthread_mutex_unlock(&batch->pipeline.lock);
}

/* Lock held. Gives the pipeline a job that is in `unreported`. */
void batch_start(struct batch *batch, struct batch_job *job);
/* Lock held. Starts the I/O, posts the task and wakes the sleepers that a change calls for. */
void batch_dispatch(struct batch *batch);
/* Lock held. Sleeps until `events` are there, none is pending, or the deadline, or less long. */
bool batch_sleep(struct batch *batch, unsigned events, uint64_t deadline);

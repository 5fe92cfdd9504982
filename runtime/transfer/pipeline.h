/* Drives transfers for the synchronous and batch paths: it shares staging among them, cuts them
 * into chunks, and has each chunk read, written and copied. Its client supplies the thread that
 * copies.
 *
 * All but the first two functions need the lock. */

#pragma once

#include <pthread.h>

#include "runtime/transfer/chunk.h"

/* Chunks beyond each job's own, which large jobs use to keep several in flight. */
#define EXTRA_CHUNKS_MAX 1024

struct pipeline;

/* One transfer. It can outlive its end, while a cancelled read is still filling staging. */
struct job {
    struct transfer transfer;
    struct pipeline *pipeline;
    unsigned binding; /* Chunks that are using the user's buffer or changing the file. */
    bool ended;
    bool stop_asked;

    struct file_queue *queue; /* NULL unless it is staged. */
    TAILQ_ENTRY(job) link;
    bool waiting;

    bool own_chunk_busy;
    struct chunk own_chunk; /* So that a job can always make progress. */
};

/* The staged jobs of one file. Files wait apart, so a stalled one holds up no other. */
struct file_queue {
    struct map_node by_file;
    TAILQ_ENTRY(file_queue) link;
    TAILQ_HEAD(, job) waiting;
    struct staging_share share;
    unsigned jobs;
    bool needs_staging;
};

/* Called with the lock held. The first two may be NULL. */
struct pipeline_client {
    /* The result is final, and the user's memory will not be touched again. */
    void (*ended)(struct job *job);
    /* The pipeline has let go of the job. */
    void (*retired)(struct job *job);
    /* After I/O has come back, on a scheduler thread. It must not block. */
    void (*changed)(struct pipeline *pipeline);
};

struct pipeline {
    pthread_mutex_t lock; /* Guards the rest, and its client's state too. */
    const struct pipeline_client *client;
    struct io_owner owner;
    struct driver *driver; /* These two are the client's to set before a job starts. */
    unsigned parallelism;

    unsigned jobs; /* Started and not yet retired. */
    size_t bytes;  /* Of those. */
    unsigned extra_chunks;
    struct io_list for_io;
    struct io_list for_copy;
    bool copying;

    struct staging_share share;
    struct map queues;
    TAILQ_HEAD(, file_queue) needing_staging;
    struct file_queue own_queue; /* For the first file, and those that none could be made for. */
    bool staging_exhausted; /* A file can get none. Nothing tells when others give some back. */
};

void pipeline_init(struct pipeline *pipeline, const struct pipeline_client *client,
                   struct io_owner owner);
void pipeline_destroy(struct pipeline *pipeline);

/* Takes a job whose transfer has its range. */
void pipeline_add(struct pipeline *pipeline, struct job *job, bool staged);
void job_fail(struct job *job, int error);
/* The same, but one whose last bytes are moving, and cannot be abandoned, keeps its real result. */
void job_stop(struct job *job, int error);

/* Hands out staging, and gives the I/O that is ready to the scheduler. */
void pipeline_submit(struct pipeline *pipeline);
/* The same, but does one chunk's I/O on this thread. */
void pipeline_run_here(struct pipeline *pipeline);

static inline bool pipeline_needs_copier(const struct pipeline *pipeline)
{
    return !pipeline->copying && !STAILQ_EMPTY(&pipeline->for_copy);
}

/* Makes one group of copies. It calls HIP, and drops the lock meanwhile. `again` says that
 * the thread has made one already, and has not been back in the user's code since. */
void pipeline_copy(struct pipeline *pipeline, bool again);

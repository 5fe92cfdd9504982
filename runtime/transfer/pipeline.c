#include "runtime/transfer/pipeline.h"

#include "runtime/driver/driver.h"
#include "runtime/transfer/copy_stream.h"
#include "sched/sched.h"

/* A smaller group of copies is mostly its launch, and a larger keeps staging from the drive. */
#define GROUP_LEAST (128 * KIB)
#define GROUP_MOST (512 * KIB)

static void on_io(struct io_request *request);
static void on_ios(struct io_list *requests);

static struct job *job_of(const struct chunk *chunk)
{
    return CONTAINER_OF(chunk->transfer, struct job, transfer);
}

static void queue_init(struct pipeline *pipeline, struct file_queue *queue)
{
    *queue = (struct file_queue){.share = {.reserve = HELD_BRIEFLY, .group = &pipeline->share}};
    TAILQ_INIT(&queue->waiting);
}

void pipeline_init(struct pipeline *pipeline, const struct pipeline_client *client,
                   struct io_owner owner)
{
    *pipeline = (struct pipeline){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .client = client,
                                  .owner = owner,
                                  .share.reserve = HELD_BY_MANY};
    STAILQ_INIT(&pipeline->for_io);
    STAILQ_INIT(&pipeline->for_copy);
    TAILQ_INIT(&pipeline->needing_staging);
    queue_init(pipeline, &pipeline->own_queue);
}

void pipeline_destroy(struct pipeline *pipeline)
{
    map_clear(&pipeline->queues, NULL);
    pthread_mutex_destroy(&pipeline->lock);
}

/* ---- Waiting for staging ---- */

static struct file_queue *queue_for(struct pipeline *pipeline, const struct file *file)
{
    struct map_node *node = map_find(&pipeline->queues, (uintptr_t)file);
    if (node)
        return CONTAINER_OF(node, struct file_queue, by_file);
    struct file_queue *own = &pipeline->own_queue;
    struct file_queue *queue = own->jobs ? freelist_take(&pipeline->driver->file_queues) : own;
    if (!queue)
        return own;
    queue_init(pipeline, queue);
    map_add(&pipeline->queues, &queue->by_file, (uintptr_t)file);
    return queue;
}

static void leave_queue(struct pipeline *pipeline, struct file_queue *queue)
{
    if (--queue->jobs)
        return;
    map_remove(&pipeline->queues, &queue->by_file);
    if (queue != &pipeline->own_queue)
        freelist_give(&pipeline->driver->file_queues, queue);
}

static void set_needs_staging(struct pipeline *pipeline, struct file_queue *queue, bool needs)
{
    if (needs && !queue->needs_staging)
        TAILQ_INSERT_TAIL(&pipeline->needing_staging, queue, link);
    else if (!needs && queue->needs_staging)
        TAILQ_REMOVE(&pipeline->needing_staging, queue, link);
    queue->needs_staging = needs;
}

static void set_waiting(struct job *job, bool waiting)
{
    struct file_queue *queue = job->queue;
    if (waiting && !job->waiting)
        TAILQ_INSERT_TAIL(&queue->waiting, job, link);
    else if (!waiting && job->waiting)
        TAILQ_REMOVE(&queue->waiting, job, link);
    job->waiting = waiting;
    set_needs_staging(job->pipeline, queue, !TAILQ_EMPTY(&queue->waiting));
}

/* ---- Chunks ---- */

static void give_back(const struct job *job, struct staging_buffer *buffer)
{
    staging_give_back(job->pipeline->driver->staging, &job->queue->share, buffer);
}

static void route(struct chunk *chunk, enum chunk_need need)
{
    struct job *job = job_of(chunk);
    struct pipeline *pipeline = job->pipeline;
    /* Cancel's sweep may be over, and would not find it queued behind a stalled file. */
    if (need == CHUNK_IO && io_is_cancelled(&chunk->request)) {
        chunk->request.error = -ECANCELED;
        need = chunk_after_io(chunk);
    }
    if (need == CHUNK_IO) {
        job->binding += !chunk_io_is_private(chunk);
        STAILQ_INSERT_TAIL(&pipeline->for_io, &chunk->request, link);
        return;
    }
    if (need == CHUNK_COPY) {
        STAILQ_INSERT_TAIL(&pipeline->for_copy, &chunk->request, link);
        return;
    }
    if (chunk->buffer)
        give_back(job, chunk->buffer);
    if (chunk == &job->own_chunk) {
        job->own_chunk_busy = false;
    } else {
        freelist_give(&pipeline->driver->chunks, chunk);
        pipeline->extra_chunks--;
    }
}

/* A write that needs several is cut at round offsets of the file, which some drives take faster. */
static struct range next_chunk(const struct job *job)
{
    const size_t limit = job->transfer.chunk_limit;
    struct range rest = chunk_rest(&job->transfer);
    if (job->transfer.op == IO_WRITE && rest.size > limit)
        rest.size = limit - rest.offset % limit;
    return chunk_cut(rest, limit);
}

/* False if the job has to wait for one of its own chunks. */
static bool plan(struct job *job, struct staging_buffer *buffer)
{
    struct pipeline *pipeline = job->pipeline;
    struct chunk *chunk = &job->own_chunk;
    if (job->own_chunk_busy) {
        chunk = pipeline->extra_chunks < EXTRA_CHUNKS_MAX ? freelist_take(&pipeline->driver->chunks)
                                                          : NULL;
        if (!chunk)
            return false;
        pipeline->extra_chunks++;
    }
    job->own_chunk_busy = true;
    chunk->request.owner = pipeline->owner;
    chunk->request.done = on_io;
    chunk->request.done_together = on_ios;
    const size_t size = chunk_cut(next_chunk(job), buffer ? buffer->size : SIZE_MAX).size;
    route(chunk, chunk_plan(chunk, &job->transfer, size, buffer, 0, false));
    return true;
}

/* ---- Jobs ---- */

static bool wants_chunk(const struct job *job)
{
    return transfer_has_more(&job->transfer) && job->transfer.chunks < job->pipeline->parallelism;
}

/* Does what the job's last change calls for, which may be to retire it. */
static void advance(struct job *job)
{
    struct pipeline *pipeline = job->pipeline;
    const struct transfer *transfer = &job->transfer;
    if (job->queue)
        set_waiting(job, wants_chunk(job));
    while (!job->queue && wants_chunk(job) && plan(job, NULL))
        continue;

    if (!job->ended && (transfer->error ? !job->binding : !transfer->chunks && !job->waiting)) {
        job->ended = true;
        if (pipeline->client->ended)
            pipeline->client->ended(job);
    }
    if (!job->ended || transfer->chunks)
        return;
    if (job->queue)
        leave_queue(pipeline, job->queue);
    pipeline->jobs--;
    pipeline->bytes -= transfer->size;
    if (pipeline->client->retired)
        pipeline->client->retired(job);
}

void pipeline_add(struct pipeline *pipeline, struct job *job, bool staged)
{
    job->pipeline = pipeline;
    job->binding = 0;
    job->ended = job->stop_asked = job->waiting = job->own_chunk_busy = false;
    job->queue = staged ? queue_for(pipeline, job->transfer.file) : NULL;
    if (staged)
        job->queue->jobs++;
    pipeline->jobs++;
    pipeline->bytes += job->transfer.size;
    advance(job);
}

void job_fail(struct job *job, int error)
{
    transfer_fail(&job->transfer, error);
    advance(job);
}

void job_stop(struct job *job, int error)
{
    job->stop_asked = true;
    if (!transfer_has_more(&job->transfer) && job->binding == job->transfer.chunks)
        atomic_store(&job->transfer.stopped, true);
    else
        job_fail(job, error);
}

/* ---- I/O ---- */

/* The job, and its file, go to the back of their queues. */
static void serve(struct job *job, struct staging_buffer *buffer)
{
    set_needs_staging(job->pipeline, job->queue, false);
    set_waiting(job, false);
    if (plan(job, buffer))
        advance(job);
    else
        give_back(job, buffer);
}

/* File by file, in turn. */
static void hand_out_staging(struct pipeline *pipeline)
{
    pipeline->staging_exhausted = false;
    for (struct file_queue *queue;
         !pipeline->staging_exhausted && (queue = TAILQ_FIRST(&pipeline->needing_staging));) {
        struct job *job = TAILQ_FIRST(&queue->waiting);
        queue->share.home = job->transfer.homes.staging;
        struct staging_buffer *buffer =
            staging_take(pipeline->driver->staging, &queue->share, chunk_footprint(next_chunk(job)),
                         !pipeline->share.held);
        if (buffer) {
            serve(job, buffer);
        } else if (queue->share.held) {
            /* It has its share, and asks again when one of its own buffers comes back. */
            set_needs_staging(pipeline, queue, false);
        } else if (pipeline->share.held) {
            pipeline->staging_exhausted = true;
        } else {
            job_fail(job, -ENOMEM);
        }
    }
}

static void after_io(struct chunk *chunk)
{
    struct job *job = job_of(chunk);
    job->binding -= !chunk_io_is_private(chunk);
    route(chunk, chunk_after_io(chunk));
    advance(job);
}

static void on_ios(struct io_list *requests)
{
    struct pipeline *pipeline = job_of(chunk_of(STAILQ_FIRST(requests)))->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    for (struct io_request *request; (request = io_list_pop(requests));)
        after_io(chunk_of(request));
    pipeline->client->changed(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
}

static void on_io(struct io_request *request)
{
    struct io_list one = STAILQ_HEAD_INITIALIZER(one);
    STAILQ_INSERT_TAIL(&one, request, link);
    on_ios(&one);
}

void pipeline_submit(struct pipeline *pipeline)
{
    hand_out_staging(pipeline);
    if (!STAILQ_EMPTY(&pipeline->for_io))
        sched_submit(pipeline->driver->sched, &pipeline->for_io);
}

void pipeline_run_here(struct pipeline *pipeline)
{
    hand_out_staging(pipeline);
    struct io_request *request = io_list_pop(&pipeline->for_io);
    if (request) {
        sched_run(pipeline->driver->sched, request);
        after_io(chunk_of(request));
    }
}

/* ---- Copies ---- */

static void after_copy(struct chunk *chunk, bool made)
{
    struct job *job = job_of(chunk);
    route(chunk, chunk_after_copy(chunk, made));
    advance(job);
}

void pipeline_copy(struct pipeline *pipeline, bool again)
{
    /* A quarter at a time, so that the first can be back with the drive while the rest is copied.
     */
    struct copy_group group = {.chunks = STAILQ_HEAD_INITIALIZER(group.chunks),
                               .enough =
                                   min_size(max_size(pipeline->bytes / 4, GROUP_LEAST), GROUP_MOST),
                               .follows = again};
    for (struct chunk *chunk; (chunk = chunk_of(STAILQ_FIRST(&pipeline->for_copy))) &&
                              copy_group_has_room(&group, chunk);) {
        STAILQ_REMOVE_HEAD(&pipeline->for_copy, link);
        if (chunk_wants_copy(chunk)) {
            job_of(chunk)->binding++;
            copy_group_add(&group, chunk);
        } else {
            after_copy(chunk, false);
        }
    }
    if (!group.count)
        return;
    struct driver *driver = pipeline->driver;
    pipeline->copying = true;
    pthread_mutex_unlock(&pipeline->lock);
    const int status = copy_group_run(driver, &group);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->copying = false;

    for (struct chunk *chunk; (chunk = chunk_of(io_list_pop(&group.chunks)));) {
        job_of(chunk)->binding--;
        if (status)
            transfer_fail(chunk->transfer, status);
        after_copy(chunk, !status);
    }
}

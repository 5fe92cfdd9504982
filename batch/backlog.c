#include "base/alloc.h"
#include "batch/state.h"
#include "runtime/driver.h"

/* Past this many pieces, a batch of many files leaves the last few to others. */
#define PIECES_ASSURED 16
#define PIECES_LEFT 2

static struct backlog *backlog_for(struct batch *batch, const struct file *file)
{
    struct map_node *node = map_find(&batch->backlogs, (uintptr_t)file);
    if (node)
        return CONTAINER_OF(node, struct backlog, by_file);

    struct backlog *backlog = TAILQ_FIRST(&batch->unused_backlogs);
    if (backlog)
        TAILQ_REMOVE(&batch->unused_backlogs, backlog, link);
    else
        backlog = mem_alloc_small(sizeof *backlog);
    if (!backlog)
        return &batch->shared_backlog;
    TAILQ_INIT(&backlog->waiting);
    map_add(&batch->backlogs, &backlog->by_file, (uintptr_t)file);
    return backlog;
}

void backlog_join(struct job *job)
{
    job->backlog = backlog_for(job->batch, job->transfer.file);
    job->backlog->jobs++;
}

void backlog_leave(struct job *job)
{
    struct batch *batch = job->batch;
    struct backlog *backlog = job->backlog;
    job->backlog = NULL;
    if (--backlog->jobs || backlog == &batch->shared_backlog)
        return;
    map_remove(&batch->backlogs, &backlog->by_file);
    TAILQ_INSERT_HEAD(&batch->unused_backlogs, backlog, link);
}

static void set_hungry(struct batch *batch, struct backlog *backlog, bool hungry)
{
    if (hungry && !backlog->is_hungry)
        TAILQ_INSERT_TAIL(&batch->hungry, backlog, link);
    else if (!hungry && backlog->is_hungry)
        TAILQ_REMOVE(&batch->hungry, backlog, link);
    backlog->is_hungry = hungry;
}

static void set_waiting(struct job *job, bool waiting)
{
    struct backlog *backlog = job->backlog;
    if (waiting && !job->waiting)
        TAILQ_INSERT_TAIL(&backlog->waiting, job, waiting_link);
    else if (!waiting && job->waiting)
        TAILQ_REMOVE(&backlog->waiting, job, waiting_link);
    job->waiting = waiting;
    set_hungry(job->batch, backlog, !TAILQ_EMPTY(&backlog->waiting));
}

void backlog_update(struct job *job)
{
    const struct transfer *transfer = &job->transfer;
    set_waiting(job, transfer_has_more(transfer) && transfer->chunks < transfer_parallelism());
}

void backlog_give_back(struct job *job, struct piece *piece)
{
    struct batch *batch = job->batch;
    staging_give_back(batch->driver->staging, piece);
    job->backlog->pieces--;
    batch->pieces--;
    batch->starved = false;
}

static struct piece *take_piece(struct batch *batch, const struct job *job)
{
    struct staging *staging = batch->driver->staging;
    const size_t wanted = chunk_wanted(&job->transfer);
    if (job->backlog->pieces)
        return staging_take_more(staging, wanted, job->backlog->pieces);
    if (batch->pieces >= PIECES_ASSURED)
        return staging_take_more(staging, wanted, PIECES_LEFT);
    return staging_take_first(staging, wanted, !batch->pieces);
}

void backlog_feed(struct batch *batch)
{
    batch->starved = false;
    for (struct backlog *backlog; !batch->starved && (backlog = TAILQ_FIRST(&batch->hungry));) {
        struct job *job = TAILQ_FIRST(&backlog->waiting);
        struct piece *piece = take_piece(batch, job);
        if (piece) {
            backlog->pieces++;
            batch->pieces++;
            /* Both the job and its file go to the back of their queues. */
            set_hungry(batch, backlog, false);
            set_waiting(job, false);
            if (job_plan(job, piece))
                backlog_update(job);
            else
                backlog_give_back(job, piece);
        } else if (backlog->pieces) {
            /* It has its share, and is hungry again when one of its own pieces comes back. */
            set_hungry(batch, backlog, false);
        } else if (batch->pieces) {
            batch->starved = true;
        } else {
            job_fail(job, -ENOMEM);
        }
    }
}

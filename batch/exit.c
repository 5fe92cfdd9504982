#include "batch/exit.h"

#include <unistd.h>

#include "batch/state.h"
#include "runtime/driver/exit.h"
#include "runtime/driver/lost_writes.h"
#include "runtime/driver/patience.h"

#define LOOK_EVERY_US 1000

static bool is_write(const struct batch_job *job)
{
    return job->job.transfer.op == IO_WRITE;
}

static void stop_all_but_writes(void *object, void *unused)
{
    (void)unused;
    struct batch *batch = object;
    batch_lock(batch);
    batch->is_ending = true;
    for (struct batch_job *job = TAILQ_FIRST(&batch->unreported), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (is_write(job) && !(exit_has_begun() && exit_is_on_stack(job->job.transfer.base)))
            continue;
        lost_write(&job->job.transfer, LOST_BUFFER);
        job_stop(&job->job, -ECANCELED);
    }
    batch_dispatch(batch);
    batch_unlock(batch);
    batch_release(batch);
}

/* A number that changes as any chunk of a write ends, and is 0 once no write is left. */
static void add_work_left(void *object, void *left)
{
    struct batch *batch = object;
    batch_lock(batch);
    const struct batch_job *job;
    TAILQ_FOREACH (job, &batch->unreported, link) {
        const struct transfer *transfer = &job->job.transfer;
        if (is_write(job))
            *(uint64_t *)left += 1 + transfer->chunks + 2 * (transfer->size - transfer->planned);
    }
    batch_unlock(batch);
    batch_release(batch);
}

static void name_unwritten(void *object, void *unused)
{
    (void)unused;
    struct batch *batch = object;
    batch_lock(batch);
    const struct batch_job *job;
    TAILQ_FOREACH (job, &batch->unreported, link)
        lost_write(&job->job.transfer, LOST_PATIENCE);
    batch_unlock(batch);
    batch_release(batch);
}

static uint64_t work_left(void)
{
    uint64_t left = 0;
    batch_visit_all(add_work_left, &left);
    return left;
}

void batch_finish_writes(void)
{
    batch_visit_all(stop_all_but_writes, NULL);
    for (uint64_t left = work_left(); left && now_ns() < patience_deadline(true);) {
        const uint64_t before = left;
        (void)usleep(LOOK_EVERY_US);
        if ((left = work_left()) != before)
            patience_renew();
    }
    batch_visit_all(name_unwritten, NULL);
}

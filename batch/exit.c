#include "batch/exit.h"

#include "batch/state.h"
#include "runtime/driver/exit.h"
#include "runtime/driver/lost_writes.h"
#include "runtime/driver/patience.h"

static bool is_write(const struct batch_job *job)
{
    return job->job.transfer.op == IO_WRITE;
}

static void stop_all_but_writes(void *object, void *unused)
{
    (void)unused;
    struct batch *batch = object;
    batch_lock(batch);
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

static bool has_writes(const struct batch *batch)
{
    const struct batch_job *job = TAILQ_FIRST(&batch->unreported);
    while (job && !is_write(job))
        job = TAILQ_NEXT(job, link);
    return job;
}

static void await_writes(void *object, void *unused)
{
    (void)unused;
    struct batch *batch = object;
    batch_lock(batch);
    for (bool in_time = true; in_time && has_writes(batch);) {
        const unsigned pending = batch->pending;
        in_time = batch_sleep(batch, batch->event_count + 1, patience_deadline(true));
        if (batch->pending < pending)
            patience_renew();
    }
    const struct batch_job *job;
    TAILQ_FOREACH (job, &batch->unreported, link)
        lost_write(&job->job.transfer, LOST_PATIENCE);
    batch_unlock(batch);
    batch_release(batch);
}

void batch_finish_writes(void)
{
    batch_visit_all(stop_all_but_writes, NULL);
    batch_visit_all(await_writes, NULL);
}

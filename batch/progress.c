#include <limits.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "batch/merge.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "runtime/driver/lost_writes.h"
#include "sched/sched.h"

#define STAGING_RETRY_NS (10 * NS_PER_MS)
/* Not an errno, so that a file system's own ETIMEDOUT stays a failure. */
#define TIMED_OUT (-hipFileIOMaxError)

static struct batch *batch_of(struct pipeline *pipeline)
{
    return CONTAINER_OF(pipeline, struct batch, pipeline);
}

void batch_start(struct batch *batch, struct batch_job *job)
{
    /* Only a read into staging can be abandoned on time. */
    const struct transfer *transfer = &job->job.transfer;
    pipeline_add(&batch->pipeline, &job->job,
                 transfer_is_on_device(transfer) || (job->deadline && transfer->op == IO_READ));
}

static void report(struct batch *batch, struct batch_job *ours)
{
    struct job *job = &ours->job;
    const bool timed_out = job->transfer.error == TIMED_OUT;
    if (timed_out) {
        fail(ETIMEDOUT,
             "A request for %zu bytes at file offset %lld passed HIPFILE_BATCH_TIMEOUT_MS",
             job->transfer.size, (long long)job->transfer.offset);
        job->transfer.error = -ECANCELED;
    }
    hipFileIOEvents_t event = transfer_event(ours->cookie, transfer_finish(&job->transfer));
    if (job->transfer.error == -ECANCELED)
        event = (hipFileIOEvents_t){ours->cookie, timed_out ? hipFileTimeout : hipFileCanceled, 0};
    if ((timed_out || event.status == hipFileFailed) && (batch->is_ending || exit_has_begun()))
        lost_write(&job->transfer, error_text(timed_out ? ETIMEDOUT : -job->transfer.error));

    batch->events[(batch->first_event + batch->event_count++) % batch->capacity] = event;
    batch->pending--;
}

static void recycle(struct batch *batch, struct batch_job *job)
{
    transfer_close(&job->job.transfer);
    TAILQ_INSERT_HEAD(job->is_merged ? &batch->unused_merged_jobs : &batch->unused_jobs, job, link);
}

/* After a failure its requests go again by themselves, and so get their own outcomes. */
static void end_merged(struct batch *batch, struct merged_job *merged)
{
    const uint64_t deadline = merged->whole.deadline;
    const bool splits = merged_job_is_to_be_split(merged) && (!deadline || now_ns() < deadline);
    struct batch_job *before = &merged->whole;
    for (struct batch_job *job; (job = TAILQ_FIRST(&merged->requests));) {
        TAILQ_REMOVE(&merged->requests, job, link);
        if (splits) {
            job->deadline = deadline;
            TAILQ_INSERT_AFTER(&batch->unreported, before, job, link);
            batch_start(batch, job);
            before = job;
        } else {
            merged_job_settle(merged, &job->job.transfer);
            report(batch, job);
            recycle(batch, job);
        }
    }
}

static void on_end(struct job *job)
{
    struct batch *batch = batch_of(job->pipeline);
    struct batch_job *ours = CONTAINER_OF(job, struct batch_job, job);
    if (ours->is_merged)
        end_merged(batch, merged_job_of(ours));
    else
        report(batch, ours);
    if (batch->next_due == ours)
        batch->next_due = TAILQ_NEXT(ours, link);
    TAILQ_REMOVE(&batch->unreported, ours, link);
}

static void on_retirement(struct job *job)
{
    recycle(batch_of(job->pipeline), CONTAINER_OF(job, struct batch_job, job));
}

static void on_change(struct pipeline *pipeline)
{
    batch_dispatch(batch_of(pipeline));
}

static bool expire(struct batch *batch)
{
    bool any = false;
    const uint64_t now = now_ns();
    for (struct batch_job *job; (job = batch->next_due) && job->deadline <= now; any = true) {
        batch->next_due = TAILQ_NEXT(job, link);
        job_fail(&job->job, TIMED_OUT);
    }
    return any;
}

static void run_task(struct task *task)
{
    struct batch *batch = CONTAINER_OF(task, struct batch, task);
    batch_lock(batch);
    struct driver *driver = batch->pipeline.driver;
    batch->task_due = NO_DEADLINE;
    if (expire(batch)) {
        batch_dispatch(batch);
        batch_unlock(batch);
        sched_sweep(driver->sched);
        batch_lock(batch);
    }
    if (pipeline_needs_copier(&batch->pipeline))
        pipeline_copy(&batch->pipeline, false);
    const bool last = !--batch->task_posts && batch->lingering && !batch->pipeline.jobs;
    batch->lingering &= !last;
    batch_dispatch(batch);
    batch_unlock(batch);
    if (last) {
        batch_release(batch);
        driver_release(driver);
    }
}

static uint64_t task_needed_at(const struct batch *batch)
{
    const struct pipeline *pipeline = &batch->pipeline;
    if (!pipeline->jobs)
        return batch->lingering ? 0 : NO_DEADLINE;
    /* A request must not time out for a copy that was put off. */
    if (pipeline_needs_copier(pipeline) && !batch->copiers)
        return batch->next_due ? 0 : batch->copier_due;
    const uint64_t deadline = batch->next_due ? batch->next_due->deadline : NO_DEADLINE;
    return pipeline->staging_exhausted ? min_size(deadline, now_ns() + STAGING_RETRY_NS) : deadline;
}

static void update_event_fd(struct batch *batch)
{
    eventfd_t count;
    if (batch->event_fd < 0 || batch->event_fd_raised == (batch->event_count > 0))
        return;
    batch->event_fd_raised = batch->event_count > 0;
    if (batch->event_fd_raised)
        (void)eventfd_write(batch->event_fd, 1);
    else
        (void)eventfd_read(batch->event_fd, &count);
}

void batch_dispatch(struct batch *batch)
{
    pipeline_submit(&batch->pipeline);
    const uint64_t due = task_needed_at(batch);
    if (due < batch->task_due) {
        batch->task_due = due;
        batch->task_posts += task_pool_post(batch->pipeline.driver->copy_pool, &batch->task, due);
    }
    update_event_fd(batch);
    const struct batch_watcher watcher = batch->watcher;
    if (watcher.ready && (batch->event_count >= watcher.events || !batch->pending)) {
        batch->watcher.ready = NULL;
        watcher.ready(watcher.context);
    }
    if (batch->wake_at != UINT_MAX &&
        (batch->event_count >= batch->wake_at || !batch->pending ||
         (batch->copiers && pipeline_needs_copier(&batch->pipeline)))) {
        batch->wake_at = UINT_MAX;
        pthread_cond_broadcast(&batch->changed);
    }
}

bool batch_sleep(struct batch *batch, unsigned events, uint64_t deadline)
{
    if (events < batch->wake_at)
        batch->wake_at = events;
    return cond_wait_until(&batch->changed, &batch->pipeline.lock, deadline);
}

void batch_init_progress(struct batch *batch)
{
    static const struct pipeline_client client = {on_end, on_retirement, on_change};
    pipeline_init(&batch->pipeline, &client, (struct io_owner){TRACE_BATCH, (uintptr_t)batch, 0});
    pthread_cond_init(&batch->changed, NULL);
    TAILQ_INIT(&batch->unreported);
    TAILQ_INIT(&batch->unused_jobs);
    TAILQ_INIT(&batch->unused_merged_jobs);
    batch->event_fd = -1;
    batch->task.run = run_task;
    batch->task_due = NO_DEADLINE;
    batch->wake_at = UINT_MAX;
}

#include "batch/batch.h"

#include <limits.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/thread.h"
#include "batch/merge.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/registry/handles.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "sched/sched.h"

/* A sleeper wants fewer than UINT_MAX events, so this one is woken only when none is pending. */
#define ALL_EVENTS (UINT_MAX - 1)

/* A caller that comes back this soon is only refilling the batch. Waking a copy thread for that
 * moment costs more than it copies, so one comes only if the caller then stays away. */
#define REFILL_NS UINT64_C(200000)
#define COPIER_GRACE_NS NS_PER_MS

static struct handle_table table = {.tag = 0x5b, .lock = PTHREAD_MUTEX_INITIALIZER};

static void free_batch(struct batch *batch)
{
    TAILQ_CONCAT(&batch->unused_jobs, &batch->unused_merged_jobs, link);
    for (struct batch_job *job = TAILQ_FIRST(&batch->unused_jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        mem_free(job);
    }
    pipeline_destroy(&batch->pipeline);
    pthread_cond_destroy(&batch->changed);
    mem_free(batch->events);
    mem_free(batch);
}

void batch_release(struct batch *batch)
{
    if (handle_release(&table, batch->slot))
        free_batch(batch);
}

static int unknown(hipFileBatchHandle_t handle)
{
    return fail(hipFileInvalidValue, "%p is not a batch: it was never set up, or is destroyed",
                handle);
}

/* ---- Setting up ---- */

static int create(hipFileBatchHandle_t *handle, unsigned capacity)
{
    if (!handle)
        return fail(hipFileInvalidValue, "The place for the batch handle is NULL");
    if (!capacity || capacity > setting(SETTING_BATCH_SIZE))
        return fail(hipFileInvalidValue,
                    "A batch holds 1 to %zu requests (HIPFILE_BATCH_SIZE), not %u",
                    setting(SETTING_BATCH_SIZE), capacity);
    struct batch *batch = mem_alloc(sizeof *batch);
    void *added = NULL;
    if (batch) {
        batch->capacity = capacity;
        batch_init_progress(batch);
        batch->events = mem_alloc_small(capacity * sizeof *batch->events);
        added = batch->events ? handle_add(&table, batch, &batch->slot) : NULL;
        if (!added)
            free_batch(batch);
    }
    if (!added)
        return fail(ENOMEM, "There is no memory for a batch of %u requests", capacity);
    *handle = added;
    return 0;
}

int batch_set_up(hipFileBatchHandle_t *handle, unsigned capacity)
{
    const int status = create(handle, capacity);
    stats_call(STATS_BATCH_SETUP, !status);
    return status;
}

/* ---- Submitting ---- */

static int check_room(const struct batch *batch, unsigned count)
{
    const unsigned used = batch->pending + batch->event_count;
    if (batch->destroyed)
        return fail(hipFileInvalidValue, "The batch has been destroyed");
    if (count > batch->capacity - used)
        return fail(hipFileBatchFull,
                    "%u requests do not fit: the batch holds %u, and %u are not yet reported",
                    count, batch->capacity, used);
    return 0;
}

static int take_jobs(struct batch *batch, unsigned count, struct job_list *jobs)
{
    batch_lock(batch);
    int status = check_room(batch, count);
    for (unsigned i = 0; !status && i < count; i++) {
        struct batch_job *job = TAILQ_FIRST(&batch->unused_jobs);
        if (job)
            TAILQ_REMOVE(&batch->unused_jobs, job, link);
        else
            job = mem_alloc_small(sizeof *job);
        if (job)
            TAILQ_INSERT_TAIL(jobs, job, link);
        else
            status = fail(ENOMEM, "There is no memory for %u requests", count);
    }
    batch_unlock(batch);
    return status;
}

/* Outside the lock, because it may ask HIP about each buffer. */
static int open_jobs(struct driver *driver, struct job_list *jobs, const hipFileIOParams_t *params,
                     struct stats_submit *submit)
{
    bool copies = setting(SETTING_BATCH_TIMEOUT_MS);
    const struct transfer *previous = NULL;
    unsigned index = 0;
    struct batch_job *job;
    TAILQ_FOREACH (job, jobs, link) {
        const int status = transfer_open_request(&job->job.transfer, &params[index], previous);
        if (status)
            return fail_within(status, "Request %u of the batch", index);
        job->handle = params[index].fh;
        job->cookie = params[index++].cookie;
        transfer_tally(&job->job.transfer, submit);
        copies |= transfer_is_on_device(&job->job.transfer);
        previous = &job->job.transfer;
    }
    return copies ? driver_start_copies(driver) : 0;
}

static void start_jobs(struct batch *batch, struct job_list *jobs)
{
    const uint64_t timeout = setting(SETTING_BATCH_TIMEOUT_MS) * NS_PER_MS;
    const uint64_t deadline = timeout ? now_ns() + timeout : 0;
    while (!TAILQ_EMPTY(jobs)) {
        struct batch_job *job = merge_next(batch, jobs);
        TAILQ_INSERT_TAIL(&batch->unreported, job, link);
        job->deadline = deadline;
        if (deadline && !batch->next_due)
            batch->next_due = job;
        batch_start(batch, job);
    }
    batch_dispatch(batch);
}

static int submit_to(struct batch *batch, struct driver *driver, unsigned count,
                     const hipFileIOParams_t *params, struct stats_submit *submit)
{
    struct job_list jobs = TAILQ_HEAD_INITIALIZER(jobs);
    int status = take_jobs(batch, count, &jobs);
    if (!status)
        status = open_jobs(driver, &jobs, params, submit);
    if (!status)
        status = driver_start_io(driver);

    batch_lock(batch);
    /* Again, because another thread may have submitted meanwhile. */
    if (!status)
        status = check_room(batch, count);
    if (!status) {
        batch->pipeline.driver = driver;
        batch->pipeline.parallelism = transfer_parallelism();
        batch->pending += count;
        start_jobs(batch, &jobs);
    }
    struct batch_job *job;
    TAILQ_FOREACH (job, &jobs, link)
        transfer_close(&job->job.transfer);
    TAILQ_CONCAT(&batch->unused_jobs, &jobs, link);
    batch_unlock(batch);

    submit->on_ring = !status && sched_rings(driver->sched);
    if (!status && !submit->on_ring)
        stats_slow(SLOW_NO_IO_URING);
    return status;
}

static int submit_checked(struct batch *batch, unsigned count, const hipFileIOParams_t *params,
                          struct stats_submit *submit)
{
    if (!params)
        return fail(hipFileInvalidValue, "The array of requests is NULL");
    if (!count)
        return 0;
    struct driver *driver = driver_enter();
    if (!driver)
        return fail(hipFileInvalidValue,
                    "The driver is closed, so no request's file is registered");
    const int status = submit_to(batch, driver, count, params, submit);
    driver_leave();
    return status;
}

int batch_submit(hipFileBatchHandle_t handle, unsigned count, const hipFileIOParams_t *params,
                 unsigned flags)
{
    (void)flags; /* None is defined, and AMD's library takes any value. */
    struct stats_submit submit = {.requests = count, .start = stats_begin()};
    struct batch *batch = handle_acquire(&table, handle);
    const int status = batch ? submit_checked(batch, count, params, &submit) : unknown(handle);
    if (batch)
        batch_release(batch);
    submit.ok = !status;
    stats_submit(&submit);
    return status;
}

/* ---- Collecting ---- */

static uint64_t deadline_after(const struct timespec *timeout)
{
    /* A century is as good as for ever, and cannot overflow. */
    if (!timeout || timeout->tv_sec > (time_t)UINT32_MAX)
        return NO_DEADLINE;
    const uint64_t span = (uint64_t)timeout->tv_sec * NS_PER_SECOND + (uint64_t)timeout->tv_nsec;
    return span ? now_ns() + span : 0;
}

/* A caller with no limit makes the copies that it waits for, which saves a hand-off each way. One
 * with a limit must not, since a busy device could keep it past that. */
static void await_events(struct batch *batch, unsigned least, uint64_t deadline)
{
    const bool copies = least && deadline == NO_DEADLINE;
    unsigned groups = 0;
    const bool refills = copies && now_ns() - batch->copier_left < REFILL_NS;
    batch->copiers += copies;
    if (!copies && batch->copier_due) {
        batch->copier_due = 0;
        batch_dispatch(batch);
    }
    for (bool in_time = deadline; in_time && batch->event_count < least && batch->pending;) {
        if (copies && pipeline_needs_copier(&batch->pipeline)) {
            pipeline_copy(&batch->pipeline, groups++ > 0);
            batch_dispatch(batch);
        } else {
            in_time = batch_sleep(batch, least, deadline);
        }
    }
    batch->copiers -= copies;
    batch->copier_left = copies ? now_ns() : 0;
    batch->copier_due = refills ? batch->copier_left + COPIER_GRACE_NS : 0;
}

static int check_collection(unsigned least, const unsigned *count, const hipFileIOEvents_t *events,
                            const struct timespec *timeout)
{
    if (!count || !events)
        return fail(hipFileInvalidValue, "The %s of events is NULL", count ? "array" : "number");
    if (least > *count)
        return fail(hipFileInvalidValue, "%u events are to be waited for, with room for only %u",
                    least, *count);
    if (timeout &&
        (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= (long)NS_PER_SECOND))
        return fail(hipFileInvalidValue, "%lld s and %ld ns is not a timeout",
                    (long long)timeout->tv_sec, timeout->tv_nsec);
    return 0;
}

int batch_get_status(hipFileBatchHandle_t handle, unsigned least, unsigned *count,
                     hipFileIOEvents_t *events, const struct timespec *timeout)
{
    const int status = check_collection(least, count, events, timeout);
    if (status)
        return status;
    struct batch *batch = handle_acquire(&table, handle);
    if (!batch)
        return unknown(handle);

    batch_lock(batch);
    await_events(batch, (unsigned)min_size(least, ALL_EVENTS), deadline_after(timeout));
    *count = (unsigned)min_size(*count, batch->event_count);
    for (unsigned i = 0; i < *count; i++) {
        events[i] = batch->events[batch->first_event];
        batch->first_event = (batch->first_event + 1) % batch->capacity;
    }
    batch->event_count -= *count;
    batch_dispatch(batch);
    batch_unlock(batch);
    batch_release(batch);
    return 0;
}

int batch_event_fd(hipFileBatchHandle_t handle, int *fd)
{
    if (!fd)
        return fail(hipFileInvalidValue, "The place for the descriptor is NULL");
    struct batch *batch = handle_acquire(&table, handle);
    if (!batch)
        return unknown(handle);

    int status = 0;
    batch_lock(batch);
    if (batch->event_fd < 0 && !batch->destroyed) {
        descriptor_begin_opening();
        batch->event_fd = descriptor_adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        descriptor_end_opening();
    }
    if (batch->destroyed)
        status = unknown(handle);
    else if (batch->event_fd < 0)
        status = fail(hipFileGetNewFDFailed, "The batch's descriptor could not be made: %s",
                      error_text(errno));
    else
        *fd = batch->event_fd;
    batch_dispatch(batch);
    batch_unlock(batch);
    batch_release(batch);
    return status;
}

void batch_watch(hipFileBatchHandle_t handle, unsigned events, void (*ready)(void *context),
                 void *context)
{
    struct batch *batch = handle_acquire(&table, handle);
    if (!batch) {
        ready(context);
        return;
    }
    batch_lock(batch);
    batch->watcher = (struct batch_watcher){ready, context, events};
    batch_dispatch(batch);
    batch_unlock(batch);
    batch_release(batch);
}

/* ---- Ending ---- */

static void cancel(struct batch *batch)
{
    batch_lock(batch);
    for (struct batch_job *job = TAILQ_FIRST(&batch->unreported), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job_stop(&job->job, -ECANCELED);
    }
    batch_dispatch(batch);
    struct driver *driver = batch->pipeline.jobs ? batch->pipeline.driver : NULL;
    if (driver)
        driver_hold(driver);
    batch_unlock(batch);
    if (driver) {
        sched_sweep(driver->sched);
        driver_release(driver);
    }
}

int batch_cancel(hipFileBatchHandle_t handle)
{
    struct batch *batch = handle_acquire(&table, handle);
    stats_call(STATS_BATCH_CANCEL, batch);
    if (!batch)
        return unknown(handle);
    cancel(batch);
    batch_release(batch);
    return 0;
}

static void await_all(struct batch *batch, uint64_t deadline)
{
    while (batch->pending && batch_sleep(batch, ALL_EVENTS, deadline))
        continue;
}

/* Takes the table's reference. */
static void destroy(void *object, void *unused)
{
    (void)unused;
    struct batch *batch = object;
    batch_lock(batch);
    batch->destroyed = true;
    descriptor_close(batch->event_fd);
    batch->event_fd = -1;
    batch_unlock(batch);
    cancel(batch);

    batch_lock(batch);
    await_all(batch, NO_DEADLINE);
    const bool lingers = batch->lingering = batch->pipeline.jobs || batch->task_posts;
    if (lingers) {
        driver_hold(batch->pipeline.driver);
        batch_dispatch(batch);
    }
    batch_unlock(batch);
    if (!lingers)
        batch_release(batch);
}

void batch_destroy(hipFileBatchHandle_t handle)
{
    /* Entered, so that a Close on another thread also waits for these buffers to be left alone. */
    const bool entered = driver_enter_or_await_close();
    struct batch *batch = handle_revoke(&table, handle);
    stats_call(STATS_BATCH_DESTROY, batch);
    if (batch)
        destroy(batch, NULL);
    if (entered)
        driver_leave();
}

static void cancel_and_wait(void *batch, void *deadline)
{
    cancel(batch);
    batch_lock(batch);
    await_all(batch, *(const uint64_t *)deadline);
    batch_unlock(batch);
    batch_release(batch);
}

void batch_visit_all(void (*visit)(void *batch, void *context), void *context)
{
    handle_visit_all(&table, visit, context);
}

void batch_cancel_all(uint64_t deadline)
{
    /* All are cancelled before any is waited for. */
    handle_visit_all(&table, cancel_and_wait, &(uint64_t){0});
    if (deadline)
        handle_visit_all(&table, cancel_and_wait, &deadline);
}

void batch_destroy_all(void)
{
    batch_cancel_all(0);
    handle_revoke_all(&table, destroy);
}

void batch_reset(void)
{
    handle_table_forget(&table);
}

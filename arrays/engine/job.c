/* A job has no thread of its own. Whenever something has happened, a thread comes to it: the caller
 * if it waits, or else a worker. It dispatches if nobody else is, then takes steps, for which it
 * calls more workers, and leaves when there is nothing to do. */

#include "arrays/engine/dispatch.h"
#include "arrays/engine/engine.h"
#include "arrays/engine/gpu.h"
#include "arrays/engine/on_stream.h"
#include "arrays/support/list.h"

#include <unistd.h>

#define QUEUED_STEPS 32
/* A step waits for its own I/O, so these are also the job's depth at the drive. */
#define LEAST_THREADS 8
#define MOST_THREADS 32

struct sluice_job {
    /* Fixed, or any thread's. */
    pid_t process;
    struct job_options options;
    atomic_bool own_cancelled;
    const atomic_bool *cancelled;
    char *path; /* For a failure that is no extent's. */
    struct task task;

    /* The dispatching thread's. */
    struct plan plan;
    struct dispatch dispatch;
    struct stream_work *on_stream;
    bool holds_driver;
    atomic_bool stream_failed;

    pthread_mutex_t lock; /* Guards the rest. It comes after a batch's, and before the pool's. */
    pthread_cond_t changed;
    unsigned references; /* The caller's, each stream's, and each posting of the task. */
    unsigned waits;      /* Streams that have yet to pass, and its start. */
    unsigned threads, most_threads;
    bool needs_dispatch, dispatching, caller_is_idle, done;
    struct failure failure;
    size_t first_step, queued_steps, running_steps;
    struct step steps[QUEUED_STEPS];
};

/* Lock held, here and down to `work`. */
static void call_thread(sluice_job *job)
{
    if (job->caller_is_idle) {
        job->caller_is_idle = false;
        pthread_cond_broadcast(&job->changed);
    } else if (job->threads < job->most_threads) {
        job->references += workers_post(&job->task);
    }
}

/* A job that has put nothing on its streams need not wait for them to be cancelled. */
static bool may_run(const sluice_job *job)
{
    return !job->done && (!job->waits || (job->own_cancelled && !job->on_stream));
}

static void wake(sluice_job *job)
{
    if (!may_run(job))
        return;
    if (!job->needs_dispatch && !job->dispatching)
        call_thread(job);
    job->needs_dispatch = true;
}

static void on_requests(void *context)
{
    sluice_job *job = context;
    pthread_mutex_lock(&job->lock);
    wake(job);
    pthread_mutex_unlock(&job->lock);
}

static bool is_stopping(sluice_job *job)
{
    if (*job->cancelled && !job->on_stream)
        failure_keep(&job->failure,
                     error_in(job->path ? job->path : "the job", FAIL(ECANCELED, "cancelled")));
    return job->failure.status;
}

static void conclude(sluice_job *job)
{
    struct failure failure = job->failure;
    pthread_mutex_unlock(&job->lock);
    failure_keep(&failure, stream_work_finish(job->on_stream, job->stream_failed));
    dispatch_free(&job->dispatch);
    plan_free(&job->plan);
    int status = failure_raise(&failure);
    if (job->options.finish)
        status = job->options.finish(job->options.context, status, job->cancelled);
    failure.status = 0;
    failure_keep(&failure, status);
    if (job->holds_driver)
        core->end_work();
    pthread_mutex_lock(&job->lock);
    job->failure = failure;
    job->done = true;
    pthread_cond_broadcast(&job->changed);
}

static void dispatch(sluice_job *job)
{
    struct step made[QUEUED_STEPS];
    struct dispatch_round round = {.steps = made,
                                   .room = QUEUED_STEPS - job->queued_steps,
                                   .steps_are_out = job->queued_steps || job->running_steps};
    const bool stopping = is_stopping(job);
    job->needs_dispatch = false;
    job->dispatching = true;
    pthread_mutex_unlock(&job->lock);

    int status = 0;
    if (stopping)
        dispatch_stop(&job->dispatch);
    else
        status = dispatch_advance(&job->dispatch, &round);
    const bool more = dispatch_has_more(&job->dispatch);
    const bool requests_out = requests_are_out(job->dispatch.requests);
    if (requests_out && !status)
        requests_watch(job->dispatch.requests, more, on_requests, job);

    pthread_mutex_lock(&job->lock);
    failure_keep(&job->failure, status);
    for (size_t i = 0; i < round.made; i++)
        job->steps[(job->first_step + job->queued_steps++) % QUEUED_STEPS] = made[i];
    job->needs_dispatch |= status || round.again;
    if (!status && !more && !requests_out && !job->queued_steps && !job->running_steps)
        conclude(job);
    job->dispatching = false;
}

static void take_step(sluice_job *job)
{
    const struct step step = job->steps[job->first_step];
    job->first_step = (job->first_step + 1) % QUEUED_STEPS;
    job->queued_steps--;
    job->running_steps++;
    const bool stopping = is_stopping(job);
    if (job->queued_steps && !stopping)
        call_thread(job);
    pthread_mutex_unlock(&job->lock);
    const int status = stopping ? 0 : step_run(&step);
    open_file_release((struct open_file *)step.file);
    pthread_mutex_lock(&job->lock);
    if (status != -ECANCELED || !is_stopping(job))
        failure_keep(&job->failure, status);
    job->running_steps--;
    job->needs_dispatch |= status || job->queued_steps <= QUEUED_STEPS / 2;
}

static void work(sluice_job *job)
{
    job->threads++;
    while (may_run(job)) {
        if (job->needs_dispatch && !job->dispatching) {
            dispatch(job);
            if (job->needs_dispatch && job->queued_steps)
                call_thread(job);
        } else if (job->queued_steps) {
            take_step(job);
        } else {
            break;
        }
    }
    job->threads--;
}

static void unlock_and_release(sluice_job *job)
{
    const bool last = !--job->references;
    pthread_mutex_unlock(&job->lock);
    if (!last)
        return;
    pthread_mutex_destroy(&job->lock);
    pthread_cond_destroy(&job->changed);
    free(job->path);
    free(job);
}

static void run_task(struct task *task)
{
    sluice_job *job = CONTAINER_OF(task, sluice_job, task);
    pthread_mutex_lock(&job->lock);
    work(job);
    unlock_and_release(job);
}

static void stream_passed(hipStream_t stream, hipError_t error, void *context)
{
    (void)stream;
    sluice_job *job = context;
    if (error)
        job->stream_failed = true;
    pthread_mutex_lock(&job->lock);
    failure_keep(&job->failure,
                 error_in(job->path ? job->path : "the job", gpu_stream_status(error)));
    job->waits--;
    wake(job);
    unlock_and_release(job);
}

/* ---- Starting ---- */

static int follow(sluice_job *job, struct core_stream stream)
{
    pthread_mutex_lock(&job->lock);
    job->waits++;
    job->references++;
    pthread_mutex_unlock(&job->lock);
    const int status =
        core_status(core->call_after(stream, stream_passed, job), "cannot use the stream");
    if (status) {
        pthread_mutex_lock(&job->lock);
        job->waits--;
        job->references--;
        pthread_mutex_unlock(&job->lock);
    }
    return status;
}

static int hold(sluice_job *job, struct core_stream stream)
{
    int status = core_status(core->enqueue(stream, 0, NULL, NULL, 0), "cannot use the stream");
    if (status)
        return status;
    status = stream_work_enqueue(&job->plan, stream, &job->on_stream);
    if (!status)
        status = follow(job, stream);
    if (status && stream_work_is_queued(job->on_stream))
        (void)core->synchronize(stream);
    return status;
}

/* Sets `*waits` if the job has to end before the call does. */
static int prepare(sluice_job *job, bool *waits)
{
    const struct job_options *options = &job->options;
    const struct core_stream lone = {options->stream, CORE_CURRENT_DEVICE};
    const struct core_stream *streams = options->streams ? options->streams : &lone;
    const size_t count = options->streams ? options->stream_count : lone.handle != SLUICE_NO_STREAM;
    int status = workers_start();
    if (!status && job->plan.count && !(status = core_begin()))
        job->holds_driver = true;
    const bool holds = options->holds_stream && count;
    if (!status && holds && plan_suits_stream(&job->plan))
        return hold(job, *streams);
    *waits |= holds;
    for (size_t i = 0; i < count && !status; i++)
        status = follow(job, streams[i]);
    return status;
}

int engine_abandon(struct plan *plan, const struct job_options *options, int status)
{
    plan_free(plan);
    return options->finish ? options->finish(options->context, status, NULL) : status;
}

static int start(struct plan *plan, const struct job_options *options, const atomic_bool *cancelled,
                 sluice_job **started)
{
    sluice_job *job = LIST_NEW(sluice_job, 1);
    if (!job)
        return engine_abandon(plan, options, FAIL_MEMORY());
    job->process = getpid();
    job->options = *options;
    job->cancelled = cancelled ? cancelled : &job->own_cancelled;
    job->task.run = run_task;
    job->plan = *plan;
    *plan = (struct plan){0};
    plan_arrange(&job->plan);
    if (job->plan.count && job->plan.extents->source)
        job->path = strdup(job->plan.extents->source->path);
    job->dispatch = (struct dispatch){.plan = &job->plan,
                                      .cancelled = job->cancelled,
                                      .place = {.known = job->plan.on_host, .device = CORE_HOST}};
    pthread_mutex_init(&job->lock, NULL);
    pthread_cond_init(&job->changed, NULL);
    job->references = job->waits = 1;
    job->most_threads = (unsigned)lesser(greater(2 * cpu_count(), LEAST_THREADS), MOST_THREADS);

    bool waits = false;
    const int status = prepare(job, &waits);
    if (!status && !waits && started) {
        *started = job;
        pthread_mutex_lock(&job->lock);
        job->waits--;
        wake(job);
        pthread_mutex_unlock(&job->lock);
        return 0;
    }
    pthread_mutex_lock(&job->lock);
    failure_keep(&job->failure, status);
    job->waits--;
    job->needs_dispatch = !job->waits;
    for (work(job); !job->done; work(job)) {
        job->caller_is_idle = true;
        pthread_cond_wait(&job->changed, &job->lock);
        job->caller_is_idle = false;
    }
    pthread_mutex_unlock(&job->lock);
    if (status || !started)
        return sluice_finish(job);
    *started = job;
    return 0;
}

int engine_start(struct plan *plan, const struct job_options *options, sluice_job **job)
{
    return start(plan, options, NULL, job);
}

int engine_run(struct plan *plan, const atomic_bool *cancelled)
{
    return start(plan, &(struct job_options){.stream = SLUICE_NO_STREAM}, cancelled, NULL);
}

/* ---- The caller's side ---- */

int sluice_wait(sluice_job *job, int timeout_ms)
{
    if (!job)
        return FAIL(EINVAL, "the job is NULL");
    if (job->process != getpid())
        return FAIL(ECHILD, "the job belongs to the parent process");
    const uint64_t deadline = deadline_in(timeout_ms);
    pthread_mutex_lock(&job->lock);
    for (bool in_time = true; !job->done && in_time;) {
        /* A load whose stream has passed has ended, for a caller who saw that. */
        const bool ended = job->on_stream && !job->waits && !job->options.finish;
        in_time = cond_wait_until(&job->changed, &job->lock, ended ? NO_DEADLINE : deadline);
    }
    const int status = job->done ? failure_raise(&job->failure) : SLUICE_PENDING;
    pthread_mutex_unlock(&job->lock);
    return status;
}

void sluice_cancel(sluice_job *job)
{
    if (!job || job->process != getpid())
        return;
    job->own_cancelled = true;
    on_requests(job);
}

int sluice_finish(sluice_job *job)
{
    if (!job)
        return 0;
    const int status = sluice_wait(job, SLUICE_FOREVER);
    /* In a child, its state is whatever another thread was making of it. */
    if (job->process == getpid()) {
        pthread_mutex_lock(&job->lock);
        unlock_and_release(job);
    }
    return status;
}

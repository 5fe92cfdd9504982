#include "runtime/transfer/sync.h"

#include "runtime/calls.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "sched/sched.h"

/* It lives on the caller's stack. */
struct sync_call {
    struct pipeline pipeline;
    pthread_cond_t changed;
};

static void on_change(struct pipeline *pipeline)
{
    pipeline_submit(pipeline);
    if (!pipeline->jobs || pipeline_needs_copier(pipeline))
        pthread_cond_signal(&CONTAINER_OF(pipeline, struct sync_call, pipeline)->changed);
}

void sync_run(struct driver *driver, struct job *job)
{
    static const struct pipeline_client client = {.changed = on_change};
    /* A hand-off costs about as much as a small read, and without threads there is no other way. */
    const bool here =
        job->transfer.size <= setting(SETTING_INLINE_KIB) * KIB || sched_start(driver->sched);
    const struct vector *vector = job->transfer.vector;
    const bool staged = vector ? vector->staged : transfer_is_on_device(&job->transfer);
    const unsigned parallelism = here ? 1 : transfer_parallelism();
    if (!here && !sched_rings(driver->sched))
        stats_slow(SLOW_NO_IO_URING);

    struct sync_call call = {.changed = PTHREAD_COND_INITIALIZER};
    struct pipeline *pipeline = &call.pipeline;
    pipeline_init(
        pipeline, &client,
        (struct io_owner){TRACE_CALL, (uintptr_t)&call, staged ? chunk_window(parallelism) : 0});
    pipeline->driver = driver;
    pipeline->parallelism = parallelism;
    pthread_mutex_lock(&pipeline->lock);
    pipeline_add(pipeline, job, staged);
    for (unsigned groups = 0; pipeline->jobs;) {
        if (here)
            pipeline_run_here(pipeline);
        else
            pipeline_submit(pipeline);
        if (pipeline_needs_copier(pipeline))
            pipeline_copy(pipeline, groups++ > 0);
        else if (!here && pipeline->jobs)
            pthread_cond_wait(&call.changed, &pipeline->lock);
    }
    pthread_mutex_unlock(&pipeline->lock);
    pthread_cond_destroy(&call.changed);
    pipeline_destroy(pipeline);
}

static ssize_t open_and_run(struct driver *driver, const struct transfer_request *request)
{
    struct job job;
    const int status = transfer_open(&job.transfer, request, NULL);
    if (status)
        return transfer_refused(request->op, status);
    if (!transfer_set_range(&job.transfer, request->size, request->file_offset,
                            request->buffer_offset))
        sync_run(driver, &job);
    transfer_close(&job.transfer);
    return transfer_finish(&job.transfer);
}

static int refuse_closed(enum io_op op)
{
    return transfer_refused(op, fail(EINVAL, "The driver is closed, so no file is registered"));
}

ssize_t sync_transfer(bool write, hipFileHandle_t handle, void *base, size_t size,
                      hoff_t file_offset, hoff_t buffer_offset)
{
    const struct transfer_request request = {
        write ? IO_WRITE : IO_READ, handle, base, size, file_offset, buffer_offset, false};
    struct driver *driver = driver_enter();
    if (!driver)
        return refuse_closed(request.op);
    const ssize_t result = open_and_run(driver, &request);
    driver_leave();
    return result;
}

static ssize_t open_and_run_vector(struct driver *driver, const struct transfer_request *request,
                                   const hipFileIOVec_t *parts, size_t count)
{
    struct job job;
    struct vector vector;
    const int status = vector_open(&vector, &job.transfer, request, parts, count);
    if (status)
        return transfer_refused(request->op, status);
    sync_run(driver, &job);
    transfer_close(&job.transfer);
    vector_close(&vector);
    return transfer_finish(&job.transfer);
}

ssize_t sync_vector(bool write, hipFileHandle_t handle, const hipFileIOVec_t *parts, size_t count,
                    hoff_t file_offset, unsigned flags)
{
    const struct transfer_request request = {
        .op = write ? IO_WRITE : IO_READ, .handle = handle, .file_offset = file_offset};
    if (flags)
        return transfer_refused(request.op,
                                fail(hipFileInvalidValue, "The flags must be 0, not %#x", flags));
    struct driver *driver = driver_enter();
    if (!driver)
        return refuse_closed(request.op);
    const ssize_t result = open_and_run_vector(driver, &request, parts, count);
    driver_leave();
    return result;
}

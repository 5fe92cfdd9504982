#include "api/private.h"

#include <string.h>

#include "api/call.h"
#include "batch/batch.h"
#include "device/device.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/registry/buffer.h"
#include "runtime/registry/file.h"
#include "runtime/stats/stats.h"
#include "runtime/transfer/copy_stream.h"
#include "sched/sched.h"
#include "stream/stream.h"

/* The public calls start the library, and libsluice may come first. */
static void start_library(const char *name)
{
    const struct api_call call = call_begin(name);
    (void)call_end(&call, 0);
}

static int generate(const struct core_generated_file *file, hipFileHandle_t *handle)
{
    return file_generate(&(struct file_generator){file->transfer, file->release, file->context},
                         file->one_at_a_time, handle);
}

static ssize_t transfer(hipFileHandle_t handle, bool write, void *bytes, size_t size, size_t enough,
                        uint64_t offset)
{
    static const atomic_bool never;
    struct file *file = file_acquire(handle);
    if (!file)
        return fail(hipFileHandleNotRegistered, "The file handle %p is not registered", handle);
    const uint64_t start = stats_begin();
    struct io_request request = {.op = write ? IO_WRITE : IO_READ,
                                 .scratch = true,
                                 .file = &file->io,
                                 .buffer = bytes,
                                 .size = size,
                                 .enough = enough,
                                 .offset = (off_t)offset,
                                 .owner = {.track = TRACE_THREAD},
                                 .cancelled = &never};
    sched_run(file->driver->sched, &request);
    file_release(file);
    const ssize_t result = request.error ? fail(-request.error, "%s", error_text(-request.error))
                                         : (ssize_t)request.moved;
    stats_transfer(&(struct stats_transfer){.write = write,
                                            .staged = true,
                                            .unaligned = request.unaligned,
                                            .device = TRANSFER_HOST,
                                            .result = result,
                                            .start = start});
    return result;
}

/* Each buffer is a borrower of its own, since threads take and return them independently. */
static int borrow(size_t wanted, struct core_buffer *buffer)
{
    struct staging_share share = {0};
    struct staging_buffer *taken = staging_take(driver_at_work()->staging, &share, wanted, true);
    if (!taken)
        return fail(ENOMEM, "There is no memory for staging");
    *buffer = (struct core_buffer){taken->memory, taken->size, taken};
    return 0;
}

static void give_back(const struct core_buffer *buffer)
{
    staging_give_back(driver_at_work()->staging, NULL, buffer->owner);
}

static int copy(int device, bool to_device, const struct core_copy *copies, size_t count)
{
    struct copy_launch launch = {.driver = driver_at_work()};
    int status = 0;
    for (const struct core_copy *each = copies; each < copies + count && !status; each++)
        status = copy_launch_add(&launch, device, to_device, each->buffer->owner, each->staged,
                                 each->device_memory, each->size);
    return copy_launch_finish(&launch, status);
}

static int locate(const void *memory, size_t size, int *device)
{
    struct memory_info info;
    const int status = buffer_resolve(memory, size, 0, true, &info);
    if (status)
        return status;
    if (size > info.room)
        return fail(hipFileInvalidValue, "%zu bytes run past the buffer %p, which has %zu", size,
                    memory, info.room);
    *device = memory_is_host(&info) ? CORE_HOST : info.device;
    return 0;
}

static int enter(struct device_scope *scope, int device)
{
    const hipError_t error = device_enter(scope, device);
    return error ? fail(hipFileDeviceNotFound, "streams and device memory need HIP: %s",
                        device_error_text(error))
                 : 0;
}

static int leave(const struct device_scope *scope, hipError_t error)
{
    device_leave(scope);
    return error ? fail(error == hipErrorOutOfMemory ? ENOMEM : EIO, "%s", device_error_text(error))
                 : 0;
}

static int enter_for_caller(struct core_scope *scope, int device)
{
    struct device_scope ours;
    _Static_assert(sizeof ours <= sizeof *scope, "a scope fits");
    const int status = enter(&ours, device);
    if (!status)
        memcpy(scope, &ours, sizeof ours);
    return status;
}

static void leave_for_caller(const struct core_scope *scope)
{
    struct device_scope ours;
    memcpy(&ours, scope, sizeof ours);
    device_leave(&ours);
}

static int current_device(int *device)
{
    struct device_scope scope;
    const int status = enter(&scope, DEVICE_CURRENT);
    if (!status)
        *device = scope.device;
    return status ? status : leave(&scope, hipSuccess);
}

static int allocate(int device, bool pinned_host, size_t size, void **memory)
{
    struct device_scope scope;
    const int status = enter(&scope, device);
    return status ? status : leave(&scope, device_allocate(pinned_host, size, memory));
}

/* It has nobody to report to, so it tries twice. */
static void deallocate(int device, bool pinned_host, void *memory)
{
    struct device_scope scope;
    for (int tries = 0; tries < 2; tries++)
        if (!enter(&scope, device) && !leave(&scope, device_deallocate(pinned_host, memory)))
            return;
}

static int create_stream(int device, hipStream_t *stream)
{
    struct device_scope scope;
    const int status = enter(&scope, device);
    return status ? status : leave(&scope, device_stream_create_plain(stream));
}

/* Also puts the handle in the form that ROCm takes. */
static int enter_stream(struct device_scope *scope, struct core_stream *stream)
{
    struct device_scope inner;
    struct stream_info info;
    stream->handle = device_stream_of(stream->handle);
    const int status = enter(scope, stream->device);
    if (status)
        return status;
    const hipError_t error = device_enter_stream(&inner, stream->handle, &info);
    if (error)
        return leave(scope, error);
    device_leave(&inner);
    device_leave(scope);
    return info.capturing ? fail(ENOTSUP, "it is capturing a graph, and this cannot be captured")
                          : enter(scope, info.device);
}

static int order_streams(struct core_stream first, struct core_stream second)
{
    struct device_scope scope;
    int device;
    int status = enter_stream(&scope, &second);
    if (status)
        return status;
    device = scope.device;
    device_leave(&scope);
    status = enter_stream(&scope, &first);
    return status ? status
                  : leave(&scope, device_order_streams(first.handle, second.handle, device));
}

static int call_after(struct core_stream stream, hipStreamCallback_t passed, void *context)
{
    struct device_scope scope;
    const int status = enter_stream(&scope, &stream);
    return status ? status : leave(&scope, device_enqueue_callback(stream.handle, passed, context));
}

static int copy_rows(struct core_stream stream, const struct core_rows *rows)
{
    struct device_scope scope;
    const int status = enter_stream(&scope, &stream);
    return status ? status
                  : leave(&scope,
                          device_enqueue_rows(stream.handle, rows->to, rows->to_stride, rows->from,
                                              rows->from_stride, rows->width, rows->count));
}

static int synchronize(struct core_stream stream)
{
    struct device_scope scope;
    const int status = enter_stream(&scope, &stream);
    return status ? status : leave(&scope, device_stream_wait(stream.handle));
}

static int enqueue(struct core_stream stream, unsigned count, const hipFileIOParams_t *params,
                   hipFileIOEvents_t *events, unsigned flags)
{
    struct device_scope scope;
    int status = enter_stream(&scope, &stream);
    if (status)
        return status;
    status = count ? stream_batch(count, params, events, flags, stream.handle) : 0;
    device_leave(&scope);
    return status;
}

const struct core *libhipfile_core(unsigned version)
{
    static const struct core core = {
        .begin_work = driver_begin_work,
        .end_work = driver_end_work,
        .adopt = file_adopt,
        .generate = generate,
        .transfer = transfer,
        .watch_batch = batch_watch,
        .borrow = borrow,
        .give_back = give_back,
        .copy = copy,
        .locate = locate,
        .enter = enter_for_caller,
        .leave = leave_for_caller,
        .current_device = current_device,
        .allocate = allocate,
        .deallocate = deallocate,
        .create_stream = create_stream,
        .order_streams = order_streams,
        .call_after = call_after,
        .copy_rows = copy_rows,
        .synchronize = synchronize,
        .enqueue = enqueue,
    };
    start_library(__func__);
    return version == CORE_VERSION ? &core : NULL;
}

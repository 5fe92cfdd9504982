#include "stream/stream.h"

#include <hipfile_ext.h>

#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "sched/sched.h"
#include "stream/enqueue.h"
#include "stream/registry.h"

#define ALL_FIXED                                                                                  \
    (HIPFILE_STREAM_FIXED_BUF_OFFSET | HIPFILE_STREAM_FIXED_FILE_OFFSET |                          \
     HIPFILE_STREAM_FIXED_FILE_SIZE)
#define BATCH_FLAGS (HIPFILE_EXT_READ_AHEAD | HIPFILE_EXT_LASTING)

/* One call that enqueues an operation. */
struct stream_call {
    hipStream_t stream;
    struct driver *driver;
    struct lane_table *lanes;
    struct op *op;
    bool entered; /* The stream's device. */
    struct device_scope scope;
    struct stream_info info;
    struct stream_promises promises;
    bool on_ring;
};

static int create_op(struct stream_call *call, unsigned count)
{
    call->lanes = lane_table_of(call->driver);
    call->op = call->lanes ? op_create(&call->lanes->ops, count) : NULL;
    if (call->op)
        return 0;
    fail(ENOMEM, "There is no memory for another stream operation");
    return -ENOMEM;
}

static int enter_stream(struct stream_call *call)
{
    const hipError_t error = device_enter_stream(&call->scope, call->stream, &call->info);
    if (error)
        return fail_hip(error, "The stream %p cannot be used", (void *)call->stream);
    call->entered = true;
    exit_note_hip_in_use();
    call->promises = registry_look_up(call->stream, &call->info);
    call->op->read_ahead = call->promises.read_ahead || setting(SETTING_READ_AHEAD);
    return 0;
}

/* Enqueues the operation if `status` is 0 and drops it otherwise, and leaves what was entered. */
static int end_call(struct stream_call *call, int status)
{
    if (call->op)
        op_announce_writes(call->op);
    if (!status)
        status = driver_start_io(call->driver);
    if (!status) {
        call->on_ring = sched_rings(call->driver->sched);
        status = enqueue_op(call->lanes, call->op, call->stream, &call->info);
    } else if (call->op) {
        op_destroy(&call->lanes->ops, call->op);
    }
    if (call->entered)
        device_leave(&call->scope);
    if (call->driver)
        driver_leave();
    return status;
}

/* A late-bound argument may hold anything until its turn, so only the fixed ones are judged now. */
static int check_fixed(struct op *op, unsigned flags)
{
    const int status = transfer_set_range(&op->items[0].transfer, op->late_size ? 0 : op->size,
                                          op->late_file_offset ? 0 : op->arguments.file_offset,
                                          op->late_buffer_offset ? 0 : op->arguments.buffer_offset);
    const bool about_the_path = status == -hipFileInternalError;
    return about_the_path && (flags & ALL_FIXED) != ALL_FIXED ? 0 : status;
}

/* Earlier work on the stream may be storing a late argument now, and either value will do. */
__attribute__((no_sanitize("thread"))) static uint64_t peek(const void *argument)
{
    return *(const volatile uint64_t *)argument;
}

static int open_transfer(struct op *op, unsigned flags, struct transfer_request *request,
                         const size_t *size, const hoff_t *file_offset, const hoff_t *buffer_offset)
{
    op->arguments =
        (struct op_arguments){peek(size), (hoff_t)peek(file_offset), (hoff_t)peek(buffer_offset)};
    op->size = request->size = op->arguments.size;
    op->late_size = flags & HIPFILE_STREAM_FIXED_FILE_SIZE ? NULL : size;
    op->late_file_offset = flags & HIPFILE_STREAM_FIXED_FILE_OFFSET ? NULL : file_offset;
    op->late_buffer_offset = flags & HIPFILE_STREAM_FIXED_BUF_OFFSET ? NULL : buffer_offset;
    request->buffer_offset = op->arguments.buffer_offset;
    request->may_move = op->late_buffer_offset;
    const int status = transfer_open(&op->items[0].transfer, request, NULL);
    return status ? status : check_fixed(op, flags);
}

static int check_pointers(const void *size, const void *file_offset, const void *buffer_offset,
                          const void *result)
{
    const char *name = !size            ? "size"
                       : !file_offset   ? "file offset"
                       : !buffer_offset ? "buffer offset"
                       : !result        ? "result"
                                        : NULL;
    if (!name)
        return 0;
    fail(hipFileInvalidValue, "The pointer to the %s is NULL", name);
    return -hipFileInvalidValue;
}

static int begin_transfer(struct stream_call *call, const struct transfer_request *request,
                          const size_t *size, ssize_t *result)
{
    if (!request->handle || (!request->base && peek(size)))
        return fail(hipFileInvalidValue, "The %s is NULL",
                    request->handle ? "buffer" : "file handle");
    const int status = create_op(call, 1);
    if (status)
        return status;
    call->op->result = result;
    return enter_stream(call);
}

int stream_transfer(bool write, hipFileHandle_t handle, void *base, const size_t *size,
                    const hoff_t *file_offset, const hoff_t *buffer_offset, ssize_t *result,
                    hipStream_t stream)
{
    struct transfer_request request = {
        .op = write ? IO_WRITE : IO_READ, .handle = handle, .base = base};
    struct stream_call call = {.stream = device_stream_of(stream)};
    int status = driver_enter_or_open(&call.driver);
    if (!status)
        status = check_pointers(size, file_offset, buffer_offset, result);
    if (!status)
        status = begin_transfer(&call, &request, size, result);
    if (!status) {
        call.op->in_call = device_stream_is_default(call.stream) && !call.info.capturing;
        status =
            open_transfer(call.op, call.promises.flags, &request, size, file_offset, buffer_offset);
    }
    if (status)
        transfer_refused(request.op, status);
    return end_call(&call, status);
}

static void take_flags(struct op *op, unsigned flags)
{
    op->read_ahead |= (flags & HIPFILE_EXT_READ_AHEAD) != 0;
    op->lasting = flags & HIPFILE_EXT_LASTING;
}

static int check_request(const hipFileIOParams_t *params, const ssize_t *result, unsigned flags)
{
    if (!params || !result)
        return fail(hipFileInvalidValue, "The pointer to the %s is NULL",
                    params ? "result" : "request");
    if (params->mode != hipFileBatch ||
        (params->opcode != hipFileBatchRead && params->opcode != hipFileBatchWrite))
        return fail(hipFileInvalidValue, "The mode %d and the opcode %d are not a read or a write",
                    (int)params->mode, (int)params->opcode);
    if (flags & ~(BATCH_FLAGS | HIPFILE_EXT_LATE))
        return fail(hipFileInvalidValue, "%#x holds unknown flags for a transfer", flags);
    return 0;
}

int stream_request(const hipFileIOParams_t *params, ssize_t *result, unsigned flags,
                   hipStream_t stream)
{
    struct transfer_request request = {.op = IO_READ};
    struct stream_call call = {.stream = device_stream_of(stream)};
    int status = driver_enter_or_open(&call.driver);
    if (!status)
        status = check_request(params, result, flags);
    if (!status) {
        request.op = params->opcode == hipFileBatchWrite ? IO_WRITE : IO_READ;
        request.handle = params->fh;
        request.base = params->u.batch.devPtr_base;
        status = begin_transfer(&call, &request, &params->u.batch.size, result);
    }
    if (!status) {
        take_flags(call.op, flags);
        status = open_transfer(call.op, flags & HIPFILE_EXT_LATE ? 0 : ALL_FIXED, &request,
                               &params->u.batch.size, &params->u.batch.file_offset,
                               &params->u.batch.devPtr_offset);
    }
    if (status)
        transfer_refused(request.op, status);
    return end_call(&call, status);
}

static int check_batch(unsigned count, const void *params, const void *events, unsigned flags)
{
    if (!params || !events)
        return fail(hipFileInvalidValue, "The array of %s is NULL", params ? "events" : "requests");
    if (!count || count > OP_ITEMS_MAX)
        return fail(hipFileInvalidValue, "A stream batch holds 1 to %d requests, not %u",
                    OP_ITEMS_MAX, count);
    if (flags & ~BATCH_FLAGS)
        return fail(hipFileInvalidValue, "%#x holds unknown flags for a stream batch", flags);
    return 0;
}

/* A bad request keeps its failure for its event. */
static void open_items(struct op *op, const hipFileIOParams_t *params, struct stats_submit *submit)
{
    const struct transfer *previous = NULL;
    for (unsigned i = 0; i < op->count; i++) {
        struct transfer *transfer = &op->items[i].transfer;
        op->items[i].cookie = params[i].cookie;
        const int status = transfer_open_request(transfer, &params[i], previous);
        if (status) {
            fail_within(status, "Request %u of the stream batch", i);
            continue;
        }
        transfer_tally(transfer, submit);
        op->size += transfer->size;
        previous = transfer;
    }
}

int stream_batch(unsigned count, const hipFileIOParams_t *params, hipFileIOEvents_t *events,
                 unsigned flags, hipStream_t stream)
{
    struct stats_submit submit = {.requests = count, .start = stats_begin()};
    struct stream_call call = {.stream = device_stream_of(stream)};
    int status = driver_enter_or_open(&call.driver);
    if (!status)
        status = check_batch(count, params, events, flags);
    if (!status)
        status = create_op(&call, count);
    if (!status)
        status = enter_stream(&call);
    if (!status) {
        call.op->events = events;
        take_flags(call.op, flags);
        open_items(call.op, params, &submit);
    }
    status = end_call(&call, status);
    submit.ok = !status;
    submit.on_ring = call.on_ring;
    stats_submit(&submit);
    return status;
}

int stream_flush(hipFileHandle_t handle, ssize_t *result, hipStream_t stream)
{
    struct stream_call call = {.stream = device_stream_of(stream)};
    int status = driver_enter_or_open(&call.driver);
    if (!status && (!handle || !result))
        status = fail(hipFileInvalidValue, "The %s is NULL",
                      handle ? "pointer to the result" : "file handle");
    if (!status)
        status = create_op(&call, 1);
    if (!status)
        status = enter_stream(&call);
    if (!status) {
        call.op->result = result;
        status = transfer_open(&call.op->items[0].transfer,
                               &(struct transfer_request){.op = IO_FLUSH, .handle = handle}, NULL);
    }
    return end_call(&call, status);
}

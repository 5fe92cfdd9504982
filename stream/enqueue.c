#include "stream/enqueue.h"

#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "runtime/transfer/sync.h"
#include "sched/sched.h"
#include "stream/capture.h"
#include "stream/equip.h"
#include "stream/registry.h"

static void add_waits(struct lane *lane, int count)
{
    pthread_mutex_lock(&lane->lock);
    lane->waits += (unsigned)count;
    pthread_mutex_unlock(&lane->lock);
}

/* The step's callback may have run already, so a refused gate is replaced by a second one. */
static hipError_t enqueue_gate(struct lane *lane)
{
    hipError_t error = device_enqueue_gate(lane->key.stream, &lane->gate, lane->issued);
    if (error != hipErrorNotSupported)
        return error;
    add_waits(lane, 1);
    error = device_enqueue_call(lane->key.stream, &lane->wait_call);
    if (error)
        add_waits(lane, -1);
    else
        lane->table->gates_refused = true;
    return error;
}

/* Moves `mark` to the last step whose callback is on the stream. */
static hipError_t enqueue_steps(struct lane *lane, const struct op *op, struct lane_mark *mark)
{
    hipError_t error = hipSuccess;
    for (unsigned step = 0; !error && step < op->steps; step++) {
        error = device_enqueue_call(lane->key.stream, &lane->step_call);
        if (error)
            break;
        *mark = (struct lane_mark){++lane->issued, 0};
        if (!op->blocking)
            error = enqueue_gate(lane);
        if (!error && step < op->copy_steps) {
            error = device_enqueue_copies(lane->key.stream, lane->list.address, lane->issued,
                                          op->step_bytes);
            mark->copy_bytes = error ? 0 : op->step_bytes;
        }
    }
    return error;
}

/* The steps that did get onto the stream still run, and must pass without doing anything. */
static void abandon(struct lane *lane, struct op *op, unsigned callbacks)
{
    lane_kill(lane, op, -hipFileHipDriverError);
    lane_advance(lane);
    lane_truncate(lane, op, callbacks);
    lane_advance(lane);
    while (op->in_flight && op->has_turn)
        pthread_cond_wait(&lane->changed, &lane->lock);
}

static int enqueue_live(struct lane *lane, struct op *op)
{
    /* It may start before it is all enqueued, because an enqueue blocks when the queue is full. */
    pthread_mutex_lock(&lane->lock);
    op->enqueuing = true;
    op->lane = lane;
    lane_push(lane, op);
    lane_advance(lane);
    struct lane_mark mark = lane->mark;
    pthread_mutex_unlock(&lane->lock);

    const uint32_t before = lane->issued;
    const hipError_t error = enqueue_steps(lane, op, &mark);
    pthread_mutex_lock(&lane->lock);
    lane->mark = mark;
    if (error)
        abandon(lane, op, lane->issued - before);
    op->enqueuing = false;
    lane_free_if_unused(lane, op);
    pthread_mutex_unlock(&lane->lock);
    return error ? fail_hip(error, "The operation could not be put on the stream") : 0;
}

/* Without stream ids, a handle comes back only once its stream has finished: ROCm's destroy waits.
 */
static int enqueue_on_lane(struct lane_table *lanes, struct op *op, const struct op_needs *needs,
                           hipStream_t stream, const struct stream_info *info)
{
    const struct lane_key key = {
        .stream = stream,
        .device = info->device,
        .stream_id = info->id,
        .thread = registry_thread_of(stream),
        .capture = info->capturing ? info->capture_id + 1 : 0,
        .slot_size = needs->bytes ? staging_size_for(lanes->driver->staging, needs->slot_size) : 0,
    };
    struct lane *lane = lane_table_enter(lanes, &key);
    int status =
        lane ? lane_equip(lane, op, needs) : fail(ENOMEM, "There is no memory for another stream");
    if (status || !lane)
        op_destroy(&lanes->ops, op);
    else
        status = info->capturing ? capture_op(lane, op, info->graph) : enqueue_live(lane, op);
    if (lane)
        lane_table_leave(lane);
    return status;
}

/* Whether a kernel on the stream's device can make the operation's copies. */
static int find_kernel(const struct op *op, int device, bool *found)
{
    *found = false;
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        if (transfer->file && transfer_is_on_device(transfer) && !transfer->managed &&
            transfer->device != device)
            return 0;
    }
    const hipError_t error = device_copy_prepare();
    *found = !error;
    return error && error != hipErrorNotSupported
               ? fail_hip(error, "The copy kernel could not be loaded")
               : 0;
}

static int run_in_call(struct driver *driver, struct op *op, hipStream_t stream)
{
    if (!op->in_call)
        stats_slow(SLOW_IN_CALL);
    const hipError_t error = device_stream_wait(stream);
    if (error)
        return fail_hip(error, "The stream's earlier work could not be waited for");
    op->read_ahead = false;
    op_bind(op);
    for (unsigned i = 0; i < op->count; i++) {
        struct job job = {.transfer = op->items[i].transfer};
        if (job.transfer.file)
            sync_run(driver, &job);
        op->items[i].transfer = job.transfer;
    }
    op_report(op);
    return 0;
}

static int refuse_capture(bool has_kernel)
{
    return fail(hipFileAsyncNotSupported, "The operation cannot be captured: %s",
                has_kernel ? device_graph_obstacle()
                           : "there is no copy kernel for this buffer on the stream's device");
}

int enqueue_op(struct lane_table *lanes, struct op *op, hipStream_t stream,
               const struct stream_info *info)
{
    /* The size at the call is the most that may be asked later, so an empty transfer is over. */
    if (op->result && !op->size && op->items[0].transfer.op != IO_FLUSH) {
        op_report(op);
        if (!info->capturing) {
            op_destroy(&lanes->ops, op);
            return 0;
        }
    }
    const struct op_needs needs = op_needs(op);
    bool has_kernel = true;
    int status = needs.bytes && !op->in_call ? find_kernel(op, info->device, &has_kernel) : 0;
    if (!status && info->capturing && (!has_kernel || device_graph_obstacle()))
        status = refuse_capture(has_kernel);
    if (status || !has_kernel || op->in_call || info->takes_no_work) {
        status = status ? status : run_in_call(lanes->driver, op, stream);
        op_destroy(&lanes->ops, op);
        return status;
    }

    op->blocking = info->capturing || lanes->gates_refused || setting(SETTING_BYPASS_WAIT_VALUES) ||
                   !device_has_wait_values();
    op->read_ahead &= !info->capturing;
    if (!info->capturing)
        op_plan_early_reads(op);
    if (op->blocking)
        stats_slow(SLOW_NO_WAIT_VALUES);
    if (!sched_rings(lanes->driver->sched))
        stats_slow(SLOW_NO_IO_URING);
    return enqueue_on_lane(lanes, op, &needs, stream, info);
}

/* Steps on streams. An operation enters the model at the call, which is also its stream order. */

#include <string.h>

#include "tests/model/state.h"

#define UNSET SSIZE_MAX

static struct lane *choose_stream(struct actor *actor)
{
    return &actor->lanes[BATCHES + random_below(&actor->random, STREAMS)];
}

static struct op *add(struct actor *actor, struct lane *lane, struct op chosen, const char *how)
{
    clear_the_way(actor, &chosen, lane, lane->read_ahead);
    if (lane->count == LANE_OPS)
        settle(actor, lane);
    struct op *op = &lane->ops[lane->count++];
    *op = chosen;
    op->pending = true;
    op->result = op->kind == OP_FILL ? 0 : UNSET;
    op->expected = oracle_apply(op);
    note_op(actor, how, lane, op);
    return op;
}

/* This plays a kernel. The call may read the size while it runs, and both values are valid. */
__attribute__((no_sanitize("thread"), noinline)) static void set_size(struct op *op)
{
    op->size_cell = op->size;
}

static void set_cells(struct op *op, unsigned which)
{
    if (which & HIPFILE_STREAM_FIXED_FILE_SIZE)
        set_size(op);
    if (which & HIPFILE_STREAM_FIXED_FILE_OFFSET)
        op->file_cell = (hoff_t)(op->file->start + op->file_offset);
    if (which & HIPFILE_STREAM_FIXED_BUF_OFFSET)
        op->buffer_cell = (hoff_t)(op->buffer_offset - op->skew);
}

static void spoil_cells(struct op *op, unsigned which)
{
    if (which & HIPFILE_STREAM_FIXED_FILE_SIZE)
        op->size_cell = SIZE_MAX;
    if (which & HIPFILE_STREAM_FIXED_FILE_OFFSET)
        op->file_cell = -1;
    if (which & HIPFILE_STREAM_FIXED_BUF_OFFSET)
        op->buffer_cell = -1;
}

static void bind_late(hipStream_t stream, hipError_t status, void *argument)
{
    (void)stream, (void)status;
    struct op *op = argument;
    set_cells(op, ~op->fixed);
}

static void look_at_result(hipStream_t stream, hipError_t status, void *argument)
{
    (void)stream, (void)status;
    struct op *op = argument;
    op->result_seen_next = op->result;
    spoil_cells(op, ~op->fixed);
}

static void fill_from_host(hipStream_t stream, hipError_t status, void *argument)
{
    (void)stream, (void)status;
    const struct op *op = argument;
    memcpy(op->buffer->memory + op->buffer_offset, op->noise, op->size);
}

/* Gives the arguments that are not fixed their values only in stream order. */
static void set_cells_late(struct actor *actor, const struct lane *lane, struct op *op)
{
    const size_t spare = actor->round->capacity - op->buffer_offset - op->size;
    spoil_cells(op, ~op->fixed);
    op->size_cell = op->size + random_below(&actor->random, min_size(spare, 64 * KIB));
    set_cells(op, op->fixed);
    REQUIRE_HIP(actor, hipStreamAddCallback(lane->stream, bind_late, op, 0));
}

static void call(struct actor *actor, struct op *op, hipStream_t stream)
{
    REQUIRE_OK(actor, (op->kind == OP_READ ? hipFileReadAsync : hipFileWriteAsync)(
                          op->file->handle, op->buffer->memory + op->skew, &op->size_cell,
                          &op->file_cell, &op->buffer_cell, &op->result, stream));
    spoil_cells(op, op->fixed);
}

static void maybe_watch(struct actor *actor, const struct lane *lane, struct op *op)
{
    op->watched = one_in(actor, 4);
    if (op->watched)
        REQUIRE_HIP(actor, hipStreamAddCallback(lane->stream, look_at_result, op, 0));
}

void stream_transfer(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    const bool late = one_in(actor, 2);
    struct op *op = add(actor, lane, choose_transfer(actor), late ? "late-bound" : "stream");
    op->fixed = lane->flags;
    if (late)
        set_cells_late(actor, lane, op);
    else
        set_cells(op, HIPFILE_STREAM_FLAGS_MASK);
    call(actor, op, lane->stream);
    maybe_watch(actor, lane, op);
}

void stream_graph(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    const hipFileExtInfo_t *info = actor->round->info;
    const struct op chosen = choose_transfer(actor);
    if (!info->graphs || !info->copy_kernel || chosen.buffer->kind == BUFFER_LAST_DEVICE)
        return;
    struct op *op = add(actor, lane, chosen, "graph");
    set_cells_late(actor, lane, op);
    hipGraph_t graph = NULL;
    REQUIRE_HIP(actor, hipStreamBeginCapture(actor->side_stream, hipStreamCaptureModeThreadLocal));
    call(actor, op, actor->side_stream);
    REQUIRE_HIP(actor, hipStreamEndCapture(actor->side_stream, &graph));
    REQUIRE_HIP(actor, hipGraphInstantiate(&op->graph, graph, NULL, NULL, 0));
    REQUIRE_HIP(actor, hipGraphDestroy(graph));
    /* A transfer done twice running leaves what it left once. */
    for (int launches = one_in(actor, 2) ? 1 : 2; launches; launches--)
        REQUIRE_HIP(actor, hipGraphLaunch(op->graph, lane->stream));
    maybe_watch(actor, lane, op);
}

void stream_group(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    hipFileIOParams_t params[LANE_OPS];
    const unsigned flags = one_in(actor, 3) ? HIPFILE_EXT_READ_AHEAD : 0;
    const size_t most = 1 + random_below(&actor->random, one_in(actor, 8) ? LANE_OPS : 6);
    const unsigned count =
        add_group(actor, lane, (unsigned)most, flags || lane->read_ahead, params);
    const unsigned first = lane->count - count;
    for (unsigned i = first; i < lane->count; i++) {
        lane->ops[i].expected = oracle_apply(&lane->ops[i]);
        lane->events[i] = (hipFileIOEvents_t){0};
    }
    REQUIRE_OK(actor,
               hipFileExtBatchAsync(count, params, &lane->events[first], flags, lane->stream));
    explicit_bzero(params, sizeof params);
}

void stream_fill(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    struct op *op = add(actor, lane, choose_op(actor, OP_FILL), "stream");
    if (on_device(op->buffer))
        REQUIRE_HIP(actor, hipMemcpyAsync(op->buffer->memory + op->buffer_offset, op->noise,
                                          op->size, hipMemcpyHostToDevice, lane->stream));
    else
        REQUIRE_HIP(actor, hipStreamAddCallback(lane->stream, fill_from_host, op, 0));
}

void stream_flush(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    struct op *op = add(actor, lane, choose_op(actor, OP_FLUSH), "stream");
    REQUIRE_OK(actor, hipFileExtSyncAsync(op->file->handle, &op->result, lane->stream));
    maybe_watch(actor, lane, op);
}

void stream_register(struct actor *actor)
{
    struct lane *lane = choose_stream(actor);
    if (lane->registered)
        REQUIRE_OK(actor, hipFileStreamDeregister(lane->stream));
    lane->registered = !one_in(actor, 4);
    lane->flags = lane->registered ? (unsigned)min_size(random_below(&actor->random, 12), 7) : 0;
    lane->read_ahead = lane->registered && one_in(actor, 2);
    note(actor, "lane %td registered %d, flags %u, read-ahead %d", lane - actor->lanes,
         lane->registered, lane->flags, lane->read_ahead);
    if (lane->registered)
        REQUIRE_OK(actor, hipFileStreamRegister(lane->stream, lane->flags));
    if (lane->read_ahead)
        REQUIRE_OK(actor, hipFileExtStreamSetReadAhead(lane->stream, true));
}

void stream_settle(struct actor *actor, struct lane *lane)
{
    REQUIRE_HIP(actor, hipStreamSynchronize(lane->stream));
    for (unsigned i = 0; i < lane->count; i++) {
        struct op *op = &lane->ops[i];
        const hipFileIOEvents_t *event = &lane->events[i];
        oracle_check(actor, op, op->in_group ? (ssize_t)event->ret : op->result, op->expected);
        REQUIRE(actor, !op->in_group || (event->status == hipFileComplete && event->cookie == op));
        REQUIRE(actor, !op->watched || op->result_seen_next == op->expected);
        if (op->graph)
            REQUIRE_HIP(actor, hipGraphExecDestroy(op->graph));
    }
    lane->count = 0;
}

#include "stream/lane.h"

#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "sched/sched.h"
#include "stream/lane_table.h"
#include "stream/slots.h"

#define SMALL_SLOT (128 * KIB)
/* The reads that prime the cache after a miss. The next miss shows whether there is still need. */
#define CACHE_PRIMINGS 1024

void lane_free_if_unused(struct lane *lane, struct op *op)
{
    if (op->queued || op->in_flight || op->graph_ticket)
        return;
    if (op->enqueuing)
        op_release_files(op);
    else
        op_destroy(&lane->table->ops, op);
}

static void dequeue(struct lane *lane, struct op *op)
{
    if (lane->filling == op)
        lane->filling = TAILQ_NEXT(op, link);
    TAILQ_REMOVE(&lane->ops, op, link);
    lane->op_count--;
    op->queued = false;
    lane_free_if_unused(lane, op);
    lane_table_note_if_idle(lane);
}

static void finish(struct lane *lane, struct op *op)
{
    if (!op->dead && (lane->filling == op || !STAILQ_EMPTY(&op->filled)))
        lane_kill(lane, op, fail(hipFileInternalError, "An operation outgrew its steps"));
    if (!op->dead)
        op_report(op);
    if (op->traced)
        trace_span(TRACE_STREAM, (uintptr_t)lane->key.stream, "operation", op->traced,
                   (int64_t)op->size);
    dequeue(lane, op);
}

static void arm(struct lane *lane, struct op *op)
{
    struct copy_list *list = lane->list.list;
    lane->armed++;
    if (op->armed < op->copy_steps) {
        list->ticket = op->graph_ticket ? op->graph_ticket : lane->armed;
        list->count = 0;
        slots_list_copies(lane, op);
    } else if (list) {
        list->ticket = 0;
    }
    const bool last = ++op->armed == op->steps;
    /* Only the next callback of the same operation tells when a copy ended. */
    lane->copy_traced = !last && op->traced ? trace_begin() : 0;
    /* The stream may run on as soon as the gate opens, so the result goes out first. */
    if (last)
        finish(lane, op);
    if (lane->gate.word)
        atomic_store_explicit(lane->gate.word, lane->armed, memory_order_release);
    pthread_cond_broadcast(&lane->changed);
}

static void advance(struct lane *lane, bool ahead)
{
    for (;;) {
        struct op *op = TAILQ_FIRST(&lane->ops);
        if (op && op->has_turn && !op->dead)
            slots_start_in_place(lane, op);
        slots_fill(lane, ahead);
        if (!op || op->armed == op->called || !(op->dead || slots_are_ready(lane, op)))
            break;
        arm(lane, op);
    }
}

static void submit(struct lane *lane)
{
    if (!STAILQ_EMPTY(&lane->for_io))
        sched_submit(lane->table->driver->sched, &lane->for_io);
}

void lane_advance(struct lane *lane)
{
    advance(lane, true);
    submit(lane);
}

static void end_io(struct lane *lane, struct lane_chunk *ours)
{
    struct op *op = ours->op;
    slots_after_io(lane, ours);
    if (op->dead)
        pthread_cond_broadcast(&lane->changed);
    lane_free_if_unused(lane, op);
    lane_table_note_if_idle(lane);
}

void lane_on_io(struct io_request *request)
{
    struct lane *lane = lane_chunk_of(request)->op->lane;
    pthread_mutex_lock(&lane->lock);
    end_io(lane, lane_chunk_of(request));
    lane_advance(lane);
    pthread_mutex_unlock(&lane->lock);
}

void lane_push(struct lane *lane, struct op *op)
{
    op->serial = lane->table->serials++;
    op->queued = true;
    op->has_turn = op->dead = false;
    op->called = op->armed = op->next_staged = op->next_in_place = 0;
    STAILQ_INIT(&op->filled);
    TAILQ_INSERT_TAIL(&lane->ops, op, link);
    lane->op_count++;
    if (!lane->filling)
        lane->filling = op;
}

/* Waking a worker costs a callback as much as a small read does, so it waits until half the slots
 * can be refilled together. A worker that is awake refills them as its reads end. */
static bool worth_waking_for(const struct lane *lane)
{
    if (lane->slot_size > SMALL_SLOT)
        return true;
    unsigned unused = 0;
    for (const struct slot *slot = STAILQ_FIRST(&lane->free); slot; slot = STAILQ_NEXT(slot, link))
        unused++;
    return 2 * unused >= lane->slot_count;
}

/* A small read that the page cache can serve at once is made here, with no hand-off. */
static void try_read_here(struct lane *lane)
{
    struct lane_chunk *ours = lane_chunk_of(STAILQ_FIRST(&lane->for_io));
    struct op *op = ours ? ours->op : NULL;
    if (!op || !op->has_turn || op->count > 1 || op->size > OP_SMALL ||
        !sched_can_try(&ours->chunk.request))
        return;
    STAILQ_REMOVE_HEAD(&lane->for_io, link);
    pthread_mutex_unlock(&lane->lock);
    const enum try_outcome outcome = sched_try(&ours->chunk.request);
    pthread_mutex_lock(&lane->lock);
    if (outcome == TRY_DONE) {
        end_io(lane, ours);
    } else {
        STAILQ_INSERT_HEAD(&lane->for_io, &ours->chunk.request, link);
        lane->cache_primings_left =
            outcome == TRY_NOT_CACHED ? CACHE_PRIMINGS : lane->cache_primings_left;
    }
    advance(lane, worth_waking_for(lane));
}

void lane_step(struct lane *lane)
{
    struct op *op = TAILQ_FIRST(&lane->ops);
    if (lane->copy_traced)
        trace_span(TRACE_STREAM, (uintptr_t)lane->key.stream, "copy", lane->copy_traced,
                   (int64_t)op->size / op->copy_steps);
    slots_after_copies(lane);
    if (!op->called++ && !op->dead) {
        op->has_turn = true;
        op->traced = trace_begin();
        op_bind(op);
    }
    const bool blocking = op->blocking;
    lane->called++;
    lane->waits += blocking;
    advance(lane, worth_waking_for(lane));
    try_read_here(lane);
    submit(lane);
    if (blocking)
        lane_await_arming(lane);
}

void lane_await_arming(struct lane *lane)
{
    while (lane->armed != lane->called)
        pthread_cond_wait(&lane->changed, &lane->lock);
    lane->waits--;
    lane_table_note_if_idle(lane);
}

void lane_kill(struct lane *lane, struct op *op, int error)
{
    if (op->dead || !op->queued)
        return;
    op->dead = true;
    op_fail(op, error);
    op_report(op);
    slots_drop(lane, op);
    if (op == TAILQ_FIRST(&lane->ops))
        lane->copy_traced = 0;
}

void lane_truncate(struct lane *lane, struct op *op, unsigned steps)
{
    if (!op->graph_ticket)
        op->steps = steps;
    if (op->queued && op->armed == steps)
        dequeue(lane, op);
}

bool lane_has_passed(const struct lane *lane, struct lane_mark mark)
{
    return lane->called > mark.ticket ||
           (lane->armed == mark.ticket &&
            (!mark.copy_bytes ||
             device_copies_are_made(lane->list.list, mark.ticket, mark.copy_bytes)));
}

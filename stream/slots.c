#include "stream/slots.h"

#include "stream/lane_table.h"

/* Bounds the chunks of a large batch on host memory. */
#define IN_PLACE_MAX 1024

static struct slot *pop_slot(struct slot_list *list)
{
    struct slot *slot = STAILQ_FIRST(list);
    if (slot)
        STAILQ_REMOVE_HEAD(list, link);
    return slot;
}

static void free_when_drained(struct lane *lane, struct slot *slot)
{
    slot->draining = slot->in_flight;
    if (!slot->draining)
        STAILQ_INSERT_HEAD(&lane->free, slot, link);
}

static void route(struct lane *lane, struct lane_chunk *ours, enum chunk_need need)
{
    if (need == CHUNK_IO) {
        ours->chunk.request.awaited =
            !ours->op->read_ahead && ours->op->has_turn && ours->op->size <= OP_SMALL;
        lane->in_flight++;
        ours->op->in_flight++;
        if (ours->slot)
            ours->slot->in_flight++;
        STAILQ_INSERT_TAIL(&lane->for_io, &ours->chunk.request, link);
    } else if (need == CHUNK_COPY && ours->slot) {
        STAILQ_INSERT_TAIL(&ours->slot->for_copy, &ours->chunk.request, link);
    } else {
        freelist_give(&lane->table->chunks, ours);
    }
}

/* With no slot, the I/O is in place. */
static void plan(struct lane *lane, struct op *op, struct transfer *transfer, struct slot *slot,
                 struct packing *packing)
{
    struct lane_chunk *ours = freelist_take(&lane->table->chunks);
    if (!ours) {
        op_fail(op, -ENOMEM);
        return;
    }
    /* The steps are counted, so a file that shrinks and grows cannot have a gap read again. */
    transfer->resumed |= slot != NULL;
    ours->op = op;
    ours->slot = slot;
    ours->chunk.request.owner =
        (struct io_owner){TRACE_STREAM, (uintptr_t)lane->key.stream, op->window};
    ours->chunk.request.done = lane_on_io;
    const size_t at = packing->used;
    const size_t size = op_pack(packing, transfer, chunk_rest(transfer));
    route(lane, ours,
          chunk_plan(&ours->chunk, transfer, size, slot ? slot->buffer : NULL, at, !op->has_turn));
}

static struct transfer *next_transfer(struct op *op, bool staged)
{
    for (unsigned *cursor = staged ? &op->next_staged : &op->next_in_place; *cursor < op->count;
         ++*cursor) {
        struct transfer *transfer = &op->items[*cursor].transfer;
        if (transfer_is_on_device(transfer) == staged && transfer_has_more(transfer))
            return transfer;
    }
    return NULL;
}

static void plan_in_place(struct lane *lane, struct op *op, struct transfer *transfer)
{
    while (transfer_has_more(transfer) && transfer->chunks < transfer_parallelism())
        plan(lane, op, transfer, NULL, &(struct packing){.slot_size = SIZE_MAX});
}

/* A transfer that has begun is kept going by its own chunks as they end. */
void slots_start_in_place(struct lane *lane, struct op *op)
{
    for (struct transfer *transfer;
         op->in_flight < IN_PLACE_MAX && (transfer = next_transfer(op, false)); op->next_in_place++)
        plan_in_place(lane, op, transfer);
}

static void fill(struct lane *lane, struct op *op, struct slot *slot)
{
    struct packing packing = {.slot_size = lane->slot_size};
    for (struct transfer *transfer; !packing.full && (transfer = next_transfer(op, true));)
        plan(lane, op, transfer, slot, &packing);
    STAILQ_INSERT_TAIL(&op->filled, slot, link);
}

static bool may_fill(const struct lane *lane, const struct op *op, bool ahead)
{
    if (op->has_turn || op->dead)
        return op->dead || !op->stale;
    return ahead && (op->read_ahead || (op->primes_cache && lane->cache_primings_left));
}

/* If what it read early is of no use, it starts again with the slots that it has, whatever later
 * operations have taken. So those take none until it has enough for a step. */
static bool may_need_more(const struct op *op)
{
    unsigned slots = 0;
    for (const struct slot *slot = STAILQ_FIRST(&op->filled); slot; slot = STAILQ_NEXT(slot, link))
        slots++;
    return !op->has_turn && (op->primes_cache || op_is_late(op)) && slots < op->group;
}

void slots_fill(struct lane *lane, bool ahead)
{
    struct op *op = TAILQ_FIRST(&lane->ops);
    if (op && op->stale && !op->dead && !op->in_flight) {
        slots_drop(lane, op);
        op_restart(op);
        lane->filling = op;
    }
    while ((op = lane->filling) && may_fill(lane, op, ahead)) {
        if (!op->dead && next_transfer(op, true)) {
            if (STAILQ_EMPTY(&lane->free))
                return;
            lane->cache_primings_left -= op->primes_cache && !op->has_turn;
            fill(lane, op, pop_slot(&lane->free));
        } else if (op->dead || !may_need_more(op)) {
            lane->filling = TAILQ_NEXT(op, link);
        } else {
            return;
        }
    }
}

bool slots_are_ready(const struct lane *lane, struct op *op)
{
    if (op->stale)
        return false;
    if (op->armed + 1 == op->steps && (op->in_flight || next_transfer(op, false)))
        return false;
    unsigned slots = 0;
    for (const struct slot *slot = STAILQ_FIRST(&op->filled); slot && slots < op->group;
         slot = STAILQ_NEXT(slot, link), slots++)
        if (slot->in_flight)
            return false;
    return slots == op->group || lane->filling != op;
}

/* A read's chunk ends here, because its operation may be gone when the copy has been made. */
void slots_list_copies(struct lane *lane, struct op *op)
{
    struct copy_list *list = lane->list.list;
    struct slot *slot;
    for (unsigned slots = 0; slots < op->group && (slot = pop_slot(&op->filled)); slots++) {
        struct io_list chunks = STAILQ_HEAD_INITIALIZER(chunks);
        STAILQ_CONCAT(&chunks, &slot->for_copy);
        for (struct lane_chunk *ours; (ours = lane_chunk_of(io_list_pop(&chunks)));) {
            const bool wanted = chunk_wants_copy(&ours->chunk);
            if (wanted)
                list->copies[list->count++] = chunk_copy(&ours->chunk, slot->address);
            const bool writes = wanted && ours->chunk.transfer->op == IO_WRITE;
            route(lane, ours, writes ? CHUNK_COPY : chunk_after_copy(&ours->chunk, wanted));
        }
        STAILQ_INSERT_TAIL(&lane->copying, slot, link);
    }
}

static void end_copies(struct lane *lane, struct slot *slot, bool made)
{
    for (struct lane_chunk *ours; (ours = lane_chunk_of(io_list_pop(&slot->for_copy)));)
        route(lane, ours, chunk_after_copy(&ours->chunk, made));
}

void slots_after_copies(struct lane *lane)
{
    for (struct slot *slot; (slot = pop_slot(&lane->copying));) {
        end_copies(lane, slot, true);
        free_when_drained(lane, slot);
    }
}

void slots_drop(struct lane *lane, struct op *op)
{
    struct slot *slot;
    while ((slot = pop_slot(&op->filled))) {
        end_copies(lane, slot, false);
        free_when_drained(lane, slot);
    }
    /* A kernel may be using these, so they stay until the next callback. Their writes are off. */
    if (op == TAILQ_FIRST(&lane->ops))
        STAILQ_FOREACH (slot, &lane->copying, link)
            end_copies(lane, slot, false);
}

void slots_after_io(struct lane *lane, struct lane_chunk *ours)
{
    struct op *op = ours->op;
    struct slot *slot = ours->slot;
    struct transfer *transfer = ours->chunk.transfer;
    lane->chunks_ended++;
    lane->in_flight--;
    op->in_flight--;
    if (slot)
        slot->in_flight--;
    route(lane, ours, chunk_after_io(&ours->chunk));
    if (!slot)
        plan_in_place(lane, op, transfer);
    else if (slot->draining)
        free_when_drained(lane, slot);
}

/* Keeps apart the operations whose order nothing fixes. */

#include "tests/model/state.h"

static bool overlap(size_t a, size_t a_end, size_t b, size_t b_end)
{
    return a < b_end && b < a_end;
}

static bool write_disturbs(const struct op *write, const struct op *other)
{
    if (write->kind != OP_WRITE || write->file != other->file || other->kind > OP_WRITE)
        return false;
    return overlap(other->kind == OP_READ ? write->floor : write->file_offset,
                   write->file_offset + write->size, other->file_offset,
                   other->file_offset + other->size);
}

static bool buffers_conflict(const struct op *a, const struct op *b)
{
    if (a->buffer != b->buffer || a->kind == OP_FLUSH || b->kind == OP_FLUSH)
        return false;
    return (a->kind != OP_WRITE || b->kind != OP_WRITE) &&
           overlap(a->buffer_offset, a->buffer_offset + a->size, b->buffer_offset,
                   b->buffer_offset + b->size);
}

bool ops_conflict(const struct op *a, const struct op *b)
{
    return buffers_conflict(a, b) || write_disturbs(a, b) || write_disturbs(b, a);
}

static bool in_the_way(const struct lane *lane, const struct op *op, bool ordered, bool read_ahead)
{
    for (const struct op *other = lane->ops; other < lane->ops + lane->count; other++) {
        if (!other->pending)
            continue;
        if (ordered ? read_ahead && op->kind == OP_READ && write_disturbs(other, op)
                    : ops_conflict(other, op))
            return true;
    }
    return false;
}

void clear_the_way(struct actor *actor, const struct op *op, const struct lane *lane,
                   bool read_ahead)
{
    for (struct lane *other = actor->lanes; other < actor->lanes + LANES; other++)
        if (in_the_way(other, op, other == lane && !lane->batch, read_ahead))
            settle(actor, other);
}

static bool conflicts_with_any(const struct op *op, const struct op *others, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (ops_conflict(op, &others[i]))
            return true;
    return false;
}

static hipFileIOParams_t request_for(struct op *op)
{
    return (hipFileIOParams_t){
        .mode = hipFileBatch,
        .u.batch = {.devPtr_base = op->buffer->memory + op->skew,
                    .file_offset = (int64_t)(op->file->start + op->file_offset),
                    .devPtr_offset = (int64_t)(op->buffer_offset - op->skew),
                    .size = op->size},
        .fh = op->file->handle,
        .opcode = op->kind == OP_READ ? hipFileBatchRead : hipFileBatchWrite,
        .cookie = op,
    };
}

/* Makes `op` the neighbour of `last`, if it fits, so that the library merges them. */
static void follow(struct actor *actor, const struct op *last, struct op *op)
{
    struct op next = *last;
    next.file_offset += last->size;
    next.buffer_offset = one_in(actor, 2) ? last->buffer_offset + last->size : op->buffer_offset;
    next.size = one_in(actor, 2) ? last->size : op->size;
    next.skew = min_size(next.skew, next.buffer_offset);
    next.floor = min_size(next.file_offset, next.file->settled_length);
    if (max_size(next.file_offset, next.buffer_offset) + next.size <=
        actor->round->capacity - GUARD)
        *op = next;
}

unsigned add_group(struct actor *actor, struct lane *lane, unsigned most, bool read_ahead,
                   hipFileIOParams_t *params)
{
    struct op group[LANE_OPS];
    unsigned count = 0;
    const bool neighbours = one_in(actor, 4);
    for (unsigned i = 0; i < most; i++) {
        group[count] = choose_transfer(actor);
        if (neighbours && count)
            follow(actor, &group[count - 1], &group[count]);
        if (!conflicts_with_any(&group[count], group, count))
            clear_the_way(actor, &group[count++], lane, read_ahead);
    }
    if (lane->count + count > LANE_OPS)
        settle(actor, lane);
    for (unsigned i = 0; i < count; i++) {
        struct op *op = &lane->ops[lane->count++];
        *op = group[i];
        op->pending = op->in_group = true;
        params[i] = request_for(op);
        note_op(actor, lane->batch ? "batch" : "stream batch", lane, op);
    }
    return count;
}

void settle(struct actor *actor, struct lane *lane)
{
    if (lane->batch)
        batch_settle(actor, lane);
    else if (lane->count)
        stream_settle(actor, lane);
}

void settle_all(struct actor *actor)
{
    for (size_t i = 0; i < LANES; i++)
        settle(actor, &actor->lanes[i]);
}

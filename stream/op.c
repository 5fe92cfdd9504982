#include "stream/op.h"

#include <string.h>

#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "runtime/driver/lost_writes.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"

/* What each size class keeps for reuse. */
#define CACHED_BYTES (4 * MIB)

static size_t bytes_for(unsigned count)
{
    return sizeof(struct op) + count * sizeof(struct op_item);
}

static unsigned class_of(unsigned count)
{
    return count > 1 ? 32 - (unsigned)__builtin_clz(count - 1) : 0;
}

void op_cache_init(struct op_cache *cache)
{
    for (unsigned i = 0; i < OP_SIZE_CLASSES; i++)
        freelist_init(&cache->by_size[i], bytes_for(1U << i),
                      CACHED_BYTES / bytes_for(1U << i) + 1);
}

void op_cache_destroy(struct op_cache *cache)
{
    for (unsigned i = 0; i < OP_SIZE_CLASSES; i++)
        freelist_destroy(&cache->by_size[i]);
}

struct op *op_create(struct op_cache *cache, unsigned count)
{
    struct op *op = freelist_take(&cache->by_size[class_of(count)]);
    if (op) {
        memset(op, 0, bytes_for(count));
        op->count = count;
    }
    return op;
}

void op_destroy(struct op_cache *cache, struct op *op)
{
    op_release_files(op);
    freelist_give(&cache->by_size[class_of(op->count)], op);
}

void op_announce_writes(struct op *op)
{
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        if (transfer->file && transfer->op == IO_WRITE)
            transfer->file->stream_writes++;
    }
}

void op_release_files(struct op *op)
{
    for (unsigned i = 0; i < op->count; i++) {
        struct transfer *transfer = &op->items[i].transfer;
        if (transfer->file && transfer->op == IO_WRITE)
            transfer->file->stream_writes--;
        transfer_close(transfer);
    }
}

/* The range that needs the most staging, of those that an item may come to have. */
static struct range staged_range(const struct op *op, const struct transfer *transfer)
{
    if (!transfer->file || !transfer_is_on_device(transfer))
        return (struct range){0, 0};
    if (!op_is_late(op))
        return (struct range){(size_t)transfer->offset, transfer->size};
    return (struct range){op->late_file_offset ? IO_PAGE - 1
                                               : (size_t)op->arguments.file_offset % IO_PAGE,
                          min_size(op->size, transfer->room)};
}

struct op_needs op_needs(const struct op *op)
{
    struct op_needs needs = {0};
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        const struct range range = staged_range(op, transfer);
        if (!range.size)
            continue;
        const size_t footprint = chunk_footprint(range);
        needs.bytes += footprint;
        needs.slot_size += min_size(footprint, transfer->chunk_limit);
        needs.writes |= transfer->op == IO_WRITE;
    }
    return needs;
}

size_t op_pack(struct packing *packing, const struct transfer *transfer, struct range range)
{
    const struct range chunk =
        chunk_cut(range, min_size(packing->slot_size - packing->used, transfer->chunk_limit));
    packing->used += chunk_footprint(chunk);
    packing->full = ++packing->chunks == SLOT_CHUNKS_MAX || packing->used == packing->slot_size ||
                    chunk.size < range.size;
    return chunk.size;
}

size_t op_count_fills(const struct op *op, size_t slot_size)
{
    size_t fills = 0;
    struct packing packing = {.full = true};
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        for (struct range left = staged_range(op, transfer); left.size;) {
            if (packing.full) {
                packing = (struct packing){.slot_size = slot_size};
                fills++;
            }
            const size_t size = op_pack(&packing, transfer, left);
            left = (struct range){left.offset + size, left.size - size};
        }
    }
    return fills;
}

bool op_changes_files(const struct op *op)
{
    for (unsigned i = 0; i < op->count; i++)
        if (op->items[i].transfer.file && op->items[i].transfer.op != IO_READ)
            return true;
    return false;
}

/* The heap does not count: the destructors of `main`'s own objects may have freed it. */
static bool outlives_main(const struct op *op, const void *pointer)
{
    return !pointer || (op->lasting ? !exit_is_on_stack(pointer) : exit_is_static(pointer));
}

bool op_result_outlives_main(const struct op *op)
{
    return outlives_main(op, op->result) && outlives_main(op, op->events);
}

const char *op_exit_obstacle(const struct op *op)
{
    const void *const late[] = {op->late_size, op->late_file_offset, op->late_buffer_offset};
    for (size_t i = 0; i < COUNT_OF(late) && !(op->queued && op->has_turn); i++)
        if (!outlives_main(op, late[i]))
            return "its size or offsets were still to be read from variables that ended with main. "
                   "Synchronise the stream before main returns";
    for (unsigned i = 0; i < op->count; i++)
        if (exit_is_on_stack(op->items[i].transfer.base))
            return LOST_BUFFER;
    return NULL;
}

void op_name_unwritten(const struct op *op, const char *cause)
{
    for (unsigned i = 0; i < op->count; i++)
        lost_write(&op->items[i].transfer, cause);
}

static bool can_read_early(const struct op *op)
{
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        /* Whatever is planned early is staged, a write too. */
        if (transfer->file && (transfer->must_go_peer_to_peer ||
                               (transfer->op == IO_READ && transfer->file->stream_writes)))
            return false;
    }
    const struct transfer *first = &op->items[0].transfer;
    const struct op_arguments *guess = &op->arguments;
    return !op_is_late(op) ||
           (first->op == IO_READ && transfer_is_on_device(first) && setting(SETTING_ALLOW_COMPAT) &&
            transfer_range_fits(first, guess->size, guess->file_offset, guess->buffer_offset));
}

void op_plan_early_reads(struct op *op)
{
    const struct transfer *first = &op->items[0].transfer;
    const bool may_prime = op->result && first->op == IO_READ && transfer_is_on_device(first) &&
                           op->size <= OP_SMALL && io_file_is_cached(&first->file->io) &&
                           io_file_is_local(&first->file->io);
    const bool early = (op->read_ahead || may_prime) && can_read_early(op);
    op->read_ahead &= early;
    op->primes_cache = early && !op->read_ahead;
    if (early && op_is_late(op))
        op_restart(op);
}

void op_restart(struct op *op)
{
    struct transfer *transfer = &op->items[0].transfer;
    const struct op_arguments *now = &op->arguments;
    op->stale = false;
    op->next_staged = 0;
    if (now->size <= op->size) {
        transfer_set_range(transfer, now->size, now->file_offset, now->buffer_offset);
        return;
    }
    transfer_set_range(transfer, 0, 0, 0);
    transfer_fail(transfer, fail(hipFileInvalidValue,
                                 "The size has grown to %zu bytes from the %zu given at the call",
                                 now->size, op->size));
}

void op_bind(struct op *op)
{
    const struct op_arguments guess = op->arguments;
    op->arguments = (struct op_arguments){
        op->late_size ? *op->late_size : guess.size,
        op->late_file_offset ? *op->late_file_offset : guess.file_offset,
        op->late_buffer_offset ? *op->late_buffer_offset : guess.buffer_offset};
    const bool guessed_right = op->read_ahead && !memcmp(&guess, &op->arguments, sizeof guess);
    if ((op_is_late(op) || op->primes_cache) && !guessed_right) {
        op->stale = (op->read_ahead || op->primes_cache) && !STAILQ_EMPTY(&op->filled);
        if (op->stale)
            transfer_fail(&op->items[0].transfer, -ECANCELED);
        else
            op_restart(op);
        return;
    }
    /* Time spent behind earlier work is not the I/O's. */
    const uint64_t now = stats_begin();
    for (unsigned i = 0; i < op->count; i++) {
        struct transfer *transfer = &op->items[i].transfer;
        if (op->graph_ticket && transfer->file)
            transfer_rewind(transfer);
        transfer->started = now;
    }
}

void op_fail(struct op *op, int error)
{
    for (unsigned i = 0; i < op->count; i++)
        transfer_fail(&op->items[i].transfer, error);
}

void op_report(const struct op *op)
{
    const bool has_place = !op->at_exit || op_result_outlives_main(op);
    for (unsigned i = 0; i < op->count; i++) {
        const struct transfer *transfer = &op->items[i].transfer;
        const ssize_t result = transfer_finish(transfer);
        if (result < 0 && op->at_exit)
            lost_write(transfer, error_text((int)-result));
        if (has_place && op->events)
            op->events[i] = transfer_event(op->items[i].cookie, result);
        else if (has_place)
            *op->result = result;
    }
}

#include "runtime/transfer/chunk.h"

#include "base/forks.h"
#include "device/device.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"

static off_t offset_of(const struct chunk *chunk)
{
    return chunk->transfer->offset + (off_t)chunk->start;
}

static char *memory_of(const struct chunk *chunk)
{
    const struct part *part = chunk->part;
    return part ? part->memory + (chunk->start - part->start)
                : chunk->transfer->memory + chunk->start;
}

/* Runs on a blocking thread, so it reads only what is fixed while the chunk is in flight. */
static void go_peer_to_peer(struct io_request *request)
{
    struct chunk *chunk = chunk_of(request);
    const bool write = request->op == IO_WRITE;
    const int device = chunk->part ? chunk->part->device : chunk->transfer->device;
    const int64_t count = device_peer_to_peer(device, write, request->file->fd, request->buffer,
                                              request->size, request->offset);
    if (count < 0)
        request->error = (int)count;
    else
        request->moved = (size_t)count;
}

static void go_vectored(struct io_request *request)
{
    const struct chunk *chunk = chunk_of(request);
    vector_move_in_place(chunk->transfer->vector, chunk->start, request);
}

/* A staged read of a direct file takes whole blocks, which spares it a bounce. */
static void widen(struct io_request *request)
{
    const size_t unit = request->file->offset_alignment;
    const size_t skip = (size_t)request->offset & (unit - 1);
    const size_t size = round_up(skip + request->size, unit);
    request->scratch = true;
    if (unit > IO_PAGE || request->file->read ||
        size - skip > (size_t)(INT64_MAX - request->offset))
        return;
    request->buffer -= skip;
    request->offset -= (off_t)skip;
    request->enough += skip;
    request->size = size;
}

static enum chunk_need prepare_io(struct chunk *chunk)
{
    struct transfer *transfer = chunk->transfer;
    struct io_request *request = &chunk->request;
    const bool staged = chunk->staged && !chunk->peer_to_peer;
    *request = (struct io_request){
        .op = transfer->op,
        .spin = setting(SETTING_POLL) && chunk->size <= setting(SETTING_POLL_KIB) * KIB,
        .in_order = transfer->cold.in_order,
        .home = transfer->homes.worker,
        .file = &transfer->file->io,
        .buffer = staged ? chunk->staged : memory_of(chunk),
        .size = chunk->size,
        .enough = chunk->size,
        .offset = offset_of(chunk),
        .owner = request->owner,
        .cancelled = &transfer->stopped,
        .call = chunk->peer_to_peer ? go_peer_to_peer : NULL,
        .done = request->done,
        .done_together = request->done_together,
    };
    if (!staged && chunk->part && !chunk->part->alone)
        request->call = go_vectored;
    if (staged && transfer->op == IO_READ)
        widen(request);
    chunk->forks = forks_mark();
    return CHUNK_IO;
}

/* Before Linux 6.5, a fork during a direct read may leave the pages that it fills to the child. */
static bool may_have_gone_to_child(const struct chunk *chunk)
{
    const struct io_request *request = &chunk->request;
    return forks_since(chunk->forks) && request->op == IO_READ && request->file->direct &&
           !request->file->read && !chunk->staged && !request->call && !request->error;
}

static void read_through_cache(struct io_request *request)
{
    for (ssize_t count = 1; count && !request->error && request->moved < request->size;) {
        count =
            io_file_cached(request->file, false, request->buffer + request->moved,
                           request->size - request->moved, request->offset + (off_t)request->moved);
        request->moved += count > 0 ? (size_t)count : 0;
        request->error = count < 0 && count != -EINTR ? (int)count : 0;
    }
}

static enum chunk_need begin(struct chunk *chunk)
{
    const bool copy_first =
        chunk->staged && !chunk->peer_to_peer && chunk->transfer->op == IO_WRITE;
    return copy_first ? CHUNK_COPY : prepare_io(chunk);
}

/* If the file grew under a read, a later chunk may have landed past where an earlier one found the
 * end. Reading on up to there makes the count cover every byte that was touched. */
static enum chunk_need finish(struct chunk *chunk, bool landed)
{
    struct transfer *transfer = chunk->transfer;
    if (landed && chunk->size)
        transfer->touched = max_size(transfer->touched, chunk->start + chunk->size);
    if (!--transfer->chunks && transfer->touched > transfer->end && !transfer->resumed) {
        transfer->planned = transfer->end;
        transfer->end = transfer->touched;
        transfer->resumed = true;
    }
    return CHUNK_DONE;
}

static bool is_aligned_to(const struct chunk *chunk, size_t unit)
{
    return !(((size_t)offset_of(chunk) | chunk->size) & (unit - 1));
}

/* The driver would fill the whole of the file's last block. One size serves all chunks, so that
 * none lands past where an earlier one finds the end. */
static bool reads_past_end(const struct chunk *chunk)
{
    struct transfer *transfer = chunk->transfer;
    if (transfer->op != IO_READ)
        return false;
    if (transfer->file_size == UINT64_MAX)
        transfer->file_size = io_file_size(&transfer->file->io);
    return (uint64_t)offset_of(chunk) + chunk->size > transfer->file_size;
}

static bool suits_peer_to_peer(const struct chunk *chunk)
{
    const struct transfer *transfer = chunk->transfer;
    const struct io_file *io = &transfer->file->io;
    const bool whole_pages = transfer->op == IO_WRITE && !transfer->must_go_peer_to_peer;
    return transfer->may_go_peer_to_peer && !reads_past_end(chunk) &&
           is_aligned_to(chunk, whole_pages ? io->write_unit : io->offset_alignment);
}

enum chunk_need chunk_plan(struct chunk *chunk, struct transfer *transfer, size_t size,
                           struct staging_buffer *buffer, size_t at, bool early)
{
    if (!transfer->planned && transfer->op == IO_READ)
        transfer->cold = cold_read_begin(&transfer->file->io, transfer->offset, transfer->size);
    chunk->transfer = transfer;
    chunk->start = transfer->planned;
    chunk->size = size;
    const struct part *part =
        transfer->vector ? vector_part_at(transfer->vector, chunk->start) : NULL;
    const bool in_place = !buffer || (part && part->alone && part->device == TRANSFER_HOST);
    chunk->part = part;
    chunk->buffer = buffer;
    chunk->staged = in_place ? NULL : buffer->memory + at + (size_t)offset_of(chunk) % IO_PAGE;
    chunk->peer_to_peer =
        !early && !in_place && (!part || part->alone) && suits_peer_to_peer(chunk);
    transfer->planned += chunk->size;
    transfer->chunks++;
    return begin(chunk);
}

static enum chunk_need after_peer_to_peer(struct chunk *chunk)
{
    struct transfer *transfer = chunk->transfer;
    const struct io_request *request = &chunk->request;
    if (!request->error && request->moved == chunk->size) {
        transfer->went_peer_to_peer = true;
        return finish(chunk, true);
    }
    if (request->error && (request->error != -ENODEV || transfer->must_go_peer_to_peer))
        transfer_fail(transfer, request->error);
    if (transfer->error)
        return finish(chunk, false);
    stats_slow(SLOW_PEER_TO_PEER_REFUSED);
    chunk->peer_to_peer = false;
    return begin(chunk);
}

static void note_route(const struct chunk *chunk)
{
    struct transfer *transfer = chunk->transfer;
    const struct io_request *request = &chunk->request;
    transfer->went_staged = true;
    transfer->unaligned |= request->unaligned || !is_aligned_to(chunk, IO_PAGE);
    if (request->refused)
        stats_slow(SLOW_DIRECT_IO_REFUSED);
    else if (request->unaligned)
        stats_slow(SLOW_UNALIGNED);
    else if (!request->file->direct && request->file->fd >= 0)
        stats_slow(SLOW_PAGE_CACHE);
}

enum chunk_need chunk_after_io(struct chunk *chunk)
{
    struct transfer *transfer = chunk->transfer;
    const struct io_request *request = &chunk->request;
    if (chunk->peer_to_peer)
        return after_peer_to_peer(chunk);
    if (may_have_gone_to_child(chunk)) {
        (void)prepare_io(chunk);
        chunk->request.call = read_through_cache;
        return CHUNK_IO;
    }
    if (request->error)
        transfer_fail(transfer, request->error);
    if (transfer->error || transfer->op == IO_FLUSH)
        return finish(chunk, false);
    note_route(chunk);

    if (request->moved < request->enough) {
        const size_t skip = request->enough - chunk->size;
        chunk->size = request->moved > skip ? request->moved - skip : 0;
        transfer->end = min_size(transfer->end, chunk->start + chunk->size);
    }
    cold_read_landed(&transfer->cold, request->file, chunk->size,
                     chunk->start + chunk->size == transfer->end);
    if (!chunk_io_is_private(chunk))
        return finish(chunk, true);
    return chunk_wants_copy(chunk) ? CHUNK_COPY : finish(chunk, false);
}

enum chunk_need chunk_after_copy(struct chunk *chunk, bool made)
{
    const struct transfer *transfer = chunk->transfer;
    if (transfer->op == IO_READ)
        return finish(chunk, made);
    return made && !transfer->error ? prepare_io(chunk) : finish(chunk, false);
}

struct copy chunk_copy(const struct chunk *chunk, uint64_t buffer_address)
{
    const uint64_t staged = buffer_address + (uint64_t)(chunk->staged - chunk->buffer->memory);
    const uint64_t users = (uintptr_t)(chunk->transfer->memory + chunk->start);
    return chunk->transfer->op == IO_WRITE ? (struct copy){staged, users, chunk->size}
                                           : (struct copy){users, staged, chunk->size};
}

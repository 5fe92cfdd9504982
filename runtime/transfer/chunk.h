/* The planner, which cuts transfers into chunks for the synchronous, batch and stream paths alike.
 * A chunk says what it needs next, and the front end sees to it:
 *
 *     in place, peer to peer  I/O
 *     staged read             I/O, copy
 *     staged write            copy, I/O
 *
 * A chunk that is refused peer to peer starts again as a staged one. */

#pragma once

#include "device/copy.h"
#include "runtime/staging/staging.h"
#include "runtime/transfer/vector.h"

enum chunk_need {
    CHUNK_IO,
    CHUNK_COPY,
    CHUNK_DONE
};

struct chunk {
    /* The front end sets `owner` and both `done`s, and may use `link` while the scheduler does not.
     */
    struct io_request request;

    struct transfer *transfer;
    size_t start;            /* Within the transfer. */
    size_t size;             /* Shrinks to what a read found. */
    const struct part *part; /* The one that it starts in, if the transfer has parts. */
    struct staging_buffer *buffer;
    char *staged; /* Where in the buffer its first byte lies. NULL when the I/O is in place. */
    bool peer_to_peer;
    unsigned forks; /* The mark, as its I/O began. */
};

static inline struct chunk *chunk_of(struct io_request *request)
{
    return request ? CONTAINER_OF(request, struct chunk, request) : NULL;
}

struct range {
    size_t offset;
    size_t size;
};

/* Staging mirrors the file's pages, so a chunk lies as far into its first one as it does in the
 * file. These two give a range's first chunk, and the staging that a range takes up. */
static inline struct range chunk_cut(struct range range, size_t room)
{
    return (struct range){range.offset, min_size(range.size, room - range.offset % IO_PAGE)};
}

static inline size_t chunk_footprint(struct range range)
{
    return round_up(range.offset % IO_PAGE + range.size, IO_PAGE);
}

/* The window for a staged transfer that takes turns through `buffers`. Half wait behind the ring,
 * so that a drive which finishes many together gets more at once, and not after they are copied. */
static inline unsigned chunk_window(size_t buffers)
{
    return buffers >= 8 ? (unsigned)buffers / 2 : 0;
}

/* Where in the file the transfer's next chunk starts, and the bytes that it may take. */
static inline struct range chunk_rest(const struct transfer *transfer)
{
    size_t end = transfer->end;
    if (transfer->vector)
        end = min_size(end, vector_part_at(transfer->vector, transfer->planned)->limit);
    return (struct range){(size_t)transfer->offset + transfer->planned, end - transfer->planned};
}

/* Plans the transfer's next `size` bytes, `at` bytes into the buffer, or in place if that is NULL.
 * A chunk that is planned `early` touches only staging until it is copied. */
enum chunk_need chunk_plan(struct chunk *chunk, struct transfer *transfer, size_t size,
                           struct staging_buffer *buffer, size_t at, bool early);
enum chunk_need chunk_after_io(struct chunk *chunk);
enum chunk_need chunk_after_copy(struct chunk *chunk, bool made);

/* Whether a chunk that waits for its copy is still to have it. */
static inline bool chunk_wants_copy(const struct chunk *chunk)
{
    return !chunk->transfer->error && chunk->start < chunk->transfer->end;
}

/* The copy that a chunk with no parts needs, given the address of its buffer. */
struct copy chunk_copy(const struct chunk *chunk, uint64_t buffer_address);

/* Whether its I/O touches nothing of the user's, so that nobody need wait for it. */
static inline bool chunk_io_is_private(const struct chunk *chunk)
{
    return chunk->staged && !chunk->peer_to_peer && chunk->transfer->op == IO_READ;
}

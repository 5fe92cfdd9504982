#include "arrays/plan/pieces.h"

#include "arrays/support/list.h"

/* Small enough that a cancelled job soon has nothing in flight. */
#define LARGEST_REQUEST (16 << 20)
/* Below these, a request for each run costs more than gathering them does. */
#define LEAST_READ 512
#define LEAST_WRITE (256 * 1024)
/* From this size, a read's ragged ends go apart, so that the rest needs no bounce buffer. */
#define LEAST_TRIMMED (64 * 1024)

bool extent_suits_requests(const struct extent *extent, bool write, bool direct)
{
    if (!extent->source || extent->source->contents || !extent_is_plain(extent))
        return false;
    const struct mapping *mapping = extent->mappings;
    if (extent->moved || !write)
        return !mapping->axis_count || mapping->run >= LEAST_READ;
    /* A ragged edge of a direct write goes through the page cache, and holds up the others. */
    const uint64_t places = mapping->offset | mapping->run | (uintptr_t)mapping->memory;
    return mapping->offset == extent->encoding.offset && mapping->run == extent->encoding.size &&
           mapping->run >= LEAST_WRITE && !(direct && places % PAGE_BYTES);
}

uint64_t extent_request_count(const struct extent *extent)
{
    const struct mapping *mapping = extent->mappings;
    const uint64_t runs = mapping->size / mapping->run;
    return mapping->run < LEAST_TRIMMED ? runs : runs * (mapping->run / LARGEST_REQUEST + 4);
}

/* `done` has been dealt with up to `offset`. */
static void advance(struct cursor *cursor, const struct plan *plan, const struct extent *done,
                    uint64_t offset)
{
    const uint64_t next = plan->write ? offset : extent_next_needed(done, offset);
    const bool ends = next >= extent_end(done);
    *cursor = (struct cursor){(size_t)(done - plan->extents) + ends, ends ? 0 : next};
}

struct request cursor_next_request(struct cursor *cursor, const struct plan *plan, bool direct,
                                   bool whole)
{
    struct extent *extent = &plan->extents[cursor->extent];
    const struct mapping *mapping = extent->mappings;
    const struct mapping_rows run = mapping_rows_at(
        mapping, mapping_bytes_before(mapping, greater(cursor->offset, extent->encoding.offset)),
        mapping_bytes_before(mapping, extent_end(extent)));
    uint64_t size = run.width;
    if (!whole && !extent->moved) {
        const uint64_t head = -run.offset % PAGE_BYTES;
        const uintptr_t address = (uintptr_t)mapping->memory + run.memory_offset;
        size = lesser(size, LARGEST_REQUEST - run.offset % LARGEST_REQUEST);
        if (direct && size >= LEAST_TRIMMED && (address + head) % PAGE_BYTES == 0)
            size = head ? head : size - size % PAGE_BYTES;
    }
    advance(cursor, plan, extent, run.offset + size);
    return (struct request){extent, run.offset, size, run.memory_offset};
}

/* Its step has a state that runs from its first byte to its last. */
static bool is_sequential(const struct extent *extent)
{
    return extent->encoding.deflated_size || extent->encoding.kind > CHECKSUM_CRC32;
}

static bool is_in_memory(const struct extent *extent)
{
    return extent->source && extent->source->contents && !extent->encoding.deflated_size &&
           extent->encoding.size <= PIECE_BYTES;
}

/* The drive gives whole pages, so a smaller gap is read anyway. */
static bool continues(const struct extent *last, bool write, bool direct)
{
    const struct extent *next = last + 1;
    return next->source == last->source && !extent_suits_requests(next, write, direct) &&
           !last->encoding.deflated_size && !next->encoding.deflated_size &&
           next->encoding.offset - extent_end(last) < (write ? 1 : PAGE_BYTES);
}

struct piece cursor_next_piece(struct cursor *cursor, const struct plan *plan, bool direct)
{
    struct extent *const first = &plan->extents[cursor->extent];
    const struct extent *last = first, *const final = &plan->extents[plan->count - 1];
    /* Taken whole, so not one that the piece before it has begun. */
    if (!cursor->offset && is_in_memory(first)) {
        for (uint64_t size = first->encoding.size;
             last < final && is_in_memory(last + 1) && size < PIECE_BYTES;)
            size += (++last)->encoding.size;
        advance(cursor, plan, last, extent_end(last));
        return (struct piece){first, (size_t)(last - first) + 1, 0, UINT64_MAX, NULL};
    }

    const uint64_t from = plan->write ? greater(cursor->offset, first->encoding.offset)
                                      : extent_next_needed(first, cursor->offset);
    /* The margin keeps an element that straddles a cut from making an empty piece. */
    const uint64_t limit = align_up(from + 1 + first->conversion.from_size, PIECE_BYTES);
    while (last < final && last[1].encoding.offset < limit && continues(last, plan->write, direct))
        last++;
    const uint64_t to =
        is_sequential(last) ? extent_end(last) : extent_cut(last, lesser(limit, extent_end(last)));
    advance(cursor, plan, last, to);
    return (struct piece){first, (size_t)(last - first) + 1, from, to, NULL};
}

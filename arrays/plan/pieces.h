/* Cuts an arranged plan into what the engine does at a time: requests for the scheduler, where
 * bytes can go straight between the file and memory, and pieces for a thread, where they take a
 * step on the host. Pure functions. */

#pragma once

#include "arrays/plan/plan.h"

#define PAGE_BYTES 4096
/* Pieces end at the file's multiples of this. It fits a core's cache, and a buffer of staging. */
#define PIECE_BYTES (1 << 20)

/* Zeroed, it is at the start. */
struct cursor {
    size_t extent;
    uint64_t offset; /* In the file. Anything before the extent is its start. */
};

/* Contiguous in the file and in memory, which is `memory_offset` bytes after its mapping's. */
struct request {
    struct extent *extent;
    uint64_t offset, size, memory_offset;
};

/* The bytes from `from` to `to` of some extents that follow one another in a file; or all of some
 * whose files are in memory. */
struct piece {
    struct extent *extents;
    size_t count;
    uint64_t from, to;
    char *in_place; /* If not NULL, they are only read, straight to here. */
};

/* Whether the extent is better served by requests. `direct` says if its file has O_DIRECT. */
bool extent_suits_requests(const struct extent *extent, bool write, bool direct);
/* How many requests that would take, or a few more. */
uint64_t extent_request_count(const struct extent *extent);

/* Each takes the next of its kind. A `whole` request is as long as its run. */
struct request cursor_next_request(struct cursor *cursor, const struct plan *plan, bool direct,
                                   bool whole);
struct piece cursor_next_piece(struct cursor *cursor, const struct plan *plan, bool direct);

/* How the writers divide the shared file: piece i goes to writer i % WRITERS. */

#pragma once

#include "tests/rig/bare.h"

#define WRITERS 8
#define PIECES 384

/* Many lie within one sector, so several writers meet in a page; others span chunks. */
static inline size_t piece_size(size_t piece)
{
    static const size_t scales[] = {100, 5000, 700, 9000, 70000};
    return 1 + hash_key(piece * piece) % scales[piece % COUNT_OF(scales)];
}

static inline size_t piece_offset(size_t piece)
{
    size_t offset = 0;
    while (piece)
        offset += piece_size(--piece);
    return offset;
}

/* How a plan is cut. Threads take pieces at the same time, so a byte in two of them is a race. */

#include <criterion/criterion.h>

#include "arrays/plan/pieces.h"
#include "arrays/support/list.h"

#define EXTENTS 6

static uint64_t next_random(uint64_t *state, uint64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (*state >> 33) % limit;
}

static void check_cuts(const struct plan *plan, uint64_t seed)
{
    uint64_t taken[EXTENTS] = {0};
    for (struct cursor cursor = {0}; cursor.extent < plan->count;) {
        const struct piece piece = cursor_next_piece(&cursor, plan, false);
        for (const struct extent *each = piece.extents; each < piece.extents + piece.count;
             each++) {
            uint64_t *const done = &taken[each - plan->extents];
            const uint64_t from = greater(piece.from, each->encoding.offset);
            cr_assert_eq(from, each->encoding.offset + *done, "seed %d", (int)seed);
            *done += lesser(piece.to, extent_end(each)) - from;
        }
    }
    for (size_t i = 0; i < plan->count; i++)
        cr_assert_eq(taken[i], plan->extents[i].encoding.size, "seed %d", (int)seed);
}

Test(pieces, each_byte_is_in_exactly_one)
{
    static const uint64_t largest[] = {100, PIECE_BYTES / 2, PIECE_BYTES, 3 * PIECE_BYTES};
    char contents;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        const struct sluice_source source = {.contents = seed % 2 ? &contents : NULL};
        struct extent extents[EXTENTS] = {0};
        uint64_t state = seed, end = 0;
        for (struct extent *each = extents; each < extents + EXTENTS; end = extent_end(each++)) {
            each->source = &source;
            each->encoding.kind = next_random(&state, 4) ? CHECKSUM_CRC32 : CHECKSUM_XXH3;
            each->encoding.offset = end + next_random(&state, 3) / 2 * next_random(&state, 8192);
            each->encoding.size = 1 + next_random(&state, largest[next_random(&state, 4)]);
        }
        check_cuts(&(struct plan){.extents = extents, .count = EXTENTS}, seed);
    }
}

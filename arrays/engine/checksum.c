#include "arrays/engine/checksum.h"

#include <isa-l/crc.h>
#include <xxhash.h>
#include <zlib.h>

/* The CRC of the whole is the sum of each piece's, carried past the bytes that follow it. */
static void add_crc32(struct extent *extent, uint64_t offset, const char *bytes, size_t size)
{
    const uint64_t following = extent_end(extent) - offset - size;
    const uint32_t own = crc32_gzip_refl(0, (const unsigned char *)bytes, size);
    extent->partial_crc32 ^= following ? (uint32_t)crc32_combine(own, 0, (z_off_t)following) : own;
}

int checksum_add(struct checksum_state *state, struct extent *extent, uint64_t offset,
                 const char *bytes, size_t size)
{
    const enum checksum_kind kind = extent->crc32 ? CHECKSUM_CRC32 : extent->encoding.kind;
    const bool first = offset == extent->encoding.offset;
    if (kind == CHECKSUM_CRC32) {
        add_crc32(extent, offset, bytes, size);
    } else if (kind == CHECKSUM_CRC32C) {
        state->crc32c = crc32_iscsi((unsigned char *)bytes, (int)size, first ? ~0U : state->crc32c);
    } else if (kind == CHECKSUM_XXH3) {
        if (!state->xxh3 && !(state->xxh3 = XXH3_createState()))
            return FAIL_MEMORY();
        if (first)
            XXH3_64bits_reset(state->xxh3);
        XXH3_64bits_update(state->xxh3, bytes, size);
    }
    if (!kind || atomic_fetch_add(&extent->covered, size) + size < extent->encoding.size)
        return 0;

    uint64_t sum = extent->partial_crc32;
    if (kind != CHECKSUM_CRC32)
        sum = kind == CHECKSUM_XXH3 ? XXH3_64bits_digest(state->xxh3) : ~state->crc32c;
    if (extent->crc32)
        *extent->crc32 = (uint32_t)sum;
    else if (sum != extent->encoding.checksum)
        return FAIL(EBADMSG, "damaged: it does not match its checksum");
    return 0;
}

void checksum_free(struct checksum_state *state)
{
    XXH3_freeState(state->xxh3);
}

/* The checksums of extents. A CRC-32 is put together from pieces in any order, on any threads. The
 * other kinds get their bytes in order, from one. */

#pragma once

#include "arrays/plan/plan.h"

/* Of the one extent that a thread is going through. Zeroed, it is ready. */
struct checksum_state {
    uint32_t crc32c;
    struct XXH3_state_s *xxh3;
};

/* Takes the extent's bytes from `offset`, each once. With the last, it stores or checks the sum. */
int checksum_add(struct checksum_state *state, struct extent *extent, uint64_t offset,
                 const char *bytes, size_t size);
void checksum_free(struct checksum_state *state);

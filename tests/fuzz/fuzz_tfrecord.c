#include "tests/fuzz/fuzz.h"

#include <isa-l/crc.h>
#include <string.h>

const char *const fuzz_words[] = {
    "\x01", "\x78\x9c", "\x1f\x8b\x08", "\xff\xff\xff\xff\xff\xff\xff\xff", "\xf0\xff\xff\xff",
    NULL,
};

/* Puts the masked CRC of the bytes after them. */
static void seal(unsigned char *bytes, size_t size)
{
    const uint32_t crc = ~crc32_iscsi(bytes, (int)size, ~0u);
    const uint32_t masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    memcpy(bytes + size, &masked, sizeof masked);
}

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    const size_t first = 5 * variant, size = 16 + first + 16 + 3;
    memset(bytes, 0, size);
    bytes[0] = (unsigned char)first;
    bytes[16 + first] = 3;
    fuzz_repair(bytes, size);
    return size;
}

void fuzz_repair(unsigned char *bytes, size_t size)
{
    uint64_t length;
    for (size_t at = 0; size - at >= 16; at += 16 + length) {
        memcpy(&length, bytes + at, sizeof length);
        seal(bytes + at, sizeof length);
        if (length > size - at - 16)
            return;
        seal(bytes + at + 12, length);
    }
}

/* A file that is cut between two records is a good one with fewer. */
int fuzz_parse(int fd, size_t size)
{
    return fuzz_dataset(fd, size, SLUICE_TFRECORD, 2);
}

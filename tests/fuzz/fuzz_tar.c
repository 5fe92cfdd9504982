#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <string.h>

#define BLOCK 512
#define CHECKSUM_AT 148

const char *const fuzz_words[] = {
    "x",   "L",  "S", "5",     "g",     "77777777777",          "\x80", "\xff",        "ustar",
    "00 ", "\n", ".", "path=", "size=", "99999999999999999999", "/",    "GNU.sparse.", NULL,
};

static void seal(unsigned char *header)
{
    unsigned sum = 0;
    memset(header + CHECKSUM_AT, ' ', 8);
    for (size_t i = 0; i < BLOCK; i++)
        sum += header[i];
    snprintf((char *)header + CHECKSUM_AT, 8, "%06o", sum);
}

static unsigned char *add(unsigned char *header, char type, const char *name, const char *data)
{
    const size_t size = strlen(data);
    snprintf((char *)header, 100, "%s", name);
    snprintf((char *)header + 124, 12, "%011o", (unsigned)size);
    header[156] = (unsigned char)type;
    memcpy(header + 257, "ustar", 6);
    seal(header);
    memcpy(header + BLOCK, data, size + 1);
    return header + (size ? 2 * BLOCK : BLOCK);
}

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    memset(bytes, 0, FUZZ_MAX_SIZE);
    unsigned char *end = variant == 0   ? add(bytes, '0', "a.cls", "7")
                         : variant == 1 ? add(bytes, 'L', "././@LongLink", "long/name.jpg")
                                        : add(bytes, 'x', "pax", "14 path=b.jpg\n9 size=0\n");
    return (size_t)(add(end, '0', "a.jpg", "") + BLOCK - bytes);
}

void fuzz_repair(unsigned char *bytes, size_t size)
{
    for (size_t at = 0; at + BLOCK <= size; at += BLOCK)
        if (bytes[at + 156])
            seal(bytes + at);
}

int fuzz_parse(int fd, size_t size)
{
    return fuzz_dataset(fd, size, SLUICE_TAR, 0);
}

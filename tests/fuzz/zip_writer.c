#include "tests/fuzz/zip_writer.h"

#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <zlib.h>

#define MOST_MEMBERS 4

static unsigned char *number(unsigned char *at, uint64_t value, size_t size)
{
    return mempcpy(at, &value, size);
}

static unsigned char *zeros(unsigned char *at, size_t size)
{
    return (unsigned char *)memset(at, 0, size) + size;
}

/* What a member's own header shares with its entry in the directory. */
static unsigned char *put_fields(unsigned char *at, const struct zip_member *member, size_t stored,
                                 bool zip64)
{
    at = zeros(number(number(at, 45, 4), member->deflated ? Z_DEFLATED : 0, 2), 4);
    at = number(at, crc32(0, member->bytes, (uInt)member->size), 4);
    at = number(number(at, zip64 ? UINT32_MAX : stored, 4), zip64 ? UINT32_MAX : member->size, 4);
    return number(number(at, strlen(member->name), 2), zip64 ? 20 : 0, 2);
}

static unsigned char *put_name(unsigned char *at, const struct zip_member *member, size_t stored,
                               bool zip64)
{
    at = mempcpy(at, member->name, strlen(member->name));
    return zip64 ? number(number(number(at, 1 | 16 << 16, 4), member->size, 8), stored, 8) : at;
}

size_t write_zip(unsigned char *out, const struct zip_member *members, size_t count, bool zip64)
{
    size_t offsets[MOST_MEMBERS], stored[MOST_MEMBERS];
    unsigned char *at = out, packed[FUZZ_MAX_SIZE];
    REQUIRE(count <= MOST_MEMBERS);
    for (size_t i = 0; i < count; i++) {
        const struct zip_member *member = &members[i];
        uLongf size = sizeof packed;
        REQUIRE(!member->deflated || compress(packed, &size, member->bytes, member->size) == Z_OK);
        /* zlib's stream has 2 bytes before the deflated data and 4 after it. */
        stored[i] = member->deflated ? size - 6 : member->size;
        offsets[i] = (size_t)(at - out);
        at = put_fields(mempcpy(at, "PK\3\4", 4), member, stored[i], zip64);
        at = put_name(at, member, stored[i], zip64);
        at = mempcpy(at, member->deflated ? packed + 2 : member->bytes, stored[i]);
    }
    const uint64_t directory = (uint64_t)(at - out);
    for (size_t i = 0; i < count; i++) {
        at = put_fields(mempcpy(at, "PK\1\2\0\0", 6), &members[i], stored[i], zip64);
        at = put_name(number(zeros(at, 10), offsets[i], 4), &members[i], stored[i], zip64);
    }
    const uint64_t directory_size = (uint64_t)(at - out) - directory;
    at = number(number(mempcpy(at, "PK\5\6\0\0\0\0", 8), count, 2), count, 2);
    return (size_t)(zeros(number(number(at, directory_size, 4), directory, 4), 2) - out);
}

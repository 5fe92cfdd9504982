#include "arrays/formats/entries.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>

#define BLOCK 512
#define LONGEST_EXTENSION (1 << 20)
#define DAMAGED(place, format, ...)                                                                \
    FAIL(EBADMSG, "damaged: the header at byte %" PRIu64 " " format, place, __VA_ARGS__)

struct tar_header {
    char name[100], mode[8], owner[8], group[8], size[12], modified[12], checksum[8];
    char type, link[100], magic[8], owner_name[32], group_name[32], device[16];
    char prefix[155], padding[12];
};

_Static_assert(sizeof(struct tar_header) == BLOCK, "a header is one block");

/* What GNU and pax headers have said about the next member. */
struct extension {
    char *name;
    uint64_t size;
    bool has_size, is_sparse;
};

/* Octal text, or GNU's big-endian bytes behind a set bit. */
static bool read_number(const char *field, size_t size, uint64_t *number)
{
    const unsigned char *at = (const unsigned char *)field, *end = at + size;
    *number = 0;
    if (*at == 0x80) {
        while (++at < end && !(*number >> 55))
            *number = *number << 8 | *at;
        return at == end;
    }
    while (at < end && *at == ' ')
        at++;
    while (at < end && *at >= '0' && *at <= '7')
        *number = *number * 8 + (*at++ - '0');
    return at == end || *at == ' ' || *at == '\0';
}

/* Some old programs summed signed bytes. */
static bool checksum_holds(struct tar_header header)
{
    uint64_t stored, sum = 0, high = 0;
    if (!read_number(header.checksum, sizeof header.checksum, &stored))
        return false;
    memset(header.checksum, ' ', sizeof header.checksum);
    const unsigned char *bytes = (const unsigned char *)&header;
    for (size_t i = 0; i < BLOCK; i++) {
        sum += bytes[i];
        high += bytes[i] >> 7;
    }
    return stored == sum || stored == sum - 256 * high;
}

static bool is_zero(const void *bytes, size_t size)
{
    static const char zeros[BLOCK];
    return memcmp(bytes, zeros, size) == 0;
}

/* Other readers stop at the first zeros, and lose in silence what a hole has cut off. */
static int check_end(struct input *input, uint64_t end)
{
    char block[BLOCK];
    for (uint64_t at = end; at < input->size; at += BLOCK) {
        const size_t size = lesser(BLOCK, input->size - at);
        const int status = input_read(input, at, block, size, "the padding");
        if (status)
            return status;
        if (!is_zero(block, size))
            return DAMAGED(end, "is zeros, which end an archive, but more follows at byte %" PRIu64,
                           at);
    }
    return 0;
}

static int set_name(struct extension *next, const char *name, size_t length)
{
    free(next->name);
    return (next->name = strndup(name, length)) ? 0 : FAIL_MEMORY();
}

static bool read_decimal(const char *text, char last, uint64_t *number, const char **after)
{
    const size_t digits = strspn(text, "0123456789");
    *number = strtoull(text, NULL, 10);
    *after = text + digits + 1;
    return digits && text[digits] == last;
}

/* Each record is "LENGTH key=value\n", where LENGTH counts all of it. A NUL follows `text`. */
static int read_pax(const char *text, size_t size, uint64_t place, struct extension *next)
{
    int status = 0;
    for (const char *end = text + size; text < end && *text && !status;) {
        uint64_t length;
        const char *key, *rest;
        if (!read_decimal(text, ' ', &length, &key) || length > (size_t)(end - text) ||
            text + length <= key || text[length - 1] != '\n')
            return DAMAGED(place, "has a %s record that cannot be read", "pax");
        text += length;
        if (strncmp(key, "path=", 5) == 0)
            status = set_name(next, key + 5, (size_t)(text - key) - 6);
        if (strncmp(key, "size=", 5) == 0 &&
            !(next->has_size = read_decimal(key + 5, '\n', &next->size, &rest)))
            return DAMAGED(place, "has a %s size that is not a number", "pax");
        next->is_sparse |= strncmp(key, "GNU.sparse.", 11) == 0;
    }
    return status;
}

static int read_extension(struct input *input, char type, const struct entry *entry,
                          struct extension *next)
{
    const uint64_t place = entry->offset - BLOCK;
    if (entry->size > LONGEST_EXTENSION)
        return FAIL(EFBIG, "the header at byte %" PRIu64 " is longer than 1 MiB", place);
    char *text;
    int status = input_load(input, entry->offset, entry->size, "a header", &text);
    if (status)
        return status;
    status =
        type == 'L' ? set_name(next, text, entry->size) : read_pax(text, entry->size, place, next);
    free(text);
    return status;
}

static int read_header(struct input *input, uint64_t at, struct tar_header *header, uint64_t *size)
{
    const bool whole = at <= input->size && input->size - at >= BLOCK;
    int status = whole ? input_read(input, at, header, BLOCK, "a header") : 0;
    if (status || (whole && (is_zero(header, BLOCK) ||
                             (checksum_holds(*header) && read_number(header->size, 12, size)))))
        return status;
    if (at == 0 && (status = input_refuse_stand_in(input)))
        return status;
    if (!whole)
        return FAIL(EBADMSG, "truncated: the file ends at byte %" PRIu64 ", with no end of archive",
                    input->size);
    return DAMAGED(at, "fails its checksum%s", at ? "" : ", or this is not a tar file");
}

/* Reads the member whose header is at `*at`, and moves on. Gives 1 after the last. */
static int read_member(struct input *input, uint64_t *at, struct extension *next,
                       entry_found *found, void *context)
{
    struct tar_header header;
    struct entry entry = {.offset = *at + BLOCK};
    int status = read_header(input, *at, &header, &entry.size);
    if (status)
        return status;
    if (is_zero(&header, BLOCK))
        return (status = check_end(input, *at)) ? status : 1;

    /* GNU keeps other things where ustar has the prefix. */
    const bool has_prefix = header.prefix[0] && memcmp(header.magic, "ustar", 6) == 0;
    char name[sizeof header.prefix + sizeof header.name + 2];
    (void)snprintf(name, sizeof name, "%.*s%s%.100s", has_prefix ? 155 : 0, header.prefix,
                   has_prefix ? "/" : "", header.name);
    entry.name = next->name ? next->name : name;
    const char type = (char)(header.type ? header.type : '0');
    const bool extends = strchr("LKxXg", type);
    if (!extends && next->has_size)
        entry.size = next->size;
    if (strchr("123456", type))
        entry.size = 0; /* Links, devices and directories have no data, whatever they say. */
    if (entry.size > input->size - entry.offset)
        return FAIL(EBADMSG,
                    "truncated: the file ends at byte %" PRIu64
                    ", inside '%.200s', which starts at "
                    "byte %" PRIu64,
                    input->size, entry.name, entry.offset);
    if (!extends && (type == 'S' || next->is_sparse))
        return FAIL(ENOTSUP, "'%.200s' at byte %" PRIu64 " is sparse: pack it without --sparse",
                    entry.name, *at);
    *at = entry.offset + align_up(entry.size, BLOCK);
    if (extends)
        return strchr("LxX", type) ? read_extension(input, type, &entry, next) : 0;
    status = strchr("07", type) ? found(context, &entry) : 0;
    free(next->name);
    *next = (struct extension){0};
    return status;
}

int tar_read(struct input *input, entry_found *found, void *context)
{
    struct extension next = {0};
    uint64_t at = 0;
    int status;
    while (!(status = read_member(input, &at, &next, found, context)))
        continue;
    free(next.name);
    return status < 0 ? status : 0;
}

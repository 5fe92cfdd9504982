#include "checkpoint/format.h"

#include "common/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define MAGIC "SLUICECK"

/* Where the fields lie, in the file and in an entry. */
enum {
    VERSION_AT = 8,
    COUNT_AT = 12,
    STEP_AT = 16,
    ENTRIES_AT = 24
};
enum {
    OFFSET_AT = NAME_SIZE,
    SIZE_AT = 48,
    CHECKSUM_AT = 56,
    ENTRY_SIZE = 64
};
enum {
    CHECKSUM_SIZE = 8
};

static void put(unsigned char *bytes, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(value >> 8 * i);
}

size_t manifest_header_size(const struct manifest *manifest)
{
    return ENTRIES_AT + manifest->count * ENTRY_SIZE + CHECKSUM_SIZE;
}

uint64_t manifest_file_size(const struct manifest *manifest)
{
    const struct entry *last = &manifest->entries[manifest->count - 1];
    return last->offset + last->size;
}

void manifest_lay_out(const struct manifest *manifest)
{
    uint64_t offset = manifest_header_size(manifest);
    for (size_t i = 0; i < manifest->count; i++) {
        manifest->entries[i].offset = offset;
        offset += manifest->entries[i].size;
    }
}

unsigned char *manifest_encode(const struct manifest *manifest)
{
    unsigned char *header = allocate(manifest_header_size(manifest), 1), *at = header + ENTRIES_AT;
    put(header, VERSION_AT, little_endian(MAGIC, VERSION_AT));
    put(header + VERSION_AT, 4, FORMAT_VERSION);
    put(header + COUNT_AT, 4, manifest->count);
    put(header + STEP_AT, 8, manifest->step);
    for (size_t i = 0; i < manifest->count; i++, at += ENTRY_SIZE) {
        const struct entry *entry = &manifest->entries[i];
        memcpy(at, entry->name, strnlen(entry->name, NAME_SIZE - 1));
        put(at + OFFSET_AT, 8, entry->offset);
        put(at + SIZE_AT, 8, entry->size);
        put(at + CHECKSUM_AT, 8, entry->checksum);
    }
    put(at, CHECKSUM_SIZE, XXH3_64bits(header, (size_t)(at - header)));
    return header;
}

static bool read_preamble(const struct input *input, struct manifest *manifest,
                          struct problem *problem)
{
    unsigned char bytes[ENTRIES_AT];
    if (!input_read(input, 0, bytes, sizeof bytes, "the header", problem))
        return false;
    if (memcmp(bytes, MAGIC, VERSION_AT) != 0)
        return REFUSE(problem, "not a checkpoint: it does not start with " MAGIC);
    const uint64_t version = little_endian(bytes + VERSION_AT, 4);
    if (version != FORMAT_VERSION)
        return REFUSE(problem,
                      "it has format version %" PRIu64 ", and this program reads version %d",
                      version, FORMAT_VERSION);
    manifest->count = little_endian(bytes + COUNT_AT, 4);
    manifest->step = little_endian(bytes + STEP_AT, 8);
    return (manifest->count >= 1 && manifest->count <= MAX_ARRAYS) ||
           REFUSE(problem, "damaged: the header claims %zu arrays, outside 1 to %d",
                  manifest->count, MAX_ARRAYS);
}

static bool decode_entries(const char *header, uint64_t file_size, const struct manifest *manifest,
                           struct problem *problem)
{
    const size_t covered = manifest_header_size(manifest) - CHECKSUM_SIZE;
    if (XXH3_64bits(header, covered) != little_endian(header + covered, CHECKSUM_SIZE))
        return REFUSE(problem, "damaged: the header does not match its checksum");

    uint64_t end = manifest_header_size(manifest);
    for (size_t i = 0; i < manifest->count; i++) {
        const char *at = header + ENTRIES_AT + i * ENTRY_SIZE;
        struct entry *entry = &manifest->entries[i];
        memcpy(entry->name, at, NAME_SIZE);
        entry->offset = little_endian(at + OFFSET_AT, 8);
        entry->size = little_endian(at + SIZE_AT, 8);
        entry->checksum = little_endian(at + CHECKSUM_AT, 8);
        if (entry->name[NAME_SIZE - 1] != '\0' || entry->offset != end)
            return REFUSE(problem, "damaged: entry %zu has a bad name or offset", i);
        if (entry->size > file_size - end)
            return REFUSE(problem, "truncated: the file ends inside array '%s'", entry->name);
        end += entry->size;
    }
    return end == file_size ||
           REFUSE(problem, "damaged: %" PRIu64 " bytes follow the last array", file_size - end);
}

bool manifest_read(const struct input *input, struct manifest *manifest, struct problem *problem)
{
    if (!read_preamble(input, manifest, problem))
        return false;
    char *header = input_load(input, 0, manifest_header_size(manifest), "the header", problem);
    if (!header)
        return false;
    manifest->entries = allocate(manifest->count, sizeof *manifest->entries);
    const bool good = decode_entries(header, input->size, manifest, problem);
    free(header);
    if (!good) {
        free(manifest->entries);
        manifest->entries = NULL;
    }
    return good;
}

uint64_t manifest_digest(const struct manifest *manifest)
{
    unsigned char *checksums = allocate(manifest->count, CHECKSUM_SIZE);
    for (size_t i = 0; i < manifest->count; i++)
        put(checksums + i * CHECKSUM_SIZE, CHECKSUM_SIZE, manifest->entries[i].checksum);
    const uint64_t digest = XXH3_64bits(checksums, manifest->count * CHECKSUM_SIZE);
    free(checksums);
    return digest;
}

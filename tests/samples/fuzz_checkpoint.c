#include "checkpoint/format.h"
#include "tests/samples/fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

const char *const fuzz_words[] = {"\1", "\2", "\xff\xff\xff\xff", "a name that runs on and on",
                                  NULL};

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    struct entry entries[] = {{"first", .size = 5}, {"empty", .size = 0}, {"last", .size = 33}};
    const struct manifest manifest = {.step = 7, .count = variant + 1, .entries = entries};
    manifest_lay_out(&manifest);
    unsigned char *header = manifest_encode(&manifest);
    memset(bytes, 0, FUZZ_MAX_SIZE);
    memcpy(bytes, header, manifest_header_size(&manifest));
    free(header);
    return manifest_file_size(&manifest);
}

void fuzz_repair(unsigned char *bytes, size_t size)
{
    if (size < 16)
        return;
    const size_t end =
        manifest_header_size(&(struct manifest){.count = little_endian(bytes + 12, 4)});
    if (end > size)
        return;
    const uint64_t checksum = XXH3_64bits(bytes, end - sizeof checksum);
    memcpy(bytes + end - sizeof checksum, &checksum, sizeof checksum);
}

bool fuzz_parse(const struct input *input, struct problem *problem)
{
    struct manifest manifest;
    if (!manifest_read(input, &manifest, problem))
        return false;
    uint64_t end = manifest_header_size(&manifest);
    for (size_t i = 0; i < manifest.count; i++) {
        const struct entry *entry = &manifest.entries[i];
        REQUIRE(memchr(entry->name, 0, NAME_SIZE) != NULL);
        REQUIRE(entry->offset == end && end <= input->size && entry->size <= input->size - end);
        end += entry->size;
    }
    REQUIRE(end == input->size);
    free(manifest.entries);
    return true;
}

#include "arrays/checkpoint/header.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

const char *const fuzz_words[] = {
    "\1", "\2", "\xff\xff\xff\xff", "int16", "float4_e2m1", "a name that runs on and on", NULL};

static size_t seed_version_1(unsigned char *bytes)
{
    const struct {
        char magic[8];
        uint32_t version, count;
        uint64_t step;
        struct {
            char name[40];
            uint64_t offset, size, checksum;
        } entries[2];
    } header = {{'S', 'L', 'U', 'I', 'C', 'E', 'C', 'K'},
                1,
                2,
                7,
                {{"empty", 160, 0, 0}, {"last", 160, 33, 0}}};
    memcpy(bytes, &header, sizeof header);
    fuzz_repair(bytes, 160 + 33);
    return 160 + 33;
}

static uint64_t word(const char *text)
{
    uint64_t result = 0;
    memcpy(&result, text, strnlen(text, sizeof result));
    return result;
}

/* A value, a 3 by 4 array of int16, and its two halves. */
#define CONTENTS word("mesh"), SLUICE_TEXT, word("a"), word("plate"), word("int16"), 0, 2, 3, 4
#define LEFT 0, 0, 0, 3, 2
#define RIGHT 0, 0, 2, 3, 2
#define START(version) word(CHECKPOINT_MAGIC), (version) | UINT64_C(1) << 32, 7

static size_t seed_words(unsigned char *bytes, uint64_t *words, size_t header_size, size_t size)
{
    words[3] = header_size;
    memcpy(bytes, words, header_size);
    fuzz_repair(bytes, size);
    return size;
}

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    memset(bytes, 0, FUZZ_MAX_SIZE);
    uint64_t second[] = {START(2), 0, 4096, 1, 2, CONTENTS, RIGHT, LEFT, 0, 0, 0};
    uint64_t third[] = {START(3), 0, 99, 8,        0, 0,     0, 0,    4096, 2,
                        4096,     1, 2,  CONTENTS, 0, RIGHT, 1, LEFT, 0};
    return variant == 0   ? seed_version_1(bytes)
           : variant == 1 ? seed_words(bytes, second, sizeof second, sizeof second + 24)
                          : seed_words(bytes, third, sizeof third, sizeof third);
}

/* A file of version 3 is too large for the fuzzer, so its seed is only the header, which says how
 * many zeros follow. With a seal, nothing is read from those. */
#define SIZE_V3 (4 * 4096 + 28)

void fuzz_repair(unsigned char *bytes, size_t size)
{
    uint64_t words[10] = {0};
    if (size < sizeof words)
        return;
    memcpy(words, bytes, sizeof words);
    const uint32_t version = (uint32_t)words[1];
    const uint64_t end = version == 1 ? 32 + 64 * (words[1] >> 32) : words[3];
    if (end < sizeof words || end > size)
        return;
    if (version == 3) {
        words[6] = words[6] ? words[6] : SIZE_V3;
        words[7] = XXH3_64bits(words, 7 * sizeof *words);
        words[8] = words[9] = 0;
        memcpy(bytes, words, sizeof words);
    }
    const uint64_t checksum = XXH3_64bits(bytes, end - sizeof checksum);
    memcpy(bytes + end - sizeof checksum, &checksum, sizeof checksum);
    if (version == 3) {
        words[9] = XXH3_64bits((uint64_t[]){words[4], 0}, 2 * sizeof *words);
        memcpy(bytes, words, sizeof words);
    }
}

int fuzz_parse(int fd, size_t size)
{
    uint64_t words[7];
    const bool is_v3 = pread(fd, words, sizeof words, 0) == sizeof words && (uint32_t)words[1] == 3;
    if (is_v3 && words[6] > size && words[6] < 1 << 20)
        REQUIRE(ftruncate(fd, (off_t)(size = words[6])) == 0);
    struct manifest *manifest;
    const int status = header_read(fd, size, &manifest);
    if (status)
        return status;
    uint64_t end = manifest->header_size, total = 0;
    for (size_t i = 0; i < manifest->block_count; i++) {
        const struct block *block = &manifest->blocks[i];
        REQUIRE(block->array < manifest->info.array_count && block->offset >= end);
        REQUIRE(block->checksums + chunks_in(block->size, manifest->chunk_size) * (is_v3 ? 4 : 8) <=
                size);
        const sluice_array *array = &manifest->arrays[block->array];
        for (unsigned axis = 0; axis < array->ndim; axis++)
            REQUIRE(block->box.start[axis] <= array->shape[axis] &&
                    block->box.count[axis] <= array->shape[axis] - block->box.start[axis]);
        end = block->offset + block->size;
        total += block->size;
    }
    for (size_t i = 0; i < manifest->info.array_count; i++) {
        REQUIRE(manifest_find(manifest, manifest->arrays[i].name) == &manifest->arrays[i]);
        total -= manifest->arrays[i].size;
    }
    REQUIRE(end <= size && total == 0);
    for (size_t i = 0; i < manifest->info.value_count; i++)
        REQUIRE(manifest_check_value(&manifest->values[i]) == 0);
    manifest_free(manifest);
    return 0;
}

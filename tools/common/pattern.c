#include "tools/common/pattern.h"

#include <string.h>

#include "base/util.h"

#define WORD sizeof(uint64_t)
#define STEP UINT64_C(0x9e3779b97f4a7c15)

void pattern_fill(void *to, size_t size, uint64_t offset, unsigned edition)
{
    char *bytes = to;
    uint64_t word = (offset / WORD + 1 + ((uint64_t)edition << 40)) * STEP;
    if (offset % WORD) {
        const size_t head = min_size(WORD - offset % WORD, size);
        memcpy(bytes, (char *)&word + offset % WORD, head);
        bytes += head;
        size -= head;
        word += STEP;
    }
    for (size_t i = 0; i < size / WORD; i++, word += STEP) {
        const uint64_t copy = word;
        memcpy(bytes + i * WORD, &copy, WORD);
    }
    const uint64_t last = word;
    memcpy(bytes + round_down(size, WORD), &last, size % WORD);
}

size_t pattern_mismatch(const void *bytes, size_t size, uint64_t offset, unsigned edition)
{
    char expected[8 * KIB];
    for (size_t at = 0; at < size; at += sizeof expected) {
        const char *actual = (const char *)bytes + at;
        const size_t length = min_size(sizeof expected, size - at);
        pattern_fill(expected, length, offset + at, edition);
        if (memcmp(expected, actual, length) == 0)
            continue;
        for (size_t i = 0; i < length; i++) {
            if (expected[i] != actual[i])
                return at + i;
        }
    }
    return size;
}

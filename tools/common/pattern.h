/* Test data in which every 8 bytes tell their own place, so that a misplaced block shows. */

#pragma once

#include <stddef.h>
#include <stdint.h>

/* Writes the bytes from `offset` on. Each `edition` differs from the others in every word. */
void pattern_fill(void *to, size_t size, uint64_t offset, unsigned edition);

/* The index of the first byte that is not the pattern's, or `size`. */
size_t pattern_mismatch(const void *bytes, size_t size, uint64_t offset, unsigned edition);

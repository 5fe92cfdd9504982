/* One parser under a fuzzer: the seeded one of mutate.c, or libFuzzer. */

#pragma once

#include <sluice.h>

#define FUZZ_MAX_SIZE 2048

/* Each fuzz_FORMAT.c defines these four. */

/* Writes a good file, a different one for some values of `variant`, and returns its size. */
size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant);
/* Words worth inserting, up to a NULL. */
extern const char *const fuzz_words[];
/* May fix up a length or checksum, so that mutations reach the code behind it. */
void fuzz_repair(unsigned char *bytes, size_t size);
/* The parser's status. Aborts if it takes the file, and what it gives breaks its promises. */
int fuzz_parse(int fd, size_t size);

/* Parses the bytes as a file. Aborts if they are refused without a reason. */
bool fuzz_one(const unsigned char *bytes, size_t size);

/* A fuzz_parse for what sluice_open reads. With `tiled`, the arrays must fill the file's end. */
int fuzz_open(int fd, size_t size, bool tiled);

/* Likewise for a data set's shard. One with fewer than `least` samples counts as refused. */
int fuzz_dataset(int fd, size_t size, sluice_dataset_kind kind, uint64_t least);

#define REQUIRE(condition) fuzz_require(condition, #condition)
void fuzz_require(bool holds, const char *condition);

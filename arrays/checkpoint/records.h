/* Arrays, slices and values as 64-bit words: in a file's header, and between ranks. */

#pragma once

#include "arrays/checkpoint/manifest.h"

#define WORD sizeof(uint64_t)

/* Zeroed, it is empty, and it grows. After a failure nothing more is written. Free `words`. */
struct record_writer {
    uint64_t *words;
    size_t count, capacity;
    int status;
};

void record_put(struct record_writer *writer, uint64_t word);
void record_put_words(struct record_writer *writer, const uint64_t *words, size_t count);
void record_put_text(struct record_writer *writer, const char *text);
void record_put_array(struct record_writer *writer, const sluice_array *array);
void record_put_slice(struct record_writer *writer, unsigned ndim, struct box slice);
void record_put_value(struct record_writer *writer, const sluice_value *value);
/* A manifest's values, and then its arrays. */
void record_put_contents(struct record_writer *writer, const struct manifest *manifest);

/* What is read is checked, and points into the words. After a failure, nothing more is read. */
struct record_reader {
    const uint64_t *at, *end;
    int status;
};

uint64_t record_get(struct record_reader *reader);
const uint64_t *record_get_words(struct record_reader *reader, uint64_t count);
const char *record_get_text(struct record_reader *reader);
void record_get_array(struct record_reader *reader, sluice_array *array);
void record_get_slice(struct record_reader *reader, const sluice_array *array, struct block *block);
void record_get_value(struct record_reader *reader, sluice_value *value);
/* As many as the manifest's counts say. */
void record_get_contents(struct record_reader *reader, struct manifest *manifest);

/* Zeroed room for `count` records, unless the words that are left are too few for them. */
void *record_allocate(struct record_reader *reader, uint64_t count, size_t size);

/* Files that are a sequence of entries, each behind its own header. Only the headers are read. */

#pragma once

#include "arrays/formats/input.h"

#define TFRECORD_HEADER_SIZE 12

/* It lies inside the file. */
struct entry {
    const char *name; /* In a tar file, until the callback returns. */
    uint64_t offset, size;
    uint32_t crc32c; /* In a TFRecord file, and not masked. */
};

/* A failure ends the reading. */
typedef int entry_found(void *context, const struct entry *entry);

/* The regular files of an archive in the v7, ustar, GNU or pax format. */
int tar_read(struct input *input, entry_found *found, void *context);
int tfrecord_read(struct input *input, entry_found *found, void *context);

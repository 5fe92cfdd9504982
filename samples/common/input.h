/* Plain host reads, for the parsers of file headers. */

#pragma once

#include "common/problem.h"

#include <stddef.h>
#include <stdint.h>

struct input {
    int fd;
    uint64_t size;
};

/* Refuses what is not a regular file, without waiting on a FIFO. The caller closes `fd`. */
bool input_open(struct input *input, const char *path, struct problem *problem);

/* Reads all `size` bytes. A file that ends first is called truncated inside `what`. */
bool input_read(const struct input *input, uint64_t offset, void *bytes, size_t size,
                const char *what, struct problem *problem);

/* Likewise into new memory, with a NUL after it. NULL on failure. */
char *input_load(const struct input *input, uint64_t offset, size_t size, const char *what,
                 struct problem *problem);

/* Refuses an empty file, and what is often found in place of data: archives, web pages and Git LFS
 * pointers. For a better message once a file has failed a format's own first check. */
bool input_is_no_stand_in(const struct input *input, struct problem *problem);

/* Whether a file name ends in `extension`, in any letter case, and is not one of the "._" files
 * that macOS leaves beside the real ones. */
bool is_data_file(const char *name, const char *extension);

uint64_t little_endian(const void *bytes, size_t size);

/* The bytes of a file, for the parsers of headers: from memory, or by few system calls. */

#pragma once

#include "arrays/support/error.h"

#define INPUT_PAGE 4096

/* Fill in the first four fields, and zero the rest. */
struct input {
    int fd; /* Not used if the window has all of the file. */
    uint64_t size;
    char *window; /* The file's first bytes, as many as the caller has. They stay the caller's. */
    size_t window_size;

    uint64_t pages_start, pages_end;
    char pages[2 * INPUT_PAGE];
};

/* Reads all of a tiny file into a window, which the caller frees, even after a failure. */
int input_start(struct input *input, int fd, uint64_t size);

/* Reads all `size` bytes. A file that ends first is called truncated inside `what`. */
int input_read(struct input *input, uint64_t offset, void *bytes, size_t size, const char *what);
/* Likewise into new memory, with a NUL after it. */
int input_load(struct input *input, uint64_t offset, size_t size, const char *what, char **text);

/* Refuses an empty file, and what is often found in place of data, such as a Git LFS pointer. It
 * gives a better message once a file has failed a format's own first check. */
int input_refuse_stand_in(struct input *input);

uint64_t little_endian(const void *bytes, size_t size);

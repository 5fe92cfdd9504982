/* Small zip archives, for seeds. */

#pragma once

#include <stdbool.h>
#include <stddef.h>

struct zip_member {
    const char *name;
    const void *bytes;
    size_t size;
    bool deflated;
};

/* Gives its size. */
size_t write_zip(unsigned char *out, const struct zip_member *members, size_t count, bool zip64);

/* Changing the elements of an array as they are loaded. */

#pragma once

#include "arrays/support/error.h"

/* Zeroed, it changes nothing. */
struct conversion {
    sluice_dtype from, to;
    bool from_big_endian;
    unsigned char from_size, to_size;
    /* The part's memory. Mappings count from it as if its elements had the file's size. */
    char *memory;
};

/* `to` is a part's dtype. */
int conversion_choose(const sluice_array *array, sluice_dtype to, void *memory,
                      struct conversion *conversion);

/* What `size` bytes of the file become. */
static inline uint64_t conversion_size(const struct conversion *conversion, uint64_t size)
{
    return conversion->to ? size / conversion->from_size * conversion->to_size : size;
}

/* Where a mapping's `address` really is. */
static inline char *conversion_address(const struct conversion *conversion, char *address)
{
    if (!conversion->to)
        return address;
    return conversion->memory +
           conversion_size(conversion, (uint64_t)(address - conversion->memory));
}

/* Converts `size` bytes of the file's. Neither side has to be aligned. */
void conversion_run(const struct conversion *conversion, char *out, const char *in, size_t size);

/* The extents of an array. */

#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_DIMENSIONS 64

struct shape {
    unsigned dimensions;
    uint64_t extents[MAX_DIMENSIONS];
};

/* Multiplies `*size` by the number of elements. False if that passes 2^63 - 1. */
bool shape_scale(const struct shape *shape, uint64_t *size);

/* As "[2,3]", in new memory. */
char *shape_text(const struct shape *shape);

/* A strided slice: which bytes of a file go with which bytes of memory. Pure functions. */

#pragma once

#include "arrays/support/error.h"

struct mapping_axis {
    uint64_t count, file_stride, memory_stride;
};

/* Runs of equal size, which lie in the file in the order of their numbers. */
struct mapping {
    uint64_t offset; /* Of the first run, in the file. */
    char *memory;    /* Of the same byte. */
    uint64_t run;    /* The bytes of each. */
    uint64_t size;   /* Of all, and 0 if there is none. */
    unsigned axis_count;
    const struct mapping_axis *axes; /* Fastest first, and none for a single run. */
};

/* A box of an array, stored dense in the array's order. Each list has `ndim` numbers, and `start`
 * is modulo 2^64, so memory with ghost cells may start before the array does. */
struct box {
    const uint64_t *start, *count;
};

struct layout {
    unsigned ndim;
    bool fortran_order;
    uint64_t element; /* Its bytes. */
};

/* Maps the elements of `wanted`, which lies inside both other boxes, from `in_file`, which starts
 * at `offset`, to `in_memory`, which starts at `memory`. `axes` has room for `ndim`. */
struct mapping mapping_of_boxes(const struct layout *layout, struct box wanted, struct box in_file,
                                uint64_t offset, struct box in_memory, void *memory,
                                struct mapping_axis *axes);

static inline struct mapping mapping_of_range(uint64_t offset, void *memory, uint64_t size)
{
    return (struct mapping){.offset = offset, .memory = memory, .run = size, .size = size};
}

/* How many of its bytes lie before `offset` in the file. */
uint64_t mapping_bytes_before(const struct mapping *mapping, uint64_t offset);

/* Runs, or a part of one, that are evenly spaced. */
struct mapping_rows {
    uint64_t offset, memory_offset; /* The second counts from the mapping's `memory`. */
    uint64_t width, count;
    uint64_t file_stride, memory_stride;
};

/* The rows that start at its byte number `at`, and go no further than byte number `end`. */
struct mapping_rows mapping_rows_at(const struct mapping *mapping, uint64_t at, uint64_t end);

/* Whether its runs follow one another in memory. */
bool mapping_is_dense(const struct mapping *mapping);
/* The bytes of memory from its first to its last. */
uint64_t mapping_reach(const struct mapping *mapping);

/* What stored blocks share with parts, and the plan that reads the chunks in which that lies. */

#pragma once

#include "arrays/checkpoint/placement.h"
#include "arrays/plan/plan.h"

struct overlap {
    const char *name;                 /* Of the array. It outlives the plan's job. */
    uint64_t offset, size, checksums; /* The block's. */
    struct mapping mapping;
};

/* Zeroed, it is empty. */
struct overlaps {
    struct overlap *items;
    size_t count;
};

/* Copies the overlap with its axes. */
int overlaps_append(struct overlaps *list, const struct overlap *overlap);
int overlaps_add(struct overlaps *list, const char *name, const struct block *block,
                 const struct placement *part, struct box shared);
/* Into the file's order. */
void overlaps_sort(const struct overlaps *list);
void overlaps_free(struct overlaps *list);

/* A checkpoint that is open for reading. */
struct stored_file {
    const struct sluice_source *source;
    int fd; /* For the checksums, without O_DIRECT. */
    unsigned version;
    uint64_t chunk_size;

    /* Neighbouring blocks have neighbouring checksums, so a read takes a few more. */
    uint64_t cached_at, cached_size;
    char cached[512];
};

/* Chunks that start from `from` and before `to`. */
struct file_range {
    uint64_t from, to;
};

#define WHOLE_FILE ((struct file_range){0, INT64_MAX})

/* Which of the overlap's bytes, by their numbers, lie in those chunks. */
struct file_range overlap_bytes_in(const struct overlap *overlap, uint64_t chunk_size,
                                   struct file_range chunks);
/* The bytes of the chunks that a sorted list touches, or somewhat more. */
uint64_t overlaps_cost(const struct overlaps *list, uint64_t chunk_size);

/* Plans to read and check each of those chunks that the list touches. With a `window`, which stands
 * for the file from `chunks.from`, it reads all of each into that. Otherwise it fills the overlaps'
 * memory, where they have any. Errors name the file. */
int overlaps_plan(const struct overlaps *list, struct stored_file *file, struct file_range chunks,
                  char *window, struct plan *plan);

/* Copy a mapping's bytes from number `at` to number `end` between its host memory and `dense`. */
void mapping_pack(const struct mapping *mapping, uint64_t at, uint64_t end, char *dense);
void mapping_unpack(const struct mapping *mapping, uint64_t at, uint64_t end, const char *dense);

/* What a checkpoint file holds, and where. docs/reference/checkpoint-format.md has the terms. */

#pragma once

#include "arrays/plan/mapping.h"

#include <sluice/checkpoint.h>

#define MANIFEST_MAX_NAME 255

/* A slice of an array, dense in the file. */
struct block {
    struct box box; /* First, so that a tree of boxes leads back to it. */
    size_t array;
    uint64_t offset, size;
    uint64_t checksums; /* Where in the file those of its chunks start. */
    int rank;           /* That saved it. */
};

/* On ranks but the first, a manifest has only its arrays and values. */
struct manifest {
    sluice_checkpoint_info info; /* First, so that the user's pointer is the manifest's. */
    sluice_array *arrays;
    sluice_value *values;
    struct block *blocks; /* In the file's order, which is that of the ranks. */
    size_t block_count;
    uint64_t chunk_size, header_size, file_size;
    uint64_t id, id_offset; /* A word of the file that tells it from any other. */
    void *storage;          /* What the names, shapes and slices point into. */

    /* From version 3 on. */
    uint64_t abandons_from, stripe_size;
    size_t rank_count;
    uint64_t *commits; /* Where each rank's commit record lies. */

    const void **by_name; /* The arrays, and then the values. */
    /* Array i has those from first_block[i] to first_block[i + 1]. */
    const struct block **by_array;
    size_t *first_block;
};

/* These refuse what a checkpoint cannot hold, with -EINVAL. The first two give the bytes. */
int manifest_check_array(const sluice_array *array, uint64_t *size);
int manifest_check_slice(const sluice_array *array, struct box slice, uint64_t *size);
int manifest_check_value(const sluice_value *value);

/* Checks that two descriptions of an array agree. The sentence is "A `here`, but B `there`". */
int manifest_check_same(const sluice_array *array, const char *here, const sluice_array *other,
                        const char *there);

/* Given the arrays and values: indexes their names, and checks that those are unique. */
int manifest_index_names(struct manifest *manifest);
/* Given the blocks too: does that, indexes them, and checks that they cover each array once. */
int manifest_complete(struct manifest *manifest);
/* Copies the path into the description. */
int manifest_set_path(struct manifest *manifest, const char *path);

/* NULL, with a sentence, if there is no such array. */
const sluice_array *manifest_find(const struct manifest *manifest, const char *name);

static inline uint64_t chunks_in(uint64_t size, uint64_t chunk_size)
{
    return size ? (size - 1) / chunk_size + 1 : 1;
}

void manifest_free(struct manifest *manifest);

/* This rank's arrays in device memory. Array i belongs to rank i modulo the number of ranks, and
 * the file does not record that, so any number of ranks can restart from it. */

#pragma once

#include "checkpoint/format.h"
#include "checkpoint/ranks.h"

#include <hip/hip_runtime_api.h>

struct array {
    size_t index;  /* In the manifest. */
    size_t offset; /* In `live`, and in `snapshot`. */
};

struct arrays {
    struct manifest manifest; /* Of every rank's arrays. */
    struct array *mine;
    size_t count;
    size_t bytes;
    char *live, *snapshot;

    /* For hashing. */
    hipStream_t stream;
    char *pinned;
};

/* Takes over the manifest. The arrays start as zeros. */
struct arrays arrays_create(struct manifest manifest);
void arrays_destroy(const struct arrays *arrays);

/* Hashes the device's own bytes of one array in `memory`, which is `live` or `snapshot`. */
uint64_t arrays_hash(const struct arrays *arrays, const char *memory, const struct array *array);

/* Puts the checksums of all arrays in every rank's manifest. Collective. */
void arrays_update_checksums(const struct arrays *arrays, const char *memory);

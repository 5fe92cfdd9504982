/* The header of one .safetensors file. No device I/O happens here. */

#pragma once

#include "common/input.h"

#include <jansson.h>

/* The format's own limit. */
#define MAX_HEADER_SIZE 100000000

struct tensor {
    char *name, *shape;
    const char *dtype;
    size_t shard;
    uint64_t offset, size; /* In the file. */
};

struct tensors {
    struct tensor *items;
    size_t count;
};

/* Gives the tensors in the order of their data. Each size matches its dtype and shape, and together
 * they cover the rest of the file exactly once. */
bool header_read(const struct input *input, struct tensors *tensors, struct problem *problem);

void tensor_free(const struct tensor *tensor);
void tensors_free(const struct tensors *tensors);

/* Reads a range of the file that holds a JSON object with no repeated key. NULL on failure. */
json_t *read_json_object(const struct input *input, uint64_t offset, uint64_t size,
                         const char *what, struct problem *problem);

/* A model's tensors, from all of its shards, grouped into layers in the order of use. */

#pragma once

#include "safetensors/header.h"
#include "safetensors/shards.h"

struct layer {
    size_t first, count; /* Its tensors. */
};

struct model {
    struct shards shards;
    struct tensors tensors;
    struct layer *layers;
    size_t layer_count;
    uint64_t bytes;
};

/* Reads and checks every header. Ends the program with the file and the cause if one is bad. */
struct model model_read(const char *path);
void model_free(const struct model *model);

/* The part to copy: a model goes to the device in one stream batch per layer, and an event per
 * layer lets compute start before the load ends. */

#pragma once

#include "common/io.h"
#include "safetensors/model.h"

struct load_options {
    unsigned streams;
    size_t alignment; /* Of each tensor's device address: a power of two. */
    bool buffered;
};

struct load {
    /* For the caller. */
    char *memory;
    size_t *offsets;    /* Per tensor, in `memory`. */
    hipEvent_t *loaded; /* Per layer. */

    const struct model *model;
    struct load_options options;
    struct file *files;
    hipStream_t *streams;
    hipFileIOParams_t *requests;
    hipFileIOEvents_t *events;
};

/* Opens the shards and gives every tensor its address. Failures here and below end the program. */
struct load load_create(const struct model *model, struct load_options options);

/* Queues the layer's reads, records its event, and returns at once. */
void load_queue_layer(const struct load *load, size_t layer);

/* Waits for all layers, which must have been queued, and checks every read. An event fires after a
 * failed read too, so trust no result of compute until this has returned. */
void load_finish(const struct load *load);

void load_destroy(const struct load *load);

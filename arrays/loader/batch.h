/* One batch: which arrays it holds, where they go in its blocks, and the plan that fills them. */

#pragma once

#include "arrays/engine/short_reads.h"
#include "arrays/loader/blocks.h"
#include "arrays/loader/dataset.h"

struct batch {
    sluice_batch public;
    sluice_loader *loader;
    uint64_t bytes;
    struct batch *next; /* In the loader's queue. */
    bool filled;

    size_t capacity;
    uint64_t *indices;
    sluice_field *fields;
    struct column *columns;         /* For each field. */
    sluice_part *parts;             /* [field * capacity + sample] */
    struct sample *samples;         /* Likewise. */
    struct sluice_source **sources; /* For each sample that is a file, held. */
    struct listing skipped;
};

/* With room for `capacity` samples. NULL when memory runs out. */
struct batch *batch_create(size_t capacity);
/* Before the first sample. */
int batch_set_fields(struct batch *batch, size_t count);

/* The place for the next sample's array, whose name, shape and so on must outlive the batch. */
struct sample *batch_next_sample(const struct batch *batch, size_t field);
/* Takes that sample, unless it would pass `max_bytes`, where 0 is no limit. */
bool batch_accept(struct batch *batch, uint64_t index, uint64_t max_bytes);

/* Takes blocks, and loads the samples into them. `ring` is the calling thread's. */
int batch_fill(struct batch *batch, struct blocks *blocks, struct read_ring *ring,
               const atomic_bool *cancelled);

/* Its blocks are reused after the work that is now on `stream`. */
void batch_free(struct batch *batch, hipStream_t stream);

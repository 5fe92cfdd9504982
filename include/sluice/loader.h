/* The loader, which gives the samples of a data set in batches. <sluice.h> includes it. */

#ifndef SLUICE_LOADER_H
#define SLUICE_LOADER_H

#include <sluice.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sluice_loader sluice_loader;

/* A place in the order of samples. It counts those of all ranks, so a run may resume from it with
 * another number of ranks or another batch size. */
typedef struct sluice_position {
    uint64_t epoch;
    uint64_t sample;
} sluice_position;

typedef enum sluice_memory {
    SLUICE_HOST = 0,
    SLUICE_PINNED, /* hipHostMalloc. */
    SLUICE_DEVICE, /* hipMalloc, on the device that is current when the loader is opened. */
    SLUICE_CUSTOM  /* From `allocate`. */
} sluice_memory;

/* Zero is the default of each field but the first. */
typedef struct sluice_loader_options {
    size_t struct_size;       /* sizeof(sluice_loader_options). */
    size_t batch_size;        /* Samples in a batch; 1 by default. */
    uint64_t max_batch_bytes; /* Ends a batch early, though never before its first sample. */
    uint64_t epochs; /* Stops before this epoch; by default, after the one that it starts in. */
    uint64_t seed;
    sluice_position start;
    unsigned rank; /* Takes every `ranks`th sample of the order, from this one on. */
    unsigned ranks;
    unsigned prefetch; /* Batches loaded ahead; by default from 2 up, as fit in 32 MiB. */
    unsigned flags;    /* Any but SLUICE_NO_SYNC. */
    sluice_memory memory;
    /* For SLUICE_CUSTOM: host or device memory, or NULL for none. The loader reuses a block for
     * later batches. Both run on any thread, until the loader and its last batch are gone. */
    void *(*allocate)(void *context, size_t size);
    void (*deallocate)(void *context, void *block, size_t size);
    void *context;
} sluice_loader_options;

/* One array of each sample in a batch, such as the images or the labels. */
typedef struct sluice_field {
    const char *name; /* The array's name, or "" for .npy files. */
    void *data;       /* The samples, back to back, each aligned for its dtype. */
    uint64_t size;
    /* `data` as one array, with the sample as its first index. NULL if the samples differ in
     * dtype or shape, or are in Fortran order. */
    const sluice_array *stacked;
    const sluice_part *samples; /* Each sample's own array, and its place in `data`. */
    uint64_t reserved[3];
} sluice_field;

/* Later releases add fields at the end. */
typedef struct sluice_batch {
    size_t count;            /* Samples. Never 0, unless `skipped_count` is not. */
    const uint64_t *indices; /* The number of each one's file or row. */
    size_t field_count;
    const sluice_field *fields;
    uint64_t epoch;
    sluice_position next; /* The `start` that resumes after this batch. */
    size_t skipped_count;
    const char *const *skipped; /* "path: cause" for each file that SLUICE_SKIP_BAD left out. */
} sluice_batch;

/* Each file is a sample: a .npy file, or a .npz or safetensors file whose arrays are the fields,
 * in the order of their names. A directory stands for all such files below it, sorted by path.
 * Headers are read as their batch comes up. */
SLUICE_API int sluice_loader_open_files(const char *const *paths, size_t count,
                                        const sluice_loader_options *options,
                                        sluice_loader **loader);

/* Each row (first index) is a sample. `arrays[field * shards + shard]` come from any sets: a
 * field's shards follow one another, and all fields have the same number of rows. */
SLUICE_API int sluice_loader_open_rows(const sluice_array *const *arrays, size_t fields,
                                       size_t shards, const sluice_loader_options *options,
                                       sluice_loader **loader);

/* The samples of all ranks. */
SLUICE_API uint64_t sluice_loader_samples(const sluice_loader *loader);

/* Gives the next batch, whose bytes are in place for any stream; or SLUICE_PENDING, SLUICE_END or
 * a failure. The last two are final. Any number of batches may be held at once. */
SLUICE_API int sluice_loader_next(sluice_loader *loader, int timeout_ms,
                                  const sluice_batch **batch);

/* Gives the batch back, before or after its loader is closed. Its memory is reused only after the
 * work that is now on `stream`, which may be SLUICE_NO_STREAM. NULL is allowed. */
SLUICE_API void sluice_batch_release(const sluice_batch *batch, hipStream_t stream);

/* Stops prefetching. Batches that were given out stay valid. NULL is allowed. */
SLUICE_API void sluice_loader_close(sluice_loader *loader);

#ifdef __cplusplus
}
#endif

#endif

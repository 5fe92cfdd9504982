/* The loader, which gives the samples of a data set in batches. <sluice.h> includes it. */

#ifndef SLUICE_LOADER_H
#define SLUICE_LOADER_H

#include <sluice.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Data sets ---- */

/* Numbered samples in files. It never changes, holds no descriptor, and serves any number of
 * loaders, also in a forked child. */
typedef struct sluice_dataset sluice_dataset;

/* What a sample is. Bytes are arrays of SLUICE_UINT8. */
typedef enum sluice_dataset_kind {
    /* Tokens if a dtype is given, and else bytes if patterns are. Otherwise the first of arrays,
     * tar and TFRecord whose extensions the files have. */
    SLUICE_BY_NAMES = 0,
    SLUICE_ARRAY_FILES, /* A .npy file, or a .npz or safetensors file whose arrays are fields. */
    SLUICE_BYTE_FILES,  /* Any file, as the field "data". Its class folder gives a "label". */
    SLUICE_ROWS,        /* A row. Arrays of one name, or all .npy files, are shards of a field. */
    SLUICE_TAR,         /* Neighbours in a tar file with one key. Their extensions are fields. */
    SLUICE_TFRECORD,    /* A record, whose CRC is checked. */
    SLUICE_TOKENS       /* `sequence_length` elements of a file that has no header. */
} sluice_dataset_kind;

/* Zero is the default of each field but the first. */
typedef struct sluice_dataset_options {
    size_t struct_size; /* sizeof(sluice_dataset_options). */
    sluice_dataset_kind kind;
    unsigned flags; /* SLUICE_CACHED or SLUICE_DIRECT; SLUICE_SKIP_BAD; SLUICE_ONLY_NPY. */
    /* The names to take in a directory, such as "*.jpg", in any letter case. A NULL ends them. */
    const char *const *patterns;
    bool no_labels; /* Folders are not classes. */
    sluice_dtype dtype;
    uint64_t sequence_length;
} sluice_dataset_options;

/* Later releases add fields at the end. */
typedef struct sluice_dataset_info {
    sluice_dataset_kind kind;
    uint64_t samples;
    uint64_t fingerprint; /* Of the files' names and numbers of samples, wherever they lie. */
    size_t path_count;
    const char *const *paths; /* In the order of their samples. */
    size_t class_count;
    const char *const *classes; /* The folder of each label. */
    size_t skipped_count;
    const char *const *skipped; /* "path: cause" for each shard that SLUICE_SKIP_BAD left out. */
} sluice_dataset_info;

/* Lists files and directories, and reads the headers of files that hold many samples. A directory
 * stands for the files below it, sorted by path. `options` may be NULL. */
SLUICE_API int sluice_dataset_open(const char *const *paths, size_t count,
                                   const sluice_dataset_options *options, sluice_dataset **dataset);

/* Each row (first index) is a sample. `arrays[field * shards + shard]` come from any sets: a
 * field's shards follow one another, and all fields have the same number of rows.
 * Flags: SLUICE_CACHED or SLUICE_DIRECT. */
SLUICE_API int sluice_dataset_of_rows(const sluice_array *const *arrays, size_t fields,
                                      size_t shards, unsigned flags, sluice_dataset **dataset);

SLUICE_API const sluice_dataset_info *sluice_dataset_describe(const sluice_dataset *dataset);

/* Its loaders carry on. NULL is allowed. */
SLUICE_API void sluice_dataset_close(sluice_dataset *dataset);

/* ---- Loaders ---- */

typedef struct sluice_loader sluice_loader;

/* A place in the order of samples. It counts those of all ranks, so a run may resume from it with
 * another number of ranks or another batch size. */
typedef struct sluice_position {
    uint64_t epoch;
    uint64_t sample;
} sluice_position;

/* A position, with what fixes the order that it is a place in. Save it to resume a run. */
typedef struct sluice_loader_state {
    sluice_position position;
    uint64_t shuffled, seed, samples, fingerprint;
} sluice_loader_state;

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
    unsigned flags;    /* SLUICE_SHUFFLE, SLUICE_DROP_LAST, SLUICE_EVEN_RANKS. */
    sluice_memory memory;
    /* For SLUICE_CUSTOM: host or device memory, or NULL for none. The loader reuses a block for
     * later batches. Both run on any thread, until the loader and its last batch are gone. */
    void *(*allocate)(void *context, size_t size);
    void (*deallocate)(void *context, void *block, size_t size);
    void *context;
    /* In place of `start`, unless it is NULL or zeroed. With another order, the loader fails. */
    const sluice_loader_state *resume;
    unsigned worker; /* Takes every `workers`th batch of the rank's epoch, from this one on. */
    unsigned workers;
} sluice_loader_options;

/* One array of each sample in a batch, such as the images or the labels. */
typedef struct sluice_field {
    const char *name; /* The array's name, or "" for .npy files. */
    void *data;       /* The samples, back to back, each aligned for its dtype. */
    uint64_t size;
    /* `data` as one array, with the sample as its first index. NULL if the samples differ in
     * dtype or shape, or are in Fortran order. */
    const sluice_array *stacked;
    /* Each sample's own array, and its place in `data`. Big-endian numbers have been swapped. In a
     * tar file the array's name is the sample's key, and its `path` is NULL if it is missing. */
    const sluice_part *samples;
    uint64_t reserved[3];
} sluice_field;

/* Later releases add fields at the end. */
typedef struct sluice_batch {
    size_t count;            /* Samples. Never 0, unless `skipped_count` is not. */
    const uint64_t *indices; /* Each one's number in the data set. */
    size_t field_count;
    const sluice_field *fields;
    uint64_t epoch;
    sluice_position next; /* The place after this batch. */
    size_t skipped_count;
    const char *const *skipped; /* "path: cause" for each file that SLUICE_SKIP_BAD left out. */
    sluice_loader_state state;  /* What resumes after this batch. */
} sluice_batch;

/* `options` may be NULL. */
SLUICE_API int sluice_loader_open(const sluice_dataset *dataset,
                                  const sluice_loader_options *options, sluice_loader **loader);

/* These make a data set for one loader, whose options also take the data set's flags. The first
 * is for SLUICE_ARRAY_FILES, and the second is as sluice_dataset_of_rows. */
SLUICE_API int sluice_loader_open_files(const char *const *paths, size_t count,
                                        const sluice_loader_options *options,
                                        sluice_loader **loader);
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

/* The memory of one field. */
typedef struct sluice_block sluice_block;

/* Takes a field's memory out of its batch, so that it outlives the batch and holds nothing else.
 * NULL if there is no such field, or it has been taken. */
SLUICE_API sluice_block *sluice_batch_take(const sluice_batch *batch, size_t field);
/* As sluice_batch_release. */
SLUICE_API void sluice_block_release(sluice_block *block, hipStream_t stream);

/* Stops prefetching. Batches that were given out stay valid. NULL is allowed. */
SLUICE_API void sluice_loader_close(sluice_loader *loader);

#ifdef __cplusplus
}
#endif

#endif

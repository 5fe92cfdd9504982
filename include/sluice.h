/* Arrays in files: .npy, .npz, safetensors and PyTorch's, loaded into and saved from any memory,
 * and a loader that gives them in batches. Link with -lsluice.
 *
 * Host memory needs no HIP runtime. Every function may be called from any thread, and on one object
 * from several at once, except the one that frees it. A forked child may use the sets and batches
 * that it inherits. It gets -ECHILD from inherited jobs and loaders, and may free them. */

#ifndef SLUICE_H
#define SLUICE_H

#include <hipfile.h>

#include <stddef.h>

#define SLUICE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Results ---- */

/* A function that returns int gives one of these, or a negated errno: the system's own, or
 *   -EINVAL   a bad argument              -EBADMSG    a damaged or truncated file
 *   -EFBIG    a file past a limit         -ENOTSUP    a pickled object, or not for this format
 *   -ESTALE   changed since it was opened -ECANCELED  sluice_cancel
 *   -ENODEV   no HIP runtime or device    -EIO        HIP or hipFile failed */
enum {
    SLUICE_OK = 0,
    SLUICE_PENDING = 1, /* The timeout came first. Ask again. */
    SLUICE_END = 2      /* The loader has no more batches. */
};

/* The calling thread's last failure, as "path: cause". Valid until the thread's next failure. */
SLUICE_API const char *sluice_last_error(void);

/* Such as "0.7.0". */
SLUICE_API const char *sluice_version(void);

/* ---- Arrays ---- */

#define SLUICE_MAX_DIMS 64

/* All are little-endian. */
typedef enum sluice_dtype {
    SLUICE_OTHER = 0, /* Big-endian numbers, strings, dates, records: see `descr`. */
    SLUICE_BOOL,
    SLUICE_INT8,
    SLUICE_INT16,
    SLUICE_INT32,
    SLUICE_INT64,
    SLUICE_UINT8,
    SLUICE_UINT16,
    SLUICE_UINT32,
    SLUICE_UINT64,
    SLUICE_FLOAT16,
    SLUICE_BFLOAT16,
    SLUICE_FLOAT32,
    SLUICE_FLOAT64,
    SLUICE_COMPLEX64,
    SLUICE_COMPLEX128,
    SLUICE_FLOAT8_E4M3FN,
    SLUICE_FLOAT8_E4M3FNUZ,
    SLUICE_FLOAT8_E5M2,
    SLUICE_FLOAT8_E5M2FNUZ,
    SLUICE_FLOAT8_E8M0FNU,
    SLUICE_FLOAT6_E2M3,
    SLUICE_FLOAT6_E3M2,
    SLUICE_FLOAT4_E2M1
} sluice_dtype;

/* "float32", "bfloat16" and so on: the constant's name in lower case. NULL past the last. */
SLUICE_API const char *sluice_dtype_name(sluice_dtype dtype);
/* The size of one element. 0 for SLUICE_OTHER, and past the last. */
SLUICE_API unsigned sluice_dtype_bits(sluice_dtype dtype);

/* An array in a file. To save one, fill in the first group of fields and zero the rest. */
typedef struct sluice_array {
    const char *name; /* UTF-8. That of a .npy file is the file's, without the extension. */
    sluice_dtype dtype;
    unsigned ndim;         /* 0 for a scalar. */
    const uint64_t *shape; /* An extent may be 0. */
    bool fortran_order;    /* The first index varies fastest. */
    /* The type in the file's words: "F32", "<f4", or "[('x', '<f4'), ('y', '>i2')]". Saving reads
     * it only for SLUICE_OTHER, in NumPy's words. */
    const char *descr;

    const char *path;
    uint64_t offset; /* Of the first element, in the file, or as if it were inflated there. */
    uint64_t size;   /* In bytes. */
    const struct sluice_source *source;
    const struct sluice_encoding *encoding;
    /* NULL, or the bytes from an element to the next on each axis, for a view in a PyTorch file. It
     * is loaded dense all the same. */
    const uint64_t *strides;
} sluice_array;

/* The array's dtype, or that of its big-endian numbers. */
SLUICE_API sluice_dtype sluice_native_dtype(const sluice_array *array);

/* An array, or a slice of it, in memory. Zero the fields that you do not use. */
typedef struct sluice_part {
    const sluice_array *array;
    void *data; /* Host or device memory, with any alignment. NULL will do for no bytes. */
    /* For loads: `ndim` numbers each, which select [start, start + count) on each axis. A NULL
     * `start` is all zeros, and a NULL `count` runs to the end. The slice arrives dense, in the
     * array's own order. */
    const uint64_t *start;
    const uint64_t *count;
    uint64_t capacity; /* The bytes at `data`. Unless it is 0, a larger part is refused. */
    /* For checkpoints only: `data` is a larger array of this shape, such as one with ghost cells,
     * and the slice lies at `memory_start` in it. NULL is the slice's own shape, and all zeros. */
    const uint64_t *memory_shape;
    const uint64_t *memory_start;
    /* For loads: what the elements become, if not 0. Floating-point types convert to one another,
     * rounded as PyTorch does it, and big-endian numbers to their sluice_native_dtype. */
    sluice_dtype dtype;
    uint32_t reserved;
} sluice_part;

/* The bytes that a part takes in memory. */
SLUICE_API int sluice_part_size(const sluice_part *part, uint64_t *size);

/* Each function says which of these it takes, and refuses the others. */
enum {
    SLUICE_CACHED = 1 << 0,     /* Always use the page cache. By default the library chooses. */
    SLUICE_DIRECT = 1 << 1,     /* Bypass it, wherever the file system can. */
    SLUICE_SKIP_BAD = 1 << 2,   /* Leave out the files that cannot be read, and list them. */
    SLUICE_NO_SYNC = 1 << 3,    /* Do not flush a saved file: whole, but not through a power cut. */
    SLUICE_SHUFFLE = 1 << 4,    /* A new order in each epoch, which depends on the seed alone. */
    SLUICE_DROP_LAST = 1 << 5,  /* Leave out an epoch's last batch if it is short. */
    SLUICE_EVEN_RANKS = 1 << 6, /* Leave out an epoch's last samples, so that all shares match. */
    SLUICE_ONLY_NPY = 1 << 7,   /* In a directory, take the .npy files and no others. */
    SLUICE_CHECKSUMS = 1 << 14  /* Save a checksum of each tensor, which loads then check. */
};

/* ---- Opening and listing ---- */

/* The arrays of one or more files. It never changes, and holds no descriptor. */
typedef struct sluice_set sluice_set;

/* Reads and checks the headers of
 *   - a .npy, .npz, safetensors, torch.save or checkpoint file, known by its contents;
 *   - the shards that a *.index.json names;
 *   - a directory: its newest checkpoint, or else its model, or else every .npy and .npz below it,
 *     whose arrays are then named by their relative path ("train/0001", "train/0002/label").
 * docs/reference/formats.md has the rules. */
SLUICE_API int sluice_open(const char *path, sluice_set **set);

/* The same for many paths, whose headers are read at the same time. Names may then repeat.
 * Flags: SLUICE_CACHED or SLUICE_DIRECT, for later loads; SLUICE_SKIP_BAD; SLUICE_ONLY_NPY;
 * SLUICE_DATA_SHARDS. */
SLUICE_API int sluice_open_many(const char *const *paths, size_t count, unsigned flags,
                                sluice_set **set);

/* Frees the set and its arrays. Jobs and loaders that use them carry on. NULL is allowed. */
SLUICE_API void sluice_close(sluice_set *set);

/* Arrays are in the order of the paths, and then in the file's. */
SLUICE_API size_t sluice_count(const sluice_set *set);
/* NULL past the last. */
SLUICE_API const sluice_array *sluice_at(const sluice_set *set, size_t index);
/* NULL, with an error, if no array or more than one has the name. */
SLUICE_API const sluice_array *sluice_find(const sluice_set *set, const char *name);

/* A NUL in a file's text is the two bytes 0xC0 0x80 here. */
typedef struct sluice_pair {
    const char *key;
    const char *value;
} sluice_pair;

/* The __metadata__ of safetensors, or the plain values of a PyTorch file or a checkpoint. Where
 * shards differ, the first counts. NULL past the last. */
SLUICE_API const sluice_pair *sluice_metadata(const sluice_set *set, size_t index);
/* "path: cause" for each file that SLUICE_SKIP_BAD left out. NULL past the last. */
SLUICE_API const char *sluice_skipped(const sluice_set *set, size_t index);

/* ---- Loading and saving ---- */

/* In place of a stream: start now, in no order with any stream. NULL is HIP's null stream. */
#define SLUICE_NO_STREAM ((hipStream_t)(intptr_t)-1)
#define SLUICE_FOREVER (-1)

/* A load or save under way. It makes progress whether or not anyone waits. */
typedef struct sluice_job sluice_job;

/* Loads parts of arrays from any sets. On a stream, the memory is written after the stream's
 * earlier work and before its later work, which runs even if the load fails. Only the memory must
 * outlive the call. With a NULL `job`, the call waits and gives the job's result. After a failure
 * here there is no job, and nothing is in flight. */
SLUICE_API int sluice_load(const sluice_part *parts, size_t count, hipStream_t stream,
                           sluice_job **job);

typedef enum sluice_format {
    SLUICE_BY_EXTENSION = 0, /* .npy or .safetensors, in any letter case. */
    SLUICE_NPY,              /* Exactly one array. */
    SLUICE_SAFETENSORS
} sluice_format;

typedef struct sluice_save_options {
    size_t struct_size; /* sizeof(sluice_save_options). Later releases add fields at the end. */
    sluice_format format;
    unsigned flags; /* SLUICE_CACHED or SLUICE_DIRECT; SLUICE_NO_SYNC; SLUICE_CHECKSUMS. */
    const sluice_pair *metadata; /* safetensors only. */
    size_t metadata_count;
} sluice_save_options;

/* Writes whole arrays to a new file, flushes it, and only then gives it the name `path`, so a
 * failure leaves an earlier file whole. On a stream, the memory is read after the stream's earlier
 * work, and later work may change it. Of two saves to one file the later call stays, and opening
 * the file waits for both. `options` may be NULL. The rest is as for sluice_load. */
SLUICE_API int sluice_save(const char *path, const sluice_part *parts, size_t count,
                           const sluice_save_options *options, hipStream_t stream,
                           sluice_job **job);

/* SLUICE_PENDING after `timeout_ms`, or the job's result, as often as it is asked for. */
SLUICE_API int sluice_wait(sluice_job *job, int timeout_ms);
/* Asks the job to stop, and returns at once. I/O that is queued on a stream still runs. A save
 * whose result is -ECANCELED has not replaced the file. */
SLUICE_API void sluice_cancel(sluice_job *job);
/* Waits for the job, frees it, and gives its result. NULL gives SLUICE_OK. */
SLUICE_API int sluice_finish(sluice_job *job);

#ifdef __cplusplus
}
#endif

#include <sluice/formats.h>
#include <sluice/loader.h>

#endif

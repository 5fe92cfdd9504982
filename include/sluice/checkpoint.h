/* Checkpoints of a program's own arrays, from one process or many. Link with -lsluice.
 *
 * Results are those of <sluice.h>. Every call that takes a sluice_checkpoint is collective: all
 * ranks make it, in the same order, and all get the same result and the same sentence. Ranks
 * communicate only inside these calls, on the caller's thread. One thread at a time may use a
 * sluice_checkpoint. */

#ifndef SLUICE_CHECKPOINT_H
#define SLUICE_CHECKPOINT_H

#include <sluice.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ranks that share a checkpoint. <sluice/checkpoint_mpi.h> makes one from a communicator.
 * Each function is collective, and gives 0 on success. */
typedef struct sluice_group {
    int rank;
    int size;
    intptr_t context;
    /* Replaces `*value` with the least of all ranks' values. */
    int (*minimum)(intptr_t context, int *value);
    int (*broadcast)(intptr_t context, void *bytes, int size, int root);
    /* On every rank, puts the `sizes[r]` bytes of rank r at `offsets[r]` in `all`. */
    int (*gather)(intptr_t context, const void *mine, int size, void *all, const int *sizes,
                  const int *offsets);
    /* Sends each rank r the `out_sizes[r]` bytes at `out_offsets[r]` in `out`, and puts those from
     * rank r at `in_offsets[r]` in `in`, as MPI_Alltoallv does. It may be NULL on all ranks: then
     * `gather` stands in, and every rank is sent what is meant for any. */
    int (*exchange)(intptr_t context, const void *out, const int *out_sizes, const int *out_offsets,
                    void *in, const int *in_sizes, const int *in_offsets);
} sluice_group;

enum {
    /* By default, begin returns once the arrays are written, and only the flush goes on behind the
     * program. With this flag it queues a copy of them and returns at once. The copy is on the
     * device for device arrays, and is kept for the next save. */
    SLUICE_CHECKPOINT_SNAPSHOT = 1 << 16,
    /* Begin returns at once and makes no copy. Leave the arrays alone until the save has ended. */
    SLUICE_CHECKPOINT_IN_PLACE = 1 << 17,
    /* Let SLUICE_NEWEST pass over a checkpoint that is damaged or unreadable. */
    SLUICE_CHECKPOINT_FALL_BACK = 1 << 18,
    /* Only restore. The directory is not created, locked or changed, so a job may be using it. */
    SLUICE_CHECKPOINT_READ_ONLY = 1 << 19
};

/* Zero is the default of each field but the first. */
typedef struct sluice_checkpoint_options {
    size_t struct_size;        /* sizeof(sluice_checkpoint_options). */
    const sluice_group *group; /* Copied. NULL is this process alone. */
    unsigned keep;             /* Whole checkpoints to keep; by default, all. */
    unsigned flags;            /* Those above, and SLUICE_CACHED or SLUICE_DIRECT (the default). */
    /* Each rank's data starts at a multiple of this, itself a multiple of 4,096 up to 2^30. By
     * default it is the file's st_blksize. */
    uint64_t stripe_size;
} sluice_checkpoint_options;

typedef enum sluice_value_kind {
    SLUICE_INTEGER = 1,
    SLUICE_REAL,
    SLUICE_TEXT
} sluice_value_kind;

/* Something small to keep with the arrays, such as the time. `kind` says which field counts. */
typedef struct sluice_value {
    const char *name;
    sluice_value_kind kind;
    int64_t integer;
    double real; /* Comes back bit for bit. */
    const char *text;
} sluice_value;

/* What a checkpoint holds. Later releases add fields at the end. */
typedef struct sluice_checkpoint_info {
    uint64_t step;
    const char *path;
    unsigned version; /* Of the file's format. */
    uint64_t digest;  /* Of the arrays' checksums: the same for the same bytes, split alike. */
    size_t array_count;
    const sluice_array *arrays; /* With their global shapes, in the order of their first parts. */
    size_t value_count;
    const sluice_value *values;
    size_t skipped_count;
    const char *const *skipped; /* "path: cause" for each newer checkpoint that was passed over. */
} sluice_checkpoint_info;

#define SLUICE_MAX_STEP UINT64_C(999999999999)
#define SLUICE_NEWEST UINT64_MAX

enum {
    SLUICE_NO_CHECKPOINT = 3 /* Not a failure: the directory has none, so start afresh. */
};

/* A directory of checkpoints, one file for each step. */
typedef struct sluice_checkpoint sluice_checkpoint;

/* Creates the directory and its parents if they are missing, and locks it: -EBUSY if another job
 * has. Publishes a save that a dead job finished. Every rank must see the same directory. `options`
 * may be NULL. */
SLUICE_API int sluice_checkpoint_open(const char *directory,
                                      const sluice_checkpoint_options *options,
                                      sluice_checkpoint **checkpoint);

/* Starts to save `step`. Each part names a global array, by the first group of fields of a
 * sluice_array, and says which slice of it this rank holds, and where. Over all ranks the slices
 * must cover each array once; equal slices count as one, and must hold the same bytes. Only rank
 * 0's values are read. The save counts once every rank's bytes are durable, with no further call.
 * It abandons the steps after it, and those between it and the step that the run restored.
 *
 * The arrays are saved as they are after the work now on `stream`, which is of the current device,
 * or SLUICE_NO_STREAM. On return, later work on the stream may change them, and the host may change
 * those in host memory. Only their memory must outlive the call, until the save has ended. */
SLUICE_API int sluice_checkpoint_begin(sluice_checkpoint *checkpoint, uint64_t step,
                                       const sluice_part *parts, size_t part_count,
                                       const sluice_value *values, size_t value_count,
                                       hipStream_t stream);

/* Ends the save, gives its file its name, and removes the checkpoints beyond `keep`. After a
 * failure the earlier checkpoints are whole, and another save may begin. SLUICE_PENDING if a rank
 * is still writing after `timeout_ms`, which may be 0 or SLUICE_FOREVER. SLUICE_OK with no save. */
SLUICE_API int sluice_checkpoint_wait(sluice_checkpoint *checkpoint, int timeout_ms);

/* Fills the parts from the checkpoint of `step`, or SLUICE_NEWEST, and checks them against their
 * checksums. They may be any slices of any of its arrays, however those were split when saved.
 * It waits for `stream` first, and the bytes are in place on return. Memory outside the slices
 * never changes; after a failure, that inside is unspecified.
 *
 * Calls for SLUICE_NEWEST stay with one save, until one asks again for what an earlier one gave.
 * -ESTALE says that this save is lost, and that everything has to be restored again.
 *
 * With no parts it reads only the header, to learn what to allocate. `info` may be NULL. Otherwise
 * it gets a description to release after SLUICE_OK, and NULL after anything else. */
SLUICE_API int sluice_checkpoint_restore(sluice_checkpoint *checkpoint, uint64_t step,
                                         const sluice_part *parts, size_t part_count,
                                         hipStream_t stream, const sluice_checkpoint_info **info);

/* The same from the checkpoint at `path`, which may have any name and lie in any directory. */
SLUICE_API int sluice_checkpoint_restore_file(sluice_checkpoint *checkpoint, const char *path,
                                              const sluice_part *parts, size_t part_count,
                                              hipStream_t stream,
                                              const sluice_checkpoint_info **info);

/* NULL, with an error, if there is none of that name. */
SLUICE_API const sluice_array *sluice_checkpoint_array(const sluice_checkpoint_info *info,
                                                       const char *name);
SLUICE_API const sluice_value *sluice_checkpoint_value(const sluice_checkpoint_info *info,
                                                       const char *name);

/* Before or after the close. NULL is allowed. */
SLUICE_API void sluice_checkpoint_release(const sluice_checkpoint_info *info);

/* Protects a step from `keep`, in later jobs too, or with false ends that. A protected step is not
 * removed and does not count. It must exist, or be the one that is being saved. */
SLUICE_API int sluice_checkpoint_protect(sluice_checkpoint *checkpoint, uint64_t step,
                                         bool protect);

/* Waits for a save that is under way, frees everything, and gives that save's result. NULL is
 * allowed. */
SLUICE_API int sluice_checkpoint_close(sluice_checkpoint *checkpoint);

/* A checkpoint in a directory. */
typedef struct sluice_checkpoint_step {
    uint64_t step;
    const char *path;
    uint64_t size; /* Of the file, or 0 if it cannot be examined. */
    bool is_protected;
    bool is_abandoned; /* A run went back to an earlier step, or found this one damaged. */
    uint64_t reserved[2];
} sluice_checkpoint_step;

/* Lists a directory's checkpoints by rising step. SLUICE_NEWEST is the last that is not abandoned.
 * This is not collective, changes nothing, and does not check what the files hold. */
SLUICE_API int sluice_checkpoint_list(const char *directory, sluice_checkpoint_step **steps,
                                      size_t *count);
/* NULL is allowed. */
SLUICE_API void sluice_checkpoint_free_list(sluice_checkpoint_step *steps);

#ifdef __cplusplus
}
#endif

#endif

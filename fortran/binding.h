/* What the Fortran module calls. It knows only these types, so those of <sluice/checkpoint.h> may
 * grow without it. Each has its twin in parts.f90 or calls.f90. Results are those of <sluice.h>,
 * with the sentence in sluice_fortran_error. */

#pragma once

#include <ISO_Fortran_binding.h>
#include <sluice/checkpoint.h>

#define FORTRAN_AXES 15
#define FORTRAN_NAME 256
#define FORTRAN_TEXT 4096

/* Where a rank's cells lie in a global array. */
struct fortran_block {
    int axes; /* FORTRAN_WHOLE if there is no block. */
    int first_axes;
    int ghost_axes;
    int64_t global[FORTRAN_AXES];
    int64_t first[FORTRAN_AXES]; /* From 1. */
    int64_t ghosts[FORTRAN_AXES];
};

#define FORTRAN_WHOLE (-1)

/* It is made where no failure can be reported, so it is judged only when it is used. */
struct fortran_part {
    char name[FORTRAN_NAME]; /* With no NUL if it is too long. */
    int dtype;
    int axes;
    void *data;
    int64_t extent[FORTRAN_AXES];
    int64_t stride[FORTRAN_AXES]; /* In bytes. */
    struct fortran_block block;
};

struct fortran_value {
    char name[FORTRAN_NAME];
    int kind;
    int64_t integer;
    double real;
    char text[FORTRAN_TEXT]; /* As for a name. */
};

struct fortran_options {
    int keep;
    int flags;
    int64_t stripe_size;
};

struct fortran_checkpoint {
    sluice_checkpoint *checkpoint;
    sluice_group group; /* Of no ranks for one process. */
};

const char *sluice_fortran_error(void);
void sluice_fortran_set_error(const char *text);
/* Sets the sentence, and gives `status`. */
int sluice_fortran_fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Copies the address and the layout of a Fortran array. */
void sluice_fortran_locate(struct fortran_part *part, const CFI_cdesc_t *array);

/* A sluice_part with all that it points to. */
struct described_part {
    sluice_array array;
    uint64_t shape[FORTRAN_AXES], start[FORTRAN_AXES], count[FORTRAN_AXES];
    uint64_t memory_shape[FORTRAN_AXES], memory_start[FORTRAN_AXES];
};

int sluice_fortran_describe(const struct fortran_part *from, struct described_part *room,
                            sluice_part *part);

int sluice_fortran_open(const char *directory, const sluice_group *group,
                        const struct fortran_options *options, struct fortran_checkpoint **opened);
/* In mpi.c, which a program links only if it passes a communicator. */
int sluice_fortran_open_mpi(const char *directory, int communicator,
                            const struct fortran_options *options,
                            struct fortran_checkpoint **opened);

int sluice_fortran_begin(struct fortran_checkpoint *self, int64_t step,
                         const struct fortran_part *parts, size_t part_count,
                         const struct fortran_value *values, size_t value_count,
                         const hipStream_t *stream);
int sluice_fortran_wait(struct fortran_checkpoint *self, int timeout_ms);
/* From `path` or `*step`, or else the newest. Without `info`, finding none is a failure. */
int sluice_fortran_restore(struct fortran_checkpoint *self, const int64_t *step, const char *path,
                           const struct fortran_part *parts, size_t part_count,
                           const hipStream_t *stream, const sluice_checkpoint_info **info);
int sluice_fortran_protect(struct fortran_checkpoint *self, int64_t step, bool protect);
int sluice_fortran_close(struct fortran_checkpoint *self);
int sluice_fortran_list(const char *directory, sluice_checkpoint_step **steps, size_t *count);

/* ---- Reading what a call gave back ---- */

/* One checkpoint, array, value or sentence. Each function says which fields it fills. */
struct fortran_item {
    const char *name;
    const char *text;
    const uint64_t *shape;
    int64_t integer;
    int64_t size;
    double real;
    int kind;
    bool flags[2];
};

enum fortran_list {
    FORTRAN_ARRAYS = 1, /* name, text (the dtype), shape, size (its axes), flags[0] (the order) */
    FORTRAN_VALUES,     /* name, kind, and integer, real or text */
    FORTRAN_SKIPPED     /* text */
};

/* Gives the step, and the path. */
int64_t sluice_fortran_origin(const sluice_checkpoint_info *info, const char **path);
size_t sluice_fortran_count(const sluice_checkpoint_info *info, enum fortran_list list);
struct fortran_item sluice_fortran_item(const sluice_checkpoint_info *info, enum fortran_list list,
                                        size_t index);
/* integer (the step), text (the path), size, and flags (protected, abandoned). */
struct fortran_item sluice_fortran_step(const sluice_checkpoint_step *steps, size_t index);

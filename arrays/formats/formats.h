/* The headers of each format, read into a source and written from one. No data moves here. */

#pragma once

#include "arrays/formats/archive.h"

#include <limits.h>

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_SIZE 6

/* Tells the format by the first bytes, and adds every array. All lie inside the file. */
int format_read(struct input *input, struct sluice_source *source);

/* The name of a file's one array: the file's own, without the extension. */
const char *format_lone_name(const struct sluice_source *source, char name[NAME_MAX + 1]);

int npy_read(const struct member *member, const char *name, struct sluice_source *source);
int npz_read(struct archive *archive, struct sluice_source *source);
#define NOT_THIS_FORMAT 1
int torch_read(struct archive *archive, struct sluice_source *source);
bool tfrecord_starts(const char start[12]);
int entries_read(struct input *input, struct sluice_source *source, bool is_tar);
int safetensors_read(struct input *input, struct sluice_source *source);

/* The size of an element of NumPy's type `descr`, as sluice_array has it. */
int npy_element_size(const char *descr, uint64_t *size);

/* The dtype that the big-endian numbers of `descr` have once their bytes are swapped, if any. */
sluice_dtype npy_native_dtype(const char *descr);

struct header {
    char *bytes; /* The caller frees them. */
    size_t size;
};

/* These describe the arrays of `source`, whose offsets count from the end of the header, and pad
 * the header to a multiple of `alignment`. */
int npy_write(const struct sluice_source *source, size_t alignment, struct header *header);
int safetensors_write(const struct sluice_source *source, size_t alignment, struct header *header);

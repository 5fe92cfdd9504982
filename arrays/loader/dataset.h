/* Where samples come from. Either each file is one, and is opened when its turn comes, or an index
 * made at the start says where each lies. */

#pragma once

#include "arrays/open/listing.h"
#include "arrays/open/opener.h"

#define DATASET_FLAGS (ACCESS_FLAGS | SLUICE_SKIP_BAD | SLUICE_ONLY_NPY)

/* One field of one sample. */
struct sample {
    sluice_array array;
    const char *swapped_from; /* Its descr in the file, if that is big-endian. */
    /* For the array to point to. */
    uint64_t length;
    struct sluice_encoding encoding;
    char name[56];
};

/* Whoever opens it may change it until it is shared. */
struct sluice_dataset {
    sluice_dataset_info info;
    atomic_size_t references;
    unsigned flags;
    char *directory; /* What relative paths start from. */
    struct listing files, skipped;

    /* With an index. */
    struct listing fields;
    void *index;
    void (*find)(const void *index, uint64_t number, size_t field, struct sample *sample);
    void (*free_index)(void *index);

    /* With class folders. */
    struct listing classes;
    struct sluice_source *labels; /* Its contents are an int64_t for each file. */
};

/* Makes `sample` the bytes of a range. A NULL source gives a missing one. */
void sample_of_bytes(struct sample *sample, const struct sluice_source *source, const char *name,
                     uint64_t offset, uint64_t size);

/* For the makers of an index. */

/* Opens every file, with `parse` as in opener_plan, and gives them to `take` in their order. Files
 * that are skipped leave the list. */
int dataset_open_shards(sluice_dataset *dataset, opener_parse *parse, void *context,
                        int (*take)(sluice_dataset *dataset, size_t number,
                                    const struct sluice_source *source));
/* Mixes a shard's number of samples into the fingerprint. */
void dataset_count(sluice_dataset *dataset, uint64_t samples);
/* Of `count` items of `size` bytes, each of which starts with the number of the sample after its
 * last, the one that holds sample `*number`. That then counts from the item's first. */
const void *dataset_find_shard(const void *shards, size_t count, size_t size, uint64_t *number);

int rows_index(sluice_dataset *dataset);
int rows_index_arrays(sluice_dataset *dataset, const sluice_array *const *arrays, size_t fields,
                      size_t shards);
int rows_index_tokens(sluice_dataset *dataset, sluice_dtype dtype, uint64_t length);
int containers_index(sluice_dataset *dataset);

/* `paths` are the caller's, and `ends` say where the files of each end in the data set's list. */
int classes_find(sluice_dataset *dataset, const char *const *paths, const size_t *ends,
                 size_t count);

/* Checking and converting files of arrays, whatever their format. */

#ifndef SLUICE_FORMATS_H
#define SLUICE_FORMATS_H

#include <sluice.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* For sluice_open_many. A directory without an index holds the shards of a data set: every
     * .safetensors, .npz and .npy below it, sorted by path. Their arrays keep the names that they
     * have in their files, which may repeat. */
    SLUICE_DATA_SHARDS = 1 << 15
};

/* Its functions run on the calling thread. Either may be NULL, and so may the watcher. */
typedef struct sluice_watcher {
    void *context;
    /* Now and then, with the bytes that are done. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    /* For each array that sluice_verify finds not to be whole, with "path: array: cause". */
    void (*damaged)(void *context, const sluice_array *array, const char *sentence);
    uint64_t reserved[2];
} sluice_watcher;

/* Whether the file has checksums for the array's bytes. */
SLUICE_API bool sluice_has_checksum(const sluice_array *array);

/* Reads all of each array, into no memory of the caller's, and compares what has checksums with
 * them. It goes on past a damaged array, and gives the first failure. */
SLUICE_API int sluice_verify(const sluice_array *const *arrays, size_t count,
                             const sluice_watcher *watcher);

/* Writes arrays from any sets to a new .npy or safetensors file, by the extension of `path`, as
 * sluice_save does. It takes 64 MiB for buffers, whatever their size. For safetensors, arrays are
 * put into C order and little-endian. A .npy file has no place for the metadata. */
SLUICE_API int sluice_convert(const char *path, const sluice_array *const *arrays, size_t count,
                              const sluice_pair *metadata, size_t metadata_count,
                              const sluice_watcher *watcher);

#ifdef __cplusplus
}
#endif

#endif

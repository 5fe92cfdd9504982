/* The files of a plan while it runs: opening them, the choice between the page cache and direct
 * I/O, and the share of descriptors that all jobs keep to. Sentences do not name the file. */

#pragma once

#include "arrays/plan/plan.h"

/* Below this, a trip to the drive for each request costs more than the cache's copy saves. */
#define LEAST_DIRECT_READ (64 * 1024)

struct open_file {
    hipFileHandle_t handle;
    int fd; /* The handle's, for advice, or -1. */
    bool direct;
    bool own; /* Otherwise the handle is the source's. */
    atomic_uint references;
};

/* Opens the file of `extents[0]` for as many of the `count` as lie in it. With no `count`, it goes
 * through the page cache. It gives NULL where there is nothing to open. */
int open_file_for(const struct extent *extents, size_t count, struct open_file **opened);
struct open_file *open_file_retain(struct open_file *file);
void open_file_release(struct open_file *file);

/* Whether a job that can wait, or do without, should not open another. */
bool open_files_are_many(void);

/* For scattered reads through the page cache, without the scheduler. It counts among those. */
int descriptor_open(const struct sluice_source *source);
void descriptor_release(int fd);

/* Of a file that is not empty. Asking may read a page. */
bool file_is_mostly_cached(int fd, uint64_t size);

/* Reads what must be there, from `enough` to `size` bytes; a direct read may change all `size`. */
int open_file_read(const struct open_file *file, void *bytes, size_t size, size_t enough,
                   uint64_t offset);
int open_file_write(const struct open_file *file, const void *bytes, size_t size, uint64_t offset);

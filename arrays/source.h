/* One file whose headers have been read: its arrays, and what is needed to find it again. */

#pragma once

#include "arrays/support/error.h"

#include <stdatomic.h>
#include <sys/stat.h>

#define ACCESS_FLAGS (SLUICE_CACHED | SLUICE_DIRECT)
/* A file of up to this size is read whole with its header, which costs the drive no more. */
#define TINY_FILE_SIZE (32 * 1024)
/* Only note which file it is, for a caller that adds the arrays. */
#define NO_HEADERS (1u << 30)

enum checksum_kind {
    CHECKSUM_NONE,
    CHECKSUM_CRC32,  /* As in zip. */
    CHECKSUM_CRC32C, /* As in iSCSI, and not masked. */
    CHECKSUM_XXH3    /* 64 bits, with seed 0. */
};

/* A range of a file that has a checksum or is compressed, such as a member of a zip archive. Places
 * in a compressed one, like an array's offset, count from `offset` as if it were inflated there. */
struct sluice_encoding {
    uint64_t offset, size;
    uint64_t deflated_size; /* What it takes in the file, or 0 if it is not compressed. */
    enum checksum_kind kind;
    uint64_t checksum; /* Of the `size` bytes. */
};

struct plan;

/* Whoever opens it may change it until it is shared. */
struct sluice_source {
    atomic_size_t references;
    char *location;   /* Absolute, since the process may change directory. */
    const char *path; /* As the user gave it: the end of `location`. */
    unsigned access;  /* ACCESS_FLAGS. */
    bool is_npy;

    uint64_t size;
    struct timespec modified;
    ino_t inode;    /* 0 where the time alone tells a replacement apart. */
    char *contents; /* All its bytes, or NULL. Plans then copy from them. */

    /* Only if it stays open, and then for this process alone. */
    hipFileHandle_t handle;
    int fd;
    bool direct;
    pid_t process;

    /* For a format whose arrays do not lie dense in the file: plans a part that has been checked,
     * into memory that is dense in the array's own dtype. */
    int (*plan_part)(struct plan *plan, const sluice_part *part);
    void *format_data;
    void (*free_format_data)(void *format_data);

    sluice_array *arrays;
    size_t count;
    sluice_pair *metadata;
    size_t metadata_count;
};

/* `directory` is what a relative `path` starts from. NULL when memory runs out. */
struct sluice_source *source_create(const char *directory, const char *path, unsigned flags);
/* Takes over `fd`, whatever the result, and leaves its flags alone. Plans then use it. */
int source_adopt(struct sluice_source *source, int fd);
/* Both. */
int source_from_descriptor(int fd, const char *path, struct sluice_source **source);
/* Another for the same file, with no arrays. ACCESS_FLAGS in `flags` replace the original's. */
struct sluice_source *source_copy_identity(const struct sluice_source *original, unsigned flags);
/* Copies the array with its name, shape, descr and encoding. */
int source_add(struct sluice_source *source, const sluice_array *array);
int source_add_pair(struct sluice_source *source, const char *key, const char *value);
/* Checks and adds a caller's. */
int source_add_pairs(struct sluice_source *source, const sluice_pair *pairs, size_t count);
/* Puts "prefix/" before each name, or makes it the name of a .npy file's array. */
int source_rename(struct sluice_source *source, const char *prefix, size_t length);

/* Reads the headers. Errors name the file. */
int source_open(const char *directory, const char *path, unsigned flags,
                struct sluice_source **source);
/* Its two halves, whose errors do not. The first notes which file it is, and gives a descriptor. */
int source_open_file(struct sluice_source *source);
struct input;
int source_read_headers(struct sluice_source *source, struct input *input);
/* Gives a descriptor, if the file is still the one whose headers were read. */
int source_reopen(const struct sluice_source *source);

struct sluice_source *source_retain(const struct sluice_source *source);
void source_release(struct sluice_source *source);

/* Refuses flags outside `allowed`, and those that contradict each other. */
int flags_check(unsigned flags, unsigned allowed);

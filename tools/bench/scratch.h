/* The benchmark's files, all in one directory of its own. */

#pragma once

#include <limits.h>
#include <sys/types.h>

#include "tools/common/problem.h"

#define BLOCK (4 * KIB)
/* What the data file holds when a row that reads begins. */
#define FIRST_EDITION 0u

struct scratch {
    char directory[PATH_MAX];
    char file[PATH_MAX];
    size_t size;
    bool direct;    /* The file system takes O_DIRECT. */
    bool in_memory; /* It is tmpfs or ramfs. */
    bool pristine;  /* The data file holds FIRST_EDITION. */
};

/* Makes the directory inside `parent`, if there is room for `size` bytes and a margin. */
bool scratch_create(struct scratch *scratch, const char *parent, size_t size,
                    struct problem *problem);
void scratch_remove(const struct scratch *scratch);

/* Writes FIRST_EDITION to the data file unless it is there. */
bool scratch_restore(struct scratch *scratch, struct problem *problem);

/* These two give a descriptor or -1. It has O_DIRECT if that is asked for and can be had. */
int scratch_open(const struct scratch *scratch, bool direct, struct problem *problem);
/* A separate file that holds a copy of the `index`th `size` bytes of the data. */
int scratch_open_slice(const struct scratch *scratch, size_t index, size_t size,
                       struct problem *problem);

/* pread or pwrite until at least `needed` bytes of `size` have moved. */
bool scratch_transfer(int fd, bool write, char *memory, size_t size, size_t needed, off_t offset,
                      struct problem *problem);

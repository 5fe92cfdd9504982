/* Copies, and converts, between a window of a file's bytes and the memory that an extent maps them
 * to. It belongs to one thread. */

#pragma once

#include "arrays/engine/core.h"
#include "arrays/plan/plan.h"

#define COPIES_AT_ONCE 256

/* The file's bytes from `from` to `to`, in host memory. */
struct window {
    char *bytes;
    uint64_t from, to;
    const struct core_buffer *buffer; /* That they lie in, or NULL. */
};

/* Where the memory is, if the caller knows. */
struct memory_place {
    bool known;
    int device;
    uintptr_t shift; /* Added to every address. */
};

/* Zeroed but for the first two, it is ready. */
struct copies {
    bool to_memory;
    struct memory_place place;

    /* The device's copies that are yet to be made. Small and converted runs are packed for them. */
    int device;
    struct core_copy *list;
    size_t count;
    bool may_join; /* The next is in the same allocation as the last. */
    struct core_buffer packed;
    size_t packed_size;
};

/* Copies the part of the window from `from` to `to`. */
int copies_add(struct copies *copies, const struct extent *extent, const struct window *window,
               uint64_t from, uint64_t to);
/* A device's copies are made only by this, so it comes before the window is used or changed. */
int copies_flush(struct copies *copies);
void copies_free(struct copies *copies);

/* The copy kernel's input. It lies in pinned memory and is read when the kernel runs, so a launch
 * can be enqueued before its copies are known. */

#pragma once

#include <stdint.h>

#define COPY_LIST_MAX 256

/* Device addresses, of any alignment. The ranges of one list are copied in no order. */
struct copy {
    uint64_t to;
    uint64_t from;
    uint64_t size;
};

struct copy_list {
    uint64_t count;
    struct copy copies[COPY_LIST_MAX];
};

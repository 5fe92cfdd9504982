/* Makes the library's calls fail, and counts what it holds. The linker sends the calls here. */

#pragma once

#include <stdbool.h>

enum call_kind {
    CALL_ALLOCATION,
    CALL_THREAD,
    CALL_DESCRIPTOR,
    CALL_RING,
    CALL_HIP,
};

struct fault {
    enum call_kind kind;
    const char *function; /* For CALL_HIP. */
    unsigned long nth;    /* 1 is the next call. */
    bool lasting;         /* Every later call fails too. Not for CALL_HIP. */
};

void inject(const struct fault *fault);
/* Whether the fault has come yet. */
bool injected(void);
/* Returns whether it came. */
bool stop_injecting(void);

struct holdings {
    long allocations, mapped_bytes, threads, descriptors, hip_objects;
};

struct holdings count_holdings(void);

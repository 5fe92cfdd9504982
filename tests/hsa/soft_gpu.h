/* What a test can ask of the software GPU, besides the HSA interface. Programs that are built for
 * it have SOFT_GPU defined. */

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kind is a kernel's name, "barrier", "barrier-value", or "dma" for a copy by an engine, which
 * is the only one that is no AQL packet. Work is counted as it starts, over both GPUs. */
struct soft_gpu_tally {
    const char *kind;
    unsigned long count;
};

unsigned long soft_gpu_count(const char *kind);
/* Gives up to `room` of the kinds whose count is not zero, and returns how many. */
size_t soft_gpu_counts(struct soft_gpu_tally *counts, size_t room);
void soft_gpu_reset_counts(void);

/* The signal handlers that have not yet been called. */
unsigned soft_gpu_handlers_left(void);
/* From now on each is called this much later, as on a busy machine. */
void soft_gpu_slow_handlers(unsigned microseconds);

/* For a running kernel: the bytes at a device address, or NULL if its GPU cannot reach them. */
void *soft_gpu_resolve(uint64_t address);

/* The argument of the kernel `soft_gpu_run`, which calls `function` on `words`. Each word that is
 * a device address has been resolved by then. */
struct soft_gpu_call {
    void (*function)(const void *words);
    uint64_t count;
    uint64_t words[62];
};

#ifdef __cplusplus
}
#endif

/* Bounded host memory that transfers borrow a buffer at a time, and the policy for sharing it.
 * Nothing here waits for a buffer, and only staging_pin and staging_destroy call HIP. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>

struct driver;
struct staging;

struct staging_buffer {
    char *memory; /* Aligned to a page. It holds whatever its last borrower left. */
    size_t size;
    struct segment *segment;
    struct staging_buffer *next_free;
};

/* How many buffers a borrower leaves free for others, in sixteenths of those that it holds. */
enum staging_reserve {
    HELD_BY_MANY = 1, /* By the files of one batch together, each of which must be able to start. */
    HELD_BRIEFLY = 16,  /* For one read or write, and its copy. */
    HELD_AT_LENGTH = 64 /* For as long as a stream is busy, or a graph exists. */
};

/* One borrower. Only the calls below change it. */
struct staging_share {
    enum staging_reserve reserve;
    unsigned held;
    struct staging_share *group; /* If not NULL, its limit applies too. */
    uint8_t home; /* The borrower's to set: where it would like its next buffer to lie. */
};

struct staging *staging_create(struct driver *driver);
/* Every buffer must be back. May wait for the device. */
void staging_destroy(struct staging *staging);

/* The size of the smallest buffer that holds `wanted` bytes, or else of the largest. */
size_t staging_size_for(struct staging *staging, size_t wanted);
/* Whether the pool of that size has a buffer to give. */
bool staging_has_free(struct staging *staging, size_t wanted);

/* A buffer of at least staging_size_for, while enough are left for others. A borrower's first may
 * be smaller; if `assured`, it is a spare one past the budget rather than none. It takes idle
 * streams' buffers back as needed, so no lane's lock may be held. */
struct staging_buffer *staging_take(struct staging *staging, struct staging_share *share,
                                    size_t wanted, bool assured);
void staging_give_back(struct staging *staging, struct staging_share *share,
                       struct staging_buffer *buffer);

/* Pins the buffer if it is not yet, and gives its address on `device`, which is the one entered. */
hipError_t staging_pin(struct staging *staging, const struct staging_buffer *buffer, int device,
                       uint64_t *address);

struct staging_use {
    uint64_t budget;
    uint64_t mapped;
    uint64_t borrowed;
};
struct staging_use staging_use(struct staging *staging);

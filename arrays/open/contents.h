/* Small files, read whole before their headers are parsed: the memory for them, which is reused and
 * has a budget, and their reads. The engine cannot plan those, since no array is known yet. */

#pragma once

#include "arrays/support/error.h"

struct contents;

/* NULL, which the others take, if there is no room. A forked child does not inherit the memory. */
struct contents *contents_create(void);
void contents_free(struct contents *contents);

/* Whole pages, for a file of `size` bytes. NULL if it is too large, or the budget is spent. */
char *contents_take(struct contents *contents, uint64_t size);
/* Says whether they have stopped being plenty. */
bool contents_give_back(struct contents *contents, const char *bytes);
/* Whether files that nobody waits for should stay on the drive, so that those can be read whole. */
bool contents_are_plenty(const struct contents *contents);

struct contents_read {
    int fd;
    char *bytes; /* From contents_take. With NULL there is nothing to read. */
    size_t size;
    bool direct, done;
};

/* One thread's. NULL, which the others take, where io_uring is refused or not wanted. */
struct contents_ring *contents_ring_create(unsigned depth);
void contents_ring_free(struct contents_ring *ring);

/* Makes the reads at the same time, as far as it can. */
void contents_read_ahead(struct contents_ring *ring, struct contents_read *reads, size_t count);
/* Makes the read, unless that has. */
int contents_finish(const struct contents_read *read);

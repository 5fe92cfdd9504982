/* Small files, read whole before their headers are parsed: the memory for them, which is reused and
 * has a budget, and their reads. The engine cannot plan those, since no array is known yet. */

#pragma once

#include "arrays/engine/read_ring.h"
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

/* Makes the read of a file of `size` bytes, unless a ring has or it has no memory. */
int contents_finish(const struct ring_read *read, uint64_t size);

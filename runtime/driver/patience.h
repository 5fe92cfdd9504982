/* How long the last Close and exit wait for work that is standing still. Each thread has its own.
 */

#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As the waiting begins, and at each sign of progress. */
void patience_renew(void);
/* When to give up, which is later if that would lose a write. */
uint64_t patience_deadline(bool for_writes);

/* How stream operations end with the driver. See struct driver_hooks. */

#pragma once

#include "runtime/driver/driver.h"

bool streams_finish_or_cancel(struct driver *driver);
void streams_retire(struct driver *driver);
bool streams_reclaim_staging(struct driver *driver);

/* Until no operation is left, or false at the end of the thread's patience. Each step or chunk
 * that ends renews that, and so does I/O under way if `io_counts`. */
bool streams_wait_while_moving(struct lane_table *table, bool io_counts);
/* Within what is left of it, for the I/O of operations that were ended early. */
void streams_await_io(struct lane_table *table);

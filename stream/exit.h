/* How stream operations end with the process. Writes are run, and so is whatever was queued before
 * them, unless that would touch memory which went with `main`. See struct driver_hooks. */

#pragma once

#include "runtime/driver/driver.h"

#define LOST_EARLIER "it may depend on an earlier operation, which could not run at exit"

/* Drops the first operation that cannot or need not run, and all that came after it. */
void streams_drop_unsafe(struct driver *driver);
/* For a graph's operation that cannot run: all that is still queued may depend on it. */
void streams_drop_all(struct lane_table *table);
void streams_stop_at_exit(struct driver *driver);
/* After the last exit handler, which might have let them run. */
void streams_name_unwritten(struct driver *driver);

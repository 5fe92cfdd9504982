/* A save that is under way when the process exits. If only its flush is left, exit waits for that.
 * Otherwise its memory may have died with `main`, so one line on standard error names it. */

#pragma once

#include <sluice.h>
#include <stdatomic.h>
#include <sys/queue.h>

struct save_watch {
    const char *directory;
    uint64_t step;
    sluice_job *job;        /* NULL if it could not start. */
    atomic_bool is_written; /* Any thread's. */
    LIST_ENTRY(save_watch) link;
};

/* All that it points to stays until the second. */
void save_watch_add(struct save_watch *watch);
void save_watch_remove(struct save_watch *watch);

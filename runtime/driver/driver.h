/* The driver's life: what exists from the first Open to the last Close, and how it ends. */

#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/freelist.h"
#include "base/util.h"

/* How long Close and exit wait for work that something outside the library is holding up. */
#define DRIVER_GRACE_NS (2 * NS_PER_SECOND)

struct driver {
    struct placement *placement; /* NULL on one NUMA node. */
    struct sched *sched;
    struct staging *staging;
    struct copy_streams *copy_streams;
    struct task_pool *copy_pool;
    struct freelist chunks;
    struct freelist file_queues;

    /* stream/'s own, made at its first use. */
    struct lane_table *_Atomic lanes;

    atomic_uint holds;
};

/* Every call that uses the driver stands between enter and leave, and the last Close waits for it.
 * Neither takes a lock. NULL means that the driver is closed. */
struct driver *driver_enter(void);
void driver_leave(void);
/* For a call that promises to outlast I/O, which a Close under way may still be ending. */
struct driver *driver_enter_or_await_close(void);
/* Opens a closed driver first. Returns 0 or a failure. */
int driver_enter_or_open(struct driver **driver);

/* Work of libsluice's, for which a last Close is put off. Beginning opens a closed driver, and
 * leaves it open, as registering a file does. */
int driver_begin_work(void);
void driver_end_work(void);
/* For a caller that is between those two. */
struct driver *driver_at_work(void);

/* Keeps the driver's parts alive past Close, for I/O that no user waits for any more. */
void driver_hold(struct driver *driver);
void driver_release(struct driver *driver);
/* Holds the driver that is open or being closed. NULL if there is none. */
struct driver *driver_hold_current(void);

/* Starts the scheduler's threads. Returns 0 or a failure. */
int driver_start_io(struct driver *driver);
/* Likewise the threads that call HIP for batches. */
int driver_start_copies(struct driver *driver);

/* Takes back the staging of idle streams, and returns whether there was any. It calls no HIP. */
bool driver_reclaim_staging(struct driver *driver);

/* What the layers above do as the driver ends. api/lifecycle.c has the one list. */
struct driver_hooks {
    /* At the last Close, with no call under way. When it returns, none of the user's memory will be
     * touched again. Returns false if `retire` is going to wait for something outside. */
    bool (*close)(struct driver *driver);
    /* Afterwards, on a thread that may wait for the device, to free what `close` could not. */
    void (*retire)(struct driver *driver);
    /* As exit begins, before any handler. It must not wait. */
    void (*main_returned)(struct driver *driver);
    /* At exit, before HIP's own handlers. The driver stays usable. */
    void (*exit)(struct driver *driver, uint64_t deadline);
    bool (*reclaim)(struct driver *driver);
};

/* Set as the library is loaded. */
extern const struct driver_hooks *driver_hooks;

void driver_forked(void);

/* An open driver's lanes: finding a stream's, and taking idle ones back.
 *
 * Locks nest in this order: a lane's enqueue_lock, `lock` here, a lane's lock, `idle_lock`. */

#pragma once

#include "stream/lane.h"

/* Tickets must stay below 2^31, so a lane is replaced once it has given out this many. */
#define TICKETS_MAX (1U << 30)

TAILQ_HEAD(lane_list, lane);

struct lane_table {
    struct driver *driver;
    struct op_cache ops;
    struct freelist chunks;
    struct staging_share
        graphs; /* They may lie idle for ever, so they share one borrower's part. */
    _Atomic uint64_t serials;
    atomic_bool gates_refused;

    pthread_mutex_t lock;
    struct map by_stream;
    struct lane_list live;
    struct lane_list unused;

    /* Lanes that have been idle since they were last looked at, oldest first. */
    pthread_mutex_t idle_lock;
    struct lane_list idle;
};

/* The driver's, made at the first call. NULL when memory is short. */
struct lane_table *lane_table_of(struct driver *driver);
/* Waits until every stream has passed its lanes, and then for the device. */
void lane_table_destroy(struct lane_table *table);

/* The key's lane with its enqueue_lock held, until lane_table_leave. NULL when memory is short. */
struct lane *lane_table_enter(struct lane_table *table, const struct lane_key *key);
void lane_table_leave(struct lane *lane);

/* The lane's lock is held. */
void lane_table_note_if_idle(struct lane *lane);
/* Takes back the idle lanes that their streams have passed, and returns whether there were any. */
bool lane_table_reclaim(struct lane_table *table);

/* Calls `visit` on each lane that is in use, with its lock held. */
void lane_table_visit(struct lane_table *table, void (*visit)(struct lane *lane, void *context),
                      void *context);
/* Waits until the stream has passed the operations enqueued on it so far. */
void lane_table_await(struct lane_table *table, hipStream_t stream);

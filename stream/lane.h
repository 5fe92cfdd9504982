/* A lane runs the operations of one stream through staging that is its own. An operation is a row
 * of steps, each of which is this on the user's stream:
 *
 *     [callback] [gate] [copy kernel]
 *
 * The callback says that every earlier command has finished: the operation's turn has come, or the
 * last step's copies are made. The lane then arms the step, by filling in the copy list and opening
 * the gate, as soon as the step's file I/O allows. So a gate waits only for file I/O and for its
 * own stream, and every callback is followed by exactly one arming, whatever goes wrong. */

#pragma once

#include "base/map.h"
#include "runtime/staging/pinned_list.h"
#include "runtime/transfer/chunk.h"
#include "stream/op.h"

#define LANE_SLOTS_MAX 64

struct slot {
    struct staging_buffer *buffer;
    uint64_t address;
    STAILQ_ENTRY(slot)
    link; /* In `free`, `copying` or an operation's `filled`, unless it drains. */
    struct io_list for_copy;
    unsigned in_flight;
    bool draining; /* It is free once its I/O has ended. */
};

struct lane_chunk {
    struct chunk chunk;
    struct op *op;
    struct slot *slot; /* NULL for I/O in place. */
};

/* What tells one lane of a stream handle from another. */
struct lane_key {
    hipStream_t stream;
    int device;
    uint64_t stream_id; /* 0 where the runtime has none. */
    uint64_t thread;    /* For hipStreamPerThread, else 0. */
    uint64_t capture;   /* The capture's id plus one, else 0. */
    size_t slot_size;   /* The size wanted, which the slots may fall short of. */
};

struct lane {
    /* Fixed while it is in use. */
    struct lane_table *table;
    struct lane_key key;
    struct host_call step_call;
    struct host_call wait_call; /* Stands in for a gate that the runtime refused. */
    struct gate gate;
    struct pinned_list list;

    /* Under the table's lock. */
    struct map_node by_stream;
    TAILQ_ENTRY(lane) link;
    unsigned users;
    bool findable;
    bool was_captured; /* A graph may still launch a kernel on its list. */

    /* Under the table's idle_lock. */
    TAILQ_ENTRY(lane) idle_link;
    atomic_bool listed_idle;

    /* Held for a whole enqueue, so that operations do not interleave. Never taken by a callback. */
    pthread_mutex_t enqueue_lock;
    /* Callbacks enqueued, which is also the ticket of the step's gate and kernel. It runs on when
     * the lane goes to another stream, since the last one may not have seen its gate open yet. */
    uint32_t issued;
    struct staging_share share;
    /* Changed under both locks. */
    unsigned slot_count;
    size_t slot_size; /* How much of each slot is used. A buffer may be larger. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    TAILQ_HEAD(, op) ops;
    struct op *filling; /* The first operation that may still need a slot. */
    unsigned op_count;
    uint32_t called;
    uint32_t armed;
    unsigned in_flight;
    unsigned chunks_ended; /* Ever. A long transfer in place moves within one step. */
    unsigned waits;        /* Callbacks that wait for a step to be armed, or are queued to. */
    unsigned graph_ops;    /* Captured operations, which are in `ops` only during a launch. */
    unsigned launches;     /* Those between their first callback and their last. */
    struct lane_mark {
        uint32_t ticket;     /* Of the last step that is on the stream. */
        uint32_t copy_bytes; /* 0 if that has no kernel. */
    } mark;
    unsigned cache_primings_left; /* Since a read last missed the page cache. */
    uint64_t copy_traced;
    struct slot_list free;
    struct slot_list copying;
    struct io_list for_io;
    struct slot slots[LANE_SLOTS_MAX];
};

/* Everything here needs the lane's lock, and none of it calls HIP. */

void lane_push(struct lane *lane, struct op *op);
/* What a step's callback does. For a blocking operation, it returns once the step is armed. */
void lane_step(struct lane *lane);
/* Takes one of `waits`, and returns once the step last called is armed. */
void lane_await_arming(struct lane *lane);
/* Starts whatever can start. Call it after lane_push, lane_kill and lane_truncate. */
void lane_advance(struct lane *lane);

/* Ends an operation early. Its results become `error` now, and its remaining steps pass without
 * copying. I/O in flight goes on, which `in_flight` shows. */
void lane_kill(struct lane *lane, struct op *op, int error);
/* For a dead operation whose steps past the first `steps` will never be called. */
void lane_truncate(struct lane *lane, struct op *op, unsigned steps);
/* Frees the operation unless it is queued, in flight, captured or being enqueued. */
void lane_free_if_unused(struct lane *lane, struct op *op);

/* Whether the stream has run all of the lane's commands up to the mark. */
bool lane_has_passed(const struct lane *lane, struct lane_mark mark);

static inline bool lane_is_idle(const struct lane *lane)
{
    return !lane->op_count && !lane->in_flight && !lane->waits && !lane->launches;
}

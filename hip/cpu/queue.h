/* Hardware queues. Each runs its commands strictly in order, whichever streams they came from.
 *
 * This is only their state: executor.h has the threads. Everything is under the runtime lock. */

#pragma once

#include "command.h"
#include "config.h"

#define PRIORITY_HIGH (-1)
#define PRIORITY_LOW 1
#define PRIORITY_COUNT 3

/* Those of streams with a CU mask, on each device. */
#define OWN_QUEUES_MAX 64
#define DEVICE_QUEUES_MAX (PRIORITY_COUNT * QUEUES_MAX + OWN_QUEUES_MAX)

/* What the first command needs. */
enum queue_state {
    QUEUE_EMPTY,
    QUEUE_READY,   /* Any thread, to do its work. */
    QUEUE_CALLING, /* The callback thread. */
    QUEUE_GATED,   /* A value in memory. */
    QUEUE_WAITING, /* Another queue's progress. */
    QUEUE_RUNNING, /* Nothing: a thread has it. */
    QUEUE_STATE_COUNT
};

/* A host thread that sleeps until the queue has retired `count` commands. */
struct waiter {
    LIST_ENTRY(waiter) link;
    uint64_t count;
    pthread_cond_t wake;
};

struct queue {
    TAILQ_ENTRY(queue) link; /* Among the queues in its state. */
    enum queue_state state;
    int device;
    STAILQ_HEAD(, command) commands;
    uint64_t submitted;
    _Atomic uint64_t retired; /* May be watched without the lock. */
    LIST_HEAD(, waiter) waiters;
    uint64_t filled_at;   /* When it last got work while it was empty. */
    bool awaited_at_once; /* That work was, so the next will probably be run by its caller too. */

    /* Kept by stream.c. */
    unsigned streams;
    uint64_t last_blocking; /* `submitted` after the latest command of a blocking stream. */
    uint64_t null_awaited;  /* How much of that the null stream already waits for. */
};

void queues_start(void);

/* The device's queues lie side by side, the shared ones, highest priority first, and then those
 * that a stream has to itself. Their number only grows. */
struct queue *queues_of(int device);
int queues_per_device(void);

/* The queue of that priority which the fewest streams share. */
struct queue *queue_least_used(int device, int priority);
/* An idle queue outside the priorities' pools that no stream has, or NULL. */
struct queue *queue_unshared(int device);

/* The queue that has been in `state` the longest, or NULL. */
struct queue *queue_first(enum queue_state state);
/* Counts the times a queue has entered `state`. It may be watched without the lock. */
const _Atomic uint64_t *queue_arrivals(enum queue_state state);
/* Those arrivals in QUEUE_READY for which no thread need be woken. */
uint64_t queue_unannounced(void);

/* Appends a copy of `command`, for which the caller has used commands_reserve. */
struct position queue_push(struct queue *queue, const struct command *command);

/* The calling thread takes the first command, and gives it back when it has run. */
const struct command *queue_take(struct queue *queue);
void queue_finish(struct queue *queue);

/* Moves on every queue whose wait is over. */
void queues_poll(void);

static inline bool position_reached(struct position position)
{
    return !position.queue || position.queue->retired >= position.count;
}

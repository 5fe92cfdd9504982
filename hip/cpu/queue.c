#include "queue.h"

#include <string.h>

#include "base/util.h"

static struct {
    struct queue queues[DEVICES_MAX][DEVICE_QUEUES_MAX];
    int count; /* For each device. */
    TAILQ_HEAD(, queue) in_state[QUEUE_STATE_COUNT];
    _Atomic uint64_t arrivals[QUEUE_STATE_COUNT];
    uint64_t unannounced;
} all;

/* Gives every device one more. */
static void add_queue(void)
{
    for (int device = 0; device < config.devices; device++) {
        struct queue *queue = &all.queues[device][all.count];
        queue->device = device;
        STAILQ_INIT(&queue->commands);
        TAILQ_INSERT_TAIL(&all.in_state[QUEUE_EMPTY], queue, link);
    }
    all.count++;
}

void queues_start(void)
{
    process_clear(&all, sizeof all);
    for (int state = 0; state < QUEUE_STATE_COUNT; state++)
        TAILQ_INIT(&all.in_state[state]);
    while (all.count < PRIORITY_COUNT * config.queues)
        add_queue();
}

int queues_per_device(void)
{
    return all.count;
}

struct queue *queues_of(int device)
{
    return all.queues[device];
}

struct queue *queue_least_used(int device, int priority)
{
    struct queue *first = &all.queues[device][(priority - PRIORITY_HIGH) * config.queues];
    struct queue *best = first;
    for (struct queue *queue = first; queue < first + config.queues; queue++)
        if (queue->streams < best->streams)
            best = queue;
    return best;
}

struct queue *queue_unshared(int device)
{
    const int first = PRIORITY_COUNT * config.queues;
    for (int i = first; i < first + OWN_QUEUES_MAX; i++) {
        if (i == all.count)
            add_queue();
        struct queue *queue = &all.queues[device][i];
        if (!queue->streams && queue->state == QUEUE_EMPTY)
            return queue;
    }
    return NULL;
}

struct queue *queue_first(enum queue_state state)
{
    return TAILQ_FIRST(&all.in_state[state]);
}

const _Atomic uint64_t *queue_arrivals(enum queue_state state)
{
    return &all.arrivals[state];
}

uint64_t queue_unannounced(void)
{
    return all.unannounced;
}

static void enter(struct queue *queue, enum queue_state state)
{
    TAILQ_REMOVE(&all.in_state[queue->state], queue, link);
    TAILQ_INSERT_TAIL(&all.in_state[state], queue, link);
    queue->state = state;
    all.arrivals[state]++;
}

static void retire(struct queue *queue)
{
    struct command *command = STAILQ_FIRST(&queue->commands);
    STAILQ_REMOVE_HEAD(&queue->commands, link);
    if (command->kind == COMMAND_MARK && command->time) {
        const uint64_t now = now_ns();
        memcpy(command->time->bytes, &now, sizeof now);
    }
    command_free(command);

    const uint64_t retired = ++queue->retired;
    struct waiter *waiter;
    LIST_FOREACH (waiter, &queue->waiters, link)
        if (waiter->count == retired)
            pthread_cond_signal(&waiter->wake);
}

/* The state in which `command` holds its queue, or QUEUE_EMPTY if it can be passed now. */
static enum queue_state need_of(const struct command *command)
{
    switch (command->kind) {
    case COMMAND_MARK:
        return QUEUE_EMPTY;
    case COMMAND_WAIT_VALUE:
        return command_value_arrived(command) ? QUEUE_EMPTY : QUEUE_GATED;
    case COMMAND_WAIT_QUEUE:
        return position_reached(command->after) ? QUEUE_EMPTY : QUEUE_WAITING;
    case COMMAND_CALL:
        return QUEUE_CALLING;
    default:
        return QUEUE_READY;
    }
}

static void advance(struct queue *queue)
{
    enum queue_state state = QUEUE_EMPTY;
    while (!STAILQ_EMPTY(&queue->commands) &&
           (state = need_of(STAILQ_FIRST(&queue->commands))) == QUEUE_EMPTY)
        retire(queue);
    enter(queue, state);
}

static void fill(struct queue *queue)
{
    advance(queue);
    if (queue->state != QUEUE_READY)
        return;
    all.unannounced += queue->awaited_at_once;
    queue->awaited_at_once = false;
    queue->filled_at = now_ns();
}

struct position queue_push(struct queue *queue, const struct command *command)
{
    struct command *clone = command_clone(command);
    STAILQ_INSERT_TAIL(&queue->commands, clone, link);
    queue->submitted++;
    if (queue->state == QUEUE_EMPTY)
        fill(queue);
    return (struct position){queue, queue->submitted};
}

const struct command *queue_take(struct queue *queue)
{
    enter(queue, QUEUE_RUNNING);
    return STAILQ_FIRST(&queue->commands);
}

void queue_finish(struct queue *queue)
{
    retire(queue);
    advance(queue);
    queues_poll();
}

static bool release_one(enum queue_state state)
{
    struct queue *queue;
    TAILQ_FOREACH (queue, &all.in_state[state], link) {
        if (need_of(STAILQ_FIRST(&queue->commands)) == QUEUE_EMPTY) {
            retire(queue);
            advance(queue);
            return true;
        }
    }
    return false;
}

void queues_poll(void)
{
    while (release_one(QUEUE_GATED) || release_one(QUEUE_WAITING))
        continue;
}

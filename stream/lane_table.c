#include "stream/lane_table.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/driver/driver.h"
#include "stream/capture.h"

#define CHUNKS_CACHED 16384
/* Idle lanes are kept for their streams' next operations, until there are this many. */
#define LANES_KEPT 256
/* A search for staging gives up after this many lanes whose last copy has yet to run. */
#define RECLAIM_MISSES 16
#define LOOK_SOONEST_NS UINT64_C(50000)
#define LOOK_LATEST_NS (50 * NS_PER_MS)

struct lane_table *lane_table_of(struct driver *driver)
{
    struct lane_table *known = driver->lanes;
    struct lane_table *table = known ? NULL : mem_alloc(sizeof *table);
    if (!table)
        return known;
    table->driver = driver;
    table->graphs.reserve = HELD_AT_LENGTH;
    op_cache_init(&table->ops);
    freelist_init(&table->chunks, sizeof(struct lane_chunk), CHUNKS_CACHED);
    pthread_mutex_init(&table->lock, NULL);
    pthread_mutex_init(&table->idle_lock, NULL);
    TAILQ_INIT(&table->live);
    TAILQ_INIT(&table->unused);
    TAILQ_INIT(&table->idle);
    if (atomic_compare_exchange_strong(&driver->lanes, &known, table))
        return table;
    lane_table_destroy(table);
    return known;
}

/* ---- One lane ---- */

static void on_step(struct host_call *call)
{
    struct lane *lane = CONTAINER_OF(call, struct lane, step_call);
    pthread_mutex_lock(&lane->lock);
    lane_step(lane);
    pthread_mutex_unlock(&lane->lock);
}

static void on_wait(struct host_call *call)
{
    struct lane *lane = CONTAINER_OF(call, struct lane, wait_call);
    pthread_mutex_lock(&lane->lock);
    lane_await_arming(lane);
    pthread_mutex_unlock(&lane->lock);
}

static void give_back_slots(struct lane *lane)
{
    while (lane->slot_count)
        staging_give_back(lane->table->driver->staging, &lane->share,
                          lane->slots[--lane->slot_count].buffer);
    STAILQ_INIT(&lane->free);
    STAILQ_INIT(&lane->copying);
}

static struct lane *lane_create(struct lane_table *table)
{
    struct lane *lane = mem_alloc(sizeof *lane);
    if (!lane)
        return NULL;
    lane->table = table;
    lane->step_call.function = on_step;
    lane->wait_call.function = on_wait;
    pthread_mutex_init(&lane->enqueue_lock, NULL);
    pthread_mutex_init(&lane->lock, NULL);
    pthread_cond_init(&lane->changed, NULL);
    TAILQ_INIT(&lane->ops);
    STAILQ_INIT(&lane->for_io);
    give_back_slots(lane);
    return lane;
}

static void lane_destroy(struct lane *lane)
{
    struct device_scope scope;
    give_back_slots(lane);
    if (!device_enter(&scope, lane->key.device)) {
        if (lane->gate.word)
            (void)device_gate_destroy(&lane->gate);
        if (!lane->was_captured || !capture_keep_list(&lane->list, lane->key.device))
            pinned_list_destroy(&lane->list);
        device_leave(&scope);
    }
    pthread_cond_destroy(&lane->changed);
    pthread_mutex_destroy(&lane->lock);
    pthread_mutex_destroy(&lane->enqueue_lock);
    mem_free(lane);
}

/* ---- Taking lanes back ---- */

static void list_idle(struct lane *lane)
{
    if (atomic_exchange(&lane->listed_idle, true))
        return;
    pthread_mutex_lock(&lane->table->idle_lock);
    TAILQ_INSERT_TAIL(&lane->table->idle, lane, idle_link);
    pthread_mutex_unlock(&lane->table->idle_lock);
}

void lane_table_note_if_idle(struct lane *lane)
{
    if (lane_is_idle(lane) && !lane->graph_ops)
        list_idle(lane);
}

static struct lane *take_idle(struct lane_table *table)
{
    pthread_mutex_lock(&table->idle_lock);
    struct lane *lane = TAILQ_FIRST(&table->idle);
    if (lane) {
        TAILQ_REMOVE(&table->idle, lane, idle_link);
        lane->listed_idle = false;
    }
    pthread_mutex_unlock(&table->idle_lock);
    return lane;
}

/* The table's lock is held. A lane that is in use is listed again when it stops being so. */
static unsigned reclaim(struct lane_table *table, unsigned most)
{
    unsigned count = 0;
    struct lane *lane;
    for (unsigned misses = 0;
         count < most && misses < RECLAIM_MISSES && (lane = take_idle(table));) {
        pthread_mutex_lock(&lane->lock);
        const bool idle = !lane->users && lane_is_idle(lane) && !lane->graph_ops;
        if (idle && lane_has_passed(lane, lane->mark)) {
            give_back_slots(lane);
            map_remove(&table->by_stream, &lane->by_stream);
            TAILQ_REMOVE(&table->live, lane, link);
            TAILQ_INSERT_HEAD(&table->unused, lane, link);
            lane->users = 1; /* It may have been listed again meanwhile. */
            count++;
        } else if (idle) {
            list_idle(lane);
            misses++;
        }
        pthread_mutex_unlock(&lane->lock);
    }
    return count;
}

bool lane_table_reclaim(struct lane_table *table)
{
    pthread_mutex_lock(&table->lock);
    const unsigned count = reclaim(table, UINT_MAX);
    pthread_mutex_unlock(&table->lock);
    return count;
}

/* ---- Finding a stream's lane. These need the table's lock. ---- */

static struct lane *find(struct lane_table *table, const struct lane_key *key)
{
    for (struct map_node *node = map_find(&table->by_stream, (uintptr_t)key->stream); node;
         node = map_find_next(node)) {
        struct lane *lane = CONTAINER_OF(node, struct lane, by_stream);
        const struct lane_key *its = &lane->key;
        if (lane->findable && its->device == key->device && its->stream_id == key->stream_id &&
            its->thread == key->thread && its->capture == key->capture &&
            its->slot_size == key->slot_size)
            return lane;
    }
    return NULL;
}

static struct lane *add(struct lane_table *table, const struct lane_key *key)
{
    if (table->by_stream.count >= LANES_KEPT)
        reclaim(table, 2);
    struct lane *lane = TAILQ_FIRST(&table->unused);
    while (lane && (lane->key.device != key->device || lane->armed >= TICKETS_MAX))
        lane = TAILQ_NEXT(lane, link);
    if (lane)
        TAILQ_REMOVE(&table->unused, lane, link);
    else if (!(lane = lane_create(table)))
        return NULL;

    lane->key = *key;
    lane->users = 0;
    lane->findable = true;
    lane->was_captured |= key->capture != 0;
    lane->issued = lane->armed;
    lane->share = (struct staging_share){.reserve = HELD_AT_LENGTH,
                                         .group = key->capture ? &table->graphs : NULL};
    TAILQ_INSERT_TAIL(&table->live, lane, link);
    map_add(&table->by_stream, &lane->by_stream, (uintptr_t)key->stream);
    return lane;
}

static void let_go(struct lane *lane)
{
    lane->users--;
    list_idle(lane);
}

/* ---- Entering and leaving ---- */

/* One that had to make do with small buffers gives way as soon as a new one would do better. */
static bool is_spent(struct lane *lane)
{
    return lane->issued >= TICKETS_MAX ||
           (lane->slot_count && lane->slot_size < lane->key.slot_size && !lane->key.capture &&
            staging_has_free(lane->table->driver->staging, lane->key.slot_size));
}

struct lane *lane_table_enter(struct lane_table *table, const struct lane_key *key)
{
    for (struct lane *spent = NULL;;) {
        pthread_mutex_lock(&table->lock);
        if (spent) {
            spent->findable = false;
            let_go(spent);
        }
        struct lane *lane = find(table, key);
        if (lane || (lane = add(table, key)))
            lane->users++;
        pthread_mutex_unlock(&table->lock);
        if (!lane)
            return NULL;
        pthread_mutex_lock(&lane->enqueue_lock);
        if (!is_spent(lane))
            return lane;
        pthread_mutex_unlock(&lane->enqueue_lock);
        spent = lane;
    }
}

void lane_table_leave(struct lane *lane)
{
    struct lane_table *table = lane->table;
    pthread_mutex_unlock(&lane->enqueue_lock);
    pthread_mutex_lock(&table->lock);
    let_go(lane);
    pthread_mutex_unlock(&table->lock);
}

void lane_table_visit(struct lane_table *table, void (*visit)(struct lane *lane, void *context),
                      void *context)
{
    struct lane *lane;
    pthread_mutex_lock(&table->lock);
    TAILQ_FOREACH (lane, &table->live, link) {
        pthread_mutex_lock(&lane->lock);
        visit(lane, context);
        pthread_mutex_unlock(&lane->lock);
    }
    pthread_mutex_unlock(&table->lock);
}

/* ---- Waiting ---- */

/* Nothing signals a kernel's receipt. A device that has failed makes no more callbacks or copies,
 * so then only I/O under way is waited for. */
static void await_lane(struct lane *lane, bool until_idle)
{
    pthread_mutex_lock(&lane->lock);
    const struct lane_mark mark = lane->mark;
    bool failed = false;
    for (uint64_t pause = LOOK_SOONEST_NS;
         failed ? lane->in_flight
                : !lane_has_passed(lane, mark) || (until_idle && !lane_is_idle(lane));) {
        if (cond_wait_until(&lane->changed, &lane->lock, now_ns() + pause))
            pause = LOOK_SOONEST_NS;
        else if ((pause = min_size(2 * pause, LOOK_LATEST_NS)) == LOOK_LATEST_NS) {
            pthread_mutex_unlock(&lane->lock);
            failed = device_has_failed(lane->key.device);
            pthread_mutex_lock(&lane->lock);
        }
    }
    pthread_mutex_unlock(&lane->lock);
}

/* The next lane of the stream after `last`, which is let go. */
static struct lane *next_of(struct lane_table *table, hipStream_t stream, struct lane *last)
{
    struct lane *next = NULL;
    pthread_mutex_lock(&table->lock);
    /* By address, because the map may be rearranged between two calls. */
    for (struct map_node *node = map_find(&table->by_stream, (uintptr_t)stream); node;
         node = map_find_next(node)) {
        struct lane *lane = CONTAINER_OF(node, struct lane, by_stream);
        if ((uintptr_t)lane > (uintptr_t)last && (!next || (uintptr_t)lane < (uintptr_t)next))
            next = lane;
    }
    if (last)
        let_go(last);
    if (next)
        next->users++;
    pthread_mutex_unlock(&table->lock);
    return next;
}

void lane_table_await(struct lane_table *table, hipStream_t stream)
{
    for (struct lane *lane = NULL; (lane = next_of(table, stream, lane));)
        if (!lane->key.capture)
            await_lane(lane, false);
}

void lane_table_destroy(struct lane_table *table)
{
    struct lane *lane;
    TAILQ_FOREACH (lane, &table->live, link)
        await_lane(lane, true);
    TAILQ_CONCAT(&table->live, &table->unused, link);
    for (struct lane *each = TAILQ_FIRST(&table->live); each; each = lane) {
        lane = TAILQ_NEXT(each, link);
        lane_destroy(each);
    }
    op_cache_destroy(&table->ops);
    freelist_destroy(&table->chunks);
    map_clear(&table->by_stream, NULL);
    pthread_mutex_destroy(&table->lock);
    pthread_mutex_destroy(&table->idle_lock);
    mem_free(table);
}

#include "stream/capture.h"

#include "base/alloc.h"
#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "stream/exit.h"

/* hipGraphExecUpdate copies our nodes into an instance and leaves our user object behind, and
 * nothing tells us of it. That instance holds another operation's user object, though. So an
 * operation whose own has gone is a *survivor* until none is left. The survivors that were used
 * last stay whole: this many, and two more for each user object. */
#define SURVIVORS_KEPT 64
#define GRAPH_TICKET (1U << 31)

struct captured {
    /* The operation's first step, its last and the others. */
    struct host_call first;
    struct host_call middle;
    struct host_call last;
    struct host_call release;
    unsigned steps;

    /* Under `graphs.lock`. The operation stays while it has launches. */
    TAILQ_ENTRY(captured) link;
    struct op *op;
    unsigned launches;
    bool survivor;
    atomic_int refusal; /* If not 0, the result of a launch. */

    /* Where that goes. NULL if the capture failed halfway. */
    ssize_t *result;
    hipFileIOEvents_t *events;
    unsigned count;
    void *cookies[];
};

TAILQ_HEAD(captured_list, captured);

struct kept_list {
    struct kept_list *next;
    struct pinned_list list;
    int device;
};

/* Graphs outlive drivers. The lock comes before a lane's. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t launch_ended;
    struct captured_list owned;     /* By a user object. */
    struct captured_list survivors; /* Whole, and last used last. */
    struct captured_list remains;   /* Survivors without their operation. */
    unsigned owned_count;
    unsigned survivor_count;
    uint32_t tickets;
    struct kept_list *lists;
} graphs;

/* ---- Launches ---- */

static void copy_nothing(struct lane *lane)
{
    if (lane->list.list)
        lane->list.list->ticket = 0;
}

/* Two instances of one graph are running at once. They share the lane, so neither can go on. */
static void stop_overlap(struct lane *lane)
{
    struct op *running = TAILQ_FIRST(&lane->ops);
    if (running) {
        lane_kill(lane, running, -EBUSY);
        while (running->in_flight)
            pthread_cond_wait(&lane->changed, &lane->lock);
        lane_truncate(lane, running, running->armed);
    }
    copy_nothing(lane);
}

static void refuse_launch(const struct captured *captured, int error)
{
    if (exit_has_begun() &&
        !exit_is_static(captured->result ? (void *)captured->result : captured->events))
        return;
    if (error == -hipFileAsyncNotSupported)
        fail(-error, "An instance was updated from a graph that was destroyed too long ago");
    if (captured->result)
        *captured->result = error;
    for (unsigned i = 0; captured->events && i < captured->count; i++)
        captured->events[i] = transfer_event(captured->cookies[i], error);
}

/* Returns false if exit has made it impossible. */
static bool begin_launch(const struct captured *captured, struct op *op)
{
    const bool overlaps = op->lane->launches++;
    op->at_exit = exit_has_begun();
    const char *obstacle = op->at_exit ? op_exit_obstacle(op) : NULL;
    const int refusal = overlaps ? -EBUSY : obstacle ? -hipFileDriverClosing : captured->refusal;
    if (overlaps)
        stop_overlap(op->lane);
    if (!refusal) {
        lane_push(op->lane, op);
        return true;
    }
    if (op->at_exit)
        op_name_unwritten(op, obstacle ? obstacle : overlaps ? error_text(EBUSY) : LOST_EARLIER);
    refuse_launch(captured, refusal);
    return !obstacle;
}

static void step(struct captured *captured, bool first, bool last)
{
    pthread_mutex_lock(&graphs.lock);
    struct op *op = captured->op;
    captured->launches += op && first;
    if (op && captured->survivor) {
        TAILQ_REMOVE(&graphs.survivors, captured, link);
        TAILQ_INSERT_TAIL(&graphs.survivors, captured, link);
    }
    pthread_mutex_unlock(&graphs.lock);

    if (!op) {
        if (first)
            refuse_launch(captured, captured->refusal);
        return;
    }
    struct lane *lane = op->lane;
    pthread_mutex_lock(&lane->lock);
    const bool possible = !first || begin_launch(captured, op);
    if (op->queued)
        lane_step(lane);
    lane->launches -= last;
    pthread_mutex_unlock(&lane->lock);
    if (!possible)
        streams_drop_all(lane->table);

    pthread_mutex_lock(&graphs.lock);
    captured->launches -= last;
    pthread_cond_broadcast(&graphs.launch_ended);
    pthread_mutex_unlock(&graphs.lock);
}

static void on_first(struct host_call *call)
{
    struct captured *captured = CONTAINER_OF(call, struct captured, first);
    step(captured, true, captured->steps == 1);
}

static void on_middle(struct host_call *call)
{
    step(CONTAINER_OF(call, struct captured, middle), false, false);
}

static void on_last(struct host_call *call)
{
    step(CONTAINER_OF(call, struct captured, last), false, true);
}

/* ---- Letting go. All but on_release need the lock. ---- */

static void drop_op(struct captured *captured, int refusal)
{
    struct op *op = captured->op;
    struct lane *lane = op->lane;
    if (captured->survivor) {
        TAILQ_REMOVE(&graphs.survivors, captured, link);
        TAILQ_INSERT_TAIL(&graphs.remains, captured, link);
        graphs.survivor_count--;
    }
    captured->op = NULL;
    captured->refusal = refusal;
    pthread_mutex_lock(&lane->lock);
    op->graph_ticket = 0;
    lane_free_if_unused(lane, op);
    lane->graph_ops--;
    lane_table_note_if_idle(lane);
    pthread_mutex_unlock(&lane->lock);
}

static void trim_survivors(void)
{
    const unsigned most = graphs.owned_count ? SURVIVORS_KEPT + 2 * graphs.owned_count : 0;
    struct captured *captured;
    while (graphs.survivor_count > most && (captured = TAILQ_FIRST(&graphs.survivors)) &&
           !captured->launches)
        drop_op(captured, -hipFileAsyncNotSupported);
    if (most)
        return;
    for (struct captured *each = TAILQ_FIRST(&graphs.remains); each; each = captured) {
        captured = TAILQ_NEXT(each, link);
        mem_free(each);
    }
    TAILQ_INIT(&graphs.remains);
}

static void on_release(struct host_call *call)
{
    struct captured *captured = CONTAINER_OF(call, struct captured, release);
    pthread_mutex_lock(&graphs.lock);
    TAILQ_REMOVE(&graphs.owned, captured, link);
    graphs.owned_count--;
    captured->survivor = true;
    TAILQ_INSERT_TAIL(captured->op ? &graphs.survivors : &graphs.remains, captured, link);
    graphs.survivor_count += captured->op != NULL;
    trim_survivors();
    pthread_mutex_unlock(&graphs.lock);
}

/* ---- Capturing ---- */

static hipError_t record(struct captured *captured, const struct lane *lane, const struct op *op)
{
    hipError_t error = hipSuccess;
    for (unsigned i = 0; !error && i < op->steps; i++) {
        struct host_call *call = !i                  ? &captured->first
                                 : i + 1 < op->steps ? &captured->middle
                                                     : &captured->last;
        error = device_enqueue_call(lane->key.stream, call);
        if (!error && i < op->copy_steps)
            error = device_enqueue_copies(lane->key.stream, lane->list.address, op->graph_ticket,
                                          op->step_bytes);
    }
    return error;
}

static void adopt(struct captured *captured, struct lane *lane, struct op *op)
{
    captured->result = op->result;
    captured->events = op->events;
    captured->count = op->count;
    for (unsigned i = 0; i < op->count; i++)
        captured->cookies[i] = op->items[i].cookie;
    pthread_mutex_lock(&graphs.lock);
    pthread_mutex_lock(&lane->lock);
    captured->op = op;
    op->lane = lane;
    lane->graph_ops++;
    pthread_mutex_unlock(&lane->lock);
    pthread_mutex_unlock(&graphs.lock);
}

int capture_op(struct lane *lane, struct op *op, hipGraph_t graph)
{
    struct captured *captured = mem_alloc_small(sizeof *captured + op->count * sizeof(void *));
    if (!captured) {
        op_destroy(&lane->table->ops, op);
        return fail(ENOMEM, "There is no memory to capture the operation");
    }
    *captured = (struct captured){.first = {on_first},
                                  .middle = {on_middle},
                                  .last = {on_last},
                                  .release = {on_release},
                                  .steps = op->steps};
    pthread_mutex_lock(&graphs.lock);
    op->graph_ticket = GRAPH_TICKET | graphs.tickets++;
    TAILQ_INSERT_TAIL(&graphs.owned, captured, link);
    graphs.owned_count++;
    pthread_mutex_unlock(&graphs.lock);

    hipError_t error = device_graph_on_release(graph, &captured->release);
    if (error)
        on_release(&captured->release);
    else
        error = record(captured, lane, op);
    if (!error) {
        adopt(captured, lane, op);
        return 0;
    }
    op_destroy(&lane->table->ops, op);
    return fail_hip(error, "The operation could not be captured");
}

/* ---- The end of the driver ---- */

void capture_refuse_launches(void)
{
    struct captured *captured;
    pthread_mutex_lock(&graphs.lock);
    TAILQ_FOREACH (captured, &graphs.owned, link)
        captured->refusal = -hipFileDriverClosing;
    TAILQ_FOREACH (captured, &graphs.survivors, link)
        captured->refusal = -hipFileDriverClosing;
    pthread_mutex_unlock(&graphs.lock);
}

uint64_t capture_devices_that_write(void)
{
    uint64_t devices = 0;
    const struct captured_list *const lists[] = {&graphs.owned, &graphs.survivors};
    pthread_mutex_lock(&graphs.lock);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct captured *captured;
        TAILQ_FOREACH (captured, lists[i], link)
            if (captured->op && op_changes_files(captured->op))
                devices |= UINT64_C(1) << captured->op->lane->key.device;
    }
    pthread_mutex_unlock(&graphs.lock);
    return devices;
}

/* Returns whether one had to be left, because it is being launched. */
static bool drop_ops_of(struct captured_list *list, const struct lane_table *table)
{
    bool left = false;
    for (struct captured *captured = TAILQ_FIRST(list), *next; captured; captured = next) {
        next = TAILQ_NEXT(captured, link);
        if (!captured->op || captured->op->lane->table != table)
            continue;
        left |= captured->launches > 0;
        if (!captured->launches)
            drop_op(captured, -hipFileDriverClosing);
    }
    return left;
}

void capture_retire(const struct lane_table *table)
{
    pthread_mutex_lock(&graphs.lock);
    while (drop_ops_of(&graphs.owned, table) || drop_ops_of(&graphs.survivors, table))
        pthread_cond_wait(&graphs.launch_ended, &graphs.lock);
    trim_survivors();
    struct kept_list *kept = graphs.owned_count ? NULL : graphs.lists;
    if (kept)
        graphs.lists = NULL;
    pthread_mutex_unlock(&graphs.lock);

    for (struct kept_list *next; kept; kept = next) {
        next = kept->next;
        struct device_scope scope;
        if (!device_enter(&scope, kept->device)) {
            pinned_list_destroy(&kept->list);
            device_leave(&scope);
        }
        mem_free(kept);
    }
}

bool capture_keep_list(const struct pinned_list *list, int device)
{
    pthread_mutex_lock(&graphs.lock);
    const bool keep = graphs.owned_count;
    /* Without memory for the record, the list is kept for good. */
    struct kept_list *kept = keep ? mem_alloc_small(sizeof *kept) : NULL;
    if (kept) {
        *kept = (struct kept_list){graphs.lists, *list, device};
        graphs.lists = kept;
    }
    pthread_mutex_unlock(&graphs.lock);
    return keep;
}

void capture_reset(void)
{
    pthread_mutex_init(&graphs.lock, NULL);
    pthread_cond_init(&graphs.launch_ended, NULL);
    TAILQ_INIT(&graphs.owned);
    TAILQ_INIT(&graphs.survivors);
    TAILQ_INIT(&graphs.remains);
    graphs.owned_count = graphs.survivor_count = 0;
    graphs.lists = NULL;
}

#include "sched/flows.h"

#include "base/alloc.h"

void flows_init(struct flows *flows, unsigned window)
{
    *flows = (struct flows){.window = window};
    TAILQ_INIT(&flows->ready);
    TAILQ_INIT(&flows->full);
    TAILQ_INIT(&flows->spare);
    STAILQ_INIT(&flows->shared.queued);
}

void flows_destroy(struct flows *flows)
{
    for (struct flow *flow = TAILQ_FIRST(&flows->spare), *next; flow; flow = next) {
        next = TAILQ_NEXT(flow, link);
        mem_free(flow);
    }
    map_clear(&flows->by_key, NULL);
}

/* For a flow that has a request queued. */
static bool has_room(const struct flow *flow)
{
    return flow->in_flight < (STAILQ_FIRST(&flow->queued)->in_order ? 1 : flow->window);
}

static struct flow_list *list_of(struct flows *flows, const struct flow *flow)
{
    return has_room(flow) ? &flows->ready : &flows->full;
}

/* Every change to a flow stands between these two, which keep it on the right list. */
static void unlist(struct flows *flows, struct flow *flow)
{
    if (!STAILQ_EMPTY(&flow->queued))
        TAILQ_REMOVE(list_of(flows, flow), flow, link);
}

static void relist(struct flows *flows, struct flow *flow)
{
    if (!STAILQ_EMPTY(&flow->queued)) {
        TAILQ_INSERT_TAIL(list_of(flows, flow), flow, link);
    } else if (!flow->in_flight && flow != &flows->shared) {
        map_remove(&flows->by_key, &flow->node);
        TAILQ_INSERT_HEAD(&flows->spare, flow, link);
    }
}

static struct flow *flow_of(struct flows *flows, const struct io_request *request)
{
    /* Two pairs with one key would only share a window. */
    const uint64_t key = (flows->by_file ? 0 : request->owner.id) * UINT64_C(0xff51afd7ed558ccd) ^
                         (uintptr_t)request->file;
    struct map_node *node = map_find(&flows->by_key, key);
    if (node)
        return CONTAINER_OF(node, struct flow, node);

    struct flow *flow = TAILQ_FIRST(&flows->spare);
    if (flow)
        TAILQ_REMOVE(&flows->spare, flow, link);
    else
        flow = mem_alloc_small(sizeof *flow);
    if (!flow)
        return &flows->shared;
    STAILQ_INIT(&flow->queued);
    map_add(&flows->by_key, &flow->node, key);
    return flow;
}

void flows_push(struct flows *flows, struct io_request *request)
{
    struct flow *flow = flow_of(flows, request);
    const bool listed = !STAILQ_EMPTY(&flow->queued);
    request->flow = flow;
    /* One that is read in parts keeps its place, so that chunks still end one after another. */
    if (listed && (request->slice || (request->in_order && request->moved))) {
        unlist(flows, flow);
        STAILQ_INSERT_HEAD(&flow->queued, request, link);
        relist(flows, flow);
        return;
    }
    STAILQ_INSERT_TAIL(&flow->queued, request, link);
    if (listed)
        return;
    flow->window = flows->window;
    relist(flows, flow);
}

struct io_request *flows_peek(struct flows *flows, bool (*allowed)(const struct io_request *))
{
    struct flow *flow;
    TAILQ_FOREACH (flow, &flows->ready, link)
        if (!allowed || allowed(STAILQ_FIRST(&flow->queued)))
            return STAILQ_FIRST(&flow->queued);
    return NULL;
}

struct io_request *flow_peek(const struct flow *flow)
{
    return !STAILQ_EMPTY(&flow->queued) && has_room(flow) ? STAILQ_FIRST(&flow->queued) : NULL;
}

void flows_narrow(struct flows *flows, struct flow *flow, unsigned window)
{
    window = window && window < flows->window ? window : flows->window;
    if (window == flow->window)
        return;
    unlist(flows, flow);
    flow->window = window;
    relist(flows, flow);
}

void flows_start(struct flows *flows, struct io_request *request)
{
    struct flow *flow = request->flow;
    unlist(flows, flow);
    STAILQ_REMOVE_HEAD(&flow->queued, link);
    flow->in_flight++;
    relist(flows, flow);
}

void flows_finish(struct flows *flows, struct io_request *request)
{
    struct flow *flow = request->flow;
    unlist(flows, flow);
    flow->in_flight--;
    relist(flows, flow);
}

static void take_cancelled(struct flows *flows, struct flow_list *list, struct io_list *out)
{
    struct flow_list all = TAILQ_HEAD_INITIALIZER(all);
    TAILQ_CONCAT(&all, list, link);
    for (struct flow *flow = TAILQ_FIRST(&all), *next; flow; flow = next) {
        next = TAILQ_NEXT(flow, link);
        struct io_list queued = STAILQ_HEAD_INITIALIZER(queued);
        STAILQ_CONCAT(&queued, &flow->queued);
        for (struct io_request *request; (request = io_list_pop(&queued));) {
            struct io_list *to = io_is_cancelled(request) ? out : &flow->queued;
            STAILQ_INSERT_TAIL(to, request, link);
        }
        relist(flows, flow);
    }
}

void flows_take_cancelled(struct flows *flows, struct io_list *out)
{
    take_cancelled(flows, &flows->ready, out);
    take_cancelled(flows, &flows->full, out);
}

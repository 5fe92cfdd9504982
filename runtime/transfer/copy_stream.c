#include "runtime/transfer/copy_stream.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/user_memory.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "runtime/staging/pinned_list.h"

/* From this many copies up, one launch is cheaper than a memcpy for each. */
#define LAUNCH_FROM 4
/* A stream that takes this long over nothing is behind somebody else's work. */
#define PATIENCE_NS NS_PER_MS
/* An event that passed this recently says as much as a new one would. */
#define FRESH_NS UINT64_C(20000)
/* A queue of our own is the last resort: cards have few, and the null stream waits for this one. */
#define LAST_RESORT_NS (250 * NS_PER_MS)

struct route {
    hipStream_t stream;
    hipEvent_t event;
};

struct copy_stream {
    struct copy_stream *next;
    struct route routes[PRIVATE_KINDS]; /* Each is made at first need. */
    enum private_stream kind;           /* The last that was found moving. */
    uint64_t passed_at;                 /* When the event after its last copies came back, or 0. */
    struct pinned_list list;
    struct staged_copy {
        const struct staging_buffer *buffer;
        bool to_device;
        struct copy copy; /* Its staged end counts from the buffer. */
    } copies[COPY_LIST_MAX];
};

struct copy_streams {
    pthread_mutex_t lock;
    struct copy_stream *idle[DEVICE_MAX];
};

struct copy_streams *copy_streams_create(void)
{
    struct copy_streams *streams = mem_alloc(sizeof *streams);
    if (streams)
        pthread_mutex_init(&streams->lock, NULL);
    return streams;
}

static void destroy(struct copy_stream *ours, int device)
{
    struct device_scope scope;
    if (!device_enter(&scope, device)) {
        for (const struct route *route = ours->routes; route < ours->routes + PRIVATE_KINDS;
             route++) {
            if (route->event)
                (void)device_event_destroy(route->event);
            if (route->stream)
                (void)device_stream_destroy(route->stream);
        }
        pinned_list_destroy(&ours->list);
        device_leave(&scope);
    }
    mem_free(ours);
}

void copy_streams_destroy(struct copy_streams *streams)
{
    for (int device = 0; device < DEVICE_MAX; device++) {
        for (struct copy_stream *ours = streams->idle[device], *next; ours; ours = next) {
            next = ours->next;
            destroy(ours, device);
        }
    }
    mem_free(streams);
}

static struct copy_stream *borrow(struct copy_streams *streams, int device)
{
    pthread_mutex_lock(&streams->lock);
    struct copy_stream *ours = streams->idle[device];
    if (ours)
        streams->idle[device] = ours->next;
    pthread_mutex_unlock(&streams->lock);
    return ours ? ours : mem_alloc(sizeof *ours);
}

static void give_back(struct copy_streams *streams, int device, struct copy_stream *ours)
{
    pthread_mutex_lock(&streams->lock);
    ours->next = streams->idle[device];
    streams->idle[device] = ours;
    pthread_mutex_unlock(&streams->lock);
}

/* hipErrorNotReady if the route does not pass an event within a moment. */
static hipError_t probe(struct route *route, enum private_stream kind, bool afresh)
{
    hipError_t error = route->stream ? hipSuccess : device_stream_create(&route->stream, kind);
    if (error == hipErrorNotSupported && kind == PRIVATE_OWN_QUEUE)
        return hipErrorNotReady;
    if (!error && !route->event)
        error = device_event_create(&route->event);
    if (!error && afresh)
        error = device_event_record(route->event, route->stream);
    if (error)
        return error;
    for (uint64_t start = 0;
         (error = device_event_query(route->event)) == hipErrorNotReady && afresh;
         (void)sched_yield()) {
        start = start ? start : now_ns();
        if (now_ns() - start > PATIENCE_NS)
            break;
    }
    return error;
}

/* A copy cannot be taken back, so it goes only where an event has just gone through. */
static hipError_t find_moving_route(struct copy_stream *ours)
{
    bool probed[PRIVATE_KINDS] = {false};
    const uint64_t start = now_ns();
    for (uint64_t tried = 0;; tried++) {
        struct route *route = &ours->routes[ours->kind];
        if (ours->kind != PRIVATE_OWN_QUEUE || route->stream || now_ns() - start > LAST_RESORT_NS) {
            const hipError_t error = probe(route, ours->kind, !probed[ours->kind]);
            if (error != hipErrorNotReady)
                return error;
            probed[ours->kind] = true;
        }
        ours->kind = (ours->kind + 1) % PRIVATE_KINDS;
        if (tried >= PRIVATE_KINDS)
            (void)usleep(100);
    }
}

bool copy_group_has_room(const struct copy_group *group, const struct chunk *chunk)
{
    return !group->count || (group->count < COPY_LIST_MAX && group->bytes < group->enough &&
                             chunk->transfer->device == group->device);
}

void copy_group_add(struct copy_group *group, struct chunk *chunk)
{
    STAILQ_INSERT_TAIL(&group->chunks, &chunk->request, link);
    group->device = (int)chunk->transfer->device;
    group->count++;
    group->bytes += chunk->size;
}

/* With no list, each is a memcpy. */
static hipError_t enqueue(const struct copy_launch *launch, hipStream_t stream,
                          const struct pinned_list *pinned)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < launch->count; i++) {
        const struct staging_buffer *buffer = launch->ours->copies[i].buffer;
        const bool to_device = launch->ours->copies[i].to_device;
        uint64_t address;
        hipError_t error = staging_pin(launch->driver->staging, buffer, launch->device, &address);
        struct copy copy = launch->ours->copies[i].copy;
        *(to_device ? &copy.from : &copy.to) += pinned ? address : (uintptr_t)buffer->memory;
        if (pinned)
            pinned->list->copies[i] = copy;
        else if (!error)
            error = device_enqueue_memcpy(stream, (void *)copy.to, (const void *)copy.from,
                                          copy.size, to_device);
        if (error)
            return error;
        bytes += copy.size;
    }
    if (!pinned)
        return hipSuccess;
    pinned->list->count = launch->count;
    return device_enqueue_copies(stream, pinned->address, pinned->list->ticket, bytes);
}

static hipError_t run_on(const struct copy_launch *launch)
{
    struct copy_stream *ours = launch->ours;
    /* A kernel stays on the hardware queue that was found moving. */
    const bool listed = (launch->count >= LAUNCH_FROM || device_memcpy_may_be_held_up()) &&
                        !device_copy_prepare() && !pinned_list_create(&ours->list);
    const bool just_moved = launch->follows && now_ns() - ours->passed_at < FRESH_NS;
    hipError_t error = just_moved ? hipSuccess : find_moving_route(ours);
    ours->passed_at = 0;
    if (error)
        return error;
    exit_note_hip_in_use();
    const struct route *route = &ours->routes[ours->kind];
    error = enqueue(launch, route->stream, listed ? &ours->list : NULL);
    /* Also after a failure: what was enqueued must not run once its staging has gone to another. An
     * event, because waiting for the stream may mean waiting for the user's callbacks. */
    hipError_t waited = device_event_record(route->event, route->stream);
    if (!waited)
        waited = device_event_wait(route->event);
    if (waited)
        waited = device_stream_wait(route->stream);
    else
        ours->passed_at = now_ns();
    return error ? error : waited;
}

static int report(hipError_t error, int device)
{
    return error ? fail_hip(error, "A copy between staging and device %d failed", device) : 0;
}

int copy_launch_finish(struct copy_launch *launch, int status)
{
    if (!launch->count)
        return status;
    struct device_scope scope;
    hipError_t error = status ? hipSuccess : device_enter(&scope, launch->device);
    if (!status && !error) {
        error = run_on(launch);
        device_leave(&scope);
    }
    give_back(launch->driver->copy_streams, launch->device, launch->ours);
    launch->count = 0;
    launch->follows = true;
    return status ? status : report(error, launch->device);
}

int copy_launch_add(struct copy_launch *launch, int device, bool to_device,
                    const struct staging_buffer *buffer, const char *staged, const char *users,
                    size_t size)
{
    const bool fits = launch->count < COPY_LIST_MAX && launch->device == device;
    const int status = fits ? 0 : copy_launch_finish(launch, 0);
    if (status)
        return status;
    launch->device = device;
    if (!launch->count && !(launch->ours = borrow(launch->driver->copy_streams, device)))
        return report(hipErrorOutOfMemory, device);
    const uint64_t ours = (uint64_t)(staged - buffer->memory), theirs = (uintptr_t)users;
    launch->ours->copies[launch->count++] = (struct staged_copy){
        buffer, to_device, {to_device ? theirs : ours, to_device ? ours : theirs, size}};
    return 0;
}

/* The host's parts are copied here, neighbours together, and the others are added to the launch. */
static int add_parts(struct copy_launch *launch, const struct chunk *chunk)
{
    const bool to_user = chunk->transfer->op == IO_READ;
    const size_t end = chunk->start + chunk->size;
    struct iovec hosts[RANGES_PER_CALL];
    size_t host_count = 0;
    char *hosts_staged = NULL;
    int status = 0;
    const struct part *part = chunk->part;
    for (size_t at = chunk->start, next; !status && at < end; at = next, part++) {
        const struct iovec range = part_range(part, at, end);
        next = at + range.iov_len;
        char *const staged = chunk->staged + (at - chunk->start);
        if (part->device != TRANSFER_HOST) {
            status = copy_launch_add(launch, part->device, to_user, chunk->buffer, staged,
                                     range.iov_base, range.iov_len);
            continue;
        }
        hosts_staged = host_count ? hosts_staged : staged;
        hosts[host_count++] = range;
        if (next == end || part[1].device != TRANSFER_HOST || host_count == COUNT_OF(hosts)) {
            status = user_memory_copy(to_user, hosts, host_count, hosts_staged);
            host_count = 0;
        }
    }
    return status;
}

static int add_chunk(struct copy_launch *launch, const struct chunk *chunk)
{
    if (chunk->part)
        return add_parts(launch, chunk);
    const struct transfer *transfer = chunk->transfer;
    if (transfer_is_on_device(transfer))
        return copy_launch_add(launch, transfer->device, transfer->op == IO_READ, chunk->buffer,
                               chunk->staged, transfer->memory + chunk->start, chunk->size);
    const struct copy copy = chunk_copy(chunk, (uintptr_t)chunk->buffer->memory);
    memcpy((void *)copy.to, (const void *)copy.from, copy.size);
    return 0;
}

int copy_group_run(struct driver *driver, const struct copy_group *group)
{
    const uint64_t traced = trace_begin();
    struct copy_launch launch = {.driver = driver, .follows = group->follows};
    int status = 0;
    for (struct io_request *request = STAILQ_FIRST(&group->chunks); request && !status;
         request = STAILQ_NEXT(request, link))
        status = add_chunk(&launch, chunk_of(request));
    status = copy_launch_finish(&launch, status);
    if (traced)
        trace_span(TRACE_THREAD, 0, "copy", traced, (int64_t)group->bytes);
    return status;
}

/* One piece of work for the scheduler. The caller owns its memory. */

#pragma once

#include <errno.h>
#include <sys/queue.h>

#include "base/trace.h"
#include "sched/io_file.h"

/* Neighbours are merged up to this size. Any larger, and copies would not overlap with the I/O. */
#define IO_MERGED_MAX (128 * KIB)

enum io_op {
    IO_READ,
    IO_WRITE,
    IO_FLUSH,
    IO_CLOSE /* Only with `call`. */
};

/* Requests of one owner share a window of depth for each file, and a track in the trace. */
struct io_owner {
    enum trace_track track;
    uint64_t id;
    unsigned window; /* If not 0, a ring holds back all but this many. */
};

STAILQ_HEAD(io_list, io_request);

struct io_request {
    /* Set by the caller. Any size, offset and address will do. */
    enum io_op op;
    bool scratch;  /* A read may clobber the buffer past the end of the file. */
    bool spin;     /* The worker polls for it rather than sleeping. */
    bool awaited;  /* A stream stands still for it, so the worker polls for a moment around it. */
    bool in_order; /* It starts only when its owner's earlier requests on the file have ended. */
    uint8_t home;  /* If not 0, the workers on this set of CPUs, counted from 1, are nearest. */
    struct io_file *file;
    char *buffer;
    size_t size;
    size_t enough; /* A read that has moved this much need not be resumed. */
    off_t offset;
    struct io_owner owner;
    const atomic_bool *cancelled;
    /* If set, this runs on a blocking thread in place of the transfer, and sets the outcome. */
    void (*call)(struct io_request *request);
    /* Runs on a scheduler thread with no scheduler lock held. It must not block. */
    void (*done)(struct io_request *request);
    /* If set, a ring calls this instead, for those of one owner that it reaped together. */
    void (*done_together)(struct io_list *requests);

    /* The outcome, which starts at zero. `moved` is short of `enough` only at the end of the file
     * or with an error. */
    size_t moved;
    int error;
    bool unaligned; /* It needed a bounce buffer or the page cache. */
    bool refused;   /* The file system turned direct I/O down. */

    /* The scheduler's, from submission to `done`. */
    STAILQ_ENTRY(io_request) link;
    struct flow *flow;
    union {
        unsigned bounce;  /* Of a read on a ring that is not aligned. */
        uint64_t started; /* Of a small read that is timed, or else 0. */
    };
    unsigned slice; /* The size of its system call, if that leaves some for the next, or else 0. */
    bool bounced;
    bool merged;          /* The next request by `link` shares its system call. */
    bool alone;           /* It is not to be merged again. */
    uint64_t size_before; /* Of a direct file, as the request started. */
    uint64_t traced;
};

static inline bool io_is_cancelled(const struct io_request *request)
{
    return atomic_load_explicit(request->cancelled, memory_order_relaxed);
}

static inline struct io_request *io_list_pop(struct io_list *list)
{
    struct io_request *request = STAILQ_FIRST(list);
    if (request)
        STAILQ_REMOVE_HEAD(list, link);
    return request;
}

/* Ends the request's present span in the trace, and begins the next. */
static inline void io_trace(struct io_request *request, const char *name)
{
    if (!request->traced)
        return;
    trace_span(request->owner.track, request->owner.id, name, request->traced,
               (int64_t)request->size);
    request->traced = trace_begin();
}

static inline void io_trace_transfer(struct io_request *request)
{
    static const char *const names[] = {"file read", "file write", "file flush", "file close"};
    io_trace(request, names[request->op]);
}

static inline void io_cancel_all(struct io_list *list)
{
    for (struct io_request *request; (request = io_list_pop(list));) {
        if (!request->error)
            request->error = -ECANCELED;
        request->done(request);
    }
}

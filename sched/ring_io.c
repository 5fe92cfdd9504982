#include "sched/ring_io.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "sched/blocking.h"
#include "sched/bounce.h"

/* A stalled file holds no more than half of the bounce buffers. */
#define BOUNCES_MAX 48
#define BOUNCES_PER_FILE 24
/* A copy of this size takes far longer than a system call. */
#define LONG_COPY (512 * KIB)
/* About as long as a small read takes on a fast drive, or a stream takes to come with the next. */
#define POLL_NS UINT64_C(200000)

void ring_io_init(struct ring_io *io, struct pacing *pacing, unsigned depth)
{
    io->free_bounces = (UINT64_C(1) << BOUNCES_MAX) - 1;
    io->pacing = pacing;
    flows_init(&io->flows, depth);
    flows_init(&io->unaligned, (unsigned)min_size(depth, BOUNCES_PER_FILE));
    io->unaligned.by_file = true;
    STAILQ_INIT(&io->for_pool);
    STAILQ_INIT(&io->finished);
}

void ring_io_destroy(struct ring_io *io)
{
    flows_destroy(&io->flows);
    flows_destroy(&io->unaligned);
    if (io->bounces)
        munmap(io->bounces, BOUNCES_MAX * BOUNCE_SIZE);
}

static struct flows *flows_of(struct ring_io *io, const struct io_request *request)
{
    return request->bounced ? &io->unaligned : &io->flows;
}

void ring_io_add(struct ring_io *io, struct io_request *request)
{
    request->bounced |= request->file->direct && !blocking_is_aligned(request);
    flows_push(flows_of(io, request), request);
}

void ring_io_deliver(struct ring_io *io)
{
    if (STAILQ_EMPTY(&io->finished))
        return;
    io->sized_file = NULL;
    STAILQ_FIRST(&io->finished)->done_together(&io->finished);
    STAILQ_INIT(&io->finished);
}

static void finish(struct ring_io *io, struct io_request *request, int error)
{
    io->load--;
    request->error = error;
    if (!request->done_together) {
        io->sized_file = NULL;
        request->done(request);
        return;
    }
    const struct io_request *held = STAILQ_FIRST(&io->finished);
    if (held &&
        (held->owner.id != request->owner.id || held->done_together != request->done_together))
        ring_io_deliver(io);
    STAILQ_INSERT_TAIL(&io->finished, request, link);
    /* Its copy out of a bounce buffer took longer than a report does. */
    if (request->bounced && request->size >= IO_MERGED_MAX)
        ring_io_deliver(io);
}

static void leave_to_pool(struct ring_io *io, struct io_request *request)
{
    io->load--;
    STAILQ_INSERT_TAIL(&io->for_pool, request, link);
}

void ring_io_sweep(struct ring_io *io)
{
    struct io_list cancelled = STAILQ_HEAD_INITIALIZER(cancelled);
    flows_take_cancelled(&io->flows, &cancelled);
    flows_take_cancelled(&io->unaligned, &cancelled);
    for (struct io_request *request; (request = io_list_pop(&cancelled));)
        finish(io, request, -ECANCELED);
    ring_io_deliver(io);
}

/* ---- Starting ---- */

static uint64_t size_of(struct ring_io *io, const struct io_file *file)
{
    if (io->sized_file != file) {
        io->sized_file = file;
        io->file_size = io_file_size(file);
    }
    return io->file_size;
}

/* A direct read of the file's last block would write past the bytes that it returns. */
static bool would_clobber(struct ring_io *io, const struct io_request *request)
{
    return request->op == IO_READ && !request->scratch && request->file->direct &&
           (uint64_t)request->offset + request->size > size_of(io, request->file);
}

/* A buffered write that fails is not tried again, so its error could not be pinned on one part. */
static bool can_merge(const struct io_request *request)
{
    return !request->moved && !request->alone && (request->op == IO_READ || request->file->direct);
}

static bool follows(struct ring_io *io, const struct io_request *last,
                    const struct io_request *next)
{
    return next && next->file == last->file && next->op == last->op &&
           next->offset == last->offset + (off_t)last->size && can_merge(next) &&
           !io_is_cancelled(next) && !would_clobber(io, next);
}

static void count_in_flight(struct ring_io *io, struct io_request *request)
{
    if (request->op == IO_WRITE && request->file->direct)
        request->size_before = size_of(io, request->file);
    io->in_flight++;
    io->spinning += request->spin;
    if (request->awaited)
        io->poll_until = now_ns() + POLL_NS;
}

/* Chains to `first` the neighbours that are next in its flow, and returns the vectors it used. */
static unsigned merge(struct ring_io *io, struct io_request *first)
{
    struct iovec *vectors = io->vectors + io->vectors_used;
    const unsigned room = RING_IO_VECTORS - io->vectors_used;
    if (!room || !can_merge(first))
        return 0;
    vectors[0] = (struct iovec){first->buffer, first->size};
    unsigned count = 1;
    size_t total = first->size;
    for (struct io_request *last = first, *next;
         count < room && follows(io, last, next = flow_peek(first->flow)) &&
         (total += next->size) <= IO_MERGED_MAX;
         last = next) {
        flows_start(&io->flows, next);
        io_trace(next, "queued");
        count_in_flight(io, next);
        last->merged = true;
        STAILQ_NEXT(last, link) = next;
        if (next->buffer == last->buffer + last->size)
            vectors[count - 1].iov_len += next->size;
        else
            vectors[count++] = (struct iovec){next->buffer, next->size};
    }
    io->vectors_used += first->merged ? count : 0;
    return first->merged ? count : 0;
}

static void prepare(struct ring_io *io, struct io_request *request)
{
    struct io_uring_sqe *sqe = ring_entry(&io->ring);
    const int fd = request->file->fd;
    const bool read = request->op == IO_READ;
    count_in_flight(io, request);
    const unsigned vectors = request->bounced ? 0 : merge(io, request);
    if (request->bounced) {
        const struct bounce_window window = bounce_window(request);
        request->bounce = (unsigned)__builtin_ctzll(io->free_bounces);
        io->free_bounces &= io->free_bounces - 1;
        io_uring_prep_read(sqe, fd, io->bounces + request->bounce * BOUNCE_SIZE,
                           (unsigned)window.size, (uint64_t)window.offset);
    } else if (vectors) {
        io_uring_prep_rw(read ? IORING_OP_READV : IORING_OP_WRITEV, sqe, fd,
                         io->vectors + io->vectors_used - vectors, vectors,
                         (uint64_t)request->offset);
    } else {
        const unsigned size = (unsigned)pacing_slice(io->pacing, request);
        request->slice = size < request->size - request->moved ? size : 0;
        io_uring_prep_rw(read ? IORING_OP_READ : IORING_OP_WRITE, sqe, fd,
                         request->buffer + request->moved, size,
                         (uint64_t)request->offset + request->moved);
        const bool is_only = request->flow->in_flight == 1 && !flow_peek(request->flow);
        request->started = is_only && pacing_watches(request) ? now_ns() : 0;
    }
    io_uring_sqe_set_data(sqe, request);
}

static void start(struct ring_io *io, struct io_request *request)
{
    struct flows *flows = flows_of(io, request);
    flows_start(flows, request);
    io_trace(request, "queued");
    const bool cancelled = io_is_cancelled(request) && !request->moved;
    const bool clobbers = !cancelled && !request->bounced && would_clobber(io, request);
    if (!cancelled && !clobbers && !io->ring.refusing &&
        (!request->bounced || io->bounces || (io->bounces = mem_map(BOUNCES_MAX * BOUNCE_SIZE)))) {
        prepare(io, request);
        return;
    }
    flows_finish(flows, request);
    if (cancelled) {
        finish(io, request, -ECANCELED);
    } else if (clobbers && bounce_suits(request)) {
        request->bounced = true;
        ring_io_add(io, request);
    } else {
        leave_to_pool(io, request);
    }
}

static struct io_request *next_to_start(struct ring_io *io)
{
    struct io_request *request = io->free_bounces ? flows_peek(&io->unaligned, NULL) : NULL;
    if (request)
        return request;
    while ((request = flows_peek(&io->flows, NULL))) {
        flows_narrow(&io->flows, request->flow, pacing_window(io->pacing, request));
        if (flow_peek(request->flow))
            break;
    }
    return request;
}

bool ring_io_start(struct ring_io *io)
{
    io->sized_file = NULL;
    if (!io_uring_sq_ready(&io->ring.uring))
        io->vectors_used = 0;
    for (struct io_request *request;
         io->in_flight < io->ring.capacity && (request = next_to_start(io));) {
        if (!io->ring.refusing && !io_uring_sq_space_left(&io->ring.uring))
            return true;
        /* The kernel copies a cached read as it is submitted. With more behind it, its report would
         * wait for their copies, and its bytes would have left the processor's cache. */
        const bool copies =
            request->op == IO_READ && !request->file->direct && request->size >= LONG_COPY;
        start(io, request);
        if (copies)
            return true;
    }
    return false;
}

/* ---- Completing ---- */

/* Errors that say more about the ring, or about direct I/O, than about the file. */
static bool blocking_may_succeed(int result)
{
    return result == -EAGAIN || result == -EINTR || result == -EINVAL || result == -EFAULT ||
           result == -EOPNOTSUPP || result == -ECANCELED || result == -ENOMEM;
}

static bool left_dirty_gap(const struct io_request *request)
{
    return request->op == IO_WRITE && request->file->direct &&
           io_file_gap_is_dirty(request->file, request->size_before, request->offset);
}

static void settle(struct ring_io *io, struct io_request *request, int result)
{
    if (result > 0)
        request->moved += (size_t)result;
    const bool is_short = result > 0 && request->moved < request->enough;
    if (is_short && (!request->file->direct || (unsigned)result == request->slice)) {
        ring_io_add(io, request);
    } else if (is_short || blocking_may_succeed(result) || (!result && request->op == IO_WRITE) ||
               (result > 0 && left_dirty_gap(request))) {
        leave_to_pool(io, request);
    } else if (result == -EIO && request->op == IO_WRITE) {
        request->error = result; /* The pool knows whether to believe it. */
        leave_to_pool(io, request);
    } else {
        finish(io, request, result < 0 ? result : 0);
    }
}

static void settle_bounced(struct ring_io *io, struct io_request *request, int result)
{
    const struct bounce_window window = bounce_window(request);
    const size_t found = result > (int)window.skip ? min_size((size_t)result - window.skip,
                                                              request->size - request->moved)
                                                   : 0;
    const ssize_t copied =
        found
            ? bounce_copy(request, io->bounces + request->bounce * BOUNCE_SIZE + window.skip, found)
            : 0;
    io->free_bounces |= UINT64_C(1) << request->bounce;
    request->unaligned = true;
    request->moved += copied > 0 ? (size_t)copied : 0;
    if (result <= 0)
        settle(io, request, result);
    else if (copied < 0 || request->moved >= request->enough)
        finish(io, request, copied < 0 ? (int)copied : 0);
    else if ((size_t)result == window.size)
        ring_io_add(io, request);
    else if ((uint64_t)window.offset + (uint64_t)result == io_file_size(request->file))
        finish(io, request, 0);
    else
        leave_to_pool(io, request);
}

static void count_landed(struct ring_io *io, struct io_request *request)
{
    io->in_flight--;
    io->spinning -= request->spin;
    if (request->awaited)
        io->poll_until = now_ns() + POLL_NS;
    flows_finish(flows_of(io, request), request);
    io_trace_transfer(request);
}

/* Parts that the call did not cover go again by themselves, and so get their own outcome. */
static void settle_merged(struct ring_io *io, struct io_request *request, int result)
{
    size_t left = result > 0 ? (size_t)result : 0;
    for (struct io_request *next; request; request = next) {
        next = request->merged ? STAILQ_NEXT(request, link) : NULL;
        request->merged = false;
        count_landed(io, request);
        const size_t moved = min_size(left, request->size);
        left -= moved;
        request->alone = true;
        if (moved >= request->enough)
            settle(io, request, (int)moved);
        else
            ring_io_add(io, request);
    }
}

void ring_io_complete(struct ring_io *io, struct io_request *request, int result)
{
    if (request->merged) {
        settle_merged(io, request, result);
        return;
    }
    count_landed(io, request);
    if (!request->bounced && request->started)
        pacing_note(io->pacing, request, request->started);
    (request->bounced ? settle_bounced : settle)(io, request, result);
}

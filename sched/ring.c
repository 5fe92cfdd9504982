#include "sched/ring.h"

#include <errno.h>

#include "base/descriptor.h"
#include "base/util.h"

/* Stalled requests each hold a kernel thread, and the default allows only four for each core. */
#define KERNEL_THREADS 1024

/* Best first. The last fits in 64 KiB of lockable memory, which older kernels charge rings to. */
static const struct {
    unsigned flags;
    unsigned submissions;
    unsigned completions;
} shapes[] = {
    {IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN, 256, 8192},
    {0, 256, 8192},
    {0, 64, 512},
};

/* A filter may allow the set-up and refuse the rest. */
static int try_out(struct io_uring *ring)
{
    /* It came in Linux 5.6, as did the plain read and write operations. */
    if (!(ring->features & IORING_FEAT_RW_CUR_POS))
        return -ENOSYS;
    io_uring_prep_nop(io_uring_get_sqe(ring));
    const int result = io_uring_submit_and_wait(ring, 1);
    if (result < 0)
        return result;
    io_uring_cq_advance(ring, io_uring_cq_ready(ring));
    return 0;
}

int ring_open(struct io_uring *ring, unsigned *capacity)
{
    int error = -EINVAL;
    for (size_t i = 0; i < COUNT_OF(shapes) && (error == -EINVAL || error == -ENOMEM); i++) {
        struct io_uring_params params = {.flags = shapes[i].flags | IORING_SETUP_CQSIZE,
                                         .cq_entries = shapes[i].completions};
        error = io_uring_queue_init_params(shapes[i].submissions, ring, &params);
        *capacity = shapes[i].completions - 1; /* One is for the worker's wake-up. */
    }
    if (error)
        return error;
    descriptor_adopt(ring->ring_fd);
    error = try_out(ring);
    if (error) {
        ring_close(ring);
        return error;
    }
    unsigned limits[2] = {KERNEL_THREADS, 0};
    (void)io_uring_register_iowq_max_workers(ring, limits);
    (void)io_uring_ring_dontfork(ring);
    return 0;
}

void ring_close(struct io_uring *ring)
{
    descriptor_forget(ring->ring_fd);
    io_uring_queue_exit(ring);
}

void ring_reap(struct io_uring *ring, ring_handler *handler, void *context)
{
    struct io_uring_cqe *cqe;
    unsigned head;
    unsigned count = 0;
    io_uring_for_each_cqe(ring, head, cqe)
    {
        handler(context, io_uring_cqe_get_data(cqe), cqe->res);
        count++;
    }
    io_uring_cq_advance(ring, count);
}

void ring_take_back(struct io_uring *ring, ring_handler *handler, void *context, int result)
{
    /* Safe because the kernel reads this queue only inside our own system calls. */
    struct io_uring_sq *queue = &ring->sq;
    const unsigned head = *queue->khead;
    for (unsigned i = head; i != queue->sqe_tail; i++)
        handler(context, (void *)(uintptr_t)queue->sqes[i & queue->ring_mask].user_data, result);
    queue->sqe_head = head;
    queue->sqe_tail = head;
    *queue->ktail = head;
}

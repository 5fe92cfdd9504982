#include "arrays/engine/read_ring.h"

#include "arrays/engine/core.h"
#include "arrays/support/list.h"

#include <liburing.h>

struct read_ring {
    struct io_uring ring;
    bool broken; /* It holds requests that must never be submitted. */
};

static bool is_wanted(void)
{
    bool preferred = false;
    size_t timeout = 0;
    /* A setting is what the environment says only while the driver is open. */
    if (!core_begin()) {
        (void)hipFileGetParameterBool(hipFileParamPreferIOUring, &preferred);
        (void)hipFileGetParameterSizeT(hipFileParamPropertiesBatchIOTimeoutMs, &timeout);
        core->end_work();
    }
    return preferred && !timeout;
}

struct read_ring *read_ring_create(unsigned depth)
{
    struct read_ring *ring = is_wanted() ? LIST_NEW(struct read_ring, 1) : NULL;
    /* From Linux 6.1, a thread can sleep through all but its last completion. */
    if (!ring || (io_uring_queue_init(depth, &ring->ring,
                                      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) &&
                  io_uring_queue_init(depth, &ring->ring, 0))) {
        free(ring);
        return NULL;
    }
    /* On NFS each read holds a kernel thread, and the default allows only four for each core. */
    (void)io_uring_register_iowq_max_workers(&ring->ring, (unsigned[]){depth, 0});
    return ring;
}

void read_ring_free(struct read_ring *ring)
{
    if (ring)
        io_uring_queue_exit(&ring->ring);
    free(ring);
}

void read_ring_run(struct read_ring *ring, struct ring_read *reads, size_t count)
{
    if (!ring || ring->broken)
        return;
    unsigned queued = 0;
    for (struct ring_read *read = reads; read < reads + count; read++) {
        struct io_uring_sqe *entry = read->size ? io_uring_get_sqe(&ring->ring) : NULL;
        if (!entry)
            continue;
        io_uring_prep_read(entry, read->fd, read->bytes, read->size, read->offset);
        io_uring_sqe_set_data(entry, read);
        queued++;
    }
    int out = queued ? io_uring_submit_and_wait(&ring->ring, queued) : 0;
    ring->broken = out != (int)queued;
    while (out > 0) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(&ring->ring, &completion))
            continue;
        struct ring_read *read = io_uring_cqe_get_data(completion);
        read->moved = completion->res > 0 ? (uint32_t)completion->res : 0;
        io_uring_cqe_seen(&ring->ring, completion);
        out--;
    }
}

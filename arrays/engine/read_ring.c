#include "arrays/engine/read_ring.h"

#include "arrays/engine/core.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <liburing.h>

/* Of the process's descriptors, for all rings together. */
#define DESCRIPTOR_SHARE 16
#define MOST_KERNEL_THREADS 32

struct read_ring {
    struct io_uring ring;
    bool broken; /* It holds requests that must never be submitted. */
};

static atomic_size_t ring_count;

static void forget_rings(void)
{
    ring_count = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_rings);
}

static bool is_wanted(bool replaces_scheduler)
{
    bool preferred = false, forces_direct = false;
    size_t timeout = 0;
    /* A setting is what the environment says only while the driver is open. */
    if (!core_begin()) {
        (void)hipFileGetParameterBool(hipFileParamPreferIOUring, &preferred);
        (void)hipFileGetParameterBool(hipFileParamForceOdirectMode, &forces_direct);
        (void)hipFileGetParameterSizeT(hipFileParamPropertiesBatchIOTimeoutMs, &timeout);
        core->end_work();
    }
    return preferred && !(replaces_scheduler && (timeout || forces_direct));
}

struct read_ring *read_ring_create(unsigned depth, bool replaces_scheduler)
{
    if (!is_wanted(replaces_scheduler))
        return NULL;
    struct read_ring *ring =
        ring_count++ < descriptor_share(DESCRIPTOR_SHARE) ? LIST_NEW(struct read_ring, 1) : NULL;
    /* From Linux 6.1, a thread can sleep through all but its last completion. */
    if (!ring || (io_uring_queue_init(depth, &ring->ring,
                                      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) &&
                  io_uring_queue_init(depth, &ring->ring, 0))) {
        ring_count--;
        free(ring);
        return NULL;
    }
    (void)io_uring_ring_dontfork(&ring->ring);
    /* On NFS each read holds a kernel thread, and the default allows only four for each core. */
    (void)io_uring_register_iowq_max_workers(
        &ring->ring, (unsigned[]){(unsigned)lesser(depth, MOST_KERNEL_THREADS), 0});
    return ring;
}

void read_ring_free(struct read_ring *ring)
{
    if (!ring)
        return;
    io_uring_queue_exit(&ring->ring);
    ring_count--;
    free(ring);
}

bool read_ring_run(struct read_ring *ring, struct ring_read *reads, size_t count)
{
    if (!ring || ring->broken)
        return false;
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
    return true;
}

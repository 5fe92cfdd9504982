#include "sched/worker.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/thread.h"
#include "sched/inbox.h"
#include "sched/ring_io.h"

/* A worker that loses its core for this long does not poll for so many times as long. */
#define CROWDED_FROM_NS UINT64_C(500000)
#define CROWDED_FACTOR 20

struct worker {
    /* Any thread. */
    struct inbox inbox;
    atomic_uint asleep;
    atomic_bool sweep;
    atomic_bool stop;
    int wake_fd;
    struct pool *pool;
    const cpu_set_t *cpus;

    /* The starting thread, once `started` is posted. */
    pthread_t thread;
    sem_t started;
    int start_error;

    /* The worker's own thread only. */
    alignas(CACHE_LINE) struct ring_io io;
    uint64_t crowded_until;
    bool wake_armed;
    uint64_t wake_count;
};

static void wake(struct worker *worker)
{
    /* Pairs with the exchange in run: either it sees our work, or we see it asleep. */
    if (atomic_exchange(&worker->asleep, false))
        (void)eventfd_write(worker->wake_fd, 1);
}

static bool take_work(struct worker *worker)
{
    /* Read first, so that the sweep covers everything submitted before it was asked for. */
    const bool sweep = worker->sweep && atomic_exchange(&worker->sweep, false);
    bool found = sweep;
    for (struct io_request *request; (request = inbox_take(&worker->inbox)); found = true) {
        for (struct io_request *next; request; request = next) {
            next = STAILQ_NEXT(request, link);
            ring_io_add(&worker->io, request);
        }
    }
    if (sweep)
        ring_io_sweep(&worker->io);
    return found;
}

static void arm_wake(struct worker *worker)
{
    struct io_uring_sqe *sqe = worker->wake_armed ? NULL : ring_entry(&worker->io.ring);
    if (sqe) {
        io_uring_prep_read(sqe, worker->wake_fd, &worker->wake_count, sizeof worker->wake_count, 0);
        io_uring_sqe_set_data(sqe, worker);
        worker->wake_armed = true;
    }
}

static void complete(void *context, void *data, int result)
{
    struct worker *worker = context;
    if (data == worker)
        worker->wake_armed = false;
    else
        ring_io_complete(&worker->io, data, result);
}

static void hand_to_pool(struct worker *worker)
{
    struct io_list cancelled = STAILQ_HEAD_INITIALIZER(cancelled);
    pool_submit(worker->pool, &worker->io.for_pool, &cancelled);
    io_cancel_all(&cancelled);
}

/* While the ring refuses, the pool does the work, and the ring is tried again each round. */
static void sleep_without_ring(struct worker *worker)
{
    if (worker->io.in_flight || worker->wake_armed)
        (void)usleep(1000);
    else if (STAILQ_EMPTY(&worker->io.for_pool) && !worker->io.load)
        (void)eventfd_read(worker->wake_fd, &worker->wake_count);
}

/* A thread that polls is not woken, so once others want its core it would be late for every read.
 */
static void make_way(struct worker *worker)
{
    const uint64_t before = now_ns();
    (void)sched_yield();
    const uint64_t lost = now_ns() - before;
    if (lost > CROWDED_FROM_NS)
        worker->crowded_until = before + CROWDED_FACTOR * lost;
}

static void run(struct worker *worker)
{
    while (!worker->stop) {
        take_work(worker);
        arm_wake(worker);
        const bool more = ring_io_start(&worker->io);
        ring_io_deliver(&worker->io);
        hand_to_pool(worker);

        const uint64_t now = now_ns();
        const bool polls = now < worker->io.poll_until && now > worker->crowded_until;
        bool sleep = !more && !worker->io.spinning && !polls;
        if (sleep) {
            atomic_exchange(&worker->asleep, true);
            sleep = !take_work(worker) && !worker->stop;
        }
        ring_submit(&worker->io.ring, sleep && worker->wake_armed, complete, worker);
        if (sleep && worker->io.ring.refusing)
            sleep_without_ring(worker);
        atomic_store_explicit(&worker->asleep, false, memory_order_relaxed);
        const bool reaped = ring_reap(&worker->io.ring, complete, worker);
        ring_io_deliver(&worker->io);
        if (!reaped && polls && !more)
            make_way(worker);
    }
}

/* The kernel writes `wake_count`, so its read has to end before the worker is freed. */
static void disarm(struct worker *worker)
{
    (void)eventfd_write(worker->wake_fd, 1);
    for (int failures = 0; worker->wake_armed && failures < 8;) {
        ring_submit(&worker->io.ring, true, complete, worker);
        failures += worker->io.ring.refusing;
        ring_reap(&worker->io.ring, complete, worker);
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    if (worker->cpus)
        thread_confine(worker->cpus);
    /* Made here, because a ring's requests belong to the thread that submits them. */
    const int error = ring_open(&worker->io.ring);
    worker->start_error = error;
    sem_post(&worker->started);
    if (!error) {
        run(worker);
        disarm(worker);
        ring_close(&worker->io.ring);
    }
    return NULL;
}

int worker_start(struct worker **started, struct pool *pool, struct pacing *pacing, unsigned depth,
                 const cpu_set_t *cpus)
{
    struct worker *worker = mem_alloc(sizeof *worker);
    if (!worker)
        return -ENOMEM;
    inbox_init(&worker->inbox);
    ring_io_init(&worker->io, pacing, depth);
    sem_init(&worker->started, 0, 0);
    worker->pool = pool;
    worker->cpus = cpus;
    worker->wake_fd = descriptor_adopt(eventfd(0, EFD_CLOEXEC));

    int error =
        worker->wake_fd < 0 ? -errno : thread_start(&worker->thread, "sluice-ring", serve, worker);
    if (!error) {
        while (sem_wait(&worker->started))
            continue;
        error = worker->start_error;
        if (error)
            pthread_join(worker->thread, NULL);
    }
    if (error)
        worker_destroy(worker);
    else
        *started = worker;
    return error;
}

void worker_stop(struct worker *worker)
{
    worker->stop = true;
    wake(worker);
    pthread_join(worker->thread, NULL);
}

void worker_destroy(struct worker *worker)
{
    descriptor_close(worker->wake_fd);
    ring_io_destroy(&worker->io);
    sem_destroy(&worker->started);
    mem_free(worker);
}

unsigned worker_load(const struct worker *worker)
{
    return worker->io.load;
}

void worker_expect(struct worker *worker)
{
    worker->io.load++;
}

void worker_submit(struct worker *worker, struct io_list *requests)
{
    inbox_put(&worker->inbox, requests);
    wake(worker);
}

void worker_sweep(struct worker *worker)
{
    worker->sweep = true;
    wake(worker);
}

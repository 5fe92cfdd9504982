#include "sched/sched.h"

#include "base/alloc.h"
#include "base/descriptor.h"
#include "sched/blocking.h"
#include "sched/bounce.h"
#include "sched/pool.h"
#include "sched/worker.h"

/* From this size up, a read through the page cache is mostly a copy that the worker makes. */
#define COPY_BOUND (64 * KIB)

struct sched {
    struct sched_config config;
    struct freelist bounces;
    struct pool pool;
    struct pacing pacing;
    atomic_uint turn;

    /* Written under the lock before `started` is set, and fixed from then on. */
    pthread_mutex_t start_lock;
    atomic_bool started;
    struct worker *workers[SCHED_WORKERS_MAX];
    unsigned rings;
    int refusal;
};

struct sched *sched_create(const struct sched_config *config)
{
    struct sched *sched = mem_alloc(sizeof *sched);
    if (!sched)
        return NULL;
    sched->config = *config;
    blocking_init_bounces(&sched->bounces);
    pool_init(&sched->pool, &sched->bounces, (unsigned)min_size(config->threads, POOL_THREADS_MAX),
              config->depth);
    pthread_mutex_init(&sched->start_lock, NULL);
    return sched;
}

void sched_destroy(struct sched *sched)
{
    for (unsigned i = 0; i < sched->rings; i++)
        worker_stop(sched->workers[i]);
    pool_stop(&sched->pool);
    for (unsigned i = 0; i < sched->rings; i++)
        worker_destroy(sched->workers[i]);
    pool_destroy(&sched->pool);
    freelist_destroy(&sched->bounces);
    pthread_mutex_destroy(&sched->start_lock);
    mem_free(sched);
}

static void start_workers(struct sched *sched)
{
    while (sched->rings < min_size(sched->config.workers, SCHED_WORKERS_MAX)) {
        const struct sched_config *config = &sched->config;
        const int error =
            worker_start(&sched->workers[sched->rings], &sched->pool, &sched->pacing, config->depth,
                         config->homes ? &config->home_cpus[sched->rings % config->homes] : NULL);
        if (error) {
            sched->refusal = sched->rings ? 0 : -error;
            return;
        }
        sched->rings++;
    }
}

int sched_start(struct sched *sched)
{
    if (sched->started)
        return 0;
    pthread_mutex_lock(&sched->start_lock);
    const int error = pool_start(&sched->pool);
    if (!error && !sched->started) {
        descriptor_begin_opening();
        start_workers(sched);
        descriptor_end_opening();
        sched->started = true;
    }
    pthread_mutex_unlock(&sched->start_lock);
    return error;
}

unsigned sched_rings(const struct sched *sched)
{
    return sched->rings;
}

int sched_refusal(const struct sched *sched)
{
    return sched->refusal;
}

static bool suits_a_ring(const struct io_request *request)
{
    const struct io_file *file = request->file;
    if (request->call || request->op == IO_FLUSH)
        return false;
    if (request->op == IO_READ ? file->read != NULL : file->write != NULL)
        return false;
    return !file->direct || blocking_is_aligned(request) || bounce_suits(request);
}

/* Numbers go round the workers of the request's home, or round all if it has none. */
static struct worker *worker_near(const struct sched *sched, const struct io_request *request,
                                  unsigned number)
{
    const unsigned homes = sched->config.homes;
    if (!homes || !request->home || request->home > sched->rings)
        return sched->workers[number % sched->rings];
    const unsigned count = (sched->rings - request->home) / homes + 1;
    return sched->workers[request->home - 1U + number % count * homes];
}

/* An owner's requests for one drive stay together, so that they share system calls, until that
 * worker has a whole window waiting and the next has not. */
static struct worker *worker_for(struct sched *sched, const struct io_request *request)
{
    const bool copies =
        request->op == IO_READ && (!request->file->direct || !blocking_is_aligned(request));
    const unsigned first = hash_key(request->owner.id + request->file->drive) % sched->rings;
    if (request->in_order)
        return worker_near(sched, request, first);
    if (copies && request->size >= COPY_BOUND)
        return sched->workers[sched->turn++ % sched->rings];
    for (unsigned i = 0; i < sched->rings; i++) {
        struct worker *worker = worker_near(sched, request, first + i);
        if (worker_load(worker) < 2 * sched->config.depth)
            return worker;
    }
    return worker_near(sched, request, first + sched->turn++ / sched->config.depth);
}

void sched_submit(struct sched *sched, struct io_list *requests)
{
    struct io_list for_pool = STAILQ_HEAD_INITIALIZER(for_pool);
    struct io_list run = STAILQ_HEAD_INITIALIZER(run);
    struct worker *runs_worker = NULL;
    const uint64_t traced = trace_begin();

    for (struct io_request *request; (request = io_list_pop(requests));) {
        request->traced = traced;
        if (!sched->rings || !suits_a_ring(request)) {
            STAILQ_INSERT_TAIL(&for_pool, request, link);
            continue;
        }
        struct worker *worker = worker_for(sched, request);
        worker_expect(worker);
        if (runs_worker && worker != runs_worker)
            worker_submit(runs_worker, &run);
        runs_worker = worker;
        STAILQ_INSERT_TAIL(&run, request, link);
    }
    if (runs_worker)
        worker_submit(runs_worker, &run);
    pool_submit(&sched->pool, &for_pool, NULL);
}

void sched_run(struct sched *sched, struct io_request *request)
{
    request->traced = trace_begin();
    blocking_run(&sched->bounces, request);
}

enum try_outcome sched_try(struct io_request *request)
{
    request->traced = trace_begin();
    io_trace(request, "queued");
    const ssize_t count =
        io_file_try(request->file, request->buffer, request->size, request->offset);
    if (count == -EAGAIN)
        return TRY_NOT_CACHED;
    request->moved = count > 0 ? (size_t)count : 0;
    if (request->moved < request->enough)
        return TRY_UNFINISHED;
    io_trace_transfer(request);
    return TRY_DONE;
}

void sched_sweep(struct sched *sched)
{
    if (!sched->started)
        return;
    for (unsigned i = 0; i < sched->rings; i++)
        worker_sweep(sched->workers[i]);
    pool_sweep(&sched->pool);
}

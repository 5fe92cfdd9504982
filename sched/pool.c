#include "sched/pool.h"

#include "base/thread.h"
#include "sched/blocking.h"

/* A stalled file can hold this many threads and no more. */
#define THREADS_PER_FILE 16

static void *serve(void *argument);

void pool_init(struct pool *pool, struct freelist *bounces, unsigned limit, unsigned depth)
{
    *pool = (struct pool){.bounces = bounces,
                          .limit = limit,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .work = PTHREAD_COND_INITIALIZER};
    flows_init(&pool->flows, depth);
}

static bool file_has_room(const struct io_request *request)
{
    return request->file->pool_threads < (request->file->one_at_a_time ? 1 : THREADS_PER_FILE);
}

static int add_thread(struct pool *pool)
{
    const int error = thread_start(&pool->threads[pool->count], "sluice-block", serve, pool);
    pool->count += !error;
    return error;
}

/* Lock held. Sees to it that `wanted` threads are on their way to the queue. */
static void summon(struct pool *pool, unsigned wanted)
{
    if (!flows_peek(&pool->flows, file_has_room))
        return;
    while (pool->count - pool->running - pool->asleep < wanted) {
        if (pool->asleep) {
            pool->asleep--;
            pool->signals++;
            pthread_cond_signal(&pool->work);
        } else if (pool->count == pool->limit || add_thread(pool)) {
            return;
        }
    }
}

/* Lock held, and dropped meanwhile. */
static void run(struct pool *pool, struct io_request *request)
{
    flows_start(&pool->flows, request);
    request->file->pool_threads++;
    pool->running++;
    summon(pool, 1);
    pthread_mutex_unlock(&pool->lock);

    io_trace(request, "queued");
    if (io_is_cancelled(request) && !request->moved && !request->error)
        request->error = -ECANCELED;
    else
        blocking_run(pool->bounces, request);

    pthread_mutex_lock(&pool->lock);
    flows_finish(&pool->flows, request);
    request->file->pool_threads--;
    pool->running--;
    pthread_mutex_unlock(&pool->lock);
    request->done(request);
    pthread_mutex_lock(&pool->lock);
}

static void *serve(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct io_request *request = flows_peek(&pool->flows, file_has_room);
        if (request) {
            run(pool, request);
            continue;
        }
        pool->asleep++;
        while (!pool->signals && !pool->stopping)
            pthread_cond_wait(&pool->work, &pool->lock);
        pool->signals--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int pool_start(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    const int error = pool->count ? 0 : add_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    return error;
}

void pool_stop(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    const unsigned count = pool->count;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < count; i++)
        pthread_join(pool->threads[i], NULL);
}

void pool_destroy(struct pool *pool)
{
    flows_destroy(&pool->flows);
    pthread_cond_destroy(&pool->work);
    pthread_mutex_destroy(&pool->lock);
}

void pool_submit(struct pool *pool, struct io_list *requests, struct io_list *cancelled)
{
    if (STAILQ_EMPTY(requests))
        return;
    unsigned count = 0;
    pthread_mutex_lock(&pool->lock);
    for (struct io_request *request; (request = io_list_pop(requests)); count++) {
        if (cancelled && io_is_cancelled(request))
            STAILQ_INSERT_TAIL(cancelled, request, link);
        else
            flows_push(&pool->flows, request);
    }
    summon(pool, (unsigned)min_size(count, THREADS_PER_FILE));
    pthread_mutex_unlock(&pool->lock);
}

void pool_sweep(struct pool *pool)
{
    struct io_list cancelled = STAILQ_HEAD_INITIALIZER(cancelled);
    pthread_mutex_lock(&pool->lock);
    flows_take_cancelled(&pool->flows, &cancelled);
    /* A flow may now have a request for another file at its head. */
    summon(pool, 1);
    pthread_mutex_unlock(&pool->lock);
    io_cancel_all(&cancelled);
}

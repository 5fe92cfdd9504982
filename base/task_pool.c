#include "base/task_pool.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "base/util.h"

struct task_pool {
    pthread_mutex_t lock;
    pthread_cond_t work;
    TAILQ_HEAD(task_list, task) tasks; /* By due time. */
    atomic_uint count;
    unsigned running;
    bool stopping;
    const char *name;
    unsigned most_threads;
    pthread_t threads[];
};

static void *serve(void *argument);

struct task_pool *task_pool_create(const char *name, unsigned most_threads)
{
    struct task_pool *pool = mem_alloc(sizeof *pool + most_threads * sizeof *pool->threads);
    if (pool) {
        pool->name = name;
        pool->most_threads = most_threads;
        pthread_mutex_init(&pool->lock, NULL);
        pthread_cond_init(&pool->work, NULL);
        TAILQ_INIT(&pool->tasks);
    }
    return pool;
}

void task_pool_destroy(struct task_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->work);
    pthread_mutex_destroy(&pool->lock);
    mem_free(pool);
}

static int add_thread(struct task_pool *pool)
{
    const int error = thread_start(&pool->threads[pool->count], pool->name, serve, pool);
    pool->count += !error;
    return error;
}

/* Lock held. Sees to it that a free thread looks at the first task. */
static void summon(struct task_pool *pool)
{
    if (pool->running < pool->count)
        pthread_cond_signal(&pool->work);
    else if (pool->count < pool->most_threads)
        (void)add_thread(pool);
}

static void *serve(void *argument)
{
    struct task_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct task *task = TAILQ_FIRST(&pool->tasks);
        if (!task || (task->due && task->due > now_ns())) {
            cond_wait_until(&pool->work, &pool->lock, task ? task->due : NO_DEADLINE);
            continue;
        }
        TAILQ_REMOVE(&pool->tasks, task, link);
        task->queued = false;
        pool->running++;
        if (!TAILQ_EMPTY(&pool->tasks))
            summon(pool);
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        pool->running--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int task_pool_start(struct task_pool *pool)
{
    if (pool->count)
        return 0;
    pthread_mutex_lock(&pool->lock);
    const int error = pool->count ? 0 : add_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    return error;
}

static void insert(struct task_pool *pool, struct task *task)
{
    const struct task *last = TAILQ_LAST(&pool->tasks, task_list);
    struct task *later = last && last->due > task->due ? TAILQ_FIRST(&pool->tasks) : NULL;
    while (later && later->due <= task->due)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, task, link);
    else
        TAILQ_INSERT_TAIL(&pool->tasks, task, link);
}

bool task_pool_post(struct task_pool *pool, struct task *task, uint64_t due)
{
    pthread_mutex_lock(&pool->lock);
    const bool added = !task->queued;
    if (added || due < task->due) {
        if (!added)
            TAILQ_REMOVE(&pool->tasks, task, link);
        task->queued = true;
        task->due = due;
        insert(pool, task);
        if (TAILQ_FIRST(&pool->tasks) == task)
            summon(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return added;
}

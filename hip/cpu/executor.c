#include "executor.h"

#include <sys/prctl.h>

#include "base/thread.h"
#include "base/util.h"

/* The watcher naps for a sixteenth of the time since anything happened, within these bounds. */
#define NAP_SHORTEST_NS UINT64_C(25000)
#define NAP_LONGEST_NS (2 * NS_PER_MS)
#define NAP_FRACTION 16
/* It stays this long after the last command, so that the next one need not wake anybody. */
#define LINGER_NS UINT64_C(250000)
/* A caller that waits this soon runs its work itself, and the watcher need look only this often. */
#define AT_ONCE_NS UINT64_C(10000)
#define NAP_UNGATED_NS UINT64_C(500000)
#define TIMER_SLACK_NS 1000UL

#define SPIN_NS UINT64_C(20000)
#define SPIN_PAUSE_MAX 64U

static struct {
    pthread_mutex_t lock;
    bool may_spin;

    bool has_caller;
    bool caller_asleep;
    pthread_cond_t wake_caller;
    uint64_t calls;
    struct position call_end; /* Just past the latest callback that has begun. */

    bool has_worker;
    bool summoned; /* A worker has been woken or started, and is on its way. */
    unsigned sleepers;
    pthread_cond_t wake_sleeper;

    bool watched;
    bool napping_long;
    pthread_cond_t wake_watcher;
    uint64_t news_seen; /* The value of news() when the watcher last looked, and since when. */
    uint64_t news_time;
    uint64_t unannounced_seen;
} pool;

void executor_start(void)
{
    process_clear(&pool, sizeof pool);
    process_init_lock(&pool.lock);
    pthread_cond_init(&pool.wake_caller, NULL);
    pthread_cond_init(&pool.wake_sleeper, NULL);
    pthread_cond_init(&pool.wake_watcher, NULL);
    pool.may_spin = cpu_count() > 1;
}

static void *worker_main(void *unused);

static bool start_thread(const char *name, void *(*main)(void *))
{
    pthread_t thread;
    return !thread_start(&thread, name, main, NULL) && !pthread_detach(thread);
}

static bool start_worker(void)
{
    pool.summoned = start_thread("hipcpu-queue", worker_main);
    pool.has_worker |= pool.summoned;
    return pool.summoned;
}

static void summon_worker(void)
{
    struct queue *ready = queue_first(QUEUE_READY);
    if (pool.sleepers) {
        pool.summoned = true;
        pthread_cond_signal(&pool.wake_sleeper);
    } else if (!start_worker()) {
        /* Work with no waiter was queued after executor_prepare, so a worker will get to it. */
        for (; ready; ready = TAILQ_NEXT(ready, link))
            if (!LIST_EMPTY(&ready->waiters))
                pthread_cond_signal(&LIST_FIRST(&ready->waiters)->wake);
    }
}

/* Changes whenever a queue meets a closed gate, or gets work that its caller may leave to it. */
static uint64_t news(void)
{
    return *queue_arrivals(QUEUE_READY) - queue_unannounced() + *queue_arrivals(QUEUE_GATED);
}

/* Comes before every release of the lock. */
static void wake_needed_threads(void)
{
    if (pool.caller_asleep && queue_first(QUEUE_CALLING)) {
        pool.caller_asleep = false;
        pthread_cond_signal(&pool.wake_caller);
    }
    if (!queue_first(QUEUE_READY) && !queue_first(QUEUE_GATED))
        return;
    if (pool.napping_long && news() != pool.news_seen) {
        pool.napping_long = false;
        pthread_cond_signal(&pool.wake_watcher);
    } else if (!pool.watched && !pool.summoned) {
        summon_worker();
    }
}

void runtime_lock(void)
{
    pthread_mutex_lock(&pool.lock);
}

void runtime_unlock(void)
{
    wake_needed_threads();
    pthread_mutex_unlock(&pool.lock);
}

static void sleep_on(pthread_cond_t *cond, uint64_t deadline)
{
    wake_needed_threads();
    cond_wait_until(cond, &pool.lock, deadline);
}

/* Gives `counter` a moment to change, which costs less than a sleep if it does. A thread for which
 * that does not pay tries ever more rarely. Returns false if it did not try and kept the lock. */
static bool spin_on(const _Atomic uint64_t *counter)
{
    static _Thread_local unsigned pause, skipped;
    if (!pool.may_spin || skipped++ < pause)
        return false;
    const uint64_t before = *counter;
    runtime_unlock();
    const uint64_t deadline = now_ns() + SPIN_NS;
    bool changed;
    while (!(changed = atomic_load_explicit(counter, memory_order_relaxed) != before) &&
           now_ns() < deadline)
        continue;
    skipped = 0;
    pause = changed ? 0 : (unsigned)min_size(2 * pause + 1, SPIN_PAUSE_MAX);
    runtime_lock();
    return true;
}

static void run_first_command(struct queue *queue)
{
    const struct command *command = queue_take(queue);
    runtime_unlock();
    command_run(command, queue->device);
    runtime_lock();
    queue_finish(queue);
}

static void *caller_main(void *unused)
{
    this_thread.barred = true;
    runtime_lock();
    for (;;) {
        struct queue *queue = queue_first(QUEUE_CALLING);
        if (queue) {
            pool.calls++;
            pool.call_end = (struct position){queue, queue->retired + 1};
            run_first_command(queue);
        } else if (!spin_on(queue_arrivals(QUEUE_CALLING))) {
            pool.caller_asleep = true;
            sleep_on(&pool.wake_caller, NO_DEADLINE);
        }
    }
    return unused;
}

/* Waits a little as the watcher. Returns false if there is nothing to watch for. */
static bool watch(void)
{
    const uint64_t now = now_ns();
    if (news() != pool.news_seen) {
        pool.news_seen = news();
        pool.news_time = now;
    }
    const uint64_t quiet = now - pool.news_time;
    const bool gated = queue_first(QUEUE_GATED),
               used = queue_unannounced() != pool.unannounced_seen;
    pool.unannounced_seen = queue_unannounced();
    if (!gated && !used && quiet > LINGER_NS)
        return false;

    pool.watched = true;
    /* Work often follows a callback, and most callbacks are short. */
    if (!queue_first(QUEUE_CALLING) || !spin_on(queue_arrivals(QUEUE_READY))) {
        const uint64_t nap = min_size(max_size(quiet / NAP_FRACTION, NAP_SHORTEST_NS),
                                      gated ? NAP_LONGEST_NS : NAP_UNGATED_NS);
        pool.napping_long = nap > NAP_SHORTEST_NS;
        sleep_on(&pool.wake_watcher, now + nap);
    }
    pool.watched = pool.napping_long = false;
    return true;
}

static void *worker_main(void *unused)
{
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    runtime_lock();
    pool.summoned = false;
    for (;;) {
        queues_poll();
        struct queue *queue = queue_first(QUEUE_READY);
        if (queue) {
            run_first_command(queue);
        } else if (pool.watched || !watch()) {
            pool.sleepers++;
            sleep_on(&pool.wake_sleeper, NO_DEADLINE);
            pool.sleepers--;
            pool.summoned = false;
        }
    }
    return unused;
}

hipError_t executor_prepare(bool calls)
{
    if (calls && !pool.has_caller &&
        !(pool.has_caller = start_thread("hipcpu-callback", caller_main)))
        return hipErrorOutOfMemory;
    return pool.has_worker || start_worker() ? hipSuccess : hipErrorOutOfMemory;
}

static void sleep_until_reached(struct position position)
{
    struct waiter waiter = {.count = position.count, .wake = PTHREAD_COND_INITIALIZER};
    LIST_INSERT_HEAD(&position.queue->waiters, &waiter, link);
    sleep_on(&waiter.wake, NO_DEADLINE);
    LIST_REMOVE(&waiter, link);
    pthread_cond_destroy(&waiter.wake);
}

void executor_wait(struct position position)
{
    struct queue *queue = position.queue;
    if (queue && position.count == queue->submitted && now_ns() - queue->filled_at < AT_ONCE_NS)
        queue->awaited_at_once = true;
    queues_poll();
    while (!position_reached(position)) {
        if (queue->state == QUEUE_READY)
            run_first_command(queue);
        else if (queue->state != QUEUE_RUNNING || !spin_on(&queue->retired))
            sleep_until_reached(position);
    }
}

void executor_wait_for_device(int device)
{
    struct queue *queues = queues_of(device);
    const int count = queues_per_device();
    uint64_t submitted[DEVICE_QUEUES_MAX];
    for (int i = 0; i < count; i++)
        submitted[i] = queues[i].submitted;
    for (int i = 0; i < count; i++)
        executor_wait((struct position){&queues[i], submitted[i]});
}

uint64_t executor_running_call(void)
{
    return position_reached(pool.call_end) ? 0 : pool.calls;
}

void executor_wait_for_call(void)
{
    executor_wait(pool.call_end);
}

/* Threads that run tasks which may block. One starts only when all the others are busy. */

#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct task_pool;

/* The poster keeps it alive until it has run. All but `run` is the pool's. */
struct task {
    void (*run)(struct task *task);
    TAILQ_ENTRY(task) link;
    uint64_t due;
    bool queued;
};

/* `name` is a literal. */
struct task_pool *task_pool_create(const char *name, unsigned most_threads);
/* No task may be queued. */
void task_pool_destroy(struct task_pool *pool);

/* Starts the first thread, after which posting cannot fail. Returns 0 or a negative errno. */
int task_pool_start(struct task_pool *pool);

/* Has the task run at time `due` of now_ns, or at once for 0. A task that is queued already runs
 * once, at the earlier time, and false is returned. Any thread may post, with its own locks held.
 */
bool task_pool_post(struct task_pool *pool, struct task *task, uint64_t due);

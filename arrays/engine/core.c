#include "arrays/engine/core.h"

#include <pthread.h>
#include <stdatomic.h>

/* More than one job takes, so that a stalled file holds up no other. */
#define MOST_WORKERS 128

const struct core *core;
static struct task_pool *_Atomic workers;

static void forget_workers(void)
{
    /* The parent's stay reachable, so that leak checkers pass over them. */
    static struct task_pool *volatile inherited;
    inherited = workers ? workers : inherited;
    workers = NULL;
}

static void bind_once(void)
{
    core = libhipfile_core(CORE_VERSION);
    pthread_atfork(NULL, NULL, forget_workers);
}

int core_bind(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_once);
    return core ? 0 : FAIL(ENOSYS, "libhipfile is from another release than libsluice");
}

int core_begin(void)
{
    const int status = core_bind();
    return status ? status : core_status(core->begin_work(), "cannot start I/O");
}

int core_status(int result, const char *action)
{
    if (result >= 0)
        return 0;
    return FAIL(error_number(-result), "%s: %s", action, hipFileExtLastErrorMessage());
}

int workers_start(void)
{
    int status = core_bind();
    if (!status && !workers) {
        struct task_pool *none = NULL, *fresh = task_pool_create("sluice-work", MOST_WORKERS);
        if (!fresh)
            return FAIL_MEMORY();
        if (!atomic_compare_exchange_strong(&workers, &none, fresh))
            task_pool_destroy(fresh);
    }
    if (status || !(status = task_pool_start(workers)))
        return status;
    errno = -status;
    return FAIL_SYSTEM("cannot start a thread");
}

bool workers_post(struct task *task)
{
    return task_pool_post(workers, task, 0);
}

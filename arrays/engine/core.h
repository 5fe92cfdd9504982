/* What the engine runs on: libhipfile's private interface, and one pool of threads. */

#pragma once

#include "api/private.h"
#include "arrays/support/error.h"
#include "base/task_pool.h"
#include "base/thread.h"
#include "base/util.h"

/* Valid once core_bind has succeeded. */
extern const struct core *core;

int core_bind(void);
/* Binds, and keeps the driver open until `core->end_work`. */
int core_begin(void);
/* The result of a call of `core`, as 0 or "action: its sentence". */
int core_status(int result, const char *action);

/* The threads named sluice-work, whose tasks may wait for files and for a device. Once they have
 * started, posting cannot fail. It says whether the task was not queued already. */
int workers_start(void);
bool workers_post(struct task *task);

/* For cond_wait_until. A negative timeout never comes. */
static inline uint64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? NO_DEADLINE : now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

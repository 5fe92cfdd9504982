#include "signals.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "regions.h"
#include "soft_gpu.h"

#define SLAB (16 * PAGE)

struct handler {
    TAILQ_ENTRY(handler) link;
    hsa_signal_t signal;
    struct condition condition;
    hsa_amd_signal_handler function;
    void *argument;
};

/* Signals are never unmapped: whoever ends a wait still touches one after its owner has woken. */
static pthread_mutex_t recycling = PTHREAD_MUTEX_INITIALIZER;
static struct signal *free_signals;

static pthread_mutex_t handling = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, handler) handlers = TAILQ_HEAD_INITIALIZER(handlers);
static struct bell handlers_bell;
static atomic_bool shut_down;
static atomic_uint handlers_left;
static atomic_uint handler_delay_us;

void bell_ring(struct bell *bell)
{
    bell->rings++;
    if (bell->sleepers)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void bell_sleep(struct bell *bell, unsigned rings, uint64_t nanoseconds)
{
    const struct timespec limit = {(time_t)(nanoseconds / NANOSECONDS),
                                   (long)(nanoseconds % NANOSECONDS)};
    bell->sleepers++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, rings, &limit, NULL, 0);
    bell->sleepers--;
}

uint64_t poll_interval(uint64_t started)
{
    const uint64_t longest = NANOSECONDS / 200;
    const uint64_t interval = (now() - started) / 8 + 1000;
    return interval < longest ? interval : longest;
}

static void changed(struct signal *signal)
{
    bell_ring(&signal->changed);
    if (signal->handlers)
        bell_ring(&handlers_bell);
}

static bool holds(struct condition condition, hsa_signal_value_t value)
{
    value &= condition.mask;
    switch (condition.test) {
    case HSA_SIGNAL_CONDITION_EQ:
        return value == condition.value;
    case HSA_SIGNAL_CONDITION_NE:
        return value != condition.value;
    case HSA_SIGNAL_CONDITION_LT:
        return value < condition.value;
    case HSA_SIGNAL_CONDITION_GTE:
        return value >= condition.value;
    default:
        fault("unknown condition %u", condition.test);
    }
}

/* Returns the last value seen. */
static hsa_signal_value_t await(hsa_signal_t handle, struct condition condition, uint64_t limit)
{
    struct signal *signal = signal_of(handle);
    const uint64_t started = now();
    for (;;) {
        const unsigned rings = signal->changed.rings;
        const hsa_signal_value_t value = hsa_signal_load_relaxed(handle);
        const uint64_t waited = now() - started;
        if (holds(condition, value) || waited >= limit)
            return value;
        bell_sleep(&signal->changed, rings,
                   signal->polled ? poll_interval(started) : limit - waited);
    }
}

bool signal_await(hsa_signal_t signal, struct condition condition, uint64_t nanoseconds)
{
    return !signal.handle || holds(condition, await(signal, condition, nanoseconds));
}

void signal_complete(hsa_signal_t signal, uint64_t started)
{
    if (!signal.handle)
        return;
    signal_of(signal)->amd.start_ts = started;
    signal_of(signal)->amd.end_ts = now();
    hsa_signal_subtract_relaxed(signal, 1);
}

static void add_slab(void)
{
    struct signal *slab = map_pages(SLAB);
    if (!slab)
        fault("no memory for signals");
    region_add(
        (struct region){(uintptr_t)slab, SLAB, (char *)slab, REGION_SIGNALS, NULL, EVERY_AGENT});
    for (size_t i = 1; i < SLAB / sizeof *slab; i++)
        slab[i - 1].next_free = &slab[i];
    free_signals = slab;
}

hsa_status_t hsa_signal_create(hsa_signal_value_t initial_value, uint32_t num_consumers,
                               const hsa_agent_t *consumers, hsa_signal_t *signal)
{
    pthread_mutex_lock(&recycling);
    if (!free_signals)
        add_slab();
    struct signal *created = free_signals;
    free_signals = created->next_free;
    pthread_mutex_unlock(&recycling);
    created->amd = (amd_signal_t){.kind = AMD_SIGNAL_KIND_USER, .value = initial_value};
    created->polled = false;
    signal->handle = (uintptr_t)created;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t initial_value, uint32_t num_consumers,
                                   const hsa_agent_t *consumers, uint64_t attributes,
                                   hsa_signal_t *signal)
{
    return hsa_signal_create(initial_value, num_consumers, consumers, signal);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal)
{
    struct signal *destroyed = signal_of(signal);
    if (!destroyed)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    if (destroyed->amd.kind == AMD_SIGNAL_KIND_INVALID)
        fault("a signal was destroyed twice");
    destroyed->amd.kind = AMD_SIGNAL_KIND_INVALID;
    /* A handler that has yet to run keeps its signal. */
    if (destroyed->handlers)
        return HSA_STATUS_SUCCESS;
    pthread_mutex_lock(&recycling);
    destroyed->next_free = free_signals;
    free_signals = destroyed;
    pthread_mutex_unlock(&recycling);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_signal_value_pointer(hsa_signal_t signal,
                                          volatile hsa_signal_value_t **value_ptr)
{
    signal_of(signal)->polled = true;
    *value_ptr = &signal_of(signal)->amd.value;
    return HSA_STATUS_SUCCESS;
}

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal)
{
    return __atomic_load_n(&signal_of(signal)->amd.value, __ATOMIC_SEQ_CST);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value)
{
    __atomic_store_n(&signal_of(signal)->amd.value, value, __ATOMIC_SEQ_CST);
}

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value)
{
    struct signal *stored = signal_of(signal);
    /* A queue's writers ring in any order, and its doorbell keeps the furthest. */
    const bool only_forward = stored->amd.kind == AMD_SIGNAL_KIND_DOORBELL;
    hsa_signal_value_t old = hsa_signal_load_relaxed(signal);
    while ((!only_forward || old < value) &&
           !__atomic_compare_exchange_n(&stored->amd.value, &old, value, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        continue;
    changed(stored);
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value)
{
    hsa_signal_store_relaxed(signal, value);
}

void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value)
{
    __atomic_fetch_add(&signal_of(signal)->amd.value, value, __ATOMIC_SEQ_CST);
    changed(signal_of(signal));
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value)
{
    hsa_signal_add_relaxed(signal, -value);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t compare_value,
                                             uint64_t timeout_hint,
                                             hsa_wait_state_t wait_state_hint)
{
    return await(signal, (struct condition){condition, compare_value, -1}, timeout_hint);
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *time)
{
    time->start = signal_of(signal)->amd.start_ts;
    time->end = signal_of(signal)->amd.end_ts;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *time)
{
    time->start = signal_of(signal)->amd.start_ts;
    time->end = signal_of(signal)->amd.end_ts;
    return HSA_STATUS_SUCCESS;
}

static struct handler *take_ready_handler(hsa_signal_value_t *value)
{
    pthread_mutex_lock(&handling);
    struct handler *handler;
    TAILQ_FOREACH (handler, &handlers, link) {
        *value = hsa_signal_load_relaxed(handler->signal);
        if (holds(handler->condition, *value)) {
            TAILQ_REMOVE(&handlers, handler, link);
            signal_of(handler->signal)->handlers--;
            break;
        }
    }
    pthread_mutex_unlock(&handling);
    return handler;
}

static void add_handler(struct handler *handler)
{
    pthread_mutex_lock(&handling);
    handlers_left++;
    signal_of(handler->signal)->handlers++;
    TAILQ_INSERT_TAIL(&handlers, handler, link);
    pthread_mutex_unlock(&handling);
    bell_ring(&handlers_bell);
}

/* One thread runs every handler, as in ROCm, so a callback that blocks holds up all the others. */
static void *run_handlers(void *unused)
{
    while (!shut_down) {
        const unsigned rings = handlers_bell.rings;
        hsa_signal_value_t value;
        struct handler *handler = take_ready_handler(&value);
        if (!handler) {
            bell_sleep(&handlers_bell, rings, FOREVER);
            continue;
        }
        if (handler_delay_us)
            usleep(handler_delay_us);
        handlers_left--;
        if (handler->function(value, handler->argument))
            add_handler(handler);
        else
            free(handler);
    }
    return NULL;
}

unsigned soft_gpu_handlers_left(void)
{
    return handlers_left;
}

void soft_gpu_slow_handlers(unsigned microseconds)
{
    handler_delay_us = microseconds;
}

static void start_handlers(void)
{
    pthread_detach(start_thread("gpu-handlers", run_handlers, NULL));
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t cond,
                                          hsa_signal_value_t value, hsa_amd_signal_handler handler,
                                          void *arg)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_handlers);
    struct handler *added = allocate(sizeof *added);
    *added = (struct handler){
        .signal = signal, .condition = {cond, value, -1}, .function = handler, .argument = arg};
    add_handler(added);
    return HSA_STATUS_SUCCESS;
}

/* The process is ending. Nothing is freed, so the device's threads can run until it has. */
hsa_status_t hsa_shut_down(void)
{
    shut_down = true;
    return HSA_STATUS_SUCCESS;
}

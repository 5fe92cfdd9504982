#include "tests/faults/injection.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include <hipcpu.h>
#include <liburing.h>

#include "tests/rig/bare.h"

/* Written before the library has threads. The atomics are relaxed so that they hide no race from
 * ThreadSanitizer. */
static struct fault planned;
static unsigned long hip_calls_before;
static atomic_bool armed;
static atomic_long calls, allocations, mapped_bytes, threads;

static long add(atomic_long *counter, long amount)
{
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed) + amount;
}

void inject(const struct fault *fault)
{
    planned = *fault;
    armed = true;
    if (fault->kind == CALL_HIP) {
        hip_calls_before = hipcpuCallCount(fault->function);
        hipcpuFailCall(fault->function, fault->nth, hipErrorOutOfMemory);
    }
}

bool injected(void)
{
    if (!armed)
        return false;
    return (planned.kind == CALL_HIP ? hipcpuCallCount(planned.function) - hip_calls_before
                                     : (unsigned long)add(&calls, 0)) >= planned.nth;
}

bool stop_injecting(void)
{
    hipcpuFailCall(NULL, 0, hipSuccess);
    const bool came = injected();
    armed = false;
    return came;
}

struct holdings count_holdings(void)
{
    struct holdings holdings = {allocations, mapped_bytes, threads, 0, (long)hipcpuLiveObjects()};
    for (int fd = 0; fd < 128; fd++)
        holdings.descriptors += fcntl(fd, F_GETFD) >= 0;
    return holdings;
}

static bool fails(enum call_kind kind, int error)
{
    if (!atomic_load_explicit(&armed, memory_order_relaxed) || planned.kind != kind)
        return false;
    const unsigned long number = (unsigned long)add(&calls, 1);
    if (number < planned.nth || (number > planned.nth && !planned.lasting))
        return false;
    errno = error;
    return true;
}

#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

static void *counted(void *memory)
{
    add(&allocations, memory != NULL);
    return memory;
}

WRAP(void *, mem_alloc, size_t size)
{
    return fails(CALL_ALLOCATION, ENOMEM) ? NULL : counted(__real_mem_alloc(size));
}

WRAP(void *, mem_alloc_small, size_t size)
{
    return fails(CALL_ALLOCATION, ENOMEM) ? NULL : counted(__real_mem_alloc_small(size));
}

WRAP(void, mem_free, void *memory)
{
    add(&allocations, -(memory != NULL));
    __real_mem_free(memory);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (fails(CALL_ALLOCATION, ENOMEM))
        return MAP_FAILED;
    void *memory = __real_mmap(address, size, protection, flags, fd, offset);
    add(&mapped_bytes, memory == MAP_FAILED ? 0 : (long)round_up(size, 4096));
    return memory;
}

WRAP(int, munmap, void *address, size_t size)
{
    add(&mapped_bytes, -(long)round_up(size, 4096));
    return __real_munmap(address, size);
}

WRAP(int, thread_start, pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
    const int error =
        fails(CALL_THREAD, EAGAIN) ? -EAGAIN : __real_thread_start(thread, name, body, argument);
    add(&threads, !error);
    return error;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    add(&threads, -1);
    return __real_pthread_join(thread, result);
}

WRAP(int, pthread_timedjoin_np, pthread_t thread, void **result, const struct timespec *deadline)
{
    add(&threads, -1); /* One that is not joined is detached, and frees what it holds later. */
    return __real_pthread_timedjoin_np(thread, result, deadline);
}

WRAP(int, eventfd, unsigned count, int flags)
{
    return fails(CALL_DESCRIPTOR, EMFILE) ? -1 : __real_eventfd(count, flags);
}

WRAP(int, fcntl, int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command == F_DUPFD_CLOEXEC && fails(CALL_DESCRIPTOR, EMFILE))
        return -1;
    return __real_fcntl(fd, command, argument);
}

WRAP(int, open, const char *path, int flags, ...)
{
    return fails(CALL_DESCRIPTOR, EMFILE) ? -1 : __real_open(path, flags, 0600);
}

WRAP(int, io_uring_queue_init_params, unsigned entries, struct io_uring *ring,
     struct io_uring_params *parameters)
{
    if (fails(CALL_RING, ENOMEM) || fails(CALL_DESCRIPTOR, EMFILE))
        return -errno;
    return __real_io_uring_queue_init_params(entries, ring, parameters);
}

WRAP(int, io_uring_submit_and_wait, struct io_uring *ring, unsigned count)
{
    return fails(CALL_RING, EAGAIN) ? -errno : __real_io_uring_submit_and_wait(ring, count);
}

WRAP(int, io_uring_submit_and_get_events, struct io_uring *ring)
{
    return fails(CALL_RING, EBUSY) ? -errno : __real_io_uring_submit_and_get_events(ring);
}

WRAP(int, io_uring_register_iowq_max_workers, struct io_uring *ring, unsigned *limits)
{
    return fails(CALL_RING, EINVAL) ? -errno
                                    : __real_io_uring_register_iowq_max_workers(ring, limits);
}

WRAP(int, io_uring_ring_dontfork, struct io_uring *ring)
{
    return fails(CALL_RING, EINVAL) ? -errno : __real_io_uring_ring_dontfork(ring);
}

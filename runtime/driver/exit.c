#include "runtime/driver/exit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "device/device.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/patience.h"

/* glibc's hook for C++ thread_local objects. exit runs these first, newest first. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);

static atomic_bool begun;
static void *stack; /* The exiting thread's. Both are constant once `begun` is set. */
static size_t stack_size;

bool exit_has_begun(void)
{
    return begun;
}

bool exit_is_static(const void *address)
{
    Dl_info owner;
    return dladdr(address, &owner);
}

bool exit_is_on_stack(const void *address)
{
    return (uintptr_t)address - (uintptr_t)stack < stack_size;
}

static void begin(void *unused)
{
    (void)unused;
    pthread_attr_t attributes;
    if (begun)
        return;
    if (!pthread_getattr_np(pthread_self(), &attributes)) {
        pthread_attr_getstack(&attributes, &stack, &stack_size);
        pthread_attr_destroy(&attributes);
    }
    begun = true;
    struct driver *driver = driver_hold_current();
    if (driver) {
        driver_hooks->main_returned(driver);
        driver_release(driver);
    }
}

static void stop(void)
{
    static uint64_t deadline; /* One for all the times that this was registered. */
    begin(NULL);
    if (!deadline) {
        deadline = now_ns() + DRIVER_GRACE_NS;
        patience_renew();
    }
    struct driver *driver = driver_hold_current();
    if (driver) {
        driver_hooks->exit(driver, deadline);
        driver_release(driver);
    }
    /* An earlier Close may have left its freeing to a thread, and HIP is about to go. */
    device_stop_detached(deadline);
    device_drain_handlers(now_ns() + DRIVER_GRACE_NS);
}

void exit_watch_main(void)
{
    if (gettid() == getpid())
        (void)__cxa_thread_atexit_impl(begin, NULL, &stack);
}

static void watch_once(atomic_bool *watching)
{
    if (!*watching && !atomic_exchange(watching, true) && atexit(stop))
        *watching = false;
}

void exit_watch(void)
{
    static atomic_bool watching;
    watch_once(&watching);
}

void exit_note_hip_in_use(void)
{
    static atomic_bool watching;
    static _Thread_local bool thread_watching;
    watch_once(&watching);
    if (!thread_watching)
        exit_watch_main();
    thread_watching = true;
}

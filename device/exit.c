/* Waiting for the runtime as the process ends, which must never be for ever. */

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"
#include "device/scope.h"

/* These are static because they may be signalled after the deadline. */
static sem_t handled, finished;

static atomic_int device_in_use = -1;

void exit_note_device(void)
{
    int device = 0;
    if (device_in_use < 0 && !scope_device(&device))
        device_in_use = device;
}

static bool await(sem_t *signal, uint64_t deadline)
{
    const struct timespec time = {(time_t)(deadline / NS_PER_SECOND),
                                  (long)(deadline % NS_PER_SECOND)};
    return !TEMP_FAILURE_RETRY(sem_clockwait(signal, CLOCK_MONOTONIC, &time));
}

static void on_handled(struct host_call *call)
{
    (void)call;
    sem_post(&handled);
}

/* The callback shows that the handler thread is not held up. Destroying the stream then waits for
 * a handler that is added later still, and ROCm runs those after all that were ready before. */
void device_drain_handlers(uint64_t deadline)
{
    static struct host_call call = {on_handled};
    static bool done;
    struct device_scope scope;
    if (done || device_in_use < 0 || !table_is_rocm() || device_enter(&scope, device_in_use))
        return;
    done = true;
    sem_init(&handled, 0, 0);
    hipStream_t stream = NULL;
    if (!device_stream_create(&stream, PRIVATE_HIGH) && !device_enqueue_call(stream, &call) &&
        await(&handled, deadline))
        (void)device_stream_destroy(stream);
    device_leave(&scope);
}

static void *finish_devices(void *devices)
{
    for (int device = 0; device < DEVICE_MAX; device++) {
        struct device_scope scope;
        if ((uintptr_t)devices >> device & 1 && !device_enter(&scope, device)) {
            (void)checked(hip.hipDeviceSynchronize());
            device_leave(&scope);
        }
    }
    sem_post(&finished);
    return NULL;
}

void device_finish(uint64_t devices, uint64_t deadline)
{
    static bool done;
    if (done || !devices || !hip.hipDeviceSynchronize)
        return;
    done = true;
    sem_init(&finished, 0, 0);
    pthread_t thread;
    if (thread_start(&thread, "sluice-exit", finish_devices, (void *)(uintptr_t)devices))
        return;
    if (await(&finished, deadline))
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
}

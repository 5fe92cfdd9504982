#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

static bool works(void)
{
    void *device;
    atomic_int calls = 0;
    char byte = 0;
    return !hipMalloc(&device, 1) && !hipMemsetAsync(device, 3, 1, hipStreamPerThread) &&
           !hipLaunchHostFunc(hipStreamPerThread, count_up, &calls) &&
           !hipMemcpy(&byte, device, 1, hipMemcpyDeviceToHost) && !hipFree(device) && byte == 3 &&
           calls == 1;
}

/* Keeps new threads off the stacks of the parent's, which ThreadSanitizer believes still alive. */
static void use_larger_stacks(void)
{
    pthread_attr_t attributes;
    size_t size;
    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_setstacksize(&attributes, 2 * size);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

Test(process, a_forked_child_starts_afresh_and_leaves_the_parent_alone)
{
    cr_assert(works());
    hipStream_t stream = test_stream_create();
    void *device = new_device_memory(1);
    struct blocker blocker;
    block_with_callback(&blocker, stream);
    ASSERT_HIP(hipMemsetAsync(device, 5, 1, stream));

    const pid_t child = fork();
    if (!child) {
        use_larger_stacks();
        hipStream_t own;
        _exit(hipcpuLiveObjects() || hipFree(device) != hipErrorInvalidValue ||
              hipStreamCreate(&own) || hipStreamQuery(stream) != hipErrorContextIsDestroyed ||
              !works());
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
    blocker_release(&blocker);
    ASSERT_HIP(hipStreamSynchronize(stream));
    ASSERT_EQ(byte_at(device, 0), 5);
}

Test(process, exit_does_not_wait_for_queued_work, .exit_code = 7)
{
    static struct blocker gate, callback;
    block_stream(&gate, NULL);
    block_with_callback(&callback, test_stream_create());
    ASSERT_HIP(hipMemsetAsync(new_device_memory(1), 0, 1, NULL));
    exit(7);
}

static void note_signals_blocked(void *counter)
{
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    *(atomic_int *)counter += 1 + (sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGUSR1));
}

Test(process, threads_are_named_block_signals_and_open_nothing)
{
    const unsigned descriptors = count_descriptors();
    atomic_int seen = 0;
    ASSERT_HIP(hipLaunchHostFunc(NULL, note_signals_blocked, &seen));
    cr_assert(works());
    ASSERT_EQ(seen, 2);
    ASSERT_EQ(count_threads("hipcpu-callback"), 1);
    cr_assert_geq(count_threads("hipcpu-queue"), 1);
    ASSERT_EQ(count_descriptors(), descriptors);
}

Test(process, threads_fall_asleep_when_nothing_is_queued)
{
    cr_assert(works());
    /* A thread that kept polling would keep this going until the timeout. */
    unsigned long before;
    do {
        before = count_context_switches("hipcpu");
        usleep(20000);
    } while (count_context_switches("hipcpu") != before);
    cr_assert(works());
}

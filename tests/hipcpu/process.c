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

static void assert_exits_cleanly(pid_t child)
{
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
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
        hipStream_t own;
        _exit(hipcpuLiveObjects() || hipFree(device) != hipErrorInvalidValue ||
              hipStreamCreate(&own) || hipStreamQuery(stream) != hipErrorContextIsDestroyed ||
              !works());
    }
    assert_exits_cleanly(child);
    blocker_release(&blocker);
    ASSERT_HIP(hipStreamSynchronize(stream));
    ASSERT_EQ(byte_at(device, 0), 5);
}

static void block_for_ever(void *unused)
{
    (void)unused;
    pause();
}

Test(process, exit_does_not_wait_for_queued_work)
{
    const pid_t child = fork();
    if (!child) {
        void *word;
        exit(hipExtMallocWithFlags(&word, sizeof(uint64_t), hipMallocSignalMemory) ||
             hipStreamWaitValue32(NULL, word, 2, hipStreamWaitValueEq, UINT32_MAX) ||
             hipStreamCreateWithFlags((hipStream_t *)&word, hipStreamNonBlocking) ||
             hipLaunchHostFunc(word, block_for_ever, NULL));
    }
    assert_exits_cleanly(child);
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

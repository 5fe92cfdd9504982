/* The use count, and what each call does while it is zero. */

#include <pthread.h>
#include <sys/wait.h>

#include "tests/api/asserts.h"

static char memory[4096];

Test(driver, open_adds_one_and_close_takes_one)
{
    ASSERT_EQ(hipFileUseCount(), 0);
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_EQ(hipFileUseCount(), 2);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(hipFileUseCount(), 1);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_CODE(hipFileDriverClose(), hipFileDriverNotInitialized);
    ASSERT_EQ(hipFileUseCount(), 0);
}

static void assert_opened_once(hipFileError_t error)
{
    cr_assert_neq(error.err, hipFileSuccess);
    ASSERT_EQ(hipFileUseCount(), 1);
    ASSERT_OK(hipFileDriverClose());
}

Test(driver, registering_and_stream_io_open_it_even_when_they_fail)
{
    hipFileHandle_t handle = NULL;
    assert_opened_once(register_fd(&handle, -1));
    assert_opened_once(hipFileBufRegister(NULL, 0, 0));
    assert_opened_once(hipFileReadAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    assert_opened_once(hipFileWriteAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
}

static bool register_a_byte(unsigned index, void *shared)
{
    return hipFileBufRegister((char *)shared + index, 1, 0).err == hipFileSuccess;
}

Test(driver, racing_threads_open_it_once)
{
    ASSERT_EQ(failures_on_threads(8, register_a_byte, memory), 0);
    ASSERT_EQ(hipFileUseCount(), 1);
}

Test(driver, no_other_call_opens_it)
{
    hipFileHandle_t handle = NULL;
    ASSERT_CODE(hipFileHandleRegister(&handle, NULL), hipFileInvalidValue);
    hipFileHandleDeregister(NULL);
    hipFileBatchIODestroy(test_batch_create(4));
    ASSERT_OK(hipFileStreamRegister(NULL, 0));
    ASSERT_OK(hipFileStreamDeregister(NULL));
    properties();
    all_stats();
    ASSERT_OK(hipFileDriverSetPollMode(false, 4));
    ASSERT_OK(hipFileDriverSetMaxDirectIOSize(1024));
    ASSERT_OK(hipFileDriverSetMaxCacheSize(1024));
    ASSERT_OK(hipFileDriverSetMaxPinnedMemSize(1024));
    ASSERT_EQ(hipFileUseCount(), 0);
}

Test(driver, transfers_and_deregistering_fail_while_it_is_closed)
{
    errno = 0;
    ASSERT_EQ(hipFileRead(memory, memory, 1, 0, 0), -1);
    ASSERT_EQ(errno, EINVAL);
    errno = 0;
    ASSERT_EQ(hipFileWrite(memory, memory, 1, 0, 0), -1);
    ASSERT_EQ(errno, EINVAL);
    ASSERT_CODE(hipFileBufDeregister(memory), hipFileDriverClosing);
    ASSERT_EQ(hipFileUseCount(), 0);
}

static bool child_starts_afresh(void)
{
    hipFileStatsLevel1_t stats;
    size_t chunk = 0;
    return hipFileUseCount() == 0 && !hipFileGetStatsL1(&stats).err && !stats.buf_register_ops.ok &&
           !hipFileGetParameterSizeT(hipFileParamPropertiesMaxDirectIOSizeKB, &chunk).err &&
           chunk == 64 && !hipFileSetParameterBool(hipFileParamPreferIOUring, false).err;
}

Test(driver, a_forked_child_is_closed_with_zero_counters_and_the_parents_parameters_staged)
{
    ASSERT_OK(hipFileSetParameterSizeT(hipFileParamPropertiesMaxDirectIOSizeKB, 64));
    ASSERT_OK(hipFileBufRegister(memory, sizeof memory, 0));
    const pid_t child = fork();
    if (child == 0)
        _exit(!child_starts_afresh());
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
    ASSERT_EQ(all_stats().detailed.basic.buf_register_ops.ok, 1);
}

static bool call_while_cancelled(unsigned index, void *shared)
{
    (void)index;
    const struct test_file *file = shared;
    hipFileHandle_t handle = NULL;
    pthread_cancel(pthread_self());
    const bool worked = !register_fd(&handle, file->fd).err &&
                        hipFileRead(handle, memory, 10, 0, 0) == 10 && !hipFileDriverClose().err;
    int state = -1;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return worked && state == PTHREAD_CANCEL_ENABLE;
}

Test(driver, a_cancelled_thread_finishes_its_calls)
{
    struct test_file file = test_file_unregistered(10, O_RDONLY);
    ASSERT_EQ(failures_on_threads(1, call_while_cancelled, &file), 0);
    ASSERT_OK(hipFileDriverOpen());
    test_file_destroy(&file);
}

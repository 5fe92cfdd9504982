/* How failures reach the caller: codes, errno and the message. */

#include <stdio.h>

#include <hipcpu.h>

#include "tests/api/asserts.h"

static char memory[4096];

Test(errors, each_code_has_words_of_its_own)
{
    const char *const unknown = hipFileGetOpErrorString(HIPFILE_BASE_ERR + 21);
    cr_assert_str_eq(hipFileGetOpErrorString(hipFileSuccess), "Success");
    cr_assert_str_eq(hipFileGetOpErrorString(hipFileBatchNoCompatError + 1), unknown);
    cr_assert_str_eq(hipFileGetOpErrorString(0x80000000U), unknown);
    for (unsigned code = hipFileDriverNotInitialized; code <= hipFileBatchNoCompatError; code++) {
        if (code == HIPFILE_BASE_ERR + 21 || code == HIPFILE_BASE_ERR + 32)
            continue;
        cr_assert_str_eq(hipFileOpStatusError(code), hipFileGetOpErrorString(code));
        for (unsigned other = HIPFILE_BASE_ERR; other < code; other++)
            cr_assert_str_neq(hipFileGetOpErrorString(code), hipFileGetOpErrorString(other));
    }
}

Test(errors, the_macros_take_a_result_of_either_sign)
{
    const ssize_t code = -hipFileBatchFull;
    const ssize_t system_error = -ENOSPC;
    cr_assert(IS_HIPFILE_ERR(code) && IS_HIPFILE_ERR(hipFileBatchFull));
    cr_assert(!IS_HIPFILE_ERR(system_error) && !IS_HIPFILE_ERR(hipFileSuccess));
    cr_assert_str_eq(HIPFILE_ERRSTR(code), hipFileGetOpErrorString(hipFileBatchFull));
    cr_assert_str_eq(HIPFILE_ERRSTR(system_error), strerror(ENOSPC));
}

Test(errors, errno_changes_only_when_a_transfer_gives_minus_one)
{
    struct test_file file = test_file_create(4096, O_RDONLY);
    hipFileHandle_t handle = NULL;
    errno = EDOM;
    const hipFileError_t refused = register_fd(&handle, 9999);
    const ssize_t moved = hipFileRead(file.handle, memory, 10, 0, 0);
    const ssize_t unknown = hipFileRead(memory, memory, 10, 0, 0);
    ASSERT_EQ(errno, EDOM);
    ASSERT_CODE(refused, hipFileInvalidValue);
    ASSERT_EQ(moved, 10);
    ASSERT_EQ(unknown, -hipFileHandleNotRegistered);

    ASSERT_EQ(hipFileRead(file.handle, memory, 10, -1, 0), -1);
    ASSERT_EQ(errno, EINVAL);
    ASSERT_EQ(hipFileWrite(file.handle, memory, 10, 0, 0), -1);
    ASSERT_EQ(errno, EBADF);
    test_file_destroy(&file);
}

static bool keeps_its_own_message(unsigned index, void *shared)
{
    (void)shared;
    char value[16];
    snprintf(value, sizeof value, "not %u", 100 + index);
    return !*hipFileExtLastErrorMessage() && hipFileSetStatsLevel(100 + (int)index).err &&
           strstr(hipFileExtLastErrorMessage(), value);
}

Test(errors, the_message_belongs_to_the_thread_and_outlives_later_successes)
{
    cr_assert_str_eq(hipFileExtLastErrorMessage(), "");
    ASSERT_CODE(hipFileSetStatsLevel(77), hipFileInvalidValue);
    ASSERT_EQ(failures_on_threads(4, keeps_its_own_message, NULL), 0);
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_MESSAGE("not 77");
}

Test(errors, a_refused_batch_names_the_request_and_its_values)
{
    struct test_file file = test_file_create(4096, O_RDONLY);
    ASSERT_OK(hipFileBufRegister(memory, 1000, 0));
    hipFileIOParams_t requests[4];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i] = read_request(file.handle, memory, i == 2 ? 1234 : 10, 0, 0);

    hipFileBatchHandle_t batch = test_batch_create(4);
    ASSERT_REFUSED(hipFileBatchIOSubmit(batch, 4, requests, 0), hipFileInvalidValue, "Request 2");
    ASSERT_MESSAGE("1234");
    ASSERT_MESSAGE("1000");
    hipFileBatchIODestroy(batch);
    test_file_destroy(&file);
}

Test(errors, a_failed_transfer_gives_its_cause_whichever_thread_met_it)
{
    struct fake_file *file = fake_file_create(4 * MIB);
    fake_file_fail_at(file, 100, EIO);
    for (size_t size = 4096; size <= 4 * MIB; size *= 1024) {
        ASSERT_CODE(hipFileSetStatsLevel(77), hipFileInvalidValue);
        ASSERT_EQ(read_into(IN_HOST, VIA_SYNC, fake_file_handle(file), size), -EIO);
        ASSERT_MESSAGE(strerror(EIO));
    }
    fake_file_destroy(file);
}

Test(errors, a_hip_failure_carries_hips_own_error)
{
    hipcpuFailCall("hipPointerGetAttributes", 1, hipErrorLaunchFailure);
    const hipFileError_t error = hipFileBufRegister(memory, sizeof memory, 0);
    cr_assert(IS_HIP_DRV_ERR(error));
    ASSERT_EQ(HIP_DRV_ERR(error), hipErrorLaunchFailure);
    ASSERT_MESSAGE(hipGetErrorName(hipErrorLaunchFailure));
    ASSERT_EQ(hipFileSetStatsLevel(77).hip_drv_err, hipSuccess);
}

Test(errors, a_transfer_that_fails_in_hip_leaves_its_error_as_the_last)
{
    struct test_file file = test_file_create(4096, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 4096);
    hipcpuFailCall("hipPointerGetAttributes", 1, hipErrorUnknown);
    ASSERT_EQ(hipFileRead(file.handle, buffer.base, 4096, 0, 0), -hipFileHipDriverError);
    ASSERT_EQ(hipGetLastError(), hipErrorUnknown);
    ASSERT_EQ(hipFileRead(file.handle, buffer.base, 4096, 0, 0), 4096);
    ASSERT_HIP(hipGetLastError());
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

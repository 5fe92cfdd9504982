/* The use count, and what opens and closes the driver. */

#include "tests/support/support.h"

static char memory[4096];

static void assert_opened_once_and_close(void)
{
    ASSERT_EQ(hipFileUseCount(), 1);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(hipFileUseCount(), 0);
}

Test(driver, open_adds_one_and_close_takes_one)
{
    ASSERT_EQ(hipFileUseCount(), 0);
    ASSERT_CODE(hipFileDriverClose(), hipFileDriverNotInitialized);
    for (int count = 1; count <= 3; count++) {
        ASSERT_OK(hipFileDriverOpen());
        ASSERT_EQ(hipFileUseCount(), count);
    }
    for (int count = 2; count >= 0; count--) {
        ASSERT_OK(hipFileDriverClose());
        ASSERT_EQ(hipFileUseCount(), count);
    }
    ASSERT_CODE(hipFileDriverClose(), hipFileDriverNotInitialized);
    ASSERT_EQ(hipFileUseCount(), 0);
}

Test(driver, registering_opens_a_closed_driver_once)
{
    struct test_file file = test_file_create(1, O_RDONLY);
    ASSERT_OK(hipFileBufRegister(memory, sizeof memory, 0));
    assert_opened_once_and_close();
    ASSERT_OK(hipFileBufRegister(memory, sizeof memory, 0));
    ASSERT_OK(register_fd(&file.handle, file.fd));
    assert_opened_once_and_close();
    test_file_destroy(&file);
}

Test(driver, calls_that_open_it_do_so_even_when_they_fail)
{
    hipFileHandle_t handle = NULL;
    cr_assert_neq(register_fd(&handle, -1).err, hipFileSuccess);
    assert_opened_once_and_close();
    ASSERT_CODE(hipFileBufRegister(NULL, 1, 0), hipFileInvalidValue);
    assert_opened_once_and_close();
    ASSERT_CODE(hipFileReadAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL), hipFileInvalidValue);
    assert_opened_once_and_close();
    ASSERT_CODE(hipFileWriteAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL), hipFileInvalidValue);
    assert_opened_once_and_close();
}

Test(driver, registering_a_file_with_null_pointers_does_not_open_it)
{
    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD};
    ASSERT_CODE(hipFileHandleRegister(NULL, &description), hipFileInvalidValue);
    ASSERT_CODE(hipFileHandleRegister(&handle, NULL), hipFileInvalidValue);
    ASSERT_EQ(hipFileUseCount(), 0);
}

static bool register_own_byte(unsigned index, void *shared)
{
    return hipFileBufRegister((char *)shared + index, 1, 0).err == hipFileSuccess;
}

Test(driver, racing_threads_open_it_once)
{
    for (int round = 0; round < 10; round++) {
        ASSERT_EQ(failures_on_threads(8, register_own_byte, memory), 0);
        assert_opened_once_and_close();
    }
}

static bool open_and_close(unsigned index, void *shared)
{
    (void)index;
    (void)shared;
    for (int i = 0; i < 20; i++) {
        if (hipFileDriverOpen().err || hipFileUseCount() < 1 || hipFileDriverClose().err)
            return false;
    }
    return true;
}

Test(driver, racing_opens_and_closes_keep_the_count)
{
    ASSERT_EQ(failures_on_threads(4, open_and_close, NULL), 0);
    ASSERT_EQ(hipFileUseCount(), 0);
}

Test(driver, set_up_calls_succeed_while_it_is_closed_and_leave_it_closed)
{
    hipFileDriverProps_t properties;
    hipFileBatchHandle_t batch = test_batch_create(1);
    ASSERT_OK(hipFileStreamRegister(NULL, 0));
    ASSERT_OK(hipFileStreamDeregister(NULL));
    ASSERT_OK(hipFileDriverGetProperties(&properties));
    ASSERT_OK(hipFileDriverSetPollMode(false, 4));
    ASSERT_OK(hipFileDriverSetMaxDirectIOSize(1024));
    ASSERT_OK(hipFileDriverSetMaxCacheSize(1024));
    ASSERT_OK(hipFileDriverSetMaxPinnedMemSize(1024));
    hipFileBatchIODestroy(batch);
    hipFileHandleDeregister(NULL);
    ASSERT_EQ(hipFileUseCount(), 0);
}

Test(driver, a_batch_and_a_stream_set_up_while_it_is_closed_work_once_it_is_open)
{
    hipFileBatchHandle_t batch = test_batch_create(1);
    ASSERT_OK(hipFileStreamRegister(NULL, 0));
    struct test_file file = test_file_create(sizeof memory, O_RDONLY);
    hipFileIOParams_t request = read_request(file.handle, memory, sizeof memory, 0, 0);
    hipFileIOEvents_t event;
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    collect_events(batch, 1, &event);
    ASSERT_EQ(event.ret, sizeof memory);
    cr_assert_arr_eq(memory, file.expected, sizeof memory);
    ASSERT_OK(hipFileStreamDeregister(NULL));
    hipFileBatchIODestroy(batch);
    test_file_destroy(&file);
}

Test(driver, transfers_and_deregistering_fail_while_it_is_closed)
{
    struct test_file file = test_file_create(sizeof memory, O_RDWR);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(transfer(VIA_SYNC, read_request(file.handle, memory, 1, 0, 0)), -EINVAL);
    ASSERT_EQ(transfer(VIA_SYNC, write_request(file.handle, memory, 1, 0, 0)), -EINVAL);
    ASSERT_CODE(hipFileBufDeregister(memory), hipFileDriverClosing);
    ASSERT_EQ(hipFileUseCount(), 0);
    test_file_check_and_destroy(&file);
}

Test(driver, only_the_last_close_drops_files_buffers_batches_and_streams)
{
    struct test_file file = test_file_create(sizeof memory, O_RDONLY);
    hipStream_t stream = test_stream_create();
    hipFileBatchHandle_t batch = test_batch_create(1);
    ASSERT_OK(hipFileBufRegister(memory, sizeof memory, 0));
    ASSERT_OK(hipFileStreamRegister(stream, 0));

    ASSERT_OK(hipFileDriverOpen());
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(hipFileRead(file.handle, memory, 1, 0, 0), 1);
    ASSERT_CODE(hipFileBufRegister(memory, 1, 0), hipFileMemoryAlreadyRegistered);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    ASSERT_CODE(hipFileStreamRegister(stream, 0), hipFileInvalidValue);

    ASSERT_OK(hipFileDriverClose());
    ASSERT_OK(hipFileDriverOpen());
    hipFileHandle_t stale = file.handle;
    ASSERT_EQ(hipFileRead(stale, memory, 1, 0, 0), -hipFileHandleNotRegistered);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    ASSERT_EQ(hipFileRead(stale, memory, 1, 0, 0), -hipFileHandleNotRegistered);
    ASSERT_CODE(hipFileBufDeregister(memory), hipFileMemoryNotRegistered);
    ASSERT_CODE(hipFileBatchIOCancel(batch), hipFileInvalidValue);
    ASSERT_CODE(hipFileStreamDeregister(stream), hipFileInvalidValue);
    test_file_destroy(&file);
    test_stream_destroy(stream);
}

Test(driver, the_last_close_leaves_no_thread_or_descriptor_and_it_opens_again)
{
    struct test_file file = test_file_unregistered(2 * MIB, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 2 * MIB);
    unsigned descriptors = count_descriptors();
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(register_fd(&file.handle, file.fd));
        for (enum test_path path = 0; path < PATH_COUNT; path++)
            read_and_check(path, &file, &buffer, 2 * MIB - 10, path, 0);
        cr_assert_gt(count_threads("sluice"), 0);
        ASSERT_OK(hipFileDriverClose());
        /* A joined thread stays in /proc for a moment. */
        while (count_threads("sluice") > 0)
            linger();
        /* A GPU's runtime opens descriptors of its own on first use. */
        if (round == 0 && !on_cpu_runtime())
            descriptors = count_descriptors();
        ASSERT_EQ(count_descriptors(), descriptors);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

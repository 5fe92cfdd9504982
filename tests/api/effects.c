/* Each setting, seen changing what the library does. Most tests run once without it first. */

#include <hipcpu.h>

#include "tests/api/asserts.h"

static void open_with_size(hipFileSizeTConfigParameter_t parameter, size_t value)
{
    while (hipFileUseCount())
        ASSERT_OK(hipFileDriverClose());
    ASSERT_OK(hipFileSetParameterSizeT(parameter, value));
    ASSERT_OK(hipFileDriverOpen());
}

static void open_with_bool(hipFileBoolConfigParameter_t parameter, bool value)
{
    while (hipFileUseCount())
        ASSERT_OK(hipFileDriverClose());
    ASSERT_OK(hipFileSetParameterBool(parameter, value));
    ASSERT_OK(hipFileDriverOpen());
}

static size_t largest_request(enum test_memory kind)
{
    struct fake_file *file = fake_file_create(2 * MIB);
    ASSERT_EQ(read_into(kind, VIA_SYNC, fake_file_handle(file), 2 * MIB), 2 * MIB);
    const size_t largest = fake_file_calls(file).largest;
    fake_file_destroy(file);
    return largest;
}

/* Stalls `count` batch reads, waits for `expected` calls to be running, and sees no more start. */
static void assert_calls_at_once(unsigned count, size_t size, unsigned expected)
{
    struct fake_file *file = fake_file_create(size);
    struct test_buffer buffer = test_buffer_create(IN_HOST, count * size);
    hipFileBatchHandle_t batch = test_batch_create(count);
    fake_file_stall(file);
    for (unsigned i = 0; i < count; i++) {
        hipFileIOParams_t request =
            read_request(fake_file_handle(file), buffer.base, size, 0, (hoff_t)(i * size));
        ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    }
    fake_file_await_running(file, expected);
    linger();
    fake_file_resume(file);
    hipFileIOEvents_t events[16];
    collect_events(batch, count, events);
    ASSERT_EQ(fake_file_calls(file).most_running, expected);
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&buffer);
    fake_file_destroy(file);
}

Test(effects, the_chunk_size_bounds_each_request_even_when_set_while_open)
{
    ASSERT_EQ(largest_request(IN_HOST), MIB);
    ASSERT_OK(hipFileDriverSetMaxDirectIOSize(64));
    ASSERT_EQ(largest_request(IN_HOST), 64 * KIB);
    ASSERT_EQ(largest_request(IN_DEVICE), 64 * KIB);
}

Test(effects, the_piece_size_and_the_pools_bound_each_staged_request)
{
    cr_assert_gt(largest_request(IN_DEVICE), 96 * KIB);
    open_with_size(hipFileParamPropertiesPerBufferCacheSizeKB, 96);
    ASSERT_EQ(largest_request(IN_DEVICE), 96 * KIB);

    ASSERT_OK(hipFileDriverClose());
    ASSERT_OK(hipFileSetParameterPosixPoolSlabArray((size_t[]){80}, (size_t[]){3}, 1));
    ASSERT_EQ(largest_request(IN_DEVICE), 80 * KIB);
    ASSERT_EQ(library_info().staging_budget, 240 * KIB);
}

Test(effects, the_staging_budget_bounds_the_memory_pinned)
{
    largest_request(IN_DEVICE);
    cr_assert_gt(library_info().staging_held, 512 * KIB);
    open_with_size(hipFileParamPropertiesMaxDeviceCacheSizeKB, 512);
    largest_request(IN_DEVICE);
    cr_assert_leq(library_info().staging_held, 512 * KIB);
    ASSERT_EQ(library_info().staging_budget, 512 * KIB);
}

Test(effects, the_staging_budget_can_change_while_the_driver_is_open)
{
    cr_assert_gt(largest_request(IN_DEVICE), 128 * KIB);
    ASSERT_OK(hipFileDriverSetMaxCacheSize(512));
    ASSERT_EQ(largest_request(IN_DEVICE), 128 * KIB);
    ASSERT_EQ(library_info().staging_budget, 512 * KIB);
}

Test(effects, the_pinned_limit_bounds_the_total_registered)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 16 * KIB);
    ASSERT_OK(hipFileDriverSetMaxPinnedMemSize(12));
    ASSERT_OK(hipFileBufRegister(buffer.base, 8 * KIB, 0));
    ASSERT_CODE(hipFileBufRegister(buffer.base + 8 * KIB, 8 * KIB, 0),
                hipFileGPUMemoryPinningFailed);
    ASSERT_OK(hipFileBufDeregister(buffer.base));
    ASSERT_OK(hipFileBufRegister(buffer.base + 8 * KIB, 8 * KIB, 0));
    ASSERT_OK(hipFileDriverClose());
    test_buffer_destroy(&buffer);
}

Test(effects, the_queue_depth_bounds_a_batchs_calls_on_one_file)
{
    assert_calls_at_once(8, 4 * KIB, 8);
    open_with_size(hipFileParamExecutionMaxIOQueueDepth, 3);
    assert_calls_at_once(8, 4 * KIB, 3);
}

Test(effects, parallelism_bounds_the_chunks_of_one_transfer)
{
    setenv("HIPFILE_CHUNK_KB", "4", 1);
    assert_calls_at_once(1, 32 * KIB, 8);
    open_with_size(hipFileParamExecutionMaxRequestParallelism, 3);
    assert_calls_at_once(1, 32 * KIB, 3);
    open_with_bool(hipFileParamExecutionParallelIO, false);
    assert_calls_at_once(1, 32 * KIB, 1);
}

Test(effects, the_thread_count_sets_the_ring_workers_and_caps_the_blocking_pool)
{
    open_with_size(hipFileParamExecutionMaxIOThreads, 5);
    const hipFileExtInfo_t info = library_info();
    ASSERT_EQ(count_threads("sluice-ring"), info.engine_errno ? 0 : 5);
    assert_calls_at_once(8, 4 * KIB, 5);
}

Test(effects, transfers_up_to_the_inline_size_stay_on_the_callers_thread)
{
    open_with_size(hipFileParamExecutionMinIOThresholdSizeKB, 2048);
    largest_request(IN_HOST);
    ASSERT_EQ(count_threads("sluice-"), 0);
    open_with_size(hipFileParamExecutionMinIOThresholdSizeKB, 2044);
    largest_request(IN_HOST);
    cr_assert_gt(count_threads("sluice-block"), 0);
}

Test(effects, the_batch_size_bounds_what_can_be_set_up)
{
    hipFileBatchHandle_t batch = NULL;
    hipFileBatchIODestroy(test_batch_create(11));
    ASSERT_OK(hipFileSetParameterSizeT(hipFileParamPropertiesIOBatchsize, 10));
    hipFileBatchIODestroy(test_batch_create(10));
    ASSERT_REFUSED(hipFileBatchIOSetUp(&batch, 11), hipFileInvalidValue, "10");
}

Test(effects, the_batch_timeout_ends_a_stalled_request)
{
    open_with_size(hipFileParamPropertiesBatchIOTimeoutMs, 20);
    struct fake_file *file = fake_file_create(4096);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 4096);
    hipFileBatchHandle_t batch = test_batch_create(1);
    hipFileIOParams_t request = read_request(fake_file_handle(file), buffer.base, 4096, 0, 0);
    fake_file_stall(file);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    hipFileIOEvents_t event;
    collect_events(batch, 1, &event);
    ASSERT_EQ(event.status, hipFileTimeout);

    fake_file_resume(file);
    ASSERT_OK(hipFileDriverClose());
    test_buffer_check(&buffer);
    test_buffer_destroy(&buffer);
    fake_file_destroy(file);
}

Test(effects, not_preferring_io_uring_leaves_only_blocking_threads)
{
    open_with_bool(hipFileParamPreferIOUring, false);
    struct test_file file = test_file_create(4096, O_RDONLY);
    ASSERT_EQ(read_into(IN_HOST, VIA_BATCH, file.handle, 4096), 4096);
    const hipFileExtInfo_t without = library_info();
    cr_assert_str_eq(without.engine, "threads");
    ASSERT_EQ(count_threads("sluice-ring"), 0);
    test_file_destroy(&file);

    open_with_bool(hipFileParamPreferIOUring, true);
    if (library_info().engine_errno)
        cr_skip_test("io_uring is refused here");
    cr_assert_gt(count_threads("sluice-ring"), 0);
}

Test(effects, forcing_o_direct_bypasses_the_page_cache_and_leaves_the_users_flags)
{
    struct test_file probe = test_file_unregistered(4096, O_RDONLY | O_DIRECT);
    test_file_destroy(&probe);
    for (int force = 0; force < 2; force++) {
        open_with_bool(hipFileParamForceOdirectMode, force);
        struct test_file file = test_file_create(4096, O_RDONLY);
        hipFileExtFileInfo_t info;
        ASSERT_OK(hipFileExtGetFileInfo(file.handle, &info, sizeof info));
        ASSERT_EQ(info.direct_io, force);
        ASSERT_EQ(fcntl(file.fd, F_GETFL) & O_DIRECT, 0);
        ASSERT_EQ(read_into(IN_HOST, VIA_SYNC, file.handle, 100), 100);
        test_file_destroy(&file);
    }
}

Test(effects, bypassing_wait_values_keeps_them_off_the_stream)
{
    for (int bypass = 1; bypass >= 0; bypass--) {
        open_with_bool(hipFileParamStreamMemopsBypass, bypass);
        struct test_file file = test_file_create(4096, O_RDONLY);
        ASSERT_EQ(read_into(IN_DEVICE, VIA_STREAM, file.handle, 4096), 4096);
        ASSERT_EQ(hipcpuCallCount("hipStreamWaitValue32") == 0, bypass);
        ASSERT_EQ(library_info().wait_values, !bypass);
        test_file_destroy(&file);
    }
}

Test(effects, disallowing_system_memory_refuses_host_buffers_on_every_path)
{
    open_with_bool(hipFileParamPropertiesAllowSystemMemory, false);
    struct test_file file = test_file_create(4096, O_RDONLY);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        note_case("%s", path_names[path]);
        ASSERT_EQ(read_into(IN_DEVICE, path, file.handle, 4096), 4096);
        cr_assert_lt(read_into(IN_HOST, path, file.handle, 4096), 0);
    }
    ASSERT_EQ(read_into(IN_HOST, VIA_SYNC, file.handle, 4096), -hipFileHipMemoryTypeInvalid);
    ASSERT_CODE(hipFileBufRegister(&file, sizeof file, 0), hipFileHipMemoryTypeInvalid);
    test_file_destroy(&file);
}

Test(effects, read_ahead_starts_a_fixed_read_before_its_turn)
{
    for (unsigned ahead = 0; ahead < 2; ahead++) {
        setenv("HIPFILE_READ_AHEAD", ahead ? "true" : "false", 1);
        struct fake_file *file = fake_file_create(4096);
        struct test_buffer buffer = test_buffer_create(IN_DEVICE, 4096);
        hipStream_t stream = test_stream_create();
        ASSERT_OK(hipFileStreamRegister(stream, 7));
        /* The first operation loads the copy kernel, which waits for the device. */
        struct stream_io io = {.size = 4096};
        ASSERT_OK(enqueue_read(fake_file_handle(file), buffer.base, &io, stream));
        ASSERT_HIP(hipStreamSynchronize(stream));

        struct blocker blocker;
        block_stream(&blocker, stream);
        ASSERT_OK(enqueue_read(fake_file_handle(file), buffer.base, &io, stream));
        fake_file_await_moved(file, 4096 * (1 + ahead));
        linger();
        ASSERT_EQ(fake_file_calls(file).reads, 1 + ahead);
        blocker_release(&blocker);
        ASSERT_HIP(hipStreamSynchronize(stream));

        blocker_destroy(&blocker);
        fake_file_destroy(file);
        ASSERT_OK(hipFileDriverClose());
        test_stream_destroy(stream);
        test_buffer_destroy(&buffer);
    }
}

/* ---- The peer-to-peer path ---- */

static void offer_direct_path(void)
{
    setenv("HIPCPU_DIRECT_IO", "1", 1);
    setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true", 1);
}

TestSuite(compat, .init = offer_direct_path);

static ssize_t read_direct_file(enum test_memory kind, size_t size)
{
    struct test_file file = test_file_create(8192, O_RDONLY | O_DIRECT);
    const ssize_t result = read_into(kind, VIA_SYNC, file.handle, size);
    test_file_destroy(&file);
    return result;
}

Test(compat, forcing_it_keeps_io_off_the_direct_path)
{
    for (int force = 1; force >= 0; force--) {
        open_with_bool(hipFileParamForceCompatMode, force);
        ASSERT_EQ(read_direct_file(IN_DEVICE, 8192), 8192);
        ASSERT_EQ(hipcpuCallCount("hipAmdFileRead"), !force);
        ASSERT_EQ(properties().nvfs.driver_status_flags, force ? 0 : 1 << hipFileNVMeSupported);
    }
    const hipFilePerGpuStats_t stats = all_stats().per_gpu_stats[0];
    ASSERT_EQ(stats.n_nvfs_reads, 1);
    ASSERT_EQ(stats.n_posix_reads, 1);
}

/* The code is the one that AMD's library gives when none of its back ends takes a transfer. */
Test(compat, disallowing_it_fails_device_io_that_would_be_staged)
{
    open_with_bool(hipFileParamPropertiesAllowCompatMode, false);
    ASSERT_EQ(read_direct_file(IN_DEVICE, 8192), 8192);
    ASSERT_EQ(read_direct_file(IN_DEVICE, 100), -hipFileInternalError);
    ASSERT_MESSAGE("HIPFILE_ALLOW_COMPAT_MODE");
    ASSERT_EQ(read_direct_file(IN_HOST, 100), 100);
}

Test(compat, forcing_and_disallowing_it_opens_but_fails_all_device_io)
{
    setenv("HIPFILE_FORCE_COMPAT_MODE", "true", 1);
    open_with_bool(hipFileParamPropertiesAllowCompatMode, false);
    ASSERT_EQ(read_direct_file(IN_DEVICE, 8192), -hipFileInternalError);
    ASSERT_EQ(hipcpuCallCount("hipAmdFileRead"), 0);
}

Test(compat, other_file_systems_try_the_direct_path_only_when_asked)
{
    const int fd = open("/dev/shm", O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, 0600);
    if (fd < 0)
        cr_skip_test("tmpfs does not take O_DIRECT here");
    for (int any = 0; any < 2; any++) {
        setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", any ? "true" : "false", 1);
        hipFileHandle_t handle = NULL;
        hipFileExtFileInfo_t info;
        ASSERT_OK(register_fd(&handle, fd));
        ASSERT_OK(hipFileExtGetFileInfo(handle, &info, sizeof info));
        ASSERT_EQ(info.direct_path, any);
        ASSERT_OK(hipFileDriverClose());
    }
    close(fd);
}

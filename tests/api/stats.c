#include "tests/api/asserts.h"

static hipFileStatsLevel1_t counters(void)
{
    hipFileStatsLevel1_t stats;
    ASSERT_OK(hipFileGetStatsL1(&stats));
    return stats;
}

#define ASSERT_COUNTER(counter, succeeded, failed)                                                 \
    ASSERT_EQ((counter).ok, succeeded);                                                            \
    ASSERT_EQ((counter).err, failed)

Test(stats, they_start_at_zero_and_need_a_pointer)
{
    static const hipFileStatsLevel3_t zero;
    const hipFileStatsLevel3_t stats = all_stats();
    assert_same_bytes(&stats.detailed, &zero.detailed, sizeof zero.detailed, 0, "the totals");
    assert_same_bytes(stats.per_gpu_stats, zero.per_gpu_stats, sizeof zero.per_gpu_stats, 0,
                      "the devices");
    ASSERT_CODE(hipFileGetStatsL1(NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetStatsL2(NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetStatsL3(NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetStatsLevel(NULL), hipFileInvalidValue);
    ASSERT_REFUSED(hipFileSetStatsLevel(-1), hipFileInvalidValue, "-1");
    ASSERT_REFUSED(hipFileSetStatsLevel(4), hipFileInvalidValue, "0 to 3");
}

Test(stats, every_path_counts_each_transfer_once_with_the_bytes_moved)
{
    struct test_file file = test_file_create(3 * MIB, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 4 * MIB);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        note_case("%s", path_names[path]);
        ASSERT_OK(hipFileStatsReset());
        ASSERT_EQ(transfer(path, read_request(file.handle, buffer.base, 4 * MIB, 0, 0)), 3 * MIB);
        ASSERT_EQ(transfer(path, write_request(file.handle, buffer.base, 100, 0, 0)), 100);
        ASSERT_EQ(transfer(path, write_request(file.handle, buffer.base, 50, 0, 0)), 50);

        const hipFileStatsLevel1_t stats = counters();
        const bool batched = path == VIA_BATCH || path == VIA_STREAM_BATCH;
        ASSERT_COUNTER(stats.read_ops, 1, 0);
        ASSERT_COUNTER(stats.write_ops, 2, 0);
        ASSERT_EQ(stats.read_bytes, 3 * MIB);
        ASSERT_EQ(stats.write_bytes, 150);
        ASSERT_EQ(stats.batch_read_bytes, batched ? 3 * MIB : 0);
        ASSERT_EQ(stats.batch_write_bytes, batched ? 150 : 0);
        ASSERT_EQ(stats.batch_submit_ops.ok, batched ? 3 : 0);
        cr_assert_gt(stats.read_lat_sum_us, 0);
        ASSERT_EQ(stats.write_lat_avg_us, stats.write_lat_sum_us / 2);
        ASSERT_EQ(stats.read_bw_bytes_per_sec, 3 * MIB * 1000000 / stats.read_lat_sum_us);
        ASSERT_EQ(stats.write_ops_per_sec, 2000000 / stats.write_lat_sum_us);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

/* Nanoseconds in flight, as the bandwidth has it. */
static uint64_t time_reading(void)
{
    const hipFileStatsLevel1_t stats = counters();
    return stats.read_bytes * NS_PER_SECOND / stats.read_bw_bytes_per_sec;
}

Test(stats, bandwidth_counts_overlapping_transfers_once_and_idle_time_not_at_all)
{
    static char memory[8][64 * KIB];
    struct fake_file *slow = fake_file_create(2 * sizeof memory);
    struct fake_file *quick = fake_file_create(1);
    hipFileBatchHandle_t batch = test_batch_create(COUNT_OF(memory));
    hipFileIOEvents_t events[COUNT_OF(memory)];
    uint64_t most = 0;
    uint64_t least = 0;
    for (int round = 0; round < 2; round++) {
        const uint64_t start = now_ns();
        fake_file_stall(slow);
        for (size_t i = 0; i < COUNT_OF(memory); i++) {
            hipFileIOParams_t request = read_request(fake_file_handle(slow), memory[i], 64 * KIB,
                                                     (hoff_t)(2 * i * sizeof *memory), 0);
            ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
        }
        const uint64_t stalled = now_ns();
        /* These end first, with gaps that only the stalled ones cover. */
        for (int i = 0; i < 40; i++, usleep(500))
            ASSERT_EQ(hipFileRead(fake_file_handle(quick), events, 1, 0, 0), 1);
        least += now_ns() - stalled;
        fake_file_resume(slow);
        collect_events(batch, COUNT_OF(memory), events);
        most += now_ns() - start;
        cr_assert(time_reading() >= least && time_reading() <= most + most / 100);
        usleep(20000);
    }
    hipFileBatchIODestroy(batch);
    fake_file_destroy(slow);
    fake_file_destroy(quick);
}

Test(stats, every_path_counts_a_failed_transfer_and_none_of_its_bytes)
{
    struct fake_file *file = fake_file_create(4096);
    fake_file_fail_at(file, 0, EIO);
    for (enum test_path path = 0; path < PATH_COUNT; path++)
        ASSERT_EQ(read_into(IN_DEVICE, path, fake_file_handle(file), 4096), -EIO);
    const hipFileStatsLevel3_t stats = all_stats();
    ASSERT_COUNTER(stats.detailed.basic.read_ops, 0, PATH_COUNT);
    ASSERT_COUNTER(stats.detailed.basic.batch_complete_ops, 0, 2);
    ASSERT_EQ(stats.detailed.basic.read_bytes, 0);
    ASSERT_EQ(stats.per_gpu_stats[0].n_reads_err, PATH_COUNT);
    fake_file_destroy(file);
}

Test(stats, registrations_are_counted_and_outlive_the_driver)
{
    struct test_file file = test_file_create(1, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 5000);
    hipFileHandle_t again = NULL;
    ASSERT_CODE(register_fd(&again, file.fd), hipFileHandleAlreadyRegistered);
    test_file_destroy(&file);
    ASSERT_OK(hipFileBufRegister(buffer.base, 1000, 0));
    ASSERT_OK(hipFileBufRegister(buffer.base + 1000, 4000, 0));
    ASSERT_CODE(hipFileBufRegister(buffer.base + 1, GUARD_BYTES * KIB, 0),
                hipFileHipPointerRangeError);
    ASSERT_OK(hipFileBufDeregister(buffer.base));
    ASSERT_CODE(hipFileBufDeregister(buffer.base), hipFileMemoryNotRegistered);

    const hipFilePerGpuStats_t device = all_stats().per_gpu_stats[0];
    ASSERT_EQ(device.n_mmap, 3);
    ASSERT_EQ(device.n_mmap_ok, 2);
    ASSERT_EQ(device.n_mmap_err, 1);
    ASSERT_EQ(device.n_mmap_free, 1);
    ASSERT_EQ(device.reg_bytes, 4000);

    ASSERT_OK(hipFileDriverClose());
    const hipFileStatsLevel1_t stats = counters();
    ASSERT_COUNTER(stats.hdl_register_ops, 1, 1);
    ASSERT_COUNTER(stats.hdl_deregister_ops, 1, 0);
    ASSERT_COUNTER(stats.buf_register_ops, 2, 1);
    ASSERT_COUNTER(stats.buf_deregister_ops, 1, 1);
    ASSERT_EQ(all_stats().per_gpu_stats[0].reg_bytes, 0);
    test_buffer_destroy(&buffer);
}

Test(stats, batches_count_their_calls_and_their_requests)
{
    struct test_file file = test_file_create(4096, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 4096);
    hipFileIOParams_t requests[] = {read_request(file.handle, buffer.base, 100, 0, 0),
                                    read_request(file.handle, buffer.base, 200, 0, 100),
                                    write_request(file.handle, buffer.base, 50, 1000, 1000)};
    hipFileBatchHandle_t batch = NULL;
    ASSERT_CODE(hipFileBatchIOSetUp(&batch, 0), hipFileInvalidValue);
    batch = test_batch_create(4);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 3, requests, 0));
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 2, requests, 0), hipFileBatchFull);
    hipFileIOEvents_t events[3];
    collect_events(batch, 3, events);
    ASSERT_OK(hipFileBatchIOCancel(batch));
    hipFileBatchIODestroy(batch);

    const hipFileStatsLevel1_t stats = counters();
    ASSERT_COUNTER(stats.batch_setup_ops, 1, 1);
    ASSERT_COUNTER(stats.batch_submit_ops, 1, 1);
    ASSERT_COUNTER(stats.batch_total_submit_ops, 1, 1);
    ASSERT_COUNTER(stats.batch_enqueued_ops, 3, 2);
    ASSERT_EQ(stats.batch_posix_enqueued_ops.ok, 3);
    ASSERT_COUNTER(stats.batch_complete_ops, 3, 0);
    ASSERT_COUNTER(stats.batch_processed_ops, 3, 0);
    ASSERT_COUNTER(stats.batch_posix_processed_ops, 3, 0);
    ASSERT_COUNTER(stats.batch_cancel_ops, 1, 0);
    ASSERT_COUNTER(stats.batch_destroy_ops, 1, 0);
    ASSERT_EQ(stats.batch_iouring_submit_ops.ok, library_info().workers > 0);
    ASSERT_EQ(stats.batch_nvfs_submit_ops.ok + stats.batch_mixed_io_submit_ops.ok, 0);
    ASSERT_EQ(stats.last_batch_read_bytes, 300);
    ASSERT_EQ(stats.last_batch_write_bytes, 50);
    cr_assert(stats.batch_submit_lat_sum_us && stats.batch_completion_lat_sum_us);
    ASSERT_EQ(stats.batch_completion_lat_avg_us, stats.batch_completion_lat_sum_us / 3);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(stats, the_histogram_has_a_bucket_below_4_kib_and_one_for_each_power_of_two)
{
    struct test_file file = test_file_create(MIB, O_RDONLY);
    const size_t sizes[] = {1, 4095, 4096, 8191, 8192, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        read_into(IN_HOST, VIA_SYNC, file.handle, sizes[i]);
    hipFileStatsLevel2_t stats;
    ASSERT_OK(hipFileGetStatsL2(&stats));
    const uint64_t expected[32] = {2, 2, 1, [9] = 1};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        note_case("bucket %zu", i);
        ASSERT_EQ(stats.read_size_kb_hist[i], expected[i]);
        ASSERT_EQ(stats.write_size_kb_hist[i], 0);
    }
    test_file_destroy(&file);
}

Test(stats, figures_go_to_the_device_that_owns_the_buffer)
{
    setenv("HIPCPU_DEVICES", "3", 1);
    struct test_file file = test_file_create(8192, O_RDWR | O_DIRECT);
    ASSERT_HIP(hipSetDevice(2));
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 8192);
    ASSERT_HIP(hipSetDevice(0));
    ASSERT_EQ(hipFileRead(file.handle, buffer.base, 8192, 0, 0), 8192);
    ASSERT_EQ(hipFileWrite(file.handle, buffer.base, 100, 1, 0), 100);
    read_into(IN_HOST, VIA_SYNC, file.handle, 4096);

    const hipFileStatsLevel3_t stats = all_stats();
    const hipFilePerGpuStats_t *device = &stats.per_gpu_stats[2];
    ASSERT_EQ(stats.num_gpus, 1);
    ASSERT_EQ(stats.per_gpu_stats[0].n_total_reads, 0);
    ASSERT_EQ(device->read_bytes, 8192);
    ASSERT_EQ(device->write_bytes, 100);
    ASSERT_EQ(device->n_total_reads, 1);
    ASSERT_EQ(device->n_posix_writes, 1);
    ASSERT_EQ(device->n_unaligned_reads, 0);
    ASSERT_EQ(device->n_unaligned_writes, 1);
    cr_assert(device->read_duration_us && device->read_utilization <= 100);
    hipUUID uuid;
    ASSERT_HIP(hipDeviceGetUuid(&uuid, 2));
    cr_assert_arr_eq(device->uuid, uuid.bytes, sizeof uuid.bytes);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

static void assert_collected(int detail)
{
    struct test_file file = test_file_create(100, O_RDONLY);
    ASSERT_OK(hipFileStatsReset());
    read_into(IN_DEVICE, VIA_SYNC, file.handle, 100);
    const hipFileStatsLevel3_t stats = all_stats();
    ASSERT_EQ(stats.detailed.basic.read_ops.ok, detail >= 1);
    ASSERT_EQ(stats.detailed.read_size_kb_hist[0], detail >= 2);
    ASSERT_EQ(stats.num_gpus, detail >= 3);
    test_file_destroy(&file);
}

Test(stats, each_level_collects_more)
{
    int level = -1;
    ASSERT_OK(hipFileGetStatsLevel(&level));
    ASSERT_EQ(level, 3);
    for (int wanted = 0; wanted <= 3; wanted++) {
        ASSERT_OK(hipFileSetStatsLevel(wanted));
        assert_collected(wanted);
        ASSERT_OK(hipFileGetStatsLevel(&level));
        ASSERT_EQ(level, wanted);
        ASSERT_EQ(size_parameter(hipFileParamProfileStats), wanted);
    }
}

Test(stats, amds_variable_turns_everything_off_or_on)
{
    setenv("HIPFILE_STATS_LEVEL", "0", 1);
    assert_collected(0);
    ASSERT_OK(hipFileDriverClose());
    setenv("HIPFILE_STATS_LEVEL", "1", 1);
    assert_collected(3);
}

Test(stats, stopping_keeps_the_counts_and_starting_adds_to_them)
{
    struct test_file file = test_file_create(100, O_RDONLY);
    read_into(IN_HOST, VIA_SYNC, file.handle, 1);
    ASSERT_OK(hipFileStatsStop());
    read_into(IN_HOST, VIA_SYNC, file.handle, 10);
    ASSERT_EQ(counters().read_bytes, 1);
    ASSERT_OK(hipFileStatsStart());
    read_into(IN_HOST, VIA_SYNC, file.handle, 100);
    ASSERT_EQ(counters().read_bytes, 101);
    test_file_destroy(&file);
}

static bool read_many_times(unsigned index, void *handle)
{
    (void)index;
    char bytes[3];
    bool whole = true;
    for (int i = 0; i < 200; i++)
        whole &= hipFileRead(handle, bytes, sizeof bytes, 0, 0) == sizeof bytes;
    return whole;
}

Test(stats, no_count_is_lost_among_many_threads)
{
    struct test_file file = test_file_create(100, O_RDONLY);
    ASSERT_EQ(failures_on_threads(40, read_many_times, file.handle), 0);
    ASSERT_EQ(counters().read_ops.ok, 40 * 200);
    ASSERT_EQ(counters().read_bytes, 40 * 200 * 3);
    test_file_destroy(&file);
}

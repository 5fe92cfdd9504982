/* The layouts that programs built against AMD's header rely on, for x86-64 Linux. */

#include "tests/support/support.h"

#define SIZE(tag, bytes)                                                                           \
    ASSERT_EQ(sizeof(struct tag), bytes);                                                          \
    ASSERT_EQ(sizeof(tag##_t), bytes)
#define FIELD(tag, field, offset, bytes)                                                           \
    ASSERT_EQ(offsetof(struct tag, field), offset);                                                \
    ASSERT_EQ(sizeof(__typeof__(((struct tag *)NULL)->field)), bytes)

Test(layout, hipFileError_keeps_its_size_and_offsets)
{
    SIZE(hipFileError, 8);
    FIELD(hipFileError, err, 0, 4);
    FIELD(hipFileError, hip_drv_err, 4, 4);
}

Test(layout, hipFileDescr_keeps_its_size_and_offsets)
{
    SIZE(hipFileDescr, 24);
    FIELD(hipFileDescr, type, 0, 4);
    FIELD(hipFileDescr, handle, 8, 8);
    FIELD(hipFileDescr, fs_ops, 16, 8);
    FIELD(hipFileDescr, handle.fd, 8, 4);
    FIELD(hipFileDescr, handle.hFile, 8, 8);
}

Test(layout, hipFileFSOps_keeps_its_size_and_offsets)
{
    SIZE(hipFileFSOps, 40);
    FIELD(hipFileFSOps, fs_type, 0, 8);
    FIELD(hipFileFSOps, getRDMADeviceList, 8, 8);
    FIELD(hipFileFSOps, getRDMADevicePriority, 16, 8);
    FIELD(hipFileFSOps, read, 24, 8);
    FIELD(hipFileFSOps, write, 32, 8);
}

Test(layout, hipFileRDMAInfo_keeps_its_size_and_offsets)
{
    SIZE(hipFileRDMAInfo, 16);
    FIELD(hipFileRDMAInfo, version, 0, 4);
    FIELD(hipFileRDMAInfo, desc_len, 4, 4);
    FIELD(hipFileRDMAInfo, desc_str, 8, 8);
}

Test(layout, hipFileIOParams_keeps_its_size_and_offsets)
{
    SIZE(hipFileIOParams, 64);
    FIELD(hipFileIOParams, mode, 0, 4);
    FIELD(hipFileIOParams, u.batch.devPtr_base, 8, 8);
    FIELD(hipFileIOParams, u.batch.file_offset, 16, 8);
    FIELD(hipFileIOParams, u.batch.devPtr_offset, 24, 8);
    FIELD(hipFileIOParams, u.batch.size, 32, 8);
    FIELD(hipFileIOParams, fh, 40, 8);
    FIELD(hipFileIOParams, opcode, 48, 4);
    FIELD(hipFileIOParams, cookie, 56, 8);
}

Test(layout, hipFileIOEvents_keeps_its_size_and_offsets)
{
    SIZE(hipFileIOEvents, 24);
    FIELD(hipFileIOEvents, cookie, 0, 8);
    FIELD(hipFileIOEvents, status, 8, 4);
    FIELD(hipFileIOEvents, ret, 16, 8);
}

Test(layout, hipFileDriverProps_keeps_its_size_and_offsets)
{
    SIZE(hipFileDriverProps, 72);
    FIELD(hipFileDriverProps, nvfs.major_version, 0, 4);
    FIELD(hipFileDriverProps, nvfs.minor_version, 4, 4);
    FIELD(hipFileDriverProps, nvfs.poll_thresh_size, 8, 8);
    FIELD(hipFileDriverProps, nvfs.max_direct_io_size, 16, 8);
    FIELD(hipFileDriverProps, nvfs.driver_status_flags, 24, 4);
    FIELD(hipFileDriverProps, nvfs.driver_control_flags, 28, 4);
    FIELD(hipFileDriverProps, feature_flags, 32, 4);
    FIELD(hipFileDriverProps, max_device_cache_size, 40, 8);
    FIELD(hipFileDriverProps, per_buffer_cache_size, 48, 8);
    FIELD(hipFileDriverProps, max_device_pinned_mem_size, 56, 8);
    FIELD(hipFileDriverProps, max_batch_io_count, 64, 4);
    FIELD(hipFileDriverProps, max_batch_io_timeout_msecs, 68, 4);
}

Test(layout, hipFileOpCounter_keeps_its_size_and_offsets)
{
    SIZE(hipFileOpCounter, 16);
    FIELD(hipFileOpCounter, ok, 0, 8);
    FIELD(hipFileOpCounter, err, 8, 8);
}

Test(layout, hipFileStatsLevel1_keeps_its_size_and_offsets)
{
    SIZE(hipFileStatsLevel1, 512);
    FIELD(hipFileStatsLevel1, read_ops, 0, 16);
    FIELD(hipFileStatsLevel1, write_ops, 16, 16);
    FIELD(hipFileStatsLevel1, hdl_register_ops, 32, 16);
    FIELD(hipFileStatsLevel1, hdl_deregister_ops, 48, 16);
    FIELD(hipFileStatsLevel1, buf_register_ops, 64, 16);
    FIELD(hipFileStatsLevel1, buf_deregister_ops, 80, 16);
    FIELD(hipFileStatsLevel1, read_bytes, 96, 8);
    FIELD(hipFileStatsLevel1, write_bytes, 104, 8);
    FIELD(hipFileStatsLevel1, read_bw_bytes_per_sec, 112, 8);
    FIELD(hipFileStatsLevel1, write_bw_bytes_per_sec, 120, 8);
    FIELD(hipFileStatsLevel1, read_lat_avg_us, 128, 8);
    FIELD(hipFileStatsLevel1, write_lat_avg_us, 136, 8);
    FIELD(hipFileStatsLevel1, read_ops_per_sec, 144, 8);
    FIELD(hipFileStatsLevel1, write_ops_per_sec, 152, 8);
    FIELD(hipFileStatsLevel1, read_lat_sum_us, 160, 8);
    FIELD(hipFileStatsLevel1, write_lat_sum_us, 168, 8);
    FIELD(hipFileStatsLevel1, batch_submit_ops, 176, 16);
    FIELD(hipFileStatsLevel1, batch_complete_ops, 192, 16);
    FIELD(hipFileStatsLevel1, batch_setup_ops, 208, 16);
    FIELD(hipFileStatsLevel1, batch_cancel_ops, 224, 16);
    FIELD(hipFileStatsLevel1, batch_destroy_ops, 240, 16);
    FIELD(hipFileStatsLevel1, batch_enqueued_ops, 256, 16);
    FIELD(hipFileStatsLevel1, batch_posix_enqueued_ops, 272, 16);
    FIELD(hipFileStatsLevel1, batch_processed_ops, 288, 16);
    FIELD(hipFileStatsLevel1, batch_posix_processed_ops, 304, 16);
    FIELD(hipFileStatsLevel1, batch_nvfs_submit_ops, 320, 16);
    FIELD(hipFileStatsLevel1, batch_p2p_submit_ops, 336, 16);
    FIELD(hipFileStatsLevel1, batch_aio_submit_ops, 352, 16);
    FIELD(hipFileStatsLevel1, batch_iouring_submit_ops, 368, 16);
    FIELD(hipFileStatsLevel1, batch_mixed_io_submit_ops, 384, 16);
    FIELD(hipFileStatsLevel1, batch_total_submit_ops, 400, 16);
    FIELD(hipFileStatsLevel1, batch_read_bytes, 416, 8);
    FIELD(hipFileStatsLevel1, batch_write_bytes, 424, 8);
    FIELD(hipFileStatsLevel1, batch_read_bw_bytes, 432, 8);
    FIELD(hipFileStatsLevel1, batch_write_bw_bytes, 440, 8);
    FIELD(hipFileStatsLevel1, batch_submit_lat_avg_us, 448, 8);
    FIELD(hipFileStatsLevel1, batch_completion_lat_avg_us, 456, 8);
    FIELD(hipFileStatsLevel1, batch_submit_ops_per_sec, 464, 8);
    FIELD(hipFileStatsLevel1, batch_complete_ops_per_sec, 472, 8);
    FIELD(hipFileStatsLevel1, batch_submit_lat_sum_us, 480, 8);
    FIELD(hipFileStatsLevel1, batch_completion_lat_sum_us, 488, 8);
    FIELD(hipFileStatsLevel1, last_batch_read_bytes, 496, 8);
    FIELD(hipFileStatsLevel1, last_batch_write_bytes, 504, 8);
}

Test(layout, hipFileStatsLevel2_keeps_its_size_and_offsets)
{
    SIZE(hipFileStatsLevel2, 1024);
    FIELD(hipFileStatsLevel2, basic, 0, 512);
    FIELD(hipFileStatsLevel2, read_size_kb_hist, 512, 256);
    FIELD(hipFileStatsLevel2, write_size_kb_hist, 768, 256);
}

Test(layout, hipFilePerGpuStats_keeps_its_size_and_offsets)
{
    SIZE(hipFilePerGpuStats, 248);
    FIELD(hipFilePerGpuStats, uuid, 0, 16);
    FIELD(hipFilePerGpuStats, read_bytes, 16, 8);
    FIELD(hipFilePerGpuStats, read_bw_bytes_per_sec, 24, 8);
    FIELD(hipFilePerGpuStats, read_utilization, 32, 8);
    FIELD(hipFilePerGpuStats, read_duration_us, 40, 8);
    FIELD(hipFilePerGpuStats, n_total_reads, 48, 8);
    FIELD(hipFilePerGpuStats, n_p2p_reads, 56, 8);
    FIELD(hipFilePerGpuStats, n_nvfs_reads, 64, 8);
    FIELD(hipFilePerGpuStats, n_posix_reads, 72, 8);
    FIELD(hipFilePerGpuStats, n_unaligned_reads, 80, 8);
    FIELD(hipFilePerGpuStats, n_dr_reads, 88, 8);
    FIELD(hipFilePerGpuStats, n_sparse_regions, 96, 8);
    FIELD(hipFilePerGpuStats, n_inline_regions, 104, 8);
    FIELD(hipFilePerGpuStats, n_reads_err, 112, 8);
    FIELD(hipFilePerGpuStats, write_bytes, 120, 8);
    FIELD(hipFilePerGpuStats, write_bw_bytes_per_sec, 128, 8);
    FIELD(hipFilePerGpuStats, write_utilization, 136, 8);
    FIELD(hipFilePerGpuStats, write_duration_us, 144, 8);
    FIELD(hipFilePerGpuStats, n_total_writes, 152, 8);
    FIELD(hipFilePerGpuStats, n_p2p_writes, 160, 8);
    FIELD(hipFilePerGpuStats, n_nvfs_writes, 168, 8);
    FIELD(hipFilePerGpuStats, n_posix_writes, 176, 8);
    FIELD(hipFilePerGpuStats, n_unaligned_writes, 184, 8);
    FIELD(hipFilePerGpuStats, n_dr_writes, 192, 8);
    FIELD(hipFilePerGpuStats, n_writes_err, 200, 8);
    FIELD(hipFilePerGpuStats, n_mmap, 208, 8);
    FIELD(hipFilePerGpuStats, n_mmap_ok, 216, 8);
    FIELD(hipFilePerGpuStats, n_mmap_err, 224, 8);
    FIELD(hipFilePerGpuStats, n_mmap_free, 232, 8);
    FIELD(hipFilePerGpuStats, reg_bytes, 240, 8);
}

Test(layout, hipFileStatsLevel3_keeps_its_size_and_offsets)
{
    SIZE(hipFileStatsLevel3, 5000);
    FIELD(hipFileStatsLevel3, detailed, 0, 1024);
    FIELD(hipFileStatsLevel3, num_gpus, 1024, 4);
    FIELD(hipFileStatsLevel3, per_gpu_stats, 1032, 3968);
}

Test(layout, hipFileExtInfo_keeps_its_size_and_offsets)
{
    SIZE(hipFileExtInfo, 328);
    FIELD(hipFileExtInfo, runtime, 0, 256);
    FIELD(hipFileExtInfo, runtime_version, 256, 4);
    FIELD(hipFileExtInfo, runtime_error, 260, 4);
    FIELD(hipFileExtInfo, device_count, 264, 4);
    FIELD(hipFileExtInfo, wait_values, 268, 1);
    FIELD(hipFileExtInfo, copy_kernel, 269, 1);
    FIELD(hipFileExtInfo, graphs, 270, 1);
    FIELD(hipFileExtInfo, direct_path, 271, 1);
    FIELD(hipFileExtInfo, engine, 272, 16);
    FIELD(hipFileExtInfo, engine_errno, 288, 4);
    FIELD(hipFileExtInfo, workers, 292, 4);
    FIELD(hipFileExtInfo, staging_budget, 296, 8);
    FIELD(hipFileExtInfo, staging_held, 304, 8);
    FIELD(hipFileExtInfo, staging_in_use, 312, 8);
    FIELD(hipFileExtInfo, runtime_path, 320, 8);
}

Test(layout, hipFileExtFileInfo_keeps_its_size_and_offsets)
{
    SIZE(hipFileExtFileInfo, 12);
    FIELD(hipFileExtFileInfo, direct_io, 0, 1);
    FIELD(hipFileExtFileInfo, direct_path, 1, 1);
    FIELD(hipFileExtFileInfo, offset_alignment, 4, 4);
    FIELD(hipFileExtFileInfo, memory_alignment, 8, 4);
}

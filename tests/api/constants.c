/* The values that programs built against AMD's header rely on. */

#include "tests/support/support.h"

#define SAME_TYPE(a, b) cr_assert(__builtin_types_compatible_p(a, b))

Test(constants, error_codes_keep_their_values)
{
    SAME_TYPE(enum hipFileOpError, hipFileOpError_t);
    ASSERT_EQ(hipFileSuccess, 0);
    ASSERT_EQ(hipFileDriverNotInitialized, 5001);
    ASSERT_EQ(hipFileDriverInvalidProps, 5002);
    ASSERT_EQ(hipFileDriverUnsupportedLimit, 5003);
    ASSERT_EQ(hipFileDriverVersionMismatch, 5004);
    ASSERT_EQ(hipFileDriverVersionReadError, 5005);
    ASSERT_EQ(hipFileDriverClosing, 5006);
    ASSERT_EQ(hipFilePlatformNotSupported, 5007);
    ASSERT_EQ(hipFileIONotSupported, 5008);
    ASSERT_EQ(hipFileDeviceNotSupported, 5009);
    ASSERT_EQ(hipFileDriverError, 5010);
    ASSERT_EQ(hipFileHipDriverError, 5011);
    ASSERT_EQ(hipFileHipPointerInvalid, 5012);
    ASSERT_EQ(hipFileHipMemoryTypeInvalid, 5013);
    ASSERT_EQ(hipFileHipPointerRangeError, 5014);
    ASSERT_EQ(hipFileHipContextMismatch, 5015);
    ASSERT_EQ(hipFileInvalidMappingSize, 5016);
    ASSERT_EQ(hipFileInvalidMappingRange, 5017);
    ASSERT_EQ(hipFileInvalidFileType, 5018);
    ASSERT_EQ(hipFileInvalidFileOpenFlag, 5019);
    ASSERT_EQ(hipFileDIONotSet, 5020);
    ASSERT_EQ(hipFileInvalidValue, 5022);
    ASSERT_EQ(hipFileMemoryAlreadyRegistered, 5023);
    ASSERT_EQ(hipFileMemoryNotRegistered, 5024);
    ASSERT_EQ(hipFilePermissionDenied, 5025);
    ASSERT_EQ(hipFileDriverAlreadyOpen, 5026);
    ASSERT_EQ(hipFileHandleNotRegistered, 5027);
    ASSERT_EQ(hipFileHandleAlreadyRegistered, 5028);
    ASSERT_EQ(hipFileDeviceNotFound, 5029);
    ASSERT_EQ(hipFileInternalError, 5030);
    ASSERT_EQ(hipFileGetNewFDFailed, 5031);
    ASSERT_EQ(hipFileDriverSetupError, 5033);
    ASSERT_EQ(hipFileIODisabled, 5034);
    ASSERT_EQ(hipFileBatchSubmitFailed, 5035);
    ASSERT_EQ(hipFileGPUMemoryPinningFailed, 5036);
    ASSERT_EQ(hipFileBatchFull, 5037);
    ASSERT_EQ(hipFileAsyncNotSupported, 5038);
    ASSERT_EQ(hipFileIOMaxError, 5039);
}

Test(constants, property_flags_keep_their_bit_positions)
{
    SAME_TYPE(enum hipFileDriverStatusFlags, hipFileDriverStatusFlags_t);
    ASSERT_EQ(hipFileLustreSupported, 0);
    ASSERT_EQ(hipFileWekaFSSupported, 1);
    ASSERT_EQ(hipFileNFSSupported, 2);
    ASSERT_EQ(hipFileGPFSSupported, 3);
    ASSERT_EQ(hipFileNVMeSupported, 4);
    ASSERT_EQ(hipFileNVMeoFSupported, 5);
    ASSERT_EQ(hipFileSCSISupported, 6);
    ASSERT_EQ(hipFileScaleFluxCSDSupported, 7);
    ASSERT_EQ(hipFileNVMeshSupported, 8);
    ASSERT_EQ(hipFileBeeGFSSupported, 9);
    ASSERT_EQ(hipFileBEEGFSSupported, 9);
    ASSERT_EQ(hipFileNVMeP2PSupported, 11);
    ASSERT_EQ(hipFileScatefsSupported, 12);

    SAME_TYPE(enum hipFileDriverControlFlags, hipFileDriverControlFlags_t);
    ASSERT_EQ(hipFileUsePollMode, 0);
    ASSERT_EQ(hipFileAllowCompatMode, 1);

    SAME_TYPE(enum hipFileFeatureFlags, hipFileFeatureFlags_t);
    ASSERT_EQ(hipFileDynRoutingSupported, 0);
    ASSERT_EQ(hipFileBatchIOSupported, 1);
    ASSERT_EQ(hipFileStreamsSupported, 2);
    ASSERT_EQ(hipFileParallelIOSupported, 3);
}

Test(constants, handle_and_batch_enums_keep_their_values)
{
    SAME_TYPE(enum hipFileFileHandleType, hipFileFileHandleType_t);
    ASSERT_EQ(hipFileHandleTypeOpaqueFD, 1);
    ASSERT_EQ(hipFileHandleTypeOpaqueWin32, 2);
    ASSERT_EQ(hipFileHandleTypeUserspaceFS, 3);

    SAME_TYPE(enum hipFileOpcode, hipFileOpcode_t);
    ASSERT_EQ(hipFileBatchRead, 0);
    ASSERT_EQ(hipFileBatchWrite, 1);

    SAME_TYPE(enum hipFileBatchMode, hipFileBatchMode_t);
    ASSERT_EQ(hipFileBatch, 1);

    SAME_TYPE(enum hipFileStatus, hipFileStatus_t);
    ASSERT_EQ(hipFileWaiting, 1);
    ASSERT_EQ(hipFilePending, 2);
    ASSERT_EQ(hipFileInvalid, 4);
    ASSERT_EQ(hipFileCanceled, 8);
    ASSERT_EQ(hipFileComplete, 16);
    ASSERT_EQ(hipFileTimeout, 32);
    ASSERT_EQ(hipFileFailed, 64);
}

Test(constants, parameters_keep_their_numbers)
{
    SAME_TYPE(enum hipFileSizeTConfigParameter_t, hipFileSizeTConfigParameter_t);
    ASSERT_EQ(hipFileParamProfileStats, 0);
    ASSERT_EQ(hipFileParamExecutionMaxIOQueueDepth, 1);
    ASSERT_EQ(hipFileParamExecutionMaxIOThreads, 2);
    ASSERT_EQ(hipFileParamExecutionMinIOThresholdSizeKB, 3);
    ASSERT_EQ(hipFileParamExecutionMaxRequestParallelism, 4);
    ASSERT_EQ(hipFileParamPropertiesMaxDirectIOSizeKB, 5);
    ASSERT_EQ(hipFileParamPropertiesMaxDeviceCacheSizeKB, 6);
    ASSERT_EQ(hipFileParamPropertiesPerBufferCacheSizeKB, 7);
    ASSERT_EQ(hipFileParamPropertiesMaxDevicePinnedMemSizeKB, 8);
    ASSERT_EQ(hipFileParamPropertiesIOBatchsize, 9);
    ASSERT_EQ(hipFileParamPollthresholdSizeKB, 10);
    ASSERT_EQ(hipFileParamPropertiesBatchIOTimeoutMs, 11);

    SAME_TYPE(enum hipFileBoolConfigParameter_t, hipFileBoolConfigParameter_t);
    ASSERT_EQ(hipFileParamPropertiesUsePollMode, 0);
    ASSERT_EQ(hipFileParamPropertiesAllowCompatMode, 1);
    ASSERT_EQ(hipFileParamForceCompatMode, 2);
    ASSERT_EQ(hipFileParamFsMiscApiCheckAggressive, 3);
    ASSERT_EQ(hipFileParamExecutionParallelIO, 4);
    ASSERT_EQ(hipFileParamProfileNvtx, 5);
    ASSERT_EQ(hipFileParamPropertiesAllowSystemMemory, 6);
    ASSERT_EQ(hipFileParamUsePcip2pdma, 7);
    ASSERT_EQ(hipFileParamPreferIOUring, 8);
    ASSERT_EQ(hipFileParamForceOdirectMode, 9);
    ASSERT_EQ(hipFileParamSkipTopologyDetection, 10);
    ASSERT_EQ(hipFileParamStreamMemopsBypass, 11);

    SAME_TYPE(enum hipFileStringConfigParameter_t, hipFileStringConfigParameter_t);
    ASSERT_EQ(hipFileParamLoggingLevel, 0);
    ASSERT_EQ(hipFileParamEnvLogfilePath, 1);
    ASSERT_EQ(hipFileParamLogDir, 2);
}

Test(constants, macros_keep_their_values)
{
    ASSERT_EQ(HIPFILE_BASE_ERR, 5000);
    ASSERT_EQ(HIPFILE_STREAM_FIXED_BUF_OFFSET, 1);
    ASSERT_EQ(HIPFILE_STREAM_FIXED_FILE_OFFSET, 2);
    ASSERT_EQ(HIPFILE_STREAM_FIXED_FILE_SIZE, 4);
    ASSERT_EQ(HIPFILE_STREAM_PAGE_ALIGNED_INPUTS, 8);
    ASSERT_EQ(HIPFILE_STREAM_FLAGS_MASK, 15);
    ASSERT_EQ(HIPFILE_RDMA_REGISTER, 1);
    ASSERT_EQ(HIPFILE_RDMA_RELAXED_ORDERING, 2);
    ASSERT_EQ(HIPFILE_MAX_GPUS, 16);
    ASSERT_EQ(HIPFILE_GPU_UUID_LEN, 16);
    ASSERT_EQ(HIPFILE_EXT_READ_AHEAD, 1);
    ASSERT_EQ(HIPFILE_EXT_MAX_STAGING_POOLS, 8);
}

Test(constants, handles_are_plain_pointers_and_offsets_are_off_t)
{
    SAME_TYPE(hipFileHandle_t, void *);
    SAME_TYPE(hipFileBatchHandle_t, void *);
    SAME_TYPE(hoff_t, off_t);
}

Test(constants, the_library_and_the_header_report_api_level_0_7_0)
{
    unsigned major = 9;
    unsigned minor = 9;
    unsigned patch = 9;
    ASSERT_OK(hipFileGetVersion(&major, NULL, NULL));
    ASSERT_OK(hipFileGetVersion(NULL, &minor, &patch));
    ASSERT_EQ(major * 10000 + minor * 100 + patch, 700);
    ASSERT_EQ(HIPFILE_VERSION_MAJOR, major);
    ASSERT_EQ(HIPFILE_VERSION_MINOR, minor);
    ASSERT_EQ(HIPFILE_VERSION_PATCH, patch);
}

Test(constants, cufile_1_17s_later_names_have_its_values)
{
    ASSERT_EQ(hipFileInternalBatchSetupError, 5039);
    ASSERT_EQ(hipFileInternalBatchSubmitError, 5040);
    ASSERT_EQ(hipFileInternalBatchGetStatusError, 5041);
    ASSERT_EQ(hipFileInternalBatchCancelError, 5042);
    ASSERT_EQ(hipFileNoMemError, 5043);
    ASSERT_EQ(hipFileIOError, 5044);
    ASSERT_EQ(hipFileInternalBufRegisterError, 5045);
    ASSERT_EQ(hipFileHashOprError, 5046);
    ASSERT_EQ(hipFileInvalidContextError, 5047);
    ASSERT_EQ(hipFileInternalDriverError, 5048);
    ASSERT_EQ(hipFileBatchNoCompatError, 5049);
    ASSERT_EQ(hipFileVirtioFSSupported, 13);
    ASSERT_EQ(hipFileMaxTargetTypes, 14);
    ASSERT_EQ(hipFilePosixIOMode, 2);
    ASSERT_EQ(hipFileFallbackIOMode, 4);
    ASSERT_EQ(hipFileP2PSupported, 4);
    ASSERT_EQ(hipFileParamPosixPoolSlabSizeKB, 0);
    ASSERT_EQ(hipFileParamPosixPoolSlabCount, 1);
    ASSERT_EQ(hipFileParamGpuBounceBufferSlabSizeKB, 2);
    ASSERT_EQ(hipFileParamGpuBounceBufferSlabCount, 3);
}

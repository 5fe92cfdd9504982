/* The hipFile API, level 0.7: file I/O on device memory, synchronous, in batches, or in the order
 * of a HIP stream. Every function may be called from any thread. */

#ifndef HIPFILE_H
#define HIPFILE_H

#include <hipfile_hip.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <time.h>

#define HIPFILE_VERSION_MAJOR 0
#define HIPFILE_VERSION_MINOR 7
#define HIPFILE_VERSION_PATCH 0

#define HIPFILE_API __attribute__((visibility("default")))

#if (defined(__cplusplus) && __cplusplus >= 201703L) ||                                            \
    (defined(__STDC_VERSION__) && __STDC_VERSION__ > 201710L)
#define HIPFILE_NODISCARD [[nodiscard]]
#else
#define HIPFILE_NODISCARD
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Strict C99 hides it. */
struct timespec;

typedef off_t hoff_t;
typedef void *hipFileHandle_t;
typedef void *hipFileBatchHandle_t;

/* ---- Errors ---- */

#define HIPFILE_BASE_ERR 5000

typedef enum hipFileOpError {
    hipFileSuccess = 0,
    hipFileDriverNotInitialized = HIPFILE_BASE_ERR + 1,
    hipFileDriverInvalidProps = HIPFILE_BASE_ERR + 2,
    hipFileDriverUnsupportedLimit = HIPFILE_BASE_ERR + 3,
    hipFileDriverVersionMismatch = HIPFILE_BASE_ERR + 4,
    hipFileDriverVersionReadError = HIPFILE_BASE_ERR + 5,
    hipFileDriverClosing = HIPFILE_BASE_ERR + 6,
    hipFilePlatformNotSupported = HIPFILE_BASE_ERR + 7,
    hipFileIONotSupported = HIPFILE_BASE_ERR + 8,
    hipFileDeviceNotSupported = HIPFILE_BASE_ERR + 9,
    hipFileDriverError = HIPFILE_BASE_ERR + 10,
    hipFileHipDriverError = HIPFILE_BASE_ERR + 11,
    hipFileHipPointerInvalid = HIPFILE_BASE_ERR + 12,
    hipFileHipMemoryTypeInvalid = HIPFILE_BASE_ERR + 13,
    hipFileHipPointerRangeError = HIPFILE_BASE_ERR + 14,
    hipFileHipContextMismatch = HIPFILE_BASE_ERR + 15,
    hipFileInvalidMappingSize = HIPFILE_BASE_ERR + 16,
    hipFileInvalidMappingRange = HIPFILE_BASE_ERR + 17,
    hipFileInvalidFileType = HIPFILE_BASE_ERR + 18,
    hipFileInvalidFileOpenFlag = HIPFILE_BASE_ERR + 19,
    hipFileDIONotSet = HIPFILE_BASE_ERR + 20,
    hipFileInvalidValue = HIPFILE_BASE_ERR + 22,
    hipFileMemoryAlreadyRegistered = HIPFILE_BASE_ERR + 23,
    hipFileMemoryNotRegistered = HIPFILE_BASE_ERR + 24,
    hipFilePermissionDenied = HIPFILE_BASE_ERR + 25,
    hipFileDriverAlreadyOpen = HIPFILE_BASE_ERR + 26,
    hipFileHandleNotRegistered = HIPFILE_BASE_ERR + 27,
    hipFileHandleAlreadyRegistered = HIPFILE_BASE_ERR + 28,
    hipFileDeviceNotFound = HIPFILE_BASE_ERR + 29,
    hipFileInternalError = HIPFILE_BASE_ERR + 30,
    hipFileGetNewFDFailed = HIPFILE_BASE_ERR + 31,
    hipFileDriverSetupError = HIPFILE_BASE_ERR + 33,
    hipFileIODisabled = HIPFILE_BASE_ERR + 34,
    hipFileBatchSubmitFailed = HIPFILE_BASE_ERR + 35,
    hipFileGPUMemoryPinningFailed = HIPFILE_BASE_ERR + 36,
    hipFileBatchFull = HIPFILE_BASE_ERR + 37,
    hipFileAsyncNotSupported = HIPFILE_BASE_ERR + 38,
    hipFileIOMaxError = HIPFILE_BASE_ERR + 39,

    /* cuFile's later codes, for programs that name them. No call returns one. */
    hipFileInternalBatchSetupError = HIPFILE_BASE_ERR + 39,
    hipFileInternalBatchSubmitError = HIPFILE_BASE_ERR + 40,
    hipFileInternalBatchGetStatusError = HIPFILE_BASE_ERR + 41,
    hipFileInternalBatchCancelError = HIPFILE_BASE_ERR + 42,
    hipFileNoMemError = HIPFILE_BASE_ERR + 43,
    hipFileIOError = HIPFILE_BASE_ERR + 44,
    hipFileInternalBufRegisterError = HIPFILE_BASE_ERR + 45,
    hipFileHashOprError = HIPFILE_BASE_ERR + 46,
    hipFileInvalidContextError = HIPFILE_BASE_ERR + 47,
    hipFileInternalDriverError = HIPFILE_BASE_ERR + 48,
    hipFileBatchNoCompatError = HIPFILE_BASE_ERR + 49
} hipFileOpError_t;

typedef struct HIPFILE_NODISCARD hipFileError {
    hipFileOpError_t err;
    hipError_t hip_drv_err; /* Set when `err` is hipFileHipDriverError. */
} hipFileError_t;

/* These two take a code of either sign, such as a transfer's result. */
#define IS_HIPFILE_ERR(code) (llabs((long long)(code)) > HIPFILE_BASE_ERR)
#define HIPFILE_ERRSTR(code) hipFileGetOpErrorString((hipFileOpError_t)llabs((long long)(code)))
/* These two take a hipFileError_t. */
#define IS_HIP_DRV_ERR(error) ((error).err == hipFileHipDriverError)
#define HIP_DRV_ERR(error) ((error).hip_drv_err)

HIPFILE_API const char *hipFileGetOpErrorString(hipFileOpError_t status);
/* The older name of the same function. */
HIPFILE_API const char *hipFileOpStatusError(hipFileOpError_t status);

/* Any of the pointers may be NULL. */
HIPFILE_API hipFileError_t hipFileGetVersion(unsigned *major, unsigned *minor, unsigned *patch);

/* ---- The driver ---- */

/* The values of these three enums are bit positions. */
typedef enum hipFileDriverStatusFlags {
    hipFileLustreSupported = 0,
    hipFileWekaFSSupported = 1,
    hipFileNFSSupported = 2,
    hipFileGPFSSupported = 3,
    hipFileNVMeSupported = 4,
    hipFileNVMeoFSupported = 5,
    hipFileSCSISupported = 6,
    hipFileScaleFluxCSDSupported = 7,
    hipFileNVMeshSupported = 8,
    hipFileBeeGFSSupported = 9,
    hipFileBEEGFSSupported = 9,
    hipFileNVMeP2PSupported = 11,
    hipFileScatefsSupported = 12,
    hipFileVirtioFSSupported = 13,
    hipFileMaxTargetTypes
} hipFileDriverStatusFlags_t;

typedef enum hipFileDriverControlFlags {
    hipFileUsePollMode = 0,
    hipFileAllowCompatMode = 1,
    hipFilePosixIOMode = 2,
    hipFileFallbackIOMode = 4
} hipFileDriverControlFlags_t;

typedef enum hipFileFeatureFlags {
    hipFileDynRoutingSupported = 0,
    hipFileBatchIOSupported = 1,
    hipFileStreamsSupported = 2,
    hipFileParallelIOSupported = 3,
    hipFileP2PSupported = 4
} hipFileFeatureFlags_t;

/* Sizes are in KiB. */
typedef struct hipFileDriverProps {
    struct {
        unsigned major_version;
        unsigned minor_version;
        uint64_t poll_thresh_size;
        uint64_t max_direct_io_size;
        unsigned driver_status_flags;
        unsigned driver_control_flags;
    } nvfs;
    unsigned feature_flags;
    uint64_t max_device_cache_size;
    uint64_t per_buffer_cache_size;
    uint64_t max_device_pinned_mem_size;
    unsigned max_batch_io_count;
    unsigned max_batch_io_timeout_msecs;
} hipFileDriverProps_t;

/* Open adds one to the use count and Close takes one. Registering a file or buffer, or stream I/O,
 * opens a closed driver. The last Close finishes or cancels all I/O and drops every handle. */
HIPFILE_API hipFileError_t hipFileDriverOpen(void);
HIPFILE_API hipFileError_t hipFileDriverClose(void);
HIPFILE_API int64_t hipFileUseCount(void);

/* These work whether the driver is open or closed. */
HIPFILE_API hipFileError_t hipFileDriverGetProperties(hipFileDriverProps_t *props);
HIPFILE_API hipFileError_t hipFileDriverSetPollMode(bool poll, size_t threshold_kib);
HIPFILE_API hipFileError_t hipFileDriverSetMaxDirectIOSize(size_t kib);
HIPFILE_API hipFileError_t hipFileDriverSetMaxCacheSize(size_t kib);
HIPFILE_API hipFileError_t hipFileDriverSetMaxPinnedMemSize(size_t kib);

/* ---- Files and buffers ---- */

#define HIPFILE_RDMA_REGISTER 1
#define HIPFILE_RDMA_RELAXED_ORDERING 2

typedef struct hipFileRDMAInfo {
    int version;
    int desc_len;
    const char *desc_str;
} hipFileRDMAInfo_t;

/* A file system in user space. `read` and `write` get host memory, may run on several threads at
 * once, and answer as pread and pwrite do. The other three are never called. */
typedef struct hipFileFSOps {
    const char *(*fs_type)(void *handle);
    int (*getRDMADeviceList)(void *handle, struct sockaddr **addresses);
    int (*getRDMADevicePriority)(void *handle, char *buffer, size_t size, hoff_t offset,
                                 struct sockaddr *address);
    ssize_t (*read)(void *handle, char *buffer, size_t size, hoff_t offset,
                    hipFileRDMAInfo_t *rdma);
    ssize_t (*write)(void *handle, const char *buffer, size_t size, hoff_t offset,
                     hipFileRDMAInfo_t *rdma);
} hipFileFSOps_t;

typedef enum hipFileFileHandleType {
    hipFileHandleTypeOpaqueFD = 1,
    hipFileHandleTypeOpaqueWin32 = 2,
    hipFileHandleTypeUserspaceFS = 3
} hipFileFileHandleType_t;

typedef struct hipFileDescr {
    hipFileFileHandleType_t type;
    union {
        int fd;
        void *hFile;
    } handle;
    const hipFileFSOps_t *fs_ops; /* Read only for hipFileHandleTypeUserspaceFS. */
} hipFileDescr_t;

/* Takes a regular file or block device, opened with or without O_DIRECT but not with O_APPEND. */
HIPFILE_API hipFileError_t hipFileHandleRegister(hipFileHandle_t *fh, hipFileDescr_t *descr);
/* Returns at once. I/O in flight still completes, even if the descriptor is then closed. */
HIPFILE_API void hipFileHandleDeregister(hipFileHandle_t fh);

/* Optional. It saves asking HIP about `base` on each transfer, and bounds transfers to `length`. */
HIPFILE_API hipFileError_t hipFileBufRegister(const void *base, size_t length, int flags);
HIPFILE_API hipFileError_t hipFileBufDeregister(const void *base);

/* ---- Synchronous I/O ---- */

/* Any size, offset, address and kind of memory. The result is the byte count, short only at the
 * end of the file; or -1 with errno; or a negated hipFileOpError_t. */
HIPFILE_API ssize_t hipFileRead(hipFileHandle_t fh, void *base, size_t size, hoff_t file_offset,
                                hoff_t buffer_offset);
HIPFILE_API ssize_t hipFileWrite(hipFileHandle_t fh, const void *base, size_t size,
                                 hoff_t file_offset, hoff_t buffer_offset);

/* ---- Batches ---- */

typedef enum hipFileOpcode {
    hipFileBatchRead = 0,
    hipFileBatchWrite = 1
} hipFileOpcode_t;

typedef enum hipFileBatchMode {
    hipFileBatch = 1
} hipFileBatchMode_t;

typedef enum hipFileStatus {
    hipFileWaiting = 1,
    hipFilePending = 2,
    hipFileInvalid = 4,
    hipFileCanceled = 8,
    hipFileComplete = 16,
    hipFileTimeout = 32,
    hipFileFailed = 64
} hipFileStatus_t;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the layout is given. */
typedef struct hipFileIOParams {
    hipFileBatchMode_t mode;
    union {
        struct {
            void *devPtr_base;
            int64_t file_offset;
            int64_t devPtr_offset;
            size_t size;
        } batch;
    } u;
    hipFileHandle_t fh;
    hipFileOpcode_t opcode;
    void *cookie;
} hipFileIOParams_t;

typedef struct hipFileIOEvents {
    void *cookie;
    hipFileStatus_t status;
    size_t ret; /* The byte count; with hipFileFailed, a negated errno or hipFileOpError_t. */
} hipFileIOEvents_t;

/* `max_nr`, from 1 to 65,536, bounds the requests that are submitted and not yet reported. */
HIPFILE_API hipFileError_t hipFileBatchIOSetUp(hipFileBatchHandle_t *batch, unsigned max_nr);
/* Copies `params`, and takes every request or none. */
HIPFILE_API hipFileError_t hipFileBatchIOSubmit(hipFileBatchHandle_t batch, unsigned nr,
                                                hipFileIOParams_t *params, unsigned flags);
/* `*nr` is the room in `events` going in, and their number coming out. Waits for `min_nr` events,
 * or all that are outstanding, or the relative `timeout`, which is no error. NULL has no limit. */
HIPFILE_API hipFileError_t hipFileBatchIOGetStatus(hipFileBatchHandle_t batch, unsigned min_nr,
                                                   unsigned *nr, hipFileIOEvents_t *events,
                                                   struct timespec *timeout);
/* Each request still gives one event: hipFileCanceled, or its real result. */
HIPFILE_API hipFileError_t hipFileBatchIOCancel(hipFileBatchHandle_t batch);
/* Cancels, and returns once no buffer of the batch will be touched again. */
HIPFILE_API void hipFileBatchIODestroy(hipFileBatchHandle_t batch);

/* ---- Streams ---- */

#define HIPFILE_STREAM_FIXED_BUF_OFFSET 1
#define HIPFILE_STREAM_FIXED_FILE_OFFSET 2
#define HIPFILE_STREAM_FIXED_FILE_SIZE 4
#define HIPFILE_STREAM_PAGE_ALIGNED_INPUTS 8
#define HIPFILE_STREAM_FLAGS_MASK 0xf

/* The size and offsets are read at the operation's turn, so they must live until then, unless the
 * stream was registered with the matching FIXED flag. The size at the call is the most that may be
 * asked later. Once the stream has passed, `*result` is the byte count, or a negated errno or
 * hipFileOpError_t. On the null and the per-thread stream, the call returns only then. */
HIPFILE_API hipFileError_t hipFileReadAsync(hipFileHandle_t fh, void *base, size_t *size,
                                            hoff_t *file_offset, hoff_t *buffer_offset,
                                            ssize_t *result, hipStream_t stream);
HIPFILE_API hipFileError_t hipFileWriteAsync(hipFileHandle_t fh, void *base, size_t *size,
                                             hoff_t *file_offset, hoff_t *buffer_offset,
                                             ssize_t *result, hipStream_t stream);

/* Optional. Deregistering waits for the stream. For the null and the per-thread stream, both do
 * nothing. */
HIPFILE_API hipFileError_t hipFileStreamRegister(hipStream_t stream, unsigned flags);
HIPFILE_API hipFileError_t hipFileStreamDeregister(hipStream_t stream);

/* ---- Parameters ---- */

typedef enum hipFileSizeTConfigParameter_t {
    hipFileParamProfileStats = 0,
    hipFileParamExecutionMaxIOQueueDepth,
    hipFileParamExecutionMaxIOThreads,
    hipFileParamExecutionMinIOThresholdSizeKB,
    hipFileParamExecutionMaxRequestParallelism,
    hipFileParamPropertiesMaxDirectIOSizeKB,
    hipFileParamPropertiesMaxDeviceCacheSizeKB,
    hipFileParamPropertiesPerBufferCacheSizeKB,
    hipFileParamPropertiesMaxDevicePinnedMemSizeKB,
    hipFileParamPropertiesIOBatchsize,
    hipFileParamPollthresholdSizeKB,
    hipFileParamPropertiesBatchIOTimeoutMs
} hipFileSizeTConfigParameter_t;

typedef enum hipFileBoolConfigParameter_t {
    hipFileParamPropertiesUsePollMode = 0,
    hipFileParamPropertiesAllowCompatMode,
    hipFileParamForceCompatMode,
    hipFileParamFsMiscApiCheckAggressive,
    hipFileParamExecutionParallelIO,
    hipFileParamProfileNvtx,
    hipFileParamPropertiesAllowSystemMemory,
    hipFileParamUsePcip2pdma,
    hipFileParamPreferIOUring,
    hipFileParamForceOdirectMode,
    hipFileParamSkipTopologyDetection,
    hipFileParamStreamMemopsBypass
} hipFileBoolConfigParameter_t;

typedef enum hipFileStringConfigParameter_t {
    hipFileParamLoggingLevel = 0,
    hipFileParamEnvLogfilePath,
    hipFileParamLogDir
} hipFileStringConfigParameter_t;

/* While the driver is open these give the value in use; while it is closed, the value that was
 * set, or 0, false or "". */
HIPFILE_API hipFileError_t hipFileGetParameterSizeT(hipFileSizeTConfigParameter_t param,
                                                    size_t *value);
HIPFILE_API hipFileError_t hipFileGetParameterBool(hipFileBoolConfigParameter_t param, bool *value);
HIPFILE_API hipFileError_t hipFileGetParameterString(hipFileStringConfigParameter_t param,
                                                     char *value, int len);

/* These need a closed driver. The value applies from the next Open to the last Close. */
HIPFILE_API hipFileError_t hipFileSetParameterSizeT(hipFileSizeTConfigParameter_t param,
                                                    size_t value);
HIPFILE_API hipFileError_t hipFileSetParameterBool(hipFileBoolConfigParameter_t param, bool value);
HIPFILE_API hipFileError_t hipFileSetParameterString(hipFileStringConfigParameter_t param,
                                                     const char *value);

/* ---- Statistics ---- */

#define HIPFILE_MAX_GPUS 16
#define HIPFILE_GPU_UUID_LEN 16

typedef struct hipFileOpCounter {
    uint64_t ok;
    uint64_t err;
} hipFileOpCounter_t;

typedef struct hipFileStatsLevel1 {
    hipFileOpCounter_t read_ops;
    hipFileOpCounter_t write_ops;
    hipFileOpCounter_t hdl_register_ops;
    hipFileOpCounter_t hdl_deregister_ops;
    hipFileOpCounter_t buf_register_ops;
    hipFileOpCounter_t buf_deregister_ops;

    uint64_t read_bytes;
    uint64_t write_bytes;
    uint64_t read_bw_bytes_per_sec;
    uint64_t write_bw_bytes_per_sec;
    uint64_t read_lat_avg_us;
    uint64_t write_lat_avg_us;
    uint64_t read_ops_per_sec;
    uint64_t write_ops_per_sec;
    uint64_t read_lat_sum_us;
    uint64_t write_lat_sum_us;

    hipFileOpCounter_t batch_submit_ops;
    hipFileOpCounter_t batch_complete_ops;
    hipFileOpCounter_t batch_setup_ops;
    hipFileOpCounter_t batch_cancel_ops;
    hipFileOpCounter_t batch_destroy_ops;
    hipFileOpCounter_t batch_enqueued_ops;
    hipFileOpCounter_t batch_posix_enqueued_ops;
    hipFileOpCounter_t batch_processed_ops;
    hipFileOpCounter_t batch_posix_processed_ops;
    hipFileOpCounter_t batch_nvfs_submit_ops;
    hipFileOpCounter_t batch_p2p_submit_ops;
    hipFileOpCounter_t batch_aio_submit_ops;
    hipFileOpCounter_t batch_iouring_submit_ops;
    hipFileOpCounter_t batch_mixed_io_submit_ops;
    hipFileOpCounter_t batch_total_submit_ops;

    uint64_t batch_read_bytes;
    uint64_t batch_write_bytes;
    uint64_t batch_read_bw_bytes;
    uint64_t batch_write_bw_bytes;
    uint64_t batch_submit_lat_avg_us;
    uint64_t batch_completion_lat_avg_us;
    uint64_t batch_submit_ops_per_sec;
    uint64_t batch_complete_ops_per_sec;
    uint64_t batch_submit_lat_sum_us;
    uint64_t batch_completion_lat_sum_us;
    uint64_t last_batch_read_bytes;
    uint64_t last_batch_write_bytes;
} hipFileStatsLevel1_t;

typedef struct hipFileStatsLevel2 {
    hipFileStatsLevel1_t basic;
    uint64_t read_size_kb_hist[32];
    uint64_t write_size_kb_hist[32];
} hipFileStatsLevel2_t;

/* `nvfs` counts the peer-to-peer path, `posix` the staged path, and `mmap` buffer registrations. */
typedef struct hipFilePerGpuStats {
    char uuid[HIPFILE_GPU_UUID_LEN];
    uint64_t read_bytes;
    uint64_t read_bw_bytes_per_sec;
    uint64_t read_utilization;
    uint64_t read_duration_us;
    uint64_t n_total_reads;
    uint64_t n_p2p_reads;
    uint64_t n_nvfs_reads;
    uint64_t n_posix_reads;
    uint64_t n_unaligned_reads;
    uint64_t n_dr_reads;
    uint64_t n_sparse_regions;
    uint64_t n_inline_regions;
    uint64_t n_reads_err;
    uint64_t write_bytes;
    uint64_t write_bw_bytes_per_sec;
    uint64_t write_utilization;
    uint64_t write_duration_us;
    uint64_t n_total_writes;
    uint64_t n_p2p_writes;
    uint64_t n_nvfs_writes;
    uint64_t n_posix_writes;
    uint64_t n_unaligned_writes;
    uint64_t n_dr_writes;
    uint64_t n_writes_err;
    uint64_t n_mmap;
    uint64_t n_mmap_ok;
    uint64_t n_mmap_err;
    uint64_t n_mmap_free;
    uint64_t reg_bytes;
} hipFilePerGpuStats_t;

typedef struct hipFileStatsLevel3 {
    hipFileStatsLevel2_t detailed;
    uint32_t num_gpus;                                    /* How many devices did I/O. */
    hipFilePerGpuStats_t per_gpu_stats[HIPFILE_MAX_GPUS]; /* By device number. */
} hipFileStatsLevel3_t;

HIPFILE_API hipFileError_t hipFileGetStatsL1(hipFileStatsLevel1_t *stats);
HIPFILE_API hipFileError_t hipFileGetStatsL2(hipFileStatsLevel2_t *stats);
HIPFILE_API hipFileError_t hipFileGetStatsL3(hipFileStatsLevel3_t *stats);

#ifdef __cplusplus
}
#endif

#endif

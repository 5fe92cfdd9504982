/* What Sluice offers beyond hipFile: the cuFile calls that hipFile lacks, and its own. */

#ifndef HIPFILE_EXT_H
#define HIPFILE_EXT_H

#include <hipfile.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Counterparts of cuFile calls ---- */

typedef struct hipFileIOVec {
    void *base; /* In memory of any kind. */
    size_t len;
} hipFileIOVec_t;

#define HIPFILE_EXT_MAX_PARTS 1048576

/* hipFileRead and hipFileWrite for one range of the file, whose bytes lie in the parts of `iov` in
 * order. `flags` must be 0. */
HIPFILE_API ssize_t hipFileReadv(hipFileHandle_t fh, const hipFileIOVec_t *iov, size_t iovcnt,
                                 hoff_t file_offset, unsigned flags);
HIPFILE_API ssize_t hipFileWritev(hipFileHandle_t fh, const hipFileIOVec_t *iov, size_t iovcnt,
                                  hoff_t file_offset, unsigned flags);

/* The range that hipFileSetParameterSizeT accepts for `param`. */
HIPFILE_API hipFileError_t hipFileGetParameterMinMaxValue(hipFileSizeTConfigParameter_t param,
                                                          size_t *min_value, size_t *max_value);

/* 0 collects nothing, 1 the counters, 2 adds size histograms, 3 adds figures per device. These
 * work whether the driver is open or closed. */
HIPFILE_API hipFileError_t hipFileSetStatsLevel(int level);
HIPFILE_API hipFileError_t hipFileGetStatsLevel(int *level);
HIPFILE_API hipFileError_t hipFileStatsStart(void);
HIPFILE_API hipFileError_t hipFileStatsStop(void);
HIPFILE_API hipFileError_t hipFileStatsReset(void);

#define HIPFILE_EXT_MAX_STAGING_POOLS 8

/* The arrays of the four calls below. As in cuFile, no call takes one of these names. */
typedef enum hipFileArrayConfigParameter_t {
    hipFileParamPosixPoolSlabSizeKB = 0,
    hipFileParamPosixPoolSlabCount,
    hipFileParamGpuBounceBufferSlabSizeKB,
    hipFileParamGpuBounceBufferSlabCount
} hipFileArrayConfigParameter_t;

/* The staging pools: buffer sizes in KiB (ascending multiples of 4) and the number of buffers of
 * each. Setting them needs a closed driver and replaces the staging budget with their total.
 * Getting them needs room for every pool, and zeroes the entries left over. */
HIPFILE_API hipFileError_t hipFileSetParameterPosixPoolSlabArray(const size_t *size_values,
                                                                 const size_t *count_values,
                                                                 int len);
HIPFILE_API hipFileError_t hipFileGetParameterPosixPoolSlabArray(size_t *size_values,
                                                                 size_t *count_values, int len);

/* Sluice bounces through host memory and never through the GPU's, so these are the same pools. */
HIPFILE_API hipFileError_t hipFileSetParameterGpuBounceBufferSlabArray(const size_t *size_values,
                                                                       const size_t *count_values,
                                                                       int len);
HIPFILE_API hipFileError_t hipFileGetParameterGpuBounceBufferSlabArray(size_t *size_values,
                                                                       size_t *count_values,
                                                                       int len);

/* The ways in which storage can reach a GPU without host memory, as bit positions. */
typedef enum hipFileP2PFlags {
    hipFileP2PDMA = 0,
    hipFileNVFS = 1,
    hipFileDMABuf = 2,
    hipFileC2C = 3,
    hipFileNvidiaPeerMem = 4,
    hipFileP2PFlagsMask = 31 /* Makes every set of bits a value of the type, in C++ too. */
} hipFileP2PFlags_t;

#define HIPFILE_P2P_FLAG_PCI_P2PDMA ((hipFileP2PFlags_t)(1 << hipFileP2PDMA))
#define HIPFILE_P2P_FLAG_NVFS ((hipFileP2PFlags_t)(1 << hipFileNVFS))
#define HIPFILE_P2P_FLAG_DMABUF ((hipFileP2PFlags_t)(1 << hipFileDMABuf))
#define HIPFILE_P2P_FLAG_C2C ((hipFileP2PFlags_t)(1 << hipFileC2C))

/* For NVMe, HIPFILE_P2P_FLAG_PCI_P2PDMA is the peer-to-peer path: setting 0 switches it off, and
 * setting the flag switches it on. Any other flag, or a path that the runtime lacks, is
 * hipFilePlatformNotSupported. Both need an open driver. */
HIPFILE_API hipFileError_t hipFileDriverSetP2PFlags(hipFileDriverStatusFlags_t status_flag,
                                                    hipFileP2PFlags_t p2p_flags);
HIPFILE_API hipFileError_t hipFileDriverGetP2PFlags(hipFileDriverStatusFlags_t status_flag,
                                                    hipFileP2PFlags_t *p2p_flags);

/* The size of the device's largest PCI memory window. Needs an open driver. */
HIPFILE_API hipFileError_t hipFileGetBARSizeInKB(int gpu_index, size_t *bar_size);

/* Writes the NUMA nodes, the PCI tree, the GPUs, and each drive's distance to them, as JSON. */
HIPFILE_API hipFileError_t hipFileExportPCIeTopology(const char *filename);

/* ---- Errors ---- */

/* The calling thread's last failure as a sentence, or "" if it has had none. The text stays valid
 * until the thread's next hipFile call. */
HIPFILE_API const char *hipFileExtLastErrorMessage(void);

/* ---- Streams ---- */

/* The files that it reads are not changing, so its reads may start at the call. */
#define HIPFILE_EXT_READ_AHEAD 1u
/* All that it points to, on the heap too, outlives `main`. So it runs, and stores its result, even
 * while the process exits. */
#define HIPFILE_EXT_LASTING 2u
/* Its size and offsets are read again from `*params` at its turn. Not for a batch. */
#define HIPFILE_EXT_LATE 4u

/* hipFileReadAsync or hipFileWriteAsync, with flags of its own in place of the stream's. Like the
 * calls below, it is asynchronous on the null and the per-thread stream too. */
HIPFILE_API hipFileError_t hipFileExtTransferAsync(const hipFileIOParams_t *params, ssize_t *result,
                                                   unsigned flags, hipStream_t stream);

/* Runs up to 65,536 requests as one stream operation, in no order among themselves. `params` is
 * copied in the call. `events[i]` answers `params[i]` and is valid once the stream has passed. A
 * request that is bad or fails gives a hipFileFailed event and leaves the others alone. */
HIPFILE_API hipFileError_t hipFileExtBatchAsync(unsigned nr, const hipFileIOParams_t *params,
                                                hipFileIOEvents_t *events, unsigned flags,
                                                hipStream_t stream);

/* Declares that the files read on a registered stream are not changing. Reads into device memory
 * then start filling staging at the call, and are made again if a late argument has changed by
 * their turn. The buffer and the result are still written in stream order. */
HIPFILE_API hipFileError_t hipFileExtStreamSetReadAhead(hipStream_t stream, bool enable);

/* Flushes the file, as fsync does, after the stream's earlier work. `*result` is 0 or a negated
 * errno or hipFileOpError_t once the stream has passed. */
HIPFILE_API hipFileError_t hipFileExtSyncAsync(hipFileHandle_t fh, ssize_t *result,
                                               hipStream_t stream);

/* ---- Batches ---- */

/* A descriptor that is readable while the batch has events to collect. The batch owns it: poll it,
 * but do not read or close it. */
HIPFILE_API hipFileError_t hipFileExtBatchEventFd(hipFileBatchHandle_t batch, int *fd);

/* ---- What will run here ---- */

/* Later releases add fields at the end only, which is why callers pass the size they know. */
typedef struct hipFileExtInfo {
    char runtime[256];        /* As much of the end of `runtime_path` as fits. */
    int runtime_version;      /* As hipRuntimeGetVersion gives it. */
    hipError_t runtime_error; /* Why there is no usable device, or hipSuccess. */
    int device_count;
    bool wait_values;        /* Streams wait on gates rather than in callbacks. */
    bool copy_kernel;        /* Without it, stream I/O on device memory runs inside the call. */
    bool graphs;             /* Stream operations can be captured. */
    bool direct_path;        /* The runtime has hipAmdFileRead and hipAmdFileWrite. */
    char engine[16];         /* "io_uring" or "threads". */
    int engine_errno;        /* Why io_uring was refused, or 0. */
    unsigned workers;        /* Threads that own a ring. */
    uint64_t staging_budget; /* Bytes, as are the next two. */
    uint64_t staging_held;   /* Mapped now. It shrinks only at the last Close. */
    uint64_t staging_in_use;
    const char *runtime_path; /* Of the bound HIP runtime, or "". It lasts as the process does. */
} hipFileExtInfo_t;

/* Needs an open driver. Starts the I/O engine and probes the current device. A missing runtime or
 * device is reported in the fields, and hipFileExtLastErrorMessage then gives the cause. */
HIPFILE_API hipFileError_t hipFileExtGetInfo(hipFileExtInfo_t *info, size_t size);

typedef struct hipFileExtFileInfo {
    bool direct_io;            /* Transfers bypass the page cache. */
    bool direct_path;          /* The file qualifies for transfers that skip staging. */
    unsigned offset_alignment; /* What direct I/O asks for; 1 without it. */
    unsigned memory_alignment;
} hipFileExtFileInfo_t;

HIPFILE_API hipFileError_t hipFileExtGetFileInfo(hipFileHandle_t fh, hipFileExtFileInfo_t *info,
                                                 size_t size);

/* Where the ways from a drive and from a GPU to the CPUs meet. The known ones ascend. */
typedef enum hipFileExtDistance {
    hipFileExtDistanceUnknown,
    hipFileExtDistanceSwitch,     /* At a PCIe switch. */
    hipFileExtDistanceHostBridge, /* At a host bridge. */
    hipFileExtDistanceNode,       /* Within a NUMA node. */
    hipFileExtDistanceRemote      /* Across nodes. */
} hipFileExtDistance_t;

/* What is not known is "" or -1. A drive made of several disks is as far as its farthest. */
typedef struct hipFileExtRoute {
    hipFileExtDistance_t distance;
    int drive_node;
    int gpu_node;
    char drive_address[16]; /* On the PCI bus, such as "0000:41:00.0". */
    char gpu_address[16];
} hipFileExtRoute_t;

/* How the file's drive and a device are connected. */
HIPFILE_API hipFileError_t hipFileExtGetRoute(hipFileHandle_t fh, int device,
                                              hipFileExtRoute_t *route, size_t size);

#ifdef __cplusplus
}
#endif

#endif

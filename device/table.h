/* The table of HIP functions, and its binding to the process's runtime. Private to this layer.
 *
 * The signatures are spelled out because the runtime may be newer or older than the headers. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>

#include "device/device.h"
#include "device/library.h"

/* From ROCm 6 the headers rename it to the newer symbol, and the table has both. */
#undef hipGetDeviceProperties

#define HIP_RELEASE(major, minor) ((major)*10000000 + (minor)*100000)

/* hipPointerAttribute_t, whose first field changed its name and values in ROCm 6. */
struct pointer_attributes {
    int type;
    int device;
    void *device_pointer;
    void *host_pointer;
    int is_managed;
    unsigned flags;
};

/* hipMemLocation, which the headers of early ROCm 5 lack. */
struct memory_location {
    int type;
    int id;
};

/* Every runtime from ROCm 5.0 has these. */
#define HIP_REQUIRED(X)                                                                            \
    X(hipError_t, hipRuntimeGetVersion, int *)                                                     \
    X(const char *, hipGetErrorName, hipError_t)                                                   \
    X(hipError_t, hipGetLastError, void)                                                           \
    X(hipError_t, hipPeekAtLastError, void)                                                        \
    X(hipError_t, hipGetDeviceCount, int *)                                                        \
    X(hipError_t, hipGetDevice, int *)                                                             \
    X(hipError_t, hipSetDevice, int)                                                               \
    X(hipError_t, hipDeviceGetAttribute, int *, hipDeviceAttribute_t, int)                         \
    X(hipError_t, hipDeviceGetStreamPriorityRange, int *, int *)                                   \
    X(hipError_t, hipPointerGetAttributes, struct pointer_attributes *, const void *)              \
    X(hipError_t, hipMemGetAddressRange, void **, size_t *, void *)                                \
    X(hipError_t, hipHostRegister, void *, size_t, unsigned)                                       \
    X(hipError_t, hipHostUnregister, void *)                                                       \
    X(hipError_t, hipHostGetDevicePointer, void **, void *, unsigned)                              \
    X(hipError_t, hipExtMallocWithFlags, void **, size_t, unsigned)                                \
    X(hipError_t, hipFree, void *)                                                                 \
    X(hipError_t, hipMemcpyAsync, void *, const void *, size_t, hipMemcpyKind, hipStream_t)        \
    X(hipError_t, hipStreamCreateWithPriority, hipStream_t *, unsigned, int)                       \
    X(hipError_t, hipStreamDestroy, hipStream_t)                                                   \
    X(hipError_t, hipStreamSynchronize, hipStream_t)                                               \
    X(hipError_t, hipStreamAddCallback, hipStream_t, hipStreamCallback_t, void *, unsigned)        \
    X(hipError_t, hipEventCreateWithFlags, hipEvent_t *, unsigned)                                 \
    X(hipError_t, hipEventDestroy, hipEvent_t)                                                     \
    X(hipError_t, hipEventRecord, hipEvent_t, hipStream_t)                                         \
    X(hipError_t, hipEventQuery, hipEvent_t)                                                       \
    X(hipError_t, hipEventSynchronize, hipEvent_t)

/* NULL where the runtime lacks them. The last four belong to libhipcpu and libhipcuda. */
#define HIP_OPTIONAL(X)                                                                            \
    X(hipError_t, hipMalloc, void **, size_t)                                                      \
    X(hipError_t, hipHostMalloc, void **, size_t, unsigned)                                        \
    X(hipError_t, hipHostFree, void *)                                                             \
    X(hipError_t, hipMemcpy2DAsync, void *, size_t, const void *, size_t, size_t, size_t,          \
      hipMemcpyKind, hipStream_t)                                                                  \
    X(hipError_t, hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned)                           \
    X(hipError_t, hipExtStreamCreateWithCUMask, hipStream_t *, uint32_t, const uint32_t *)         \
    X(hipError_t, hipMemGetAccess, unsigned long long *, const struct memory_location *, void *)   \
    X(hipError_t, hipDeviceSynchronize, void)                                                      \
    X(hipError_t, hipDeviceGetUuid, void *, int)                                                   \
    X(hipError_t, hipDeviceGetPCIBusId, char *, int, int)                                          \
    X(hipError_t, hipGetDeviceProperties, void *, int)                                             \
    X(hipError_t, hipGetDevicePropertiesR0600, void *, int)                                        \
    X(hipError_t, hipGetProcAddress, const char *, void **, int, uint64_t, void *)                 \
    X(hipError_t, hipThreadExchangeStreamCaptureMode, int *)                                       \
    X(int, hipGetStreamDeviceId, hipStream_t)                                                      \
    X(hipError_t, hipStreamGetDevice, hipStream_t, int *)                                          \
    X(hipError_t, hipStreamGetId, hipStream_t, unsigned long long *)                               \
    X(hipError_t, hipStreamGetCaptureInfo_v2, hipStream_t, hipStreamCaptureStatus *,               \
      unsigned long long *, hipGraph_t *, const hipGraphNode_t **, size_t *)                       \
    X(hipError_t, hipStreamWaitValue32, hipStream_t, void *, uint32_t, unsigned, uint32_t)         \
    X(hipError_t, hipLaunchHostFunc, hipStream_t, hipHostFn_t, void *)                             \
    X(hipError_t, hipUserObjectCreate, void **, void *, hipHostFn_t, unsigned, unsigned)           \
    X(hipError_t, hipUserObjectRelease, void *, unsigned)                                          \
    X(hipError_t, hipGraphRetainUserObject, hipGraph_t, void *, unsigned, unsigned)                \
    X(hipError_t, hipModuleLoadData, hipModule_t *, const void *)                                  \
    X(hipError_t, hipModuleUnload, hipModule_t)                                                    \
    X(hipError_t, hipModuleGetFunction, hipFunction_t *, hipModule_t, const char *)                \
    X(hipError_t, hipModuleLaunchKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned,    \
      unsigned, unsigned, unsigned, hipStream_t, void **, void **)                                 \
    X(hipError_t, hipcpuLaunch, void (*)(const void *), const void *, size_t, hipStream_t)         \
    X(void *, hipcpuResolve, uint64_t)                                                             \
    X(int, hipcpuHasCopyKernel, void)                                                              \
    X(hipError_t, hipcudaCopyKernel, hipFunction_t *)

struct hip_table {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    HIP_REQUIRED(X)
    HIP_OPTIONAL(X)
#undef X
    struct library library;
};

/* Written once, before either function below first reports success. */
extern struct hip_table hip;

bool table_is_bound(void);
/* Binds to a runtime that the process already has, or to libhipcuda if it has started NVIDIA's. */
bool table_bind_loaded(void);
/* The same, but loads libamdhip64 if there is none. That one is bound only if it has a device, so
 * that a runtime which the user loads later can still serve. Then it tries NVIDIA's driver. */
hipError_t table_bind(void);

/* The runtime that table_bind loaded and passed over, or NULL. */
const struct device_runtime *table_passed_over(void);

/* Held across fork. */
void table_lock(void);
void table_unlock(void);

/* Why table_bind gave `error`, or NULL if it never did. */
const char *table_failure(hipError_t error);

/* The others bring their own copy kernel. */
static inline bool table_is_rocm(void)
{
    return !hip.hipcpuLaunch && !hip.hipcudaCopyKernel;
}

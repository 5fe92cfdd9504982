/* As much of the CUDA driver's interface as libhipcuda uses, so that it builds with no toolkit.
 * Where there is one, tests/hipcuda/abi.c holds these lists against its <cuda.h>. */

#pragma once

#include <stddef.h>
#include <stdint.h>

// clang-format off
#define DRIVER_CONSTANTS(X) \
    X(CUDA_SUCCESS, 0) \
    X(CUDA_ERROR_INVALID_VALUE, 1) \
    X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_INVALID_DEVICE, 101) \
    X(CUDA_ERROR_INVALID_IMAGE, 200) \
    X(CUDA_ERROR_INVALID_CONTEXT, 201) \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209) \
    X(CUDA_ERROR_INVALID_PTX, 218) \
    X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221) \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
    X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223) \
    X(CUDA_ERROR_INVALID_HANDLE, 400) \
    X(CUDA_ERROR_NOT_FOUND, 500) \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716) \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717) \
    X(CUDA_ERROR_INVALID_PC, 718) \
    X(CUDA_ERROR_NOT_SUPPORTED, 801) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
    X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) \
    X(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 19) \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 31) \
    X(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33) \
    X(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34) \
    X(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 83) \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89) \
    X(CU_EVENT_BLOCKING_SYNC, 1) \
    X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_EVENT_INTERPROCESS, 4) \
    X(CU_GRAPH_EXEC_UPDATE_ERROR, 1) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
    X(CU_MEMHOSTALLOC_WRITECOMBINED, 4) \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1) \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2) \
    X(CU_MEMHOSTREGISTER_IOMEMORY, 4) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3) \
    X(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, 1) \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3) \
    X(CU_POINTER_ATTRIBUTE_HOST_POINTER, 4) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
    X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2) \
    X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0) \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_STREAM_WAIT_VALUE_GEQ, 0) \
    X(CU_STREAM_WAIT_VALUE_EQ, 1) \
    X(CU_STREAM_WAIT_VALUE_AND, 2) \
    X(CU_STREAM_WAIT_VALUE_NOR, 3)

/* Name, the suffix of its symbol in a driver for CUDA 12.0, and parameters. Each gives a CUresult. */
#define DRIVER_CALLS(X) \
    X(cuInit, , unsigned) \
    X(cuDriverGetVersion, , int *) \
    X(cuDeviceGetCount, , int *) \
    X(cuDeviceGetName, , char *, int, CUdevice) \
    X(cuDeviceGetAttribute, , int *, CUdevice_attribute, CUdevice) \
    X(cuDeviceTotalMem, _v2, size_t *, CUdevice) \
    X(cuDeviceGetPCIBusId, , char *, int, CUdevice) \
    X(cuDevicePrimaryCtxRetain, , CUcontext *, CUdevice) \
    X(cuDevicePrimaryCtxReset, _v2, CUdevice) \
    X(cuDevicePrimaryCtxGetState, , CUdevice, unsigned *, int *) \
    X(cuCtxGetCurrent, , CUcontext *) \
    X(cuCtxSetCurrent, , CUcontext) \
    X(cuCtxPushCurrent, _v2, CUcontext) \
    X(cuCtxPopCurrent, _v2, CUcontext *) \
    X(cuCtxGetDevice, , CUdevice *) \
    X(cuCtxSynchronize, , void) \
    X(cuCtxGetStreamPriorityRange, , int *, int *) \
    X(cuMemAlloc, _v2, CUdeviceptr *, size_t) \
    X(cuMemAllocManaged, , CUdeviceptr *, size_t, unsigned) \
    X(cuMemFree, _v2, CUdeviceptr) \
    X(cuMemHostAlloc, , void **, size_t, unsigned) \
    X(cuMemFreeHost, , void *) \
    X(cuMemHostRegister, _v2, void *, size_t, unsigned) \
    X(cuMemHostUnregister, , void *) \
    X(cuMemHostGetDevicePointer, _v2, CUdeviceptr *, void *, unsigned) \
    X(cuMemGetInfo, _v2, size_t *, size_t *) \
    X(cuPointerGetAttributes, , unsigned, CUpointer_attribute *, void **, CUdeviceptr) \
    X(cuMemcpyAsync, , CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    X(cuMemcpy2DAsync, _v2, const CUDA_MEMCPY2D *, CUstream) \
    X(cuMemsetD8Async, , CUdeviceptr, unsigned char, size_t, CUstream) \
    X(cuStreamCreateWithPriority, , CUstream *, unsigned, int) \
    X(cuStreamDestroy, _v2, CUstream) \
    X(cuStreamSynchronize, , CUstream) \
    X(cuStreamQuery, , CUstream) \
    X(cuStreamGetFlags, , CUstream, unsigned *) \
    X(cuStreamGetPriority, , CUstream, int *) \
    X(cuStreamGetId, , CUstream, unsigned long long *) \
    X(cuStreamWaitEvent, , CUstream, CUevent, unsigned) \
    X(cuStreamAddCallback, , CUstream, CUstreamCallback, void *, unsigned) \
    X(cuLaunchHostFunc, , CUstream, CUhostFn, void *) \
    X(cuStreamWaitValue32, _v2, CUstream, CUdeviceptr, uint32_t, unsigned) \
    X(cuStreamWriteValue32, _v2, CUstream, CUdeviceptr, uint32_t, unsigned) \
    X(cuEventCreate, , CUevent *, unsigned) \
    X(cuEventDestroy, _v2, CUevent) \
    X(cuEventRecord, , CUevent, CUstream) \
    X(cuEventQuery, , CUevent) \
    X(cuEventSynchronize, , CUevent) \
    X(cuStreamBeginCapture, _v2, CUstream, CUstreamCaptureMode) \
    X(cuStreamEndCapture, , CUstream, CUgraph *) \
    X(cuStreamIsCapturing, , CUstream, CUstreamCaptureStatus *) \
    X(cuThreadExchangeStreamCaptureMode, , CUstreamCaptureMode *) \
    X(cuGraphInstantiateWithFlags, , CUgraphExec *, CUgraph, unsigned long long) \
    X(cuGraphLaunch, , CUgraphExec, CUstream) \
    X(cuGraphExecUpdate, _v2, CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *) \
    X(cuGraphGetNodes, , CUgraph, CUgraphNode *, size_t *) \
    X(cuGraphDestroy, , CUgraph) \
    X(cuGraphExecDestroy, , CUgraphExec) \
    X(cuUserObjectCreate, , CUuserObject *, void *, CUhostFn, unsigned, unsigned) \
    X(cuUserObjectRetain, , CUuserObject, unsigned) \
    X(cuUserObjectRelease, , CUuserObject, unsigned) \
    X(cuGraphRetainUserObject, , CUgraph, CUuserObject, unsigned, unsigned) \
    X(cuGraphReleaseUserObject, , CUgraph, CUuserObject, unsigned) \
    X(cuLibraryLoadData, , CUlibrary *, const void *, CUjit_option *, void **, unsigned, \
      CUlibraryOption *, void **, unsigned) \
    X(cuLibraryUnload, , CUlibrary) \
    X(cuLibraryGetKernel, , CUkernel *, CUlibrary, const char *) \
    X(cuKernelGetFunction, , CUfunction *, CUkernel) \
    X(cuLaunchKernel, , CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, CUstream, void **, void **) \
    X(cuMemAddressReserve, , CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long) \
    X(cuMemAddressFree, , CUdeviceptr, size_t) \
    X(cuMemGetAllocationGranularity, , size_t *, const CUmemAllocationProp *, \
      CUmemAllocationGranularity_flags) \
    X(cuMemCreate, , CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, \
      unsigned long long) \
    X(cuMemRelease, , CUmemGenericAllocationHandle) \
    X(cuMemMap, , CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) \
    X(cuMemUnmap, , CUdeviceptr, size_t) \
    X(cuMemSetAccess, , CUdeviceptr, size_t, const CUmemAccessDesc *, size_t) \
    X(cuMemGetAccess, , unsigned long long *, const CUmemLocation *, CUdeviceptr)

/* Likewise for calls that later toolkits redirect to symbols which that driver lacks. The test
 * knows each of these by the version that brought it. */
#define PINNED_DRIVER_CALLS(X) \
    X(cuDeviceGetUuid, _v2, CUuuid *, CUdevice) \
    X(cuStreamGetCtx, , CUstream, CUcontext *) \
    X(cuStreamGetCaptureInfo, _v2, CUstream, CUstreamCaptureStatus *, uint64_t *, CUgraph *, \
      const CUgraphNode **, size_t *) \
    X(cuEventElapsedTime, , float *, CUevent, CUevent)
// clang-format on

#define ALL_DRIVER_CALLS(X) DRIVER_CALLS(X) PINNED_DRIVER_CALLS(X)

#ifndef CUDA_VERSION
#define X(name, value) name = (value),
enum {
    DRIVER_CONSTANTS(X)
};
#undef X

/* Enumerations. */
typedef unsigned CUresult, CUdevice_attribute, CUpointer_attribute, CUmemorytype, CUjit_option,
    CUlibraryOption, CUstreamCaptureMode, CUstreamCaptureStatus, CUmemAllocationGranularity_flags;

typedef int CUdevice;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUuserObject_st *CUuserObject;
typedef struct CUlib_st *CUlibrary;
typedef struct CUkern_st *CUkernel;
typedef struct CUfunc_st *CUfunction;
typedef struct CUuuid_st CUuuid;
typedef void (*CUhostFn)(void *);
typedef void (*CUstreamCallback)(CUstream, CUresult, void *);

typedef struct {
    unsigned type;
    int id;
} CUmemLocation;

typedef struct {
    unsigned type, requestedHandleTypes;
    CUmemLocation location;
    uint64_t unused[2];
} CUmemAllocationProp;

typedef struct {
    CUmemLocation location;
    unsigned flags;
} CUmemAccessDesc;

typedef struct {
    unsigned result;
    CUgraphNode errorNode, unused;
} CUgraphExecUpdateResultInfo;

typedef struct {
    size_t unused_start[2];
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *unused_array;
    size_t srcPitch, unused_other_start[2];
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *unused_other_array;
    size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;
#endif

/* These hold for the toolkit's types as for ours. */
#define LIES_AT(type, field, offset) _Static_assert(offsetof(type, field) == (offset), #field)
LIES_AT(CUmemLocation, id, 4);
LIES_AT(CUmemAllocationProp, requestedHandleTypes, 4);
LIES_AT(CUmemAllocationProp, location, 8);
LIES_AT(CUmemAccessDesc, flags, 8);
LIES_AT(CUgraphExecUpdateResultInfo, errorNode, 8);
LIES_AT(CUDA_MEMCPY2D, srcMemoryType, 16);
LIES_AT(CUDA_MEMCPY2D, srcHost, 24);
LIES_AT(CUDA_MEMCPY2D, srcDevice, 32);
LIES_AT(CUDA_MEMCPY2D, srcPitch, 48);
LIES_AT(CUDA_MEMCPY2D, dstMemoryType, 72);
LIES_AT(CUDA_MEMCPY2D, dstHost, 80);
LIES_AT(CUDA_MEMCPY2D, dstDevice, 88);
LIES_AT(CUDA_MEMCPY2D, dstPitch, 104);
LIES_AT(CUDA_MEMCPY2D, WidthInBytes, 112);
LIES_AT(CUDA_MEMCPY2D, Height, 120);
_Static_assert(sizeof(CUmemAllocationProp) == 32 && sizeof(CUmemAccessDesc) == 12 &&
                   sizeof(CUgraphExecUpdateResultInfo) == 24 && sizeof(CUDA_MEMCPY2D) == 128,
               "sizes");

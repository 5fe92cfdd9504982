/* A libcuda.so.1 that does its work on libhipcpu. It adds the rules that the driver's documentation
 * gives and HIP lacks: contexts, no empty allocations, and a separate free for host memory. It
 * shows that libhipcuda passes the right things to the right calls, and nothing about a GPU. */

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "hip/cuda/hipcuda.h"
#include "hipcpu.h"
#include "tests/device/simulated_grid.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/* Each definition below gets its symbol's full name. */
#define X(name, suffix, ...) CUresult name(__VA_ARGS__) __asm__(#name #suffix);
ALL_DRIVER_CALLS(X)
#undef X

/* libhipcuda exports the same names, so libhipcpu's are taken from its handle. */
#define CPU(name)                                                                                  \
    __extension__({                                                                                \
        static _Atomic(void *) found;                                                              \
        if (!found)                                                                                \
            found = dlsym(dlopen(HIPCPU, RTLD_NOW), #name);                                        \
        (__typeof__(name) *)(void *)found;                                                         \
    })

struct CUctx_st {
    atomic_bool active;
};

static atomic_bool started;
static struct CUctx_st contexts[64];
static _Thread_local CUcontext current;
static _Thread_local CUcontext pushed_over[4];
static _Thread_local unsigned pushes;

static CUresult check_context(void)
{
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    return current->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

#define POINTER(address) ((void *)(uintptr_t)(address))
#define STREAM ((hipStream_t)stream)
#define EVENT ((hipEvent_t)event)

#define ANYWHERE(name, parameters, work)                                                           \
    CUresult name parameters                                                                       \
    {                                                                                              \
        return (CUresult)(work);                                                                   \
    }
#define IN_CONTEXT(name, parameters, work)                                                         \
    ANYWHERE(name, parameters, check_context() ? (int)check_context() : (int)(work))

/* The result that the environment variable `name` asks for. */
static CUresult told(const char *name)
{
    const char *value = getenv(name);
    return value ? (CUresult)strtol(value, NULL, 10) : CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    const CUresult result = told("MOCK_CUDA_INIT");
    started = result == CUDA_SUCCESS;
    return result;
}

static bool exists(CUdevice device)
{
    int count = 0;
    return CPU(hipGetDeviceCount)(&count) == hipSuccess && device >= 0 && device < count;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    if (!exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = contexts[device].active;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = &contexts[device];
    contexts[device].active = true;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    contexts[device].active = false;
    return (CUresult)CPU(hipDeviceReset)();
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return (CUresult)CPU(hipSetDevice)(context ? (int)(context - contexts) : 0);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    int device = 0;
    const hipError_t error = CPU(hipStreamGetDevice)(STREAM, &device);
    *context = &contexts[device];
    return (CUresult)error;
}

/* The real driver invalidates the capture too. */
static hipError_t id_of(CUstream stream, unsigned long long *id)
{
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    (void)CPU(hipStreamIsCapturing)(STREAM, &status);
    return status ? hipErrorStreamCaptureUnsupported : CPU(hipStreamGetId)(STREAM, id);
}

static hipError_t attribute_of(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 1;
    return exists(device) ? hipSuccess : hipErrorInvalidDevice;
}

static CUmemorytype type_of(const void *pointer, hipPointerAttribute_t *known)
{
    if (CPU(hipPointerGetAttributes)(known, pointer) != hipSuccess || !known->devicePointer) {
        *known = (hipPointerAttribute_t){.device = -2};
        return 0;
    }
    return known->hostPointer && !known->isManaged ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr address)
{
    hipPointerAttribute_t known;
    const CUmemorytype type = type_of(POINTER(address), &known);
    void *start = NULL;
    size_t size = 0;
    if (type)
        (void)CPU(hipMemGetAddressRange)(&start, &size, POINTER(address));
    for (unsigned i = 0; i < count; i++) {
        if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = type;
        else if (names[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(bool *)values[i] = known.isManaged;
        else if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = known.device;
        else if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
            *(CUdeviceptr *)values[i] = address_of(known.devicePointer);
        else if (names[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER)
            *(void **)values[i] = known.hostPointer;
        else if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)values[i] = address_of(start);
        else if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)values[i] = size;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

/* libhipcpu lets streams wait on signal memory only. */
static hipError_t allocate_host(void **pointer, size_t size)
{
    if (size == sizeof(uint64_t))
        return CPU(hipExtMallocWithFlags)(pointer, size, hipMallocSignalMemory);
    return size ? CPU(hipHostMalloc)(pointer, size, 0) : hipErrorInvalidValue;
}

static hipError_t free_as(CUmemorytype type, void *pointer)
{
    hipPointerAttribute_t known;
    if (type_of(pointer, &known) != type)
        return hipErrorInvalidValue;
    if (type == CU_MEMORYTYPE_HOST && CPU(hipHostFree)(pointer) == hipSuccess)
        return hipSuccess;
    return CPU(hipFree)(pointer);
}

static hipMemLocation location_of(CUmemLocation location)
{
    return (hipMemLocation){(hipMemLocationType)location.type, location.id};
}

#define PROPERTIES(given)                                                                          \
    (&(hipMemAllocationProp){.type = (hipMemAllocationType)(given)->type,                          \
                             .location = location_of((given)->location)})

static hipError_t grant(CUdeviceptr address, size_t size, const CUmemAccessDesc *given)
{
    const hipMemAccessDesc access = {location_of(given->location), (hipMemAccessFlags)given->flags};
    return CPU(hipMemSetAccess)(POINTER(address), size, &access, 1);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options,
                           void **values, unsigned count, CUlibraryOption *library_options,
                           void **library_values, unsigned library_count)
{
    *library = (CUlibrary)image;
    return strstr(image, ".entry sluice_copy(") ? told("MOCK_CUDA_LOAD") : CUDA_ERROR_INVALID_IMAGE;
}

struct launch {
    uint64_t list;
    uint64_t ticket;
    uint64_t blocks;
    uint64_t threads;
};

static void run_launch(const void *arguments)
{
    const struct launch *launch = arguments;
    struct copy_list *given = CPU(hipcpuResolve)(launch->list);
    if (given->ticket != launch->ticket)
        return;
    struct copy_list list = {.ticket = given->ticket, .count = given->count};
    for (size_t i = 0; i < list.count; i++) {
        const struct copy *copy = &given->copies[i];
        list.copies[i] = (struct copy){address_of(CPU(hipcpuResolve)(copy->to)),
                                       address_of(CPU(hipcpuResolve)(copy->from)), copy->size};
    }
    run_copy_kernel(&list, list.ticket, (unsigned)launch->blocks, (unsigned)launch->threads);
    for (size_t block = 0; block < launch->blocks; block++)
        __atomic_store_n(&given->receipts[block], list.receipts[block], __ATOMIC_RELEASE);
}

/* A function is its context's address, so that one from another context is refused. */
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    if (!current || (CUcontext)function != current)
        return CUDA_ERROR_INVALID_HANDLE;
    const struct launch launch = {*(uint64_t *)arguments[0], *(uint32_t *)arguments[1], gx, bx};
    return (CUresult)CPU(hipcpuLaunch)(run_launch, &launch, sizeof launch, STREAM);
}

static hipError_t copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream)
{
    hipPointerAttribute_t known;
    const bool from_host = rows->srcMemoryType == CU_MEMORYTYPE_HOST;
    const bool to_host = rows->dstMemoryType == CU_MEMORYTYPE_HOST;
    const void *from = from_host ? rows->srcHost : POINTER(rows->srcDevice);
    void *to = to_host ? rows->dstHost : POINTER(rows->dstDevice);
    const bool from_device = type_of(from, &known) == CU_MEMORYTYPE_DEVICE;
    const bool to_device = type_of(to, &known) == CU_MEMORYTYPE_DEVICE;
    /* The driver's documentation allows it to refuse such a pitch. */
    if ((from_host && from_device) || (to_host && to_device) ||
        (from_device && to_device && (rows->srcPitch | rows->dstPitch) % 512))
        return hipErrorInvalidValue;
    return CPU(hipMemcpy2DAsync)(to, rows->dstPitch, from, rows->srcPitch, rows->WidthInBytes,
                                 rows->Height, hipMemcpyDefault, STREAM);
}

// clang-format off
ANYWHERE(cuDriverGetVersion, (int *version), (*version = 12000, 0))
ANYWHERE(cuDeviceGetCount, (int *count), CPU(hipGetDeviceCount)(count))
ANYWHERE(cuDeviceGetName, (char *name, int size, CUdevice device),
         CPU(hipDeviceGetName)(name, size, device))
ANYWHERE(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device),
         CPU(hipDeviceGetUuid)((hipUUID *)uuid, device))
ANYWHERE(cuDeviceGetPCIBusId, (char *id, int size, CUdevice device),
         CPU(hipDeviceGetPCIBusId)(id, size, device))
ANYWHERE(cuDeviceTotalMem, (size_t *size, CUdevice device), CPU(hipDeviceTotalMem)(size, device))
ANYWHERE(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device),
         attribute_of(value, attribute, device))
ANYWHERE(cuCtxGetCurrent, (CUcontext *context),
         (*context = current, started ? 0 : CUDA_ERROR_NOT_INITIALIZED))
ANYWHERE(cuCtxPushCurrent, (CUcontext context), (pushed_over[pushes++] = current, cuCtxSetCurrent(context)))
ANYWHERE(cuCtxPopCurrent, (CUcontext *context), (*context = current, cuCtxSetCurrent(pushed_over[--pushes])))
ANYWHERE(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode),
         CPU(hipThreadExchangeStreamCaptureMode)((hipStreamCaptureMode *)mode))
ANYWHERE(cuLibraryUnload, (CUlibrary library), 0)
ANYWHERE(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *name),
         (*kernel = (CUkernel)library, strcmp(name, "sluice_copy") != 0 ? CUDA_ERROR_NOT_FOUND : 0))

IN_CONTEXT(cuKernelGetFunction, (CUfunction *function, CUkernel kernel),
           (*function = (CUfunction)current, 0))
IN_CONTEXT(cuCtxGetDevice, (CUdevice *device), (*device = (int)(current - contexts), 0))
IN_CONTEXT(cuCtxSynchronize, (void), CPU(hipDeviceSynchronize)())
IN_CONTEXT(cuCtxGetStreamPriorityRange, (int *least, int *greatest),
           CPU(hipDeviceGetStreamPriorityRange)(least, greatest))

IN_CONTEXT(cuMemAlloc, (CUdeviceptr *address, size_t size),
           size ? CPU(hipMalloc)((void **)address, size) : hipErrorInvalidValue)
IN_CONTEXT(cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags),
           CPU(hipMallocManaged)((void **)address, size, flags))
IN_CONTEXT(cuMemHostAlloc, (void **host, size_t size, unsigned flags), allocate_host(host, size))
IN_CONTEXT(cuMemFree, (CUdeviceptr address), free_as(CU_MEMORYTYPE_DEVICE, POINTER(address)))
IN_CONTEXT(cuMemFreeHost, (void *host), free_as(CU_MEMORYTYPE_HOST, host))
IN_CONTEXT(cuMemHostRegister, (void *host, size_t size, unsigned flags),
           CPU(hipHostRegister)(host, size, flags))
IN_CONTEXT(cuMemHostUnregister, (void *host), CPU(hipHostUnregister)(host))
IN_CONTEXT(cuMemHostGetDevicePointer, (CUdeviceptr *address, void *host, unsigned flags),
           CPU(hipHostGetDevicePointer)((void **)address, host, flags))
IN_CONTEXT(cuMemGetInfo, (size_t *unused, size_t *total), CPU(hipMemGetInfo)(unused, total))
IN_CONTEXT(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
           CPU(hipMemcpyAsync)(POINTER(to), POINTER(from), size, hipMemcpyDefault, STREAM))
IN_CONTEXT(cuMemcpy2DAsync, (const CUDA_MEMCPY2D *rows, CUstream stream), copy_rows(rows, stream))
IN_CONTEXT(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream),
           CPU(hipMemsetAsync)(POINTER(to), value, size, STREAM))

ANYWHERE(cuMemAddressReserve, (CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                               unsigned long long flags),
         CPU(hipMemAddressReserve)((void **)address, size, alignment, POINTER(hint), flags))
ANYWHERE(cuMemAddressFree, (CUdeviceptr address, size_t size),
         CPU(hipMemAddressFree)(POINTER(address), size))
ANYWHERE(cuMemGetAllocationGranularity, (size_t *size, const CUmemAllocationProp *given,
                                         CUmemAllocationGranularity_flags option),
         CPU(hipMemGetAllocationGranularity)(size, PROPERTIES(given),
                                             (hipMemAllocationGranularity_flags)option))
ANYWHERE(cuMemCreate, (CUmemGenericAllocationHandle *handle, size_t size,
                       const CUmemAllocationProp *given, unsigned long long flags),
         CPU(hipMemCreate)((hipMemGenericAllocationHandle_t *)handle, size, PROPERTIES(given), flags))
ANYWHERE(cuMemRelease, (CUmemGenericAllocationHandle handle), CPU(hipMemRelease)(POINTER(handle)))
ANYWHERE(cuMemMap, (CUdeviceptr address, size_t size, size_t offset,
                    CUmemGenericAllocationHandle handle, unsigned long long flags),
         CPU(hipMemMap)(POINTER(address), size, offset, POINTER(handle), flags))
ANYWHERE(cuMemGetAccess, (unsigned long long *flags, const CUmemLocation *device, CUdeviceptr address),
         CPU(hipMemGetAccess)(flags, (hipMemLocation[]){location_of(*device)}, POINTER(address)))
ANYWHERE(cuMemUnmap, (CUdeviceptr address, size_t size), CPU(hipMemUnmap)(POINTER(address), size))
ANYWHERE(cuMemSetAccess, (CUdeviceptr address, size_t size, const CUmemAccessDesc *given, size_t count),
         count == 1 ? grant(address, size, given) : hipErrorNotSupported)

IN_CONTEXT(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority),
           CPU(hipStreamCreateWithPriority)((hipStream_t *)stream, flags, priority))
IN_CONTEXT(cuStreamDestroy, (CUstream stream), CPU(hipStreamDestroy)(STREAM))
IN_CONTEXT(cuStreamSynchronize, (CUstream stream), CPU(hipStreamSynchronize)(STREAM))
IN_CONTEXT(cuStreamQuery, (CUstream stream), CPU(hipStreamQuery)(STREAM))
IN_CONTEXT(cuStreamGetFlags, (CUstream stream, unsigned *flags),
           CPU(hipStreamGetFlags)(STREAM, flags))
IN_CONTEXT(cuStreamGetPriority, (CUstream stream, int *priority),
           CPU(hipStreamGetPriority)(STREAM, priority))
IN_CONTEXT(cuStreamGetId, (CUstream stream, unsigned long long *id),
           id_of(stream, id))
IN_CONTEXT(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
           CPU(hipStreamWaitEvent)(STREAM, EVENT, flags))
IN_CONTEXT(cuStreamAddCallback, (CUstream stream, CUstreamCallback call, void *data, unsigned flags),
           CPU(hipStreamAddCallback)(STREAM, (hipStreamCallback_t)(void (*)(void))call, data, flags))
IN_CONTEXT(cuLaunchHostFunc, (CUstream stream, CUhostFn call, void *data),
           CPU(hipLaunchHostFunc)(STREAM, call, data))
IN_CONTEXT(cuStreamWaitValue32, (CUstream stream, CUdeviceptr word, uint32_t value, unsigned test),
           CPU(hipStreamWaitValue32)(STREAM, POINTER(word), value, test, UINT32_MAX))
IN_CONTEXT(cuStreamWriteValue32, (CUstream stream, CUdeviceptr word, uint32_t value, unsigned how),
           CPU(hipStreamWriteValue32)(STREAM, POINTER(word), value, how))

IN_CONTEXT(cuEventCreate, (CUevent *event, unsigned flags),
           CPU(hipEventCreateWithFlags)((hipEvent_t *)event, flags))
IN_CONTEXT(cuEventDestroy, (CUevent event), CPU(hipEventDestroy)(EVENT))
IN_CONTEXT(cuEventRecord, (CUevent event, CUstream stream), CPU(hipEventRecord)(EVENT, STREAM))
IN_CONTEXT(cuEventQuery, (CUevent event), CPU(hipEventQuery)(EVENT))
IN_CONTEXT(cuEventSynchronize, (CUevent event), CPU(hipEventSynchronize)(EVENT))
IN_CONTEXT(cuEventElapsedTime, (float *ms, CUevent event, CUevent end),
           CPU(hipEventElapsedTime)(ms, EVENT, (hipEvent_t)end))

IN_CONTEXT(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
           CPU(hipStreamBeginCapture)(STREAM, (hipStreamCaptureMode)mode))
IN_CONTEXT(cuStreamEndCapture, (CUstream stream, CUgraph *graph),
           CPU(hipStreamEndCapture)(STREAM, (hipGraph_t *)graph))
IN_CONTEXT(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
           CPU(hipStreamIsCapturing)(STREAM, (hipStreamCaptureStatus *)status))
IN_CONTEXT(cuStreamGetCaptureInfo, (CUstream stream, CUstreamCaptureStatus *status,
                                       uint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                       size_t *count),
           CPU(hipStreamGetCaptureInfo_v2)(STREAM, (hipStreamCaptureStatus *)status,
                                           (unsigned long long *)id, (hipGraph_t *)graph,
                                           (const hipGraphNode_t **)nodes, count))
IN_CONTEXT(cuGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph graph, unsigned long long flags),
           CPU(hipGraphInstantiateWithFlags)((hipGraphExec_t *)exec, (hipGraph_t)graph, flags))
IN_CONTEXT(cuGraphLaunch, (CUgraphExec exec, CUstream stream),
           CPU(hipGraphLaunch)((hipGraphExec_t)exec, STREAM))
IN_CONTEXT(cuGraphExecUpdate, (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info),
           CPU(hipGraphExecUpdate)((hipGraphExec_t)exec, (hipGraph_t)graph,
                                   (hipGraphNode_t *)&info->errorNode,
                                   (hipGraphExecUpdateResult *)&info->result))
IN_CONTEXT(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count),
           CPU(hipGraphGetNodes)((hipGraph_t)graph, (hipGraphNode_t *)nodes, count))
IN_CONTEXT(cuGraphDestroy, (CUgraph graph), CPU(hipGraphDestroy)((hipGraph_t)graph))
IN_CONTEXT(cuGraphExecDestroy, (CUgraphExec exec), CPU(hipGraphExecDestroy)((hipGraphExec_t)exec))
IN_CONTEXT(cuUserObjectCreate, (CUuserObject *object, void *data, CUhostFn destroy, unsigned count,
                                unsigned flags),
           CPU(hipUserObjectCreate)((hipUserObject_t *)object, data, destroy, count, flags))
IN_CONTEXT(cuUserObjectRetain, (CUuserObject object, unsigned count),
           CPU(hipUserObjectRetain)((hipUserObject_t)object, count))
IN_CONTEXT(cuUserObjectRelease, (CUuserObject object, unsigned count),
           CPU(hipUserObjectRelease)((hipUserObject_t)object, count))
IN_CONTEXT(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned how),
           CPU(hipGraphRetainUserObject)((hipGraph_t)graph, (hipUserObject_t)object, count, how))
IN_CONTEXT(cuGraphReleaseUserObject, (CUgraph graph, CUuserObject object, unsigned count),
           CPU(hipGraphReleaseUserObject)((hipGraph_t)graph, (hipUserObject_t)object, count))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

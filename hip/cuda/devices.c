/* Devices. The current device is that of the thread's current context, as it is for CUDA's runtime,
 * so cudaSetDevice and hipSetDevice see each other. A thread with no context is on device 0. */

#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "hip/cuda/hipcuda.h"

static CUresult current_device(int *device)
{
    CUcontext context = NULL;
    const CUresult result = cu.cuCtxGetCurrent(&context);
    *device = 0;
    return result == CUDA_SUCCESS && context ? cu.cuCtxGetDevice(device) : result;
}

hipError_t hipInit(unsigned int flags)
{
    return flags ? fail(hipErrorInvalidValue) : finish(driver_start());
}

/* That of the headers, whose layouts and values this library follows. */
hipError_t hipRuntimeGetVersion(int *runtimeVersion)
{
    if (!runtimeVersion)
        return fail(hipErrorInvalidValue);
    *runtimeVersion = HIP_VERSION;
    return hipSuccess;
}

hipError_t hipDriverGetVersion(int *driverVersion)
{
    return WITH_DRIVER(cu.cuDriverGetVersion(driverVersion));
}

hipError_t hipGetDeviceCount(int *count)
{
    if (!count)
        return fail(hipErrorInvalidValue);
    *count = 0;
    const hipError_t error = WITH_DRIVER(cu.cuDeviceGetCount(count));
    return error == hipSuccess && *count == 0 ? fail(hipErrorNoDevice) : error;
}

hipError_t hipGetDevice(int *deviceId)
{
    return deviceId ? WITH_DRIVER(current_device(deviceId)) : fail(hipErrorInvalidValue);
}

/* Going back to device 0 must not start a context, with its memory, on a GPU that is not in use. */
hipError_t hipSetDevice(int deviceId)
{
    return WITH_DRIVER(context_use_primary(deviceId, deviceId == 0));
}

hipError_t hipDeviceSynchronize(void)
{
    return WITH_CONTEXT(cu.cuCtxSynchronize());
}

static CUresult reset(void)
{
    int device = 0;
    CUresult result = current_device(&device);
    if (result == CUDA_SUCCESS)
        result = cu.cuDevicePrimaryCtxReset(device);
    /* Other threads still have it current. */
    return result == CUDA_SUCCESS ? context_use_primary(device, false) : result;
}

hipError_t hipDeviceReset(void)
{
    return WITH_DRIVER(reset());
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device)
{
    return WITH_DRIVER(cu.cuDeviceGetName(name, len, device));
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    return WITH_DRIVER(cu.cuDeviceGetUuid((CUuuid *)uuid, device));
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    return WITH_DRIVER(cu.cuDeviceGetPCIBusId(pciBusId, len, device));
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device)
{
    return WITH_DRIVER(cu.cuDeviceTotalMem(bytes, device));
}

hipError_t hipDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    return WITH_CONTEXT(cu.cuCtxGetStreamPriorityRange(leastPriority, greatestPriority));
}

struct attribute {
    hipDeviceAttribute_t hip;
    CUdevice_attribute cuda;
    size_t field; /* Of an int in hipDeviceProp_t, or 0. */
};

#define PROPERTY(hip, cuda, field)                                                                 \
    {                                                                                              \
        hipDeviceAttribute##hip, CU_DEVICE_ATTRIBUTE_##cuda, offsetof(hipDeviceProp_t, field)      \
    }

static const struct attribute attributes[] = {
    /* From CUDA 12 every device has wait-values. Ours lie in host memory, at one address. */
    {hipDeviceAttributeCanUseStreamWaitValue, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 0},
    {hipDeviceAttributeUnifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 0},
    PROPERTY(CanMapHostMemory, CAN_MAP_HOST_MEMORY, canMapHostMemory),
    PROPERTY(ComputeCapabilityMajor, COMPUTE_CAPABILITY_MAJOR, major),
    PROPERTY(ComputeCapabilityMinor, COMPUTE_CAPABILITY_MINOR, minor),
    PROPERTY(ConcurrentKernels, CONCURRENT_KERNELS, concurrentKernels),
    PROPERTY(ConcurrentManagedAccess, CONCURRENT_MANAGED_ACCESS, concurrentManagedAccess),
    PROPERTY(Integrated, INTEGRATED, integrated),
    PROPERTY(ManagedMemory, MANAGED_MEMORY, managedMemory),
    PROPERTY(MaxThreadsPerBlock, MAX_THREADS_PER_BLOCK, maxThreadsPerBlock),
    PROPERTY(MultiprocessorCount, MULTIPROCESSOR_COUNT, multiProcessorCount),
    PROPERTY(PciBusId, PCI_BUS_ID, pciBusID),
    PROPERTY(PciDeviceId, PCI_DEVICE_ID, pciDeviceID),
    PROPERTY(WarpSize, WARP_SIZE, warpSize),
};

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId)
{
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (attributes[i].hip == attr)
            return WITH_DRIVER(cu.cuDeviceGetAttribute(pi, attributes[i].cuda, deviceId));
    return fail(hipErrorNotSupported);
}

static CUresult describe(hipDeviceProp_t *properties, int device)
{
    memset(properties, 0, sizeof *properties);
    CUresult result = cu.cuDeviceGetName(properties->name, sizeof properties->name, device);
    if (result == CUDA_SUCCESS)
        result = cu.cuDeviceTotalMem(&properties->totalGlobalMem, device);
    for (size_t i = 0; result == CUDA_SUCCESS && i < COUNT_OF(attributes); i++) {
        int *field = (int *)((char *)properties + attributes[i].field);
        if (attributes[i].field)
            result = cu.cuDeviceGetAttribute(field, attributes[i].cuda, device);
    }
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "sm_%d%d", properties->major,
             properties->minor);
    return result;
}

/* Fields that have no row above are zero. */
hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId)
{
    return prop ? WITH_DRIVER(describe(prop, deviceId)) : fail(hipErrorInvalidValue);
}

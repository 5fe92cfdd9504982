/* Allocating memory, and telling its kinds apart. */

#include <string.h>

#include "base/util.h"
#include "hip/cuda/hipcuda.h"

#define HOST_FLAGS (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)

/* All zero for memory that the driver does not know. */
struct allocation {
    unsigned type;
    unsigned managed;
    int device;
    CUdeviceptr device_pointer;
    void *host_pointer;
    CUdeviceptr start;
    size_t size;
};

/* It starts no context unless the driver insists, so that host I/O costs no device memory. */
static CUresult look_up(const void *pointer, struct allocation *found)
{
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&found->type,         &found->managed, &found->device, &found->device_pointer,
                      &found->host_pointer, &found->start,   &found->size};
    *found = (struct allocation){0};
    CUresult result =
        cu.cuPointerGetAttributes(COUNT_OF(names), names, values, address_of(pointer));
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        return result;
    bool borrowed = false;
    result = context_borrow_any(&borrowed);
    if (result == CUDA_SUCCESS)
        result = cu.cuPointerGetAttributes(COUNT_OF(names), names, values, address_of(pointer));
    result = context_give_back(borrowed, result);
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        return result;
    *found = (struct allocation){0};
    return CUDA_SUCCESS;
}

CUresult memory_type_of(const void *pointer, CUmemorytype *type)
{
    struct allocation found;
    const CUresult result = look_up(pointer, &found);
    *type = found.type;
    return result;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *ptr)
{
    if (!attributes)
        return fail(hipErrorInvalidValue);
    struct allocation found = {0};
    const hipError_t error = WITH_DRIVER(look_up(ptr, &found));
    if (error != hipSuccess)
        return error;
    *attributes = (hipPointerAttribute_t){.device = found.device,
                                          .devicePointer = (void *)(uintptr_t)found.device_pointer,
                                          .hostPointer = found.host_pointer,
                                          .isManaged = found.managed != 0};
    const hipMemoryType type =
        found.type == CU_MEMORYTYPE_HOST ? hipMemoryTypeHost : hipMemoryTypeDevice;
#if HIP_VERSION_MAJOR >= 6
    attributes->type = found.managed ? hipMemoryTypeManaged
                       : found.type  ? type
                                     : hipMemoryTypeUnregistered;
    return hipSuccess;
#else
    attributes->memoryType = type;
    return found.type ? hipSuccess : fail(hipErrorInvalidValue);
#endif
}

/* Unlike cuMemGetAddressRange this needs no context, and for memory mapped piece by piece, as
 * PyTorch's expandable segments are, it gives the whole reservation. */
hipError_t hipMemGetAddressRange(hipDeviceptr_t *pbase, size_t *psize, hipDeviceptr_t dptr)
{
    struct allocation found = {0};
    const hipError_t error = WITH_DRIVER(look_up(dptr, &found));
    if (error != hipSuccess)
        return error;
    if (!found.type)
        return fail(hipErrorNotFound);
    if (pbase)
        *pbase = (void *)(uintptr_t)found.start;
    if (psize)
        *psize = found.size;
    return hipSuccess;
}

enum place {
    ON_DEVICE,
    MANAGED,
    ON_HOST
};

/* The driver refuses a size of 0, for which HIP gives NULL. */
static CUresult allocate(void **pointer, size_t size, enum place place, unsigned flags)
{
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    if (size == 0)
        return CUDA_SUCCESS;
    if (place == ON_HOST)
        return cu.cuMemHostAlloc(pointer, size, flags);
    CUdeviceptr address = 0;
    const CUresult result = place == MANAGED ? cu.cuMemAllocManaged(&address, size, flags)
                                             : cu.cuMemAlloc(&address, size);
    *pointer = (void *)(uintptr_t)address;
    return result;
}

hipError_t hipMalloc(void **ptr, size_t size)
{
    return WITH_CONTEXT(allocate(ptr, size, ON_DEVICE, 0));
}

hipError_t hipMallocManaged(void **dev_ptr, size_t size, unsigned int flags)
{
    return WITH_CONTEXT(allocate(dev_ptr, size, MANAGED, flags));
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned int flags)
{
    const unsigned combined =
        flags & hipHostMallocWriteCombined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0;
    return WITH_ANY_CONTEXT(allocate(ptr, size, ON_HOST, HOST_FLAGS | combined));
}

/* Signal memory is pinned host memory, which the host can store to and a stream can wait on. */
hipError_t hipExtMallocWithFlags(void **ptr, size_t sizeBytes, unsigned int flags)
{
    if (flags == hipMallocSignalMemory && sizeBytes == sizeof(uint64_t)) {
        const hipError_t error = hipHostMalloc(ptr, sizeBytes, 0);
        if (error == hipSuccess)
            memset(*ptr, 0, sizeBytes);
        return error;
    }
    if (flags != hipDeviceMallocDefault && flags != hipDeviceMallocFinegrained)
        return fail(hipErrorInvalidValue);
    return hipMalloc(ptr, sizeBytes);
}

static CUresult release(void *pointer)
{
    if (!pointer)
        return CUDA_SUCCESS;
    struct allocation found;
    const CUresult result = look_up(pointer, &found);
    if (result != CUDA_SUCCESS)
        return result;
    return found.type == CU_MEMORYTYPE_HOST && !found.managed ? cu.cuMemFreeHost(pointer)
                                                              : cu.cuMemFree(address_of(pointer));
}

hipError_t hipFree(void *ptr)
{
    return WITH_ANY_CONTEXT(release(ptr));
}

hipError_t hipHostFree(void *ptr)
{
    return WITH_ANY_CONTEXT(release(ptr));
}

/* On ROCm registered memory is mapped for every device, whatever the flags say. */
hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned int flags)
{
    const unsigned io = flags & hipHostRegisterIoMemory ? CU_MEMHOSTREGISTER_IOMEMORY : 0;
    return WITH_ANY_CONTEXT(cu.cuMemHostRegister(
        hostPtr, sizeBytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | io));
}

hipError_t hipHostUnregister(void *hostPtr)
{
    return WITH_ANY_CONTEXT(cu.cuMemHostUnregister(hostPtr));
}

hipError_t hipHostGetDevicePointer(void **devPtr, void *hstPtr, unsigned int flags)
{
    if (!devPtr)
        return fail(hipErrorInvalidValue);
    CUdeviceptr address = 0;
    const hipError_t error =
        WITH_ANY_CONTEXT(cu.cuMemHostGetDevicePointer(&address, hstPtr, flags));
    *devPtr = (void *)(uintptr_t)address;
    return error;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
    return WITH_CONTEXT(cu.cuMemGetInfo(free, total));
}

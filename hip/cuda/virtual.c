/* Virtual memory. HIP's structs are copied field by field, since their layout differs by release.
 */

#include "hip/cuda/hipcuda.h"

_Static_assert((int)hipMemAllocationTypePinned == CU_MEM_ALLOCATION_TYPE_PINNED &&
                   (int)hipMemLocationTypeDevice == CU_MEM_LOCATION_TYPE_DEVICE &&
                   (int)hipMemAccessFlagsProtReadWrite == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
                   (int)hipMemAllocationGranularityRecommended ==
                       CU_MEM_ALLOC_GRANULARITY_RECOMMENDED,
               "values pass through");

static CUmemLocation location_of(hipMemLocation location)
{
    return (CUmemLocation){.type = location.type, .id = location.id};
}

static CUmemAllocationProp properties_of(const hipMemAllocationProp *properties)
{
    return (CUmemAllocationProp){.type = properties->type,
                                 .requestedHandleTypes = properties->requestedHandleType,
                                 .location = location_of(properties->location)};
}

hipError_t hipMemAddressReserve(void **ptr, size_t size, size_t alignment, void *addr,
                                unsigned long long flags)
{
    return WITH_ANY_CONTEXT(
        cu.cuMemAddressReserve((CUdeviceptr *)ptr, size, alignment, address_of(addr), flags));
}

hipError_t hipMemAddressFree(void *devPtr, size_t size)
{
    return WITH_ANY_CONTEXT(cu.cuMemAddressFree(address_of(devPtr), size));
}

hipError_t hipMemGetAllocationGranularity(size_t *granularity, const hipMemAllocationProp *prop,
                                          hipMemAllocationGranularity_flags option)
{
    if (!prop)
        return fail(hipErrorInvalidValue);
    const CUmemAllocationProp properties = properties_of(prop);
    return WITH_ANY_CONTEXT(cu.cuMemGetAllocationGranularity(
        granularity, &properties, (CUmemAllocationGranularity_flags)option));
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *handle, size_t size,
                        const hipMemAllocationProp *prop, unsigned long long flags)
{
    if (!prop)
        return fail(hipErrorInvalidValue);
    const CUmemAllocationProp properties = properties_of(prop);
    return WITH_ANY_CONTEXT(
        cu.cuMemCreate((CUmemGenericAllocationHandle *)handle, size, &properties, flags));
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle)
{
    return WITH_ANY_CONTEXT(cu.cuMemRelease((uintptr_t)handle));
}

hipError_t hipMemMap(void *ptr, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle,
                     unsigned long long flags)
{
    return WITH_ANY_CONTEXT(cu.cuMemMap(address_of(ptr), size, offset, (uintptr_t)handle, flags));
}

hipError_t hipMemUnmap(void *ptr, size_t size)
{
    return WITH_ANY_CONTEXT(cu.cuMemUnmap(address_of(ptr), size));
}

hipError_t hipMemSetAccess(void *ptr, size_t size, const hipMemAccessDesc *desc, size_t count)
{
    if (!desc || count == 0)
        return fail(hipErrorInvalidValue);
    hipError_t error = hipSuccess;
    for (size_t i = 0; i < count && error == hipSuccess; i++) {
        const CUmemAccessDesc grant = {location_of(desc[i].location), desc[i].flags};
        error = WITH_ANY_CONTEXT(cu.cuMemSetAccess(address_of(ptr), size, &grant, 1));
    }
    return error;
}

hipError_t hipMemGetAccess(unsigned long long *flags, const hipMemLocation *location, void *ptr)
{
    if (!location)
        return fail(hipErrorInvalidValue);
    const CUmemLocation device = location_of(*location);
    return WITH_DRIVER(cu.cuMemGetAccess(flags, &device, address_of(ptr)));
}

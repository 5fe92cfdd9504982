/* Telling kinds of memory apart, pinning, and plain copies. */

#include <stdatomic.h>

#include "base/user_memory.h"
#include "device/scope.h"

#define LOCATION_DEVICE 1 /* hipMemLocationTypeDevice */

/* Set once the runtime has said that it has no device, so that host I/O stops asking. */
static atomic_bool no_device;

static atomic_bool ended;
static _Thread_local bool is_ending_thread;

void device_end(void)
{
    is_ending_thread = true;
    atomic_store(&ended, true);
}

static enum memory_kind kind_of(const struct pointer_attributes *attributes)
{
    if (attributes->is_managed)
        return MEMORY_MANAGED;
    if (runtime_version() < HIP_RELEASE(6, 0))
        return attributes->type == 0 ? MEMORY_PINNED : MEMORY_DEVICE;
    static const enum memory_kind kinds[] = {MEMORY_HOST, MEMORY_PINNED, MEMORY_DEVICE,
                                             MEMORY_MANAGED};
    return (unsigned)attributes->type < 4 ? kinds[attributes->type] : MEMORY_DEVICE;
}

static hipError_t measure_room(const void *pointer, size_t *room)
{
    void *base = NULL;
    size_t size = 0;
    const hipError_t error = checked(hip.hipMemGetAddressRange(&base, &size, (void *)pointer));
    if (error == hipErrorNotFound || error == hipErrorNotSupported)
        return hipSuccess;
    /* Imported memory has a size but no base on ROCm. */
    const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)base;
    if (error == hipSuccess && offset < size)
        *room = size - offset;
    return error;
}

static hipError_t ask_runtime(const void *pointer, struct memory_info *info)
{
    hipError_t error = runtime_start();
    if (means_no_device(error)) {
        atomic_store(&no_device, true);
        return hipSuccess;
    }
    if (error != hipSuccess)
        return error;

    struct pointer_attributes attributes = {0};
    error = checked(hip.hipPointerGetAttributes(&attributes, pointer));
    /* ROCm 5 says this of ordinary memory, and CUDA the second of any memory after a fork. */
    if ((error == hipErrorInvalidValue && runtime_version() < HIP_RELEASE(6, 0)) ||
        error == hipErrorNotInitialized)
        return hipSuccess;
    if (error != hipSuccess)
        return error;

    info->kind = kind_of(&attributes);
    if (info->kind == MEMORY_PINNED && attributes.device_pointer == pointer &&
        attributes.host_pointer)
        info->address = attributes.host_pointer;
    if (info->kind != MEMORY_DEVICE && info->kind != MEMORY_MANAGED)
        return hipSuccess;
    if (attributes.device >= DEVICE_MAX)
        return hipErrorInvalidDevice;
    info->device = attributes.device < 0 ? 0 : attributes.device;
    return measure_room(pointer, &info->room);
}

hipError_t device_classify(const void *pointer, struct memory_info *info)
{
    *info = (struct memory_info){.kind = MEMORY_HOST, .room = SIZE_MAX, .address = (char *)pointer};
    if (!pointer || runtime_is_parents() || !table_bind_loaded() ||
        (runtime_device_count() == 0 && atomic_load_explicit(&no_device, memory_order_relaxed)))
        return hipSuccess;
    if (atomic_load_explicit(&ended, memory_order_relaxed) && !is_ending_thread)
        return hipErrorDeinitialized;
    const hipError_t saved = last_error_save();
    const hipError_t error = ask_runtime(pointer, info);
    last_error_restore(saved);
    return error;
}

hipError_t device_classify_lazily(const void *pointer, struct memory_info *info)
{
    if (runtime_device_count() || !user_memory_is_readable(pointer, 1))
        return device_classify(pointer, info);
    *info = (struct memory_info){.kind = MEMORY_HOST, .room = SIZE_MAX, .address = (char *)pointer};
    return hipSuccess;
}

/* Neighbouring hipMalloc blocks adjoin too, and this call fails for them. */
static bool is_mapping(int device, char *address)
{
    unsigned long long access = 0;
    const struct memory_location location = {LOCATION_DEVICE, device};
    return !checked(hip.hipMemGetAccess(&access, &location, address)) && access;
}

void device_extend_room(struct memory_info *info, size_t wanted, unsigned more)
{
    if (info->kind != MEMORY_DEVICE || !hip.hipMemGetAccess ||
        info->room >= UINTPTR_MAX - (uintptr_t)info->address || (info->room >= wanted && !more))
        return;
    const hipError_t saved = last_error_save();
    for (bool mapped = is_mapping(info->device, info->address);
         mapped && (info->room < wanted || more--);) {
        char *next = info->address + info->room;
        size_t size = 0;
        mapped = is_mapping(info->device, next) && !measure_room(next, &size) && size;
        if (mapped && !info->first_mapping)
            info->first_mapping = info->room;
        info->room += size;
    }
    last_error_restore(saved);
}

hipError_t device_pin(void *host, size_t size)
{
    return checked(
        hip.hipHostRegister(host, size, hipHostRegisterPortable | hipHostRegisterMapped));
}

hipError_t device_unpin(void *host)
{
    return checked(hip.hipHostUnregister(host));
}

hipError_t device_address_of(void *host, uint64_t *address)
{
    void *mapped = NULL;
    const hipError_t error = checked(hip.hipHostGetDevicePointer(&mapped, host, 0));
    *address = (uintptr_t)mapped;
    return error;
}

hipError_t device_enqueue_memcpy(hipStream_t stream, void *to, const void *from, size_t size,
                                 bool to_device)
{
    const hipMemcpyKind kind = to_device ? hipMemcpyHostToDevice : hipMemcpyDeviceToHost;
    return checked(hip.hipMemcpyAsync(to, from, size, kind, stream));
}

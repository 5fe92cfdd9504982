#include "runtime/registry/buffer.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/map.h"
#include "runtime/calls.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"

struct buffer {
    struct map_node by_base;
    struct memory_info info; /* `room` is the length registered. */
};

static struct shared_map by_base;
static atomic_size_t registered_bytes;

static int classify(const void *base, size_t wanted, unsigned more, bool lazily,
                    struct memory_info *info)
{
    const hipError_t error = (lazily ? device_classify_lazily : device_classify)(base, info);
    if (error)
        return fail_hip(error, "HIP could not say what kind of memory %p is", base);
    if (memory_is_host(info) && !setting(SETTING_SYSTEM_MEMORY))
        return fail(hipFileHipMemoryTypeInvalid,
                    "%p is host memory, and HIPFILE_ALLOW_SYSTEM_MEMORY is off", base);
    device_extend_room(info, wanted, more);
    info->room = min_size(info->room, UINTPTR_MAX - (uintptr_t)base);
    return 0;
}

int buffer_resolve(const void *base, size_t wanted, unsigned more, bool lazily,
                   struct memory_info *info)
{
    struct map *shard = shared_map_lock(&by_base, (uintptr_t)base);
    const struct map_node *node = map_find(shard, (uintptr_t)base);
    if (node)
        *info = CONTAINER_OF(node, struct buffer, by_base)->info;
    shared_map_unlock(shard);
    return node ? 0 : classify(base, wanted, more, lazily, info);
}

static int charge(size_t length)
{
    const size_t kib = setting(SETTING_PINNED_KIB);
    const size_t limit = kib > SIZE_MAX / KIB ? SIZE_MAX : kib * KIB;
    size_t used = registered_bytes;
    do {
        if (used > limit || length > limit - used)
            return fail(hipFileGPUMemoryPinningFailed,
                        "%zu bytes are registered, and %zu more would pass the limit of %zu KiB "
                        "(HIPFILE_PINNED_KB)",
                        used, length, kib);
    } while (!atomic_compare_exchange_weak(&registered_bytes, &used, used + length));
    return 0;
}

static int add(const void *base, size_t length, const struct memory_info *info)
{
    struct buffer *buffer = mem_alloc_small(sizeof *buffer);
    if (!buffer)
        return fail(ENOMEM, "There is no memory to register a buffer");
    buffer->info = *info;
    buffer->info.room = length;

    int status;
    struct map *shard = shared_map_lock(&by_base, (uintptr_t)base);
    if (map_find(shard, (uintptr_t)base))
        status = fail(hipFileMemoryAlreadyRegistered, "The buffer %p is already registered", base);
    else if (length > info->room)
        status = fail(hipFileHipPointerRangeError,
                      "%zu bytes at %p run past the allocation, which has %zu left there", length,
                      base, info->room);
    else
        status = charge(length);
    if (!status)
        map_add(shard, &buffer->by_base, (uintptr_t)base);
    shared_map_unlock(shard);
    if (status)
        mem_free(buffer);
    return status;
}

static int check_and_add(const void *base, size_t length)
{
    if (!base)
        return fail(hipFileInvalidValue, "The buffer to register is NULL");
    struct memory_info info;
    int status = classify(base, length, 0, false, &info);
    if (status)
        return status;
    status = add(base, length, &info);
    if (!memory_is_host(&info))
        stats_buffer_registered(info.device, length, !status);
    return status;
}

int buffer_register(const void *base, size_t length, int flags)
{
    (void)flags; /* They are hints for RDMA, and AMD's library takes any value. */
    struct driver *driver;
    int status = driver_enter_or_open(&driver);
    if (!status) {
        status = check_and_add(base, length);
        driver_leave();
    }
    stats_call(STATS_BUFFER_REGISTER, !status);
    return status;
}

static void drop(struct map_node *node)
{
    struct buffer *buffer = CONTAINER_OF(node, struct buffer, by_base);
    registered_bytes -= buffer->info.room;
    if (!memory_is_host(&buffer->info))
        stats_buffer_deregistered(buffer->info.device, buffer->info.room);
    mem_free(buffer);
}

static int remove_registered(const void *base)
{
    struct map *shard = shared_map_lock(&by_base, (uintptr_t)base);
    struct map_node *node = map_find(shard, (uintptr_t)base);
    if (node)
        map_remove(shard, node);
    shared_map_unlock(shard);
    if (!node)
        return fail(hipFileMemoryNotRegistered, "The buffer %p is not registered", base);
    drop(node);
    return 0;
}

int buffer_deregister(const void *base)
{
    int status;
    if (driver_enter()) {
        status = base ? remove_registered(base)
                      : fail(hipFileInvalidValue, "The buffer to deregister is NULL");
        driver_leave();
    } else {
        status = fail(hipFileDriverClosing, "The driver is closed, so no buffer is registered");
    }
    stats_call(STATS_BUFFER_DEREGISTER, !status);
    return status;
}

void buffer_deregister_all(void)
{
    shared_map_clear(&by_base, drop);
}

void buffer_reset(void)
{
    shared_map_init(&by_base);
    registered_bytes = 0;
}

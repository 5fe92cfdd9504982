#include "stream/registry.h"

#include "base/alloc.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "stream/lane_table.h"
#include "stream/stream.h"

struct registration {
    struct map_node by_stream;
    struct stream_promises promises;
    struct stream_info info; /* As it was registered. */
};

static struct shared_map by_stream;

uint64_t registry_thread_of(hipStream_t stream)
{
    /* A pthread_t is reused, and the stream of a thread that has exited may still be running. */
    static _Atomic uint64_t threads;
    static _Thread_local uint64_t serial;
    if (stream != hipStreamPerThread)
        return 0;
    if (!serial)
        serial = ++threads;
    return serial;
}

static void drop(struct map_node *node)
{
    mem_free(CONTAINER_OF(node, struct registration, by_stream));
}

/* Drops one that was left by a destroyed stream with the same handle, if `info` shows that. */
static struct registration *find(struct map *shard, hipStream_t stream,
                                 const struct stream_info *info)
{
    struct map_node *node = map_find(shard, (uintptr_t)stream);
    struct registration *found = node ? CONTAINER_OF(node, struct registration, by_stream) : NULL;
    if (!found || !found->info.has_id || !info->has_id || found->info.id == info->id)
        return found;
    map_remove(shard, node);
    drop(node);
    return NULL;
}

static int unknown(hipStream_t stream)
{
    return fail(hipFileInvalidValue, "The stream %p is not registered", (void *)stream);
}

struct stream_promises registry_look_up(hipStream_t stream, const struct stream_info *info)
{
    struct map *shard = shared_map_lock(&by_stream, (uintptr_t)stream);
    const struct registration *found = find(shard, stream, info);
    const struct stream_promises promises = found ? found->promises : (struct stream_promises){0};
    shared_map_unlock(shard);
    return promises;
}

int stream_register(hipStream_t stream, unsigned flags)
{
    stream = device_stream_of(stream);
    if (device_stream_is_default(stream))
        return 0;
    if (flags & ~(unsigned)HIPFILE_STREAM_FLAGS_MASK)
        return fail(hipFileInvalidValue, "%#x holds unknown stream flags", flags);
    struct device_scope scope;
    struct stream_info info;
    const hipError_t error = device_enter_stream(&scope, stream, &info);
    if (error)
        return fail_hip(error, "The stream %p cannot be registered", (void *)stream);
    /* This may wait for the device, so it is better done here than at the first operation. */
    (void)device_copy_prepare();
    device_leave(&scope);

    struct registration *registration = mem_alloc_small(sizeof *registration);
    if (!registration)
        return fail(ENOMEM, "There is no memory to register a stream");
    *registration = (struct registration){.promises.flags = flags, .info = info};
    struct map *shard = shared_map_lock(&by_stream, (uintptr_t)stream);
    const bool taken = find(shard, stream, &info);
    if (!taken)
        map_add(shard, &registration->by_stream, (uintptr_t)stream);
    shared_map_unlock(shard);
    if (!taken)
        return 0;
    mem_free(registration);
    return fail(hipFileInvalidValue, "The stream %p is already registered", (void *)stream);
}

int stream_deregister(hipStream_t stream)
{
    stream = device_stream_of(stream);
    if (device_stream_is_default(stream))
        return 0;
    struct driver *driver = driver_enter_or_await_close();
    struct map *shard = shared_map_lock(&by_stream, (uintptr_t)stream);
    struct registration *registration = find(shard, stream, &(struct stream_info){0});
    if (registration)
        map_remove(shard, &registration->by_stream);
    shared_map_unlock(shard);

    /* This asks HIP nothing about the stream, which may have been destroyed. */
    if (registration && driver && driver->lanes)
        lane_table_await(driver->lanes, stream);
    if (driver)
        driver_leave();
    if (!registration)
        return unknown(stream);
    device_stream_finish(stream, &registration->info);
    mem_free(registration);
    return 0;
}

int stream_set_read_ahead(hipStream_t stream, bool enable)
{
    struct device_scope scope;
    struct stream_info info;
    stream = device_stream_of(stream);
    if (device_stream_is_default(stream))
        return 0;
    if (!device_enter_stream(&scope, stream, &info))
        device_leave(&scope);
    struct map *shard = shared_map_lock(&by_stream, (uintptr_t)stream);
    struct registration *registration = find(shard, stream, &info);
    if (registration)
        registration->promises.read_ahead = enable;
    shared_map_unlock(shard);
    return registration ? 0 : unknown(stream);
}

void stream_deregister_all(void)
{
    shared_map_clear(&by_stream, drop);
}

void stream_registry_reset(void)
{
    shared_map_init(&by_stream);
}

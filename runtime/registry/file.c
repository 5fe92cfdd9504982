#include "runtime/registry/file.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "runtime/calls.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/registry/handles.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "runtime/topology/placement.h"
#include "sched/deferred_close.h"
#include "sched/sched.h"

#define CLOSES_BEHIND 4
#define CLOSE_STALLED_NS (100 * NS_PER_MS)

static struct handle_table table = {.tag = 0x5f, .lock = PTHREAD_MUTEX_INITIALIZER};
static struct shared_map by_descriptor;
static atomic_uint closes;         /* Handed to the pool, and not yet made. */
static atomic_uint closes_stalled; /* Of those, as many as are no longer waited for. */

struct file *file_acquire(hipFileHandle_t handle)
{
    return handle_acquire(&table, handle);
}

static void close_now(struct file *file)
{
    io_file_close(&file->io);
    if (file->generator.release)
        file->generator.release(file->generator.context);
}

static void destroy(struct file *file)
{
    close_now(file);
    mem_free(file);
}

static void close_file(struct io_request *closing)
{
    close_now(CONTAINER_OF(closing, struct file, closing));
    closes--;
}

static void free_closed(struct io_request *closing)
{
    struct file *file = CONTAINER_OF(closing, struct file, closing);
    struct driver *driver = file->driver;
    mem_free(file);
    driver_release(driver);
}

void file_release(struct file *file)
{
    static const atomic_bool never;
    if (!handle_release(&table, file->slot))
        return;
    if (sched_start(file->driver->sched)) {
        destroy(file);
        return;
    }
    driver_hold(file->driver);
    closes++;
    file->closing = (struct io_request){.op = IO_CLOSE,
                                        .file = &file->io,
                                        .cancelled = &never,
                                        .call = close_file,
                                        .done = free_closed};
    struct io_list list = STAILQ_HEAD_INITIALIZER(list);
    STAILQ_INSERT_TAIL(&list, &file->closing, link);
    sched_submit(file->driver->sched, &list);
}

/* A program that counts its descriptors by the results it has had must not run out of them. */
static void let_closes_catch_up(void)
{
    unsigned seen = UINT_MAX;
    for (uint64_t deadline = 0;; (void)usleep(20)) {
        const unsigned left = closes;
        if (left < closes_stalled || (left == seen && now_ns() > deadline))
            closes_stalled = left;
        if (left <= closes_stalled + CLOSES_BEHIND)
            return;
        deadline = left == seen ? deadline : now_ns() + CLOSE_STALLED_NS;
        seen = left;
    }
}

static bool on_supported_file_system(const struct file *file)
{
    struct statfs system;
    return file->io.block_device || setting(SETTING_ANY_FILE_SYSTEM) ||
           (fstatfs(file->io.fd, &system) == 0 &&
            (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC));
}

bool file_suits_peer_to_peer(struct file *file)
{
    if (!file->suits_peer_to_peer) {
        const bool plain = file->io.direct && !file->io.read && !file->io.write;
        file->suits_peer_to_peer = plain && on_supported_file_system(file) ? 1 : -1;
    }
    return file->suits_peer_to_peer > 0;
}

static ssize_t users_read(const struct io_file *io, void *buffer, size_t size, off_t offset)
{
    const struct file *file = CONTAINER_OF(io, struct file, io);
    hipFileRDMAInfo_t no_rdma = {0};
    return file->ops.read(file->users_handle, buffer, size, offset, &no_rdma);
}

static ssize_t users_write(const struct io_file *io, const void *buffer, size_t size, off_t offset)
{
    const struct file *file = CONTAINER_OF(io, struct file, io);
    hipFileRDMAInfo_t no_rdma = {0};
    return file->ops.write(file->users_handle, buffer, size, offset, &no_rdma);
}

static int open_descriptor(struct file *file, int fd)
{
    const int error = io_file_open(&file->io, fd, setting(SETTING_FORCE_DIRECT));
    switch (-error) {
    case 0:
        return 0;
    case EBADF:
        return fail(hipFileInvalidValue, "Descriptor %d is not open for reading or writing", fd);
    case ESPIPE:
        return fail(hipFileInvalidFileType,
                    "Descriptor %d is neither a regular file nor a block device", fd);
    case ENOTSUP:
        return fail(hipFileInvalidFileOpenFlag,
                    "Descriptor %d has O_APPEND, which would ignore the offset of every write", fd);
    default:
        return fail(-error, "Descriptor %d cannot be registered: %s", fd, error_text(-error));
    }
}

static int describe(struct file *file, const hipFileDescr_t *description)
{
    if (description->type == hipFileHandleTypeOpaqueWin32)
        return fail(hipFileIONotSupported, "Win32 handles do not exist on Linux");
    if (description->type == hipFileHandleTypeUserspaceFS) {
        if (!description->fs_ops)
            return fail(hipFileInvalidValue, "A UserspaceFS file needs fs_ops, and it is NULL");
        file->ops = *description->fs_ops;
        file->users_handle = description->handle.hFile;
        file->io.read = file->ops.read ? users_read : NULL;
        file->io.write = file->ops.write ? users_write : NULL;
    } else if (description->type != hipFileHandleTypeOpaqueFD) {
        return fail(hipFileIONotSupported, "%d is not a type of handle", (int)description->type);
    }
    return file->io.read && file->io.write ? 0 : open_descriptor(file, description->handle.fd);
}

/* The top bit keeps a user's own handle apart from descriptors. */
static uint64_t key_of(const struct file *file, const hipFileDescr_t *description)
{
    if (file->io.fd >= 0)
        return (uint64_t)description->handle.fd;
    return ((uintptr_t)file->users_handle + ((uintptr_t)file->ops.read << 16)) | UINT64_C(1) << 63;
}

static void give_up_number(struct map *shard, struct file *file)
{
    if (file->has_number)
        map_remove(shard, &file->by_descriptor);
    file->has_number = false;
}

static int publish(struct file *file, uint64_t key, hipFileHandle_t *handle)
{
    void *added = NULL;
    struct map *shard = shared_map_lock(&by_descriptor, key);
    struct map_node *node = map_find(shard, key);
    struct file *earlier = node ? CONTAINER_OF(node, struct file, by_descriptor) : NULL;
    const bool taken = earlier && (file->io.fd < 0 || io_file_came_from(&earlier->io, (int)key));
    if (!taken) {
        if (earlier)
            give_up_number(shard, earlier);
        map_add(shard, &file->by_descriptor, key);
        file->has_number = true;
        added = handle_add(&table, file, &file->slot);
        if (!added)
            give_up_number(shard, file);
    }
    shared_map_unlock(shard);

    if (taken && file->io.fd < 0)
        return fail(hipFileHandleAlreadyRegistered,
                    "The UserspaceFS handle %p is already registered", file->users_handle);
    if (taken)
        return fail(hipFileHandleAlreadyRegistered, "Descriptor %d is already registered",
                    (int)key);
    if (!added)
        return fail(ENOMEM, "There is no memory for another file, or %d are registered already",
                    HANDLES_MAX);
    *handle = added;
    return 0;
}

static struct file *create(struct driver *driver)
{
    struct file *file = mem_alloc_small(sizeof *file);
    if (!file) {
        fail(ENOMEM, "There is no memory to register a file");
        return NULL;
    }
    let_closes_catch_up();
    io_file_init(&file->io);
    file->driver = driver;
    return file;
}

static int add(struct driver *driver, hipFileHandle_t *handle, const hipFileDescr_t *description)
{
    struct file *file = create(driver);
    if (!file)
        return -ENOMEM;
    int status = describe(file, description);
    if (!status && file->io.fd >= 0)
        file->home = placement_of_drive(driver->placement, file->io.drive);
    if (!status)
        status = publish(file, key_of(file, description), handle);
    if (status)
        destroy(file);
    return status;
}

static int open_and_add(hipFileHandle_t *handle, const hipFileDescr_t *description)
{
    if (!handle || !description)
        return fail(hipFileInvalidValue, "The %s of the file to register is NULL",
                    handle ? "description" : "place for the handle");
    struct driver *driver;
    int status = driver_enter_or_open(&driver);
    if (!status) {
        status = add(driver, handle, description);
        driver_leave();
    }
    return status;
}

int file_register(hipFileHandle_t *handle, const hipFileDescr_t *description)
{
    const int status = open_and_add(handle, description);
    stats_call(STATS_FILE_REGISTER, !status);
    return status;
}

static int publish_for_arrays(struct file *file, hipFileHandle_t *handle)
{
    file->for_arrays = true;
    *handle = handle_add(&table, file, &file->slot);
    if (*handle)
        return 0;
    file->generator.release = NULL;
    destroy(file);
    return fail(ENOMEM, "There is no memory for another file");
}

int file_adopt(int fd, hipFileHandle_t *handle)
{
    struct file *file = create(driver_at_work());
    const int error = file ? io_file_adopt(&file->io, fd, setting(SETTING_FORCE_DIRECT)) : -ENOMEM;
    if (error) {
        (void)close(fd);
        mem_free(file);
        return error == -ESPIPE
                   ? fail(hipFileInvalidFileType, "it is neither a regular file nor a block device")
                   : fail(-error, "%s", error_text(-error));
    }
    file->home = placement_of_drive(file->driver->placement, file->io.drive);
    return publish_for_arrays(file, handle);
}

static ssize_t generator_read(const struct io_file *io, void *buffer, size_t size, off_t offset)
{
    const struct file_generator *generator = &CONTAINER_OF(io, struct file, io)->generator;
    const ssize_t count = generator->transfer(generator->context, buffer, size, (uint64_t)offset);
    errno = count < 0 ? (int)-count : 0;
    return count < 0 ? -1 : count;
}

static ssize_t generator_write(const struct io_file *io, const void *buffer, size_t size,
                               off_t offset)
{
    return generator_read(io, (void *)buffer, size, offset);
}

int file_generate(const struct file_generator *generator, bool one_at_a_time,
                  hipFileHandle_t *handle)
{
    struct file *file = create(driver_at_work());
    if (!file)
        return -ENOMEM;
    file->generator = *generator;
    file->io.read = generator_read;
    file->io.write = generator_write;
    file->io.one_at_a_time = one_at_a_time;
    return publish_for_arrays(file, handle);
}

static void drop(void *object, void *unused)
{
    (void)unused;
    struct file *file = object;
    struct map *shard = shared_map_lock(&by_descriptor, file->by_descriptor.key);
    give_up_number(shard, file);
    shared_map_unlock(shard);
    if (handle_release(&table, file->slot))
        destroy(file);
}

void file_deregister(hipFileHandle_t handle)
{
    struct file *file = NULL;
    if (driver_enter()) {
        file = handle_revoke(&table, handle);
        if (file)
            drop(file, NULL);
        driver_leave();
    }
    stats_call(STATS_FILE_DEREGISTER, file);
}

int file_describe(hipFileHandle_t handle, hipFileExtFileInfo_t *info, uint64_t *drive)
{
    const bool entered = driver_enter();
    struct file *file = entered ? file_acquire(handle) : NULL;
    if (file) {
        *info = (hipFileExtFileInfo_t){file->io.direct, file_suits_peer_to_peer(file),
                                       file->io.offset_alignment, file->io.memory_alignment};
        *drive = file->io.drive;
        file_release(file);
    }
    if (entered)
        driver_leave();
    return file ? 0
                : fail(hipFileHandleNotRegistered, "The file handle %p is not registered", handle);
}

int file_get_info(hipFileHandle_t handle, hipFileExtFileInfo_t *info, size_t size)
{
    if (!info)
        return fail(hipFileInvalidValue, "The place for the file's description is NULL");
    hipFileExtFileInfo_t known;
    const int status = file_describe(handle, &known, &(uint64_t){0});
    if (!status) {
        memset(info, 0, size);
        memcpy(info, &known, min_size(size, sizeof known));
    }
    return status;
}

void file_deregister_all(void)
{
    handle_revoke_all(&table, drop);
    shared_map_clear(&by_descriptor, NULL);
    deferred_close_unlocked();
}

void file_reset(void)
{
    handle_table_forget(&table);
    shared_map_init(&by_descriptor);
    closes = closes_stalled = 0;
}

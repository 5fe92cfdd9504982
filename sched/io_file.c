#include "sched/io_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/util.h"
#include "sched/deferred_close.h"

/* Headers older than Linux 6.1 lack these, but the running kernel may have them. */
#define STATX_DIRECT_ALIGNMENT 0x2000U
#define STATX_MEMORY_ALIGNMENT_AT 0x98
#define STATX_OFFSET_ALIGNMENT_AT 0x9c

/* A larger stx_blksize is a stripe or a transfer size, which the page cache does not follow. */
#define LARGEST_BLOCK (64 * KIB)

static pthread_mutex_t toggle_lock = PTHREAD_MUTEX_INITIALIZER;

void io_file_init(struct io_file *file)
{
    *file = (struct io_file){.fd = -1,
                             .cached_fd = -1,
                             .offset_alignment = 1,
                             .memory_alignment = 1,
                             .write_unit = IO_PAGE};
}

static int describe(int fd, unsigned mask, struct statx *status)
{
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, mask, status) == 0)
        return 0;
    /* Old seccomp profiles refuse statx. */
    struct stat old;
    if (fstat(fd, &old))
        return -errno;
    *status = (struct statx){.stx_mode = (uint16_t)old.st_mode,
                             .stx_size = (uint64_t)old.st_size,
                             .stx_blksize = (uint32_t)old.st_blksize,
                             .stx_dev_major = major(old.st_dev),
                             .stx_dev_minor = minor(old.st_dev)};
    return 0;
}

static unsigned statx_field(const struct statx *status, size_t at)
{
    return ((const uint32_t *)(const void *)status)[at / sizeof(uint32_t)];
}

static void learn_alignment(struct io_file *file, const struct statx *status)
{
    const unsigned offset = statx_field(status, STATX_OFFSET_ALIGNMENT_AT);
    const unsigned memory = statx_field(status, STATX_MEMORY_ALIGNMENT_AT);
    const bool known = (status->stx_mask & STATX_DIRECT_ALIGNMENT) && offset && memory;
    file->offset_alignment = known ? offset : IO_PAGE;
    file->memory_alignment = known ? memory : IO_PAGE;
    const unsigned block = status->stx_blksize;
    const bool is_block = block <= LARGEST_BLOCK && !(block & (block - 1));
    file->write_unit =
        (unsigned)max_size(max_size(file->offset_alignment, IO_PAGE), is_block ? block : 0);
}

/* A new description of the same file, so that its flags are not the user's. */
static int reopen(const struct io_file *file, int direct)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    const int flags = (file->open_flags & REOPEN_FLAGS & ~O_DIRECT) | direct;
    int fd = deferred_take_reopened(file->fd, flags);
    if (fd < 0) {
        descriptor_begin_opening();
        fd = descriptor_adopt(open(path, flags | O_CLOEXEC));
        descriptor_end_opening();
    }
    return fd;
}

static int set_up(struct io_file *file, int fd, bool adopt, bool force_direct)
{
    struct statx status;
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_PATH))
        return -EBADF;
    const int error = describe(fd, STATX_TYPE | STATX_DIRECT_ALIGNMENT, &status);
    if (error)
        return error;
    if (!S_ISREG(status.stx_mode) && !S_ISBLK(status.stx_mode))
        return -ESPIPE;
    if (flags & O_APPEND)
        return -ENOTSUP;

    file->fd = adopt ? descriptor_adopt(fd) : deferred_take_duplicate(fd);
    if (file->fd < 0) /* Above the standard streams, where a stray printf cannot reach it. */
        file->fd = descriptor_adopt(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (file->fd < 0)
        return -EMFILE;
    file->open_flags = flags;
    file->direct = flags & O_DIRECT;
    file->block_device = S_ISBLK(status.stx_mode);
    file->drive = file->block_device ? makedev(status.stx_rdev_major, status.stx_rdev_minor)
                                     : makedev(status.stx_dev_major, status.stx_dev_minor);

    const int direct_fd = force_direct && !file->direct ? reopen(file, O_DIRECT) : -1;
    if (direct_fd >= 0) {
        file->cached_fd = file->fd;
        file->fd = direct_fd;
        file->direct = true;
    }
    if (file->direct)
        learn_alignment(file, &status);
    return 0;
}

int io_file_open(struct io_file *file, int fd, bool force_direct)
{
    return set_up(file, fd, false, force_direct);
}

int io_file_adopt(struct io_file *file, int fd, bool force_direct)
{
    return set_up(file, fd, true, force_direct);
}

static bool is_forced(const struct io_file *file)
{
    return file->direct && !(file->open_flags & O_DIRECT);
}

void io_file_close(struct io_file *file)
{
    deferred_close_unlocked();
    deferred_close(file->fd, is_forced(file) ? REOPENED : DUPLICATED);
    deferred_close(file->cached_fd, is_forced(file) ? DUPLICATED : REOPENED);
}

bool io_file_came_from(const struct io_file *file, int fd)
{
    const int ours = is_forced(file) ? file->cached_fd : file->fd;
    const int shared = descriptor_shares_description(ours, fd);
    return shared < 0
               ? descriptor_has_same_file(ours, fd) && fcntl(ours, F_GETFL) == fcntl(fd, F_GETFL)
               : shared;
}

ssize_t io_file_try(struct io_file *file, void *buffer, size_t size, off_t offset)
{
    const ssize_t count = preadv2(file->fd, &(struct iovec){buffer, size}, 1, offset, RWF_NOWAIT);
    if (count < 0 && (errno == EOPNOTSUPP || errno == ENOSYS || errno == EPERM))
        file->cannot_try = true;
    return count < 0 ? -errno : count;
}

bool io_file_is_on(struct io_file *file, long file_system)
{
    struct statfs system;
    if (!file->file_system && fstatfs(file->fd, &system) == 0)
        file->file_system = system.f_type;
    return file->file_system == file_system;
}

bool io_file_is_local(struct io_file *file)
{
    return major(file->drive) || io_file_is_on(file, BTRFS_SUPER_MAGIC) ||
           io_file_is_on(file, OVERLAYFS_SUPER_MAGIC);
}

uint64_t io_file_size(const struct io_file *file)
{
    uint64_t size = 0;
    struct statx status;
    if (file->block_device)
        return ioctl(file->fd, BLKGETSIZE64, &size) ? 0 : size;
    return describe(file->fd, STATX_SIZE, &status) ? 0 : status.stx_size;
}

static int cached_descriptor(struct io_file *file)
{
    int fd = file->cached_fd;
    if (fd >= 0)
        return fd;
    const int opened = reopen(file, 0);
    if (opened < 0 || atomic_compare_exchange_strong(&file->cached_fd, &fd, opened))
        return opened;
    deferred_close(opened, REOPENED);
    return fd;
}

int io_file_write_back(struct io_file *file, off_t offset, off_t size)
{
    /* An overlay's own mapping is empty, so sync_file_range would find nothing to write. */
    const bool overlay = io_file_is_on(file, OVERLAYFS_SUPER_MAGIC);
    const unsigned how =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (!overlay && sync_file_range(file->fd, offset, size, how) == 0)
        return 0;
    if (!overlay && errno != ENOSYS && errno != EPERM)
        return -errno;
    return fdatasync(file->fd) ? -errno : 0;
}

static ssize_t transfer(int fd, bool write, void *buffer, size_t size, off_t offset)
{
    const ssize_t count =
        write ? pwrite(fd, buffer, size, offset) : pread(fd, buffer, size, offset);
    return count < 0 ? -errno : count;
}

/* The last resort, with no /proc or no spare descriptor: take O_DIRECT off the user's own
 * description for one call. Processes that share it may put the flag back meanwhile. */
static ssize_t transfer_toggled(int fd, bool write, void *buffer, size_t size, off_t offset)
{
    ssize_t count = -EINVAL;
    pthread_mutex_lock(&toggle_lock);
    for (int attempt = 0; attempt < 1000 && count == -EINVAL; attempt++) {
        const int flags = fcntl(fd, F_GETFL);
        const bool toggle = flags >= 0 && (flags & O_DIRECT);
        if (toggle && fcntl(fd, F_SETFL, flags & ~O_DIRECT))
            break;
        count = transfer(fd, write, buffer, size, offset);
        if (toggle)
            (void)fcntl(fd, F_SETFL, flags);
    }
    pthread_mutex_unlock(&toggle_lock);
    return count;
}

ssize_t io_file_cached(struct io_file *file, bool write, void *buffer, size_t size, off_t offset)
{
    const int fd = cached_descriptor(file);
    const ssize_t count = fd >= 0 ? transfer(fd, write, buffer, size, offset)
                                  : transfer_toggled(file->fd, write, buffer, size, offset);
    if (count <= 0 || !write || !file->direct)
        return count;
    /* While the flag was off, other writes went to the page cache too. */
    const int error =
        fd >= 0 ? io_file_write_back(file, offset, count) : io_file_write_back(file, 0, 0);
    return error ? error : count;
}

void io_file_forked(void)
{
    pthread_mutex_init(&toggle_lock, NULL);
}

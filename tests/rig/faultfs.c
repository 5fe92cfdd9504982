/* A process of its own, because one that serves its own files cannot exit while using them. */

#define FUSE_USE_VERSION 31

#include "tests/rig/faultfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <fuse.h>

/* A process that waits for FUSE cannot be killed, so a forgotten stall has to end by itself. */
#define LONGEST_STALL_MS 70000
#define GROWTH_MS 30

static struct faultfs *controls;

static int status_of(long result)
{
    return result < 0 ? -errno : (int)result;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->max_background = 256;
    config->attr_timeout = 0;
    if (chdir(FAULTFS_BACKING))
        _exit(1);
    return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    if (file ? fstat((int)file->fh, status) : stat(path[1] ? path + 1 : ".", status))
        return -errno;
    const off_t end = (off_t)controls->grows_from;
    if (end && end < status->st_size)
        status->st_size = end;
    return 0;
}

static int on_readdir(const char *path, void *names, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    DIR *directory = opendir(path[1] ? path + 1 : ".");
    if (!directory)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(directory));)
        add(names, entry->d_name, NULL, 0, 0);
    return closedir(directory);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    if ((file->flags & O_DIRECT) && controls->direct_refusal == REFUSE_DIRECT_AT_OPEN)
        return -EINVAL;
    const int fd = open(path + 1, O_RDWR | (file->flags & (O_CREAT | O_EXCL)), mode);
    file->fh = (uint64_t)fd;
    file->direct_io = !controls->cached;
    return fd < 0 ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static void wait_while(const atomic_bool *stall)
{
    if (!*stall)
        return;
    controls->stalled++;
    for (int waited = 0; *stall; waited++) {
        if (waited == LONGEST_STALL_MS / 5)
            _exit(1);
        usleep(5000);
    }
    controls->stalled--;
}

/* How much of a read lies in a file that is about to grow. */
static size_t before_growth(size_t size, size_t offset)
{
    for (int waited = 0; controls->grows_from && offset > controls->grows_from; waited++) {
        if (waited == GROWTH_MS)
            return 0;
        usleep(1000);
    }
    const size_t end = controls->grows_from;
    if (!end || offset + size <= end)
        return size;
    if (offset < end)
        return end - offset;
    controls->grows_from = 0;
    usleep(GROWTH_MS * 1000);
    return 0;
}

/* Returns how many bytes to move, or a negative errno. */
static long admit(size_t size, off_t offset, const struct fuse_file_info *file)
{
    controls->calls++;
    if (controls->stall)
        controls->stalled_size = size;
    wait_while(&controls->stall);
    if ((file->flags & O_DIRECT) && controls->direct_refusal == REFUSE_DIRECT_AT_IO)
        return -EINVAL;
    if (controls->most_bytes && size > controls->most_bytes)
        size = controls->most_bytes;
    if (controls->error && controls->bad_offset - (size_t)offset < size)
        return -controls->error;
    return (long)size;
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    const long allowed = admit(before_growth(size, (size_t)offset), offset, file);
    return allowed < 0 ? (int)allowed
                       : status_of(pread((int)file->fh, bytes, (size_t)allowed, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)path;
    const long allowed = admit(size, offset, file);
    return allowed < 0 ? (int)allowed
                       : status_of(pwrite((int)file->fh, bytes, (size_t)allowed, offset));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    return status_of(file ? ftruncate((int)file->fh, size) : truncate(path + 1, size));
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only, (void)file;
    return -controls->error;
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    (void)path, (void)file;
    wait_while(&controls->stall_close);
    return 0;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return status_of(close((int)file->fh));
}

static int on_unlink(const char *path)
{
    return status_of(unlink(path + 1));
}

/* libfuse keeps an open file that is unlinked under a hidden name. */
static int on_rename(const char *from, const char *to, unsigned flags)
{
    return flags ? -EINVAL : status_of(rename(from + 1, to + 1));
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .readdir = on_readdir,
        .create = on_create,
        .open = on_open,
        .read = on_read,
        .write = on_write,
        .truncate = on_truncate,
        .fsync = on_fsync,
        .flush = on_flush,
        .release = on_release,
        .unlink = on_unlink,
        .rename = on_rename,
    };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED,
                    open(FAULTFS_CONTROLS, O_RDWR), 0);
    if (controls == MAP_FAILED) {
        perror("test-faultfs is for the tests to start");
        return 1;
    }
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    (void)argc;
    fuse_opt_add_arg(&arguments, argv[0]);
    fuse_opt_add_arg(&arguments, "-f");
    fuse_opt_add_arg(&arguments, FAULTFS_MOUNT);
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 12)
    fuse_opt_add_arg(&arguments, "-omax_threads=300,max_idle_threads=300");
#endif
    return fuse_main(arguments.argc, arguments.argv, &operations, NULL);
}

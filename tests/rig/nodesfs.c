/* It serves one call at a time, so nothing here needs a lock. */

#define FUSE_USE_VERSION 31

#include "tests/rig/nodesfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <fuse.h>

#define MOST_ENTRIES 256

static struct nodesfs *controls;

static struct cached_name {
    char path[128];
    int fd;
} names[MOST_ENTRIES];

static struct unflushed {
    int node, fd;
    ino_t inode;
    off_t offset;
    char *old;
    size_t size;
} writes[MOST_ENTRIES];
static size_t write_count;

static int status_of(long result)
{
    return result < 0 ? -errno : (int)result;
}

static int node_of(const char *path)
{
    return path[1] - '0';
}

static const char *backing(const char *path)
{
    return strlen(path) > 3 ? path + 3 : ".";
}

static int fd_of(const struct fuse_file_info *file)
{
    return (int)(file->fh / NODES);
}

static ino_t inode_of(int fd)
{
    struct stat about;
    return fstat(fd, &about) ? 0 : about.st_ino;
}

static void forget_write(struct unflushed *write)
{
    close(write->fd);
    free(write->old);
}

static void cut_power(enum power_cut cut)
{
    bool spared[NODES] = {0};
    while (cut && write_count) {
        struct unflushed *write = &writes[--write_count];
        if (cut == LOSE_ALL_BUT_LAST && !spared[write->node])
            spared[write->node] = true;
        else if (pwrite(write->fd, write->old, write->size, write->offset) < 0)
            abort();
        forget_write(write);
    }
}

static bool refuses(int node)
{
    if (node == controls->victim && controls->failing_change)
        return --controls->failing_change == 0;
    if (node != controls->victim || !controls->victim_process)
        return false;
    if (controls->changes_left > 0 && --controls->changes_left == 0)
        kill(controls->victim_process, SIGKILL);
    return controls->changes_left == 0;
}

static void forget_name(const char *path)
{
    for (struct cached_name *name = names; name < names + MOST_ENTRIES; name++)
        if (strcmp(name->path, path) == 0) {
            close(name->fd);
            *name->path = '\0';
        }
}

/* The path that leads to what the node takes the name for. */
static const char *resolve(const char *path)
{
    static char link[64];
    struct cached_name *name = NULL;
    struct stat about;
    for (struct cached_name *each = names; each < names + MOST_ENTRIES; each++)
        if (strcmp(each->path, path) == 0 || (!name && !*each->path))
            name = each;
    if (!controls->caches_names || !name)
        return backing(path);
    if (!*name->path) {
        if (stat(backing(path), &about) || !S_ISREG(about.st_mode))
            return backing(path);
        snprintf(name->path, sizeof name->path, "%s", path);
        name->fd = open(backing(path), O_PATH);
    }
    snprintf(link, sizeof link, "/proc/self/fd/%d", name->fd);
    return link;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->attr_timeout = config->entry_timeout = 0;
    config->hard_remove = config->nullpath_ok = config->direct_io = true;
    if (chdir(FAULTFS_BACKING))
        _exit(1);
    return NULL;
}

static int on_getattr(const char *path, struct stat *about, struct fuse_file_info *file)
{
    cut_power(atomic_exchange(&controls->power_cut, NO_POWER_CUT));
    const int status = status_of(file ? fstat(fd_of(file), about) : stat(resolve(path), about));
    about->st_nlink = 1;
    return status;
}

static int keep_open(const char *path, int fd, struct fuse_file_info *file)
{
    file->fh = (uint64_t)fd * NODES + (uint64_t)(path[1] ? node_of(path) : 0);
    return fd < 0 ? -errno : 0;
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    if (refuses(node_of(path)))
        return -EIO;
    forget_name(path);
    return keep_open(path, open(backing(path), O_RDWR | O_CREAT | (file->flags & O_EXCL), mode),
                     file);
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return keep_open(path, open(resolve(path), O_RDWR), file);
}

static int on_opendir(const char *path, struct fuse_file_info *file)
{
    return keep_open(path, open(backing(path), O_RDONLY), file);
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)path, (void)offset, (void)flags;
    DIR *entries = fdopendir(openat(fd_of(file), ".", O_RDONLY));
    if (!entries)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(entries));)
        fill(buffer, entry->d_name, NULL, 0, 0);
    return closedir(entries);
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return status_of(close(fd_of(file)));
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    return controls->fails_reads ? -EIO : status_of(pread(fd_of(file), bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)path;
    const int node = (int)(file->fh % NODES), fd = fd_of(file);
    if (refuses(node) || write_count == MOST_ENTRIES)
        return -EIO;
    struct unflushed *write = &writes[write_count++];
    *write = (struct unflushed){node, dup(fd), inode_of(fd), offset, calloc(size, 1), size};
    if (!write->old || pread(fd, write->old, size, offset) < 0)
        abort();
    return status_of(pwrite(fd, bytes, size, offset));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    (void)path;
    return !file || refuses((int)(file->fh % NODES)) ? -EIO
                                                     : status_of(ftruncate(fd_of(file), size));
}

static int on_fsyncdir(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only;
    return refuses((int)(file->fh % NODES)) ? -EIO : 0;
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    const int node = (int)(file->fh % NODES);
    if (on_fsyncdir(path, data_only, file))
        return -EIO;
    size_t kept = 0;
    for (size_t i = 0; i < write_count; i++)
        if (writes[i].node == node && writes[i].inode == inode_of(fd_of(file)))
            forget_write(&writes[i]);
        else
            writes[kept++] = writes[i];
    write_count = kept;
    controls->flushes[node]++;
    return 0;
}

static int on_lock(const char *path, struct fuse_file_info *file, int command, struct flock *lock)
{
    (void)path;
    lock->l_pid = 0;
    const int status =
        status_of(fcntl(fd_of(file), command == F_GETLK ? F_OFD_GETLK : F_OFD_SETLK, lock));
    lock->l_pid = 0;
    return status;
}

static int on_unlink(const char *path)
{
    forget_name(path);
    return refuses(node_of(path)) ? -EIO : status_of(unlink(backing(path)));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    forget_name(from);
    forget_name(to);
    return flags || refuses(node_of(from)) ? -EIO : status_of(rename(backing(from), backing(to)));
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .create = on_create,
        .open = on_open,
        .opendir = on_opendir,
        .readdir = on_readdir,
        .release = on_release,
        .releasedir = on_release,
        .read = on_read,
        .write = on_write,
        .truncate = on_truncate,
        .fsync = on_fsync,
        .fsyncdir = on_fsyncdir,
        .lock = on_lock,
        .unlink = on_unlink,
        .rename = on_rename,
    };
    (void)argc;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED,
                    open(FAULTFS_CONTROLS, O_RDWR), 0);
    if (controls == MAP_FAILED) {
        perror("test-nodesfs is for the tests to start");
        return 1;
    }
    return fuse_main(4,
                     ((char *[]){argv[0], (char[]){"-f"}, (char[]){"-s"}, (char[]){FAULTFS_MOUNT}}),
                     &operations, NULL);
}

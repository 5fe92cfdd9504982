#include "tools/bench/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "tools/bench/memory.h"
#include "tools/common/child.h"
#include "tools/common/pattern.h"

#define FILL_CHUNK (8 * MIB)

bool scratch_transfer(int fd, bool write, char *memory, size_t size, size_t needed, off_t offset,
                      struct problem *problem)
{
    for (size_t done = 0; done < needed;) {
        const off_t at = offset + (off_t)done;
        const ssize_t moved = write ? pwrite(fd, memory + done, size - done, at)
                                    : pread(fd, memory + done, size - done, at);
        if (moved <= 0)
            return FAIL(problem, "cannot %s the benchmark's file: %s", write ? "write" : "read",
                        moved ? strerror(errno) : "it ends early");
        done += (size_t)moved;
    }
    return true;
}

/* Some file systems refuse O_DIRECT at open, and some at the first transfer. */
static bool takes_direct_io(const char *path)
{
    _Alignas(BLOCK) static const char block[BLOCK];
    const int fd = open(path, O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    const bool taken = pwrite(fd, block, BLOCK, 0) == (ssize_t)BLOCK;
    close(fd);
    return taken;
}

bool scratch_create(struct scratch *scratch, const char *parent, size_t size,
                    struct problem *problem)
{
    struct statfs system;
    if (statfs(parent, &system) != 0)
        return FAIL(problem, "cannot use %s: %s", parent, strerror(errno));
    /* The margin is for the slices. A file system that reports no size at all is let through. */
    const size_t needed = size + size / 8 + 8 * MIB;
    const size_t available = system.f_bavail * (size_t)system.f_frsize;
    if (system.f_blocks > 0 && available < needed)
        return FAIL(problem,
                    "%s has %zu MiB free and the benchmark needs %zu MiB; "
                    "name another directory or a smaller --size",
                    parent, available / MIB, needed / MIB);

    if (!mkdtemp(TEXT_SET(scratch->directory, "%s/sluice-bench.XXXXXX", parent)))
        return FAIL(problem, "cannot create files in %s: %s", parent, strerror(errno));
    TEXT_SET(scratch->file, "%s/data", scratch->directory);
    scratch->size = size;
    scratch->direct = takes_direct_io(scratch->file);
    scratch->in_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
    return true;
}

void scratch_remove(const struct scratch *scratch)
{
    DIR *directory = opendir(scratch->directory);
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            unlinkat(dirfd(directory), entry->d_name, 0);
        closedir(directory);
    }
    rmdir(scratch->directory);
}

static int open_file(const char *path, int flags, struct problem *problem)
{
    const int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        problem_set(problem, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

int scratch_open(const struct scratch *scratch, bool direct, struct problem *problem)
{
    return open_file(scratch->file, direct && scratch->direct ? O_DIRECT : 0, problem);
}

static int open_to_fill(const struct scratch *scratch, const char *path, struct problem *problem)
{
    return open_file(path, O_CREAT | (scratch->direct ? O_DIRECT : 0), problem);
}

static bool fill(int fd, size_t size, uint64_t origin, struct problem *problem)
{
    const size_t room = min_size(size, FILL_CHUNK);
    char *chunk = pages_map(room, problem);
    bool ok = chunk != NULL;
    for (size_t at = 0; ok && at < size; at += room) {
        const size_t length = min_size(room, size - at);
        pattern_fill(chunk, length, origin + at, FIRST_EDITION);
        ok = scratch_transfer(fd, true, chunk, length, length, (off_t)at, problem);
        child_progress();
    }
    pages_unmap(chunk, room);
    return ok;
}

bool scratch_restore(struct scratch *scratch, struct problem *problem)
{
    if (scratch->pristine)
        return true;
    const int fd = open_to_fill(scratch, scratch->file, problem);
    if (fd < 0)
        return false;
    /* Only for long extents: where it is refused, the writes still work. */
    fallocate(fd, 0, 0, (off_t)scratch->size);
    scratch->pristine =
        fill(fd, scratch->size, 0, problem) &&
        (fsync(fd) == 0 || FAIL(problem, "cannot flush %s: %s", scratch->file, strerror(errno)));
    close(fd);
    return scratch->pristine;
}

int scratch_open_slice(const struct scratch *scratch, size_t index, size_t size,
                       struct problem *problem)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/slice-%zu-%zu", scratch->directory, size, index);
    const int fd = open_to_fill(scratch, path, problem);
    if (fd < 0 || lseek(fd, 0, SEEK_END) == (off_t)size || fill(fd, size, index * size, problem))
        return fd;
    close(fd);
    return -1;
}

#include "checkpoint/store.h"

#include "common/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "step-"
#define DIGITS 12
#define SUFFIX ".ckpt"
#define PARTIAL "next.partial"

char *store_path(const struct store *store, uint64_t step)
{
    return format_text("%s/" PREFIX "%0*" PRIu64 SUFFIX, store->directory, DIGITS, step);
}

char *store_partial_path(const struct store *store)
{
    return format_text("%s/" PARTIAL, store->directory);
}

static bool succeeded(bool success, const char *action, struct problem *problem)
{
    return success || REFUSE(problem, "cannot %s: %s", action, strerror(errno));
}

/* A new directory is only as durable as its own entry in its parent. */
static bool flush_parent(const struct store *store, struct problem *problem)
{
    const int parent = openat(store->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool good = succeeded(parent >= 0 && fsync(parent) == 0, "flush its parent", problem);
    if (parent >= 0)
        close(parent);
    return good;
}

bool store_open(struct store *store, struct problem *problem)
{
    const bool made = mkdir(store->directory, 0777) == 0;
    if (!succeeded(made || errno == EEXIST, "create the directory", problem))
        return false;
    store->fd = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!succeeded(store->fd >= 0, "open the directory", problem))
        return false;
    /* Some parallel file systems have no flock. There the job goes on unguarded. */
    if (flock(store->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return REFUSE(problem, "another job is using this directory");
    store_abandon(store);
    return !made || flush_parent(store, problem);
}

void store_close(const struct store *store)
{
    if (store->fd >= 0)
        close(store->fd);
}

static uint64_t step_in_name(const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return 0;
    const char *digits = name + strlen(PREFIX);
    return strspn(digits, "0123456789") == DIGITS && strcmp(digits + DIGITS, SUFFIX) == 0
               ? strtoull(digits, NULL, 10)
               : 0;
}

static int is_published(const struct dirent *entry)
{
    return step_in_name(entry->d_name) != 0;
}

/* Finds the newest step, and removes the checkpoints beyond the newest `keep`. */
static bool survey(const struct store *store, size_t keep, uint64_t *newest,
                   struct problem *problem)
{
    struct dirent **entries;
    const int count = scandirat(store->fd, ".", &entries, is_published, alphasort);
    if (!succeeded(count >= 0, "list the directory", problem))
        return false;
    *newest = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        *newest = step_in_name(name);
        if ((size_t)(count - i) > keep && unlinkat(store->fd, name, 0) != 0)
            complain("%s/%s: cannot remove it: %s", store->directory, name, strerror(errno));
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool store_newest(const struct store *store, uint64_t *step, struct problem *problem)
{
    return survey(store, SIZE_MAX, step, problem);
}

void store_prune(const struct store *store, size_t keep)
{
    struct problem problem;
    uint64_t newest;
    if (!survey(store, keep, &newest, &problem))
        complain("%s: %s", store->directory, problem.text);
}

bool store_begin(const struct store *store, uint64_t size, struct problem *problem)
{
    const int fd = openat(store->fd, PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (!succeeded(fd >= 0, "create it", problem))
        return false;
    /* Writes that extend a file take turns, so it gets its size first. */
    const bool good = succeeded(ftruncate(fd, (off_t)size) == 0, "set its size", problem);
    close(fd);
    return good;
}

static bool write_header(const struct store *store, const char *header, size_t size,
                         struct problem *problem)
{
    const int fd = openat(store->fd, PARTIAL, O_WRONLY | O_CLOEXEC);
    if (!succeeded(fd >= 0, "open it", problem))
        return false;
    bool good = true;
    for (size_t done = 0; good && done < size;) {
        const ssize_t written = pwrite(fd, header + done, size - done, (off_t)done);
        good = succeeded(written > 0, "write the header", problem);
        done += (size_t)written;
    }
    good = good && succeeded(fsync(fd) == 0, "flush it", problem);
    close(fd);
    return good;
}

bool store_publish(const struct store *store, uint64_t step, const void *header, size_t size,
                   struct problem *problem)
{
    char *path = store_path(store, step);
    const bool good =
        write_header(store, header, size, problem) &&
        succeeded(renameat(store->fd, PARTIAL, AT_FDCWD, path) == 0, "rename it", problem) &&
        succeeded(fsync(store->fd) == 0, "flush the directory", problem);
    free(path);
    return good;
}

void store_abandon(const struct store *store)
{
    unlinkat(store->fd, PARTIAL, 0);
}

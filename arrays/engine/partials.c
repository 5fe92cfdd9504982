#include "arrays/engine/partials.h"

#include "arrays/support/error.h"
#include "base/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

#define PREFIX ".sluice-"
#define SUFFIX ".partial"
/* Some mounts keep locks to one host, so another host's file must also have been idle this long. */
#define IDLE_SECONDS 600
/* A directory is swept once in a save for each so many of its entries, so that filling it does not
 * take quadratic time. */
#define ENTRIES_FOR_A_SAVE 256

static uint32_t host_tag(void)
{
    struct utsname host = {0};
    (void)uname(&host);
    return (uint32_t)XXH3_64bits(host.nodename, strlen(host.nodename));
}

/* On a byte that holds no data, since some file systems enforce locks. */
static int lock(int fd)
{
    const struct flock range = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) ? errno : 0;
}

int partial_claim(const char *directory, int unnamed, mode_t mode, char **path)
{
    for (;;) {
        uint64_t random = 0;
        free(*path);
        if (getrandom(&random, sizeof random, 0) < 0 ||
            asprintf(path, "%s/" PREFIX "%08" PRIx32 "-%016" PRIx64 SUFFIX, directory, host_tag(),
                     random) < 0) {
            const int status = FAIL_SYSTEM("cannot name a temporary file");
            *path = NULL;
            if (unnamed >= 0)
                close(unnamed);
            return status;
        }
        const int fd =
            unnamed >= 0 ? unnamed : open(*path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        if (fd < 0)
            return FAIL_SYSTEM("cannot create it");
        /* A sweep may have come between the two calls. */
        const int error = lock(fd);
        if (unnamed >= 0 ||
            (error != EAGAIN && error != EACCES && (access(*path, F_OK) == 0 || errno != ENOENT)))
            return fd;
        close(fd);
    }
}

static void remove_if_abandoned(int directory, const char *name)
{
    const int fd = openat(directory, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    char *end;
    struct stat status;
    const bool is_foreign = strtoull(name + strlen(PREFIX), &end, 16) != host_tag() && *end == '-';
    const int error = lock(fd);
    const bool lock_tells = !error && !is_foreign;
    if (error != EAGAIN && error != EACCES &&
        (lock_tells || (!fstat(fd, &status) && status.st_mtime + IDLE_SECONDS < time(NULL))))
        unlinkat(directory, name, 0);
    close(fd);
}

void partials_sweep(const char *directory)
{
    static atomic_long saves_to_skip[256];
    atomic_long *skip =
        &saves_to_skip[XXH3_64bits(directory, strlen(directory)) % COUNT_OF(saves_to_skip)];
    if (atomic_fetch_sub(skip, 1) > 0)
        return;
    long entries = 0;
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing)); entries++)
        if (*entry->d_name == '.' && fnmatch(PREFIX "*" SUFFIX, entry->d_name, 0) == 0)
            remove_if_abandoned(dirfd(listing), entry->d_name);
    if (listing)
        closedir(listing);
    *skip = entries / ENTRIES_FOR_A_SAVE;
}

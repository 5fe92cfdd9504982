#include "arrays/support/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int file_open(const char *path, int flags, struct stat *status)
{
    /* O_NONBLOCK would make io_uring give up on reads that wait, so it is only for the open. */
    const int fd = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (fd < 0) {
        char words[128];
        const int code = error_negate(errno);
        error_set("%s%s", strerror_r(-code, words, sizeof words),
                  code == -EMFILE ? ": raise 'ulimit -n'" : "");
        return code;
    }
    int error = 0;
    if (fstat(fd, status) || fcntl(fd, F_SETFL, flags))
        error = FAIL_SYSTEM("cannot examine it");
    else if (!S_ISREG(status->st_mode))
        error = FAIL(S_ISDIR(status->st_mode) ? EISDIR : EINVAL, "not a regular file");
    if (error)
        close(fd);
    return error ? error : fd;
}

uint64_t descriptor_share(unsigned parts)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur < parts ? 1 : limit.rlim_cur / parts;
}

bool file_go_direct(int fd)
{
    return fcntl(fd, F_SETFL, O_DIRECT) == 0;
}

int file_read(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return FAIL(EBADMSG, "truncated: it ends before byte %" PRIu64, offset + size);
        if (count < 0 && errno != EINTR)
            return FAIL_SYSTEM("cannot read it");
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int file_write(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            errno = ENOSPC;
        if (count <= 0 && errno != EINTR)
            return FAIL_SYSTEM("cannot write it");
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int file_reserve(int fd, uint64_t size)
{
    struct rlimit limit;
    /* The kernel's own refusal comes with a signal that ends the process. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return FAIL(EFBIG, "its %" PRIu64 " bytes are more than 'ulimit -f' allows", size);
    int failed;
    while ((failed = fallocate(fd, 0, 0, (off_t)size)) && errno == EINTR)
        continue;
    if (failed && errno != ENOSPC && errno != EDQUOT && errno != EFBIG)
        failed = ftruncate(fd, (off_t)size);
    return failed ? FAIL_SYSTEM("cannot make room for %" PRIu64 " bytes", size) : 0;
}

int file_sync_parent(const char *path)
{
    char *copy = strdup(path);
    if (!copy)
        return FAIL_MEMORY();
    const int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A directory that may not be read cannot be flushed, nor can any on some file systems. */
    const bool good = fd >= 0 ? fsync(fd) == 0 || errno == EINVAL : errno == EACCES;
    const int status = good ? 0 : FAIL_SYSTEM("cannot flush its directory");
    if (fd >= 0)
        close(fd);
    free(copy);
    return status;
}

int file_publish(int fd, const char *temporary, const char *path, bool durable)
{
    if (durable && fsync(fd))
        return FAIL_SYSTEM("cannot flush it");
    if (rename(temporary, path))
        return FAIL_SYSTEM("cannot give it its name");
    return durable ? file_sync_parent(path) : 0;
}

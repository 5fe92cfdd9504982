/* For code that runs without Criterion: forked children, and the programs that tests start. */

#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <hipfile_ext.h>

#include "base/util.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#ifndef SANITIZED
#define SANITIZED 0
#endif

/* Pass it to alarm, so that a process that hangs does not outlive its test. */
#define HANG_SECONDS 50

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define CHECK_HIP(call) CHECK((call) == hipSuccess)
#define CHECK_OK(call) CHECK((call).err == hipFileSuccess)

static inline _Noreturn void check_failed(const char *text, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s (errno: %s)\n", file, line, text, strerror(errno));
    _exit(1);
}

/* What belongs at `offset` of a file. It is never 0, so a hole cannot pass for it. */
static inline uint8_t byte_at(size_t offset)
{
    return (uint8_t)(hash_key(offset) % 255 + 1);
}

static inline void fill_from(uint8_t *bytes, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(offset + i);
}

static inline bool matches_from(const uint8_t *bytes, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != byte_at(offset + i))
            return false;
    return true;
}

/* A nameless file that holds `bytes`, opened with `flags`, less O_DIRECT where that is refused. */
static inline int bare_file(const void *bytes, size_t size, int flags)
{
    const char *directory = getenv("SLUICE_TEST_DIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sluice-test-XXXXXX", directory ? directory : "/var/tmp");
    const int fd = mkstemp(path);
    CHECK(fd >= 0 && unlink(path) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    fcntl(fd, F_SETFL, flags);
    return fd;
}

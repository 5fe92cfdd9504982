#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define LINE_SIZE 1024

static atomic_int threshold = LOG_OFF;
static atomic_int target = STDERR_FILENO;
/* Never closed, only replaced in place, so that a line on its way cannot land in whatever file
 * would get the number next. Callers of log_configure take turns. */
static int file = -1;

static int open_file(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        return -errno;
    if (file < 0) {
        file = fd;
        return 0;
    }
    const int status = dup3(fd, file, O_CLOEXEC) < 0 ? -errno : 0;
    close(fd);
    return status;
}

int log_configure(enum log_level level, const char *path)
{
    const bool to_file = path && level != LOG_OFF;
    const int status = to_file ? open_file(path) : 0;
    if (status)
        return status;
    if (level != LOG_OFF)
        atomic_store(&target, to_file ? file : STDERR_FILENO);
    atomic_store(&threshold, level);
    return 0;
}

bool log_enabled(enum log_level level)
{
    return (int)level <= atomic_load_explicit(&threshold, memory_order_relaxed);
}

/* One write, so that the lines of threads and processes do not mix. */
static PRINTF_LIKE(3, 0) void write_line(int fd, const char *label, const char *format,
                                         va_list arguments)
{
    const int users_errno = errno;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);

    char line[LINE_SIZE];
    size_t length = (size_t)snprintf(line, sizeof line,
                                     "hipfile %lld.%06ld [%d:%d] %s: ", (long long)now.tv_sec,
                                     now.tv_nsec / 1000, getpid(), gettid(), label);
    const int added = vsnprintf(line + length, sizeof line - length, format, arguments);
    length = min_size(length + (added > 0 ? (size_t)added : 0), sizeof line - 1);
    /* A user's text must not pass for a line of its own, or steer a terminal. */
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    }
    line[length++] = '\n';

    while (write(fd, line, length) < 0 && errno == EINTR)
        continue;
    errno = users_errno;
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = {
        [LOG_ERROR] = "error", [LOG_WARN] = "warn", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
    if (level == LOG_OFF || !log_enabled(level))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(target, labels[level], format, arguments);
    va_end(arguments);
}

void log_alert(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(STDERR_FILENO, "error", format, arguments);
    va_end(arguments);
}

void log_summary(const char *format, ...)
{
    if (!log_enabled(LOG_ERROR))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(target, "stats", format, arguments);
    va_end(arguments);
}

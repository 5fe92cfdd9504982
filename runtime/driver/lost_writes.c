#include "runtime/driver/lost_writes.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"

static int compare(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool is_news(const struct file *file)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *named;
    pthread_mutex_lock(&lock);
    const bool news = !tfind(file, &named, compare);
    (void)tsearch(file, &named, compare);
    pthread_mutex_unlock(&lock);
    return news;
}

void lost_write(const struct transfer *transfer, const char *cause)
{
    if (!transfer->file || transfer->op != IO_WRITE || !is_news(transfer->file))
        return;
    char link[32];
    char path[768] = ""; /* What a line has room for. */
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", transfer->file->io.fd);
    const bool has_path = readlink(link, path, sizeof path - 1) > 0;
    log_alert("A write to %s was lost: %s", has_path ? path : "a file with no name", cause);
}

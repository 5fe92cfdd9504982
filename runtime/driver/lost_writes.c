#include "runtime/driver/lost_writes.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* By path: a file may have several handles, and after a Close another may have its address. */
static bool is_news(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *named;
    pthread_mutex_lock(&lock);
    const bool news = !tfind(path, &named, compare);
    char *copy = news ? strdup(path) : NULL;
    if (copy && !tsearch(copy, &named, compare))
        free(copy);
    pthread_mutex_unlock(&lock);
    return news;
}

void lost_write(const struct transfer *transfer, const char *cause)
{
    if (!transfer->file || transfer->op == IO_READ)
        return;
    char link[32];
    char path[768] = ""; /* What a line has room for. */
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", transfer->file->io.fd);
    if (readlink(link, path, sizeof path - 1) <= 0)
        (void)snprintf(path, sizeof path, "a file with no name");
    if (is_news(path))
        log_alert("A %s %s was lost: %s", transfer->op == IO_WRITE ? "write to" : "flush of", path,
                  cause);
}

#include "arrays/checkpoint/exit.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define FLUSH_WAIT_MS 30000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, save_watch) watches;

static void forget_watches(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&watches);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_watches);
}

__attribute__((destructor)) static void finish_or_name(void)
{
    const struct save_watch *watch;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (watch, &watches, link)
        if (!watch->job || sluice_wait(watch->job, watch->is_written ? FLUSH_WAIT_MS : 0))
            dprintf(STDERR_FILENO,
                    "sluice: %s: the process is exiting, and its save of step %" PRIu64
                    " is unfinished: call sluice_checkpoint_close first\n",
                    watch->directory, watch->step);
    pthread_mutex_unlock(&lock);
}

void save_watch_add(struct save_watch *watch)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&watches, watch, link);
    pthread_mutex_unlock(&lock);
}

void save_watch_remove(struct save_watch *watch)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&lock);
}

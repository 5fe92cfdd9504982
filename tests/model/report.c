/* What a failure prints, and the watchdog that turns a hang into one. */

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/model/state.h"

#define PATIENCE_SECONDS 60

static char replay[2 * PATH_MAX]; /* Written between rounds, under `printing`. */
static pthread_mutex_t printing = PTHREAD_MUTEX_INITIALIZER;
static atomic_ulong progress;
static pthread_t watchdog;
static sem_t finished;

void note(struct actor *actor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(actor->history[actor->notes++ % HISTORY], sizeof actor->history[0], format,
              arguments);
    va_end(arguments);
    actor->operations++;
    atomic_fetch_add_explicit(&progress, 1, memory_order_relaxed);
}

void note_op(struct actor *actor, const char *how, const struct lane *lane, const struct op *op)
{
    static const char *const kinds[] = {"read", "write", "fill", "flush"};
    static const char *const buffers[] = {"host", "pinned", "managed", "device", "last device"};
    note(actor, "lane %td %s %s: %zu bytes, file %td at %zu, %s memory at %zu",
         lane ? lane - actor->lanes : -1, how, kinds[op->kind], op->size, op->file - actor->files,
         op->file->start + op->file_offset, buffers[op->buffer->kind], op->buffer_offset);
}

void fail(const struct actor *actor, const char *format, ...)
{
    const int error = errno;
    pthread_mutex_lock(&printing);
    if (actor) {
        fprintf(stderr, "The last operations of thread %u:\n", actor->index);
        for (unsigned i = actor->notes > HISTORY ? actor->notes - HISTORY : 0; i < actor->notes;
             i++)
            fprintf(stderr, "  %s\n", actor->history[i % HISTORY]);
    }
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nerrno: %s; last message: %s\n%s", strerror(error),
            hipFileExtLastErrorMessage(), replay);
    _exit(1);
}

static void *watch(void *unused)
{
    for (;;) {
        const unsigned long before = atomic_load_explicit(&progress, memory_order_relaxed);
        const struct timespec until = {time(NULL) + PATIENCE_SECONDS, 0};
        if (sem_timedwait(&finished, &until) == 0)
            return unused;
        if (errno == ETIMEDOUT && atomic_load_explicit(&progress, memory_order_relaxed) == before)
            fail(NULL, "Nothing has finished for %d seconds.", PATIENCE_SECONDS);
    }
}

static void on_crash(int number)
{
    if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
        _exit(1);
    raise(number);
}

void watch_start(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        struct sigaction action;
        sigaction(crashes[i], NULL, &action);
        if (action.sa_handler != SIG_DFL) /* A sanitizer's report says more. */
            continue;
        action = (struct sigaction){.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};
        sigaction(crashes[i], &action, NULL);
    }
    sem_init(&finished, 0, 0);
    REQUIRE(NULL, pthread_create(&watchdog, NULL, watch, NULL) == 0);
}

void watch_round(const struct round *round)
{
    const struct model_options *options = round->options;
    pthread_mutex_lock(&printing);
    snprintf(replay, sizeof replay,
             "Seed %" PRIu64 " failed. Replay it, with the same HIPFILE_ and HIPCPU_ variables:\n"
             "  sluice-model --seed %" PRIu64 " --operations 1 --round-length %u --threads %u\n",
             round->seed, round->seed, options->round_length, options->threads);
    for (char **entry = environ; *entry; entry++)
        if (!strncmp(*entry, "HIPFILE_", 8) || !strncmp(*entry, "HIPCPU_", 7))
            snprintf(strchr(replay, 0), sizeof replay - strlen(replay), "  %s\n", *entry);
    pthread_mutex_unlock(&printing);
}

void watch_stop(void)
{
    sem_post(&finished);
    pthread_join(watchdog, NULL);
    sem_destroy(&finished);
}

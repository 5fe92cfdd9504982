/* A sanitizer does not take its own locks across a fork, so a child would hang on one that another
 * thread held, as each does while it starts. There, a fork first lets the other threads fall
 * asleep.
 */

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/bare.h"

/* Some tests keep a thread busy on purpose. */
#define PATIENCE_MS 250

static unsigned threads_awake(void)
{
    glob_t threads;
    if (glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads) != 0)
        return 0;
    unsigned count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[128];
        FILE *file = fopen(threads.gl_pathv[i], "re");
        if (!file)
            continue;
        count += fgets(line, sizeof line, file) && !strstr(line, ") S ");
        fclose(file);
    }
    globfree(&threads);
    return count;
}

/* Twice in a row, since one that has been looked at may be woken by one that has not. */
static void await_quiet(void)
{
    for (int waited = 0, quiet = 0; quiet < 2 && waited < PATIENCE_MS; waited++) {
        quiet = threads_awake() > 1 ? 0 : quiet + 1;
        if (!quiet)
            usleep(1000);
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (SANITIZED)
        pthread_atfork(await_quiet, NULL, NULL);
}

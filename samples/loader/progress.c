#include "loader/progress.h"

#include "common/program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TERMINAL_INTERVAL 0.05
#define LOG_INTERVAL 5.0
#define BAR "####################"

struct progress progress_start(unsigned epoch, unsigned epochs, size_t total_files)
{
    const char *term = getenv("TERM");
    const double now = seconds_now();
    return (struct progress){
        .epoch = epoch,
        .epochs = epochs,
        .total_files = total_files,
        .started = now,
        .shown = now,
        .terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0),
    };
}

/* A line that wraps cannot be redrawn. */
static int usable_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

void progress_add(struct progress *progress, uint64_t bytes)
{
    progress->bytes += bytes;
    const bool last = ++progress->files == progress->total_files;
    const double now = seconds_now();
    if (!last && now - progress->shown < (progress->terminal ? TERMINAL_INTERVAL : LOG_INTERVAL))
        return;
    progress->shown = now;

    char label[32], bar[32] = "", line[192];
    const size_t width = sizeof BAR - 1;
    snprintf(label, sizeof label, "Epoch %u/%u", progress->epoch, progress->epochs);
    if (progress->terminal)
        snprintf(bar, sizeof bar, "[%-*.*s] ", (int)width,
                 (int)(width * progress->files / progress->total_files), BAR);
    snprintf(line, sizeof line, "%-12s %s%zu/%zu files, %.1f MiB, %.0f MiB/s", label, bar,
             progress->files, progress->total_files, in_mib(progress->bytes),
             in_mib(progress->bytes) / (now - progress->started));
    if (progress->terminal)
        fprintf(stderr, "\033[K%.*s%c", usable_columns(), line, last ? '\n' : '\r');
    else
        fprintf(stderr, "%s\n", line);
}

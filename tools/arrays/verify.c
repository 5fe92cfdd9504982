/* `sluice verify`: whether every array is whole. */

#include <getopt.h>

#include "tools/arrays/contents.h"
#include "tools/commands.h"

static const char help[] =
    "Usage: sluice verify PATH\n"
    "Read every array in PATH, compare those that have checksums with them, and name each that is\n"
    "damaged. In a directory of checkpoints, do so for every step.\n"
    "\n"
    "  -h, --help  print this text\n"
    "\n"
    "Exit status: 0 if all is whole; 1 if not; 2 for bad arguments.\n";

static void name_damage(void *count, const sluice_array *array, const char *sentence)
{
    (void)array;
    ++*(size_t *)count;
    complain(sentence);
}

static bool verify(const char *path)
{
    struct contents contents;
    if (!contents_open(&contents, path, true))
        return false;
    size_t damaged = 0, checked = 0;
    const size_t unread = contents_report_skipped(&contents);
    const sluice_watcher watcher = {&damaged, show_progress, .damaged = name_damage};
    const int status = sluice.verify(contents.arrays, contents.count, &watcher);
    end_progress();
    if (status && !damaged)
        complain(sluice.last_error());
    for (size_t i = 0; i < contents.count; i++)
        checked += sluice.has_checksum(contents.arrays[i]);

    print_text(path, stdout);
    printf(": %s: %zu array%s, %zu with checksums", status || unread ? "NOT WHOLE" : "whole",
           contents.count, contents.count == 1 ? "" : "s", checked);
    if (damaged)
        printf(", %zu damaged", damaged);
    if (unread)
        printf("; %zu file%s cannot be opened", unread, unread == 1 ? "" : "s");
    putchar('\n');
    contents_close(&contents);
    return !status && !unread;
}

enum status verify_command(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}};
    static const char *const names[] = {"PATH", NULL};
    const struct arguments arguments = {"sluice verify", help, options, names, NULL, NULL};
    enum status status;
    if (!arguments_read(&arguments, argc, argv, &status))
        return status;
    sluice_checkpoint_step *steps;
    const size_t count = list_steps(argv[optind], &steps);
    bool whole = count || verify(argv[optind]);
    for (size_t i = 0; i < count; i++)
        whole &= verify(steps[i].path);
    sluice.checkpoint_free_list(steps);
    return whole ? STATUS_OK : STATUS_FAILED;
}

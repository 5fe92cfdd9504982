#include "tools/arrays/contents.h"

#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/common/symbols.h"

struct array_calls sluice;
static bool progress_is_shown;

static bool load_library(struct problem *problem)
{
    static const struct symbol symbols[] = {
#define SYMBOL(name) {#name, offsetof(struct array_calls, name), true},
        ARRAY_CALLS(SYMBOL)
#undef SYMBOL
    };
    char path[PATH_MAX];
    /* First, so that libsluice gets this one whatever LD_LIBRARY_PATH says. */
    symbols_own_library("libhipfile.so.0", path);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    symbols_own_library("libsluice.so.0", path);
    if (!handle || !(handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return FAIL(problem, "%s", dlerror());
    return symbols_bind(handle, "sluice_", symbols, COUNT_OF(symbols), &sluice, problem) ||
           FAIL(problem, "%s is from another release: %s", path, problem->text);
}

bool arguments_read(const struct arguments *arguments, int argc, char **argv, enum status *status)
{
    const char *command = arguments->command;
    for (int letter; (letter = next_option(command, argc, argv, arguments->options)) != -1;) {
        *status = letter == '?' ? STATUS_USAGE : STATUS_OK;
        if (letter == 'h')
            fputs(arguments->help, stdout);
        if (letter == 'h' || letter == '?')
            return false;
        arguments->take(arguments->context);
    }
    int count = 0;
    while (arguments->names[count] && optind + count < argc)
        count++;
    struct problem problem;
    if (arguments->names[count])
        *status = usage_error(command, "%s is missing", arguments->names[count]);
    else if (optind + count < argc)
        *status = usage_error(command, "'%s' is one path too many", argv[optind + count]);
    else
        *status = load_library(&problem) ? STATUS_OK : problem_report(&problem);
    return *status == STATUS_OK;
}

bool contents_open(struct contents *contents, const char *path, bool lenient)
{
    *contents = (struct contents){0};
    const unsigned flags = lenient ? SLUICE_SKIP_BAD : 0;
    sluice_set *set;
    int status = sluice.open_many(&path, 1, flags, &set);
    if (status == -EINVAL && lenient)
        status = sluice.open_many(&path, 1, flags | SLUICE_DATA_SHARDS, &set);
    const size_t count = sluice.count(set);
    const sluice_array **arrays =
        status ? NULL : (const sluice_array **)calloc(count + 1, sizeof(sluice_array *));
    if (!arrays) {
        complain(status ? sluice.last_error() : "out of memory");
        sluice.close(set);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        arrays[i] = sluice.at(set, i);
    *contents = (struct contents){set, arrays, count};
    return true;
}

void contents_close(struct contents *contents)
{
    free((void *)contents->arrays);
    sluice.close(contents->set);
}

size_t contents_report_skipped(const struct contents *contents)
{
    size_t count = 0;
    while (sluice.skipped(contents->set, count))
        complain(sluice.skipped(contents->set, count++));
    return count;
}

size_t list_steps(const char *path, sluice_checkpoint_step **steps)
{
    size_t count;
    if (sluice.checkpoint_list(path, steps, &count) == 0)
        return count;
    *steps = NULL;
    return 0;
}

void print_text(const char *text, FILE *out)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        /* The library's NUL, or the second range of control characters. */
        const bool wide = (at[0] == 0xc0 && at[1] == 0x80) || (at[0] == 0xc2 && at[1] >> 5 == 4);
        if (wide) {
            fprintf(out, "\\x%02x", at[0] == 0xc0 ? 0 : at[1]);
            at++;
        } else if (*at < ' ' || *at == 0x7f) {
            fprintf(out, "\\x%02x", *at);
        } else {
            fprintf(out, *at == '\\' ? "\\%c" : "%c", *at);
        }
    }
}

enum status complain(const char *sentence)
{
    end_progress();
    fflush(stdout);
    fputs("sluice: ", stderr);
    print_text(sentence, stderr);
    fputc('\n', stderr);
    return STATUS_FAILED;
}

void show_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    if (!total || !isatty(STDERR_FILENO))
        return;
    progress_is_shown = true;
    fprintf(stderr, "\r%3d%%  %" PRIu64 " of %" PRIu64 " MiB",
            (int)(100 * ((double)done / (double)total)), done >> 20, total >> 20);
}

void end_progress(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

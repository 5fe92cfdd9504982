/* sluice run: becomes a program that has Sluice in place of any other hipFile. */

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/commands.h"
#include "tools/common/symbols.h"

#define COMMAND "sluice run"

static const char help[] =
    "Usage: sluice run PROGRAM [ARGUMENT]...\n"
    "Run PROGRAM, and all that it starts, on Sluice in place of any other libhipfile.\n"
    "\n"
    "  -h, --help    print this text\n"
    "\n"
    "The exit status is the program's; or 127 if it is not found, and 126 if it cannot be run.\n";

/* Ours come first, so that they also win over a libhipfile that was preloaded already. */
static bool preload(struct problem *problem)
{
    char helper[PATH_MAX], library[PATH_MAX];
    symbols_own_library("libsluice-run.so", helper);
    void *handle = dlopen(helper, RTLD_LAZY);
    if (!handle)
        return FAIL(problem, "%s", dlerror());
    symbols_origin(handle, "dlopen", helper);
    const char *directory = dirname(helper);
    if (strpbrk(directory, " :$"))
        return FAIL(problem,
                    "LD_PRELOAD cannot name '%s': install Sluice in a path that has no "
                    "space, colon or dollar sign",
                    directory);
    /* The loader would only warn, and leave the other library in use. */
    if (!dlopen(TEXT_SET(library, "%s/libhipfile.so.0", directory), RTLD_LAZY))
        return FAIL(problem, "%s", dlerror());

    const char *before = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s:%s/libsluice-run.so%s%s", library, directory, before ? ":" : "",
                 before ? before : "") < 0)
        return FAIL(problem, "out of memory");
    const bool set = setenv("LD_PRELOAD", list, 1) == 0;
    free(list);
    return set || FAIL(problem, "out of memory");
}

enum status run_command(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
        fputs(help, stdout);
        return STATUS_OK;
    }
    const bool separated = strcmp(first, "--") == 0;
    if (first[0] == '-' && !separated)
        return usage_error(COMMAND, "there is no option '%s'", first);
    char **program = argv + 1 + separated;
    if (!*program)
        return usage_error(COMMAND, "name a program");

    struct problem problem;
    if (!preload(&problem))
        return problem_report(&problem);
    execvp(program[0], program);
    const int cause = errno;
    problem_set(&problem, "cannot run '%s': %s", program[0], strerror(cause));
    (void)problem_report(&problem);
    exit(cause == ENOENT ? 127 : 126);
}

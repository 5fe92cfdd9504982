/* `sluice check`: what will happen on this machine and path, and why. */

#include <getopt.h>

#include "tools/check/findings.h"
#include "tools/commands.h"
#include "tools/common/child.h"

#define COMMAND "sluice check"

static const char help[] =
    "Usage: sluice check [OPTION]... [PATH]\n"
    "Say how Sluice will do its I/O on this machine and on PATH, and how to fix what is missing.\n"
    "PATH is a directory (by default the current one), where a temporary file is written and\n"
    "read back, or a file, which is only read.\n"
    "\n" RUNTIME_OPTION_HELP "  --json           print JSON instead of text\n"
    "  -h, --help       print this text\n"
    "\n"
    "Exit status: 0 if it works on a GPU; 4 if it does so by a slower path; 3 if it works but\n"
    "no GPU was checked; 1 if it does not work; 2 for bad arguments.\n";

static bool probe(void *argument, struct problem *problem)
{
    struct checkup *checkup = argument;
    struct library library;
    if ((checkup->has_runtime && !hip_load(checkup->runtime.path, problem)) ||
        !library_load(&library, NULL, "hipFile", problem) ||
        !library_succeeded(&library, library.DriverOpen(), "DriverOpen", problem))
        return false;

    hipFileExtInfo_t info = {0};
    const bool described = CALL(&library, problem, ExtGetInfo, &info, sizeof info);
    if (described) {
        found(checkup, "library", LEVEL_OK, NULL, "%s", library.path);
        check_machine(checkup, &library, &info);
        check_path(checkup, &library, &info);
    }
    (void)library.DriverClose();
    return described;
}

static enum status run(const char *path, const char *runtime, bool json)
{
    struct problem problem = {"out of memory"};
    struct checkup *checkup = child_share(sizeof *checkup);
    if (!checkup || !child_init(&problem))
        return problem_report(&problem);

    checkup->path = path;
    check_runtime(checkup, runtime);
    if (!child_run(probe, checkup, &problem))
        found(checkup, "library", LEVEL_FAILED,
              "Correct any HIPFILE_ variable that is named, and see that Sluice's libhipfile.so.0 "
              "is installed with this command.",
              "%s", problem.text);
    child_end_if_interrupted();

    enum status status = findings_status(checkup);
    if (!json)
        findings_print(checkup, stdout);
    else if (!json_print(findings_as_json(checkup), stdout, &problem))
        status = problem_report(&problem);
    child_unshare(checkup, sizeof *checkup);
    return status;
}

enum status check_command(int argc, char **argv)
{
    static const struct option known[] = {{"runtime", required_argument, NULL, 'R'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    const char *runtime = "auto";
    bool json = false;
    for (int letter; (letter = next_option(COMMAND, argc, argv, known)) != -1;) {
        if (letter == '?')
            return STATUS_USAGE;
        if (letter == 'h') {
            fputs(help, stdout);
            return STATUS_OK;
        }
        if (letter == 'R')
            runtime = optarg;
        json = json || letter == 'j';
    }
    if (argc - optind > 1)
        return usage_error(COMMAND, "it takes one path, and '%s' is a second", argv[optind + 1]);
    const enum status status = runtime_check_wish(COMMAND, runtime);
    return status != STATUS_OK ? status : run(optind < argc ? argv[optind] : ".", runtime, json);
}

#include <stdio.h>
#include <string.h>

#include "tools/commands.h"

static const char help[] = "Usage: sluice COMMAND [OPTION]...\n"
                           "Look into files of arrays, and try out Sluice on this machine.\n"
                           "\n"
                           "  ls PATH         list the arrays of a file, model or checkpoint\n"
                           "  verify PATH     read them all, and name each that is damaged\n"
                           "  convert IN OUT  copy them into a .safetensors or .npy file\n"
                           "\n"
                           "  check [PATH]    say what will happen here and on PATH, and why\n"
                           "  bench [DIR]     measure its speed on a file made in DIR\n"
                           "  run PROGRAM     run it on Sluice, in place of any other libhipfile\n"
                           "\n"
                           "  -h, --help      print this text, or after a command its own\n"
                           "  --version       print the version\n";

static enum status dispatch(int argc, char **argv)
{
    if (argc < 2)
        return usage_error("sluice", "name a command: ls, verify, convert, check, bench or run");
    if (strcmp(argv[1], "bench") == 0)
        return bench_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "ls") == 0)
        return ls_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "verify") == 0)
        return verify_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "convert") == 0)
        return convert_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "check") == 0)
        return check_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "run") == 0)
        return run_command(argc - 1, argv + 1);
    if (strcmp(argv[1], "--version") == 0)
        puts("sluice " SLUICE_VERSION);
    else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        fputs(help, stdout);
    else
        return usage_error("sluice", "there is no command '%s'", argv[1]);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    const enum status status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return (int)problem_report(&(struct problem){"cannot write to standard output"});
    return (int)status;
}

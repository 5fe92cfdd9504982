#include "tools/common/problem.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void problem_set(struct problem *problem, const char *format, ...)
{
    struct problem next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    *problem = next;
}

enum status problem_report(const struct problem *problem)
{
    fprintf(stderr, "sluice: %s\n", problem->text);
    return STATUS_FAILED;
}

enum status usage_error(const char *command, const char *format, ...)
{
    fprintf(stderr, "%s: ", command);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nTry '%s --help'.\n", command);
    return STATUS_USAGE;
}

int next_option(const char *command, int argc, char **argv, const struct option *known)
{
    const int letter = getopt_long(argc, argv, ":h", known, NULL);
    if (letter == ':')
        usage_error(command, "%s needs a value", argv[optind - 1]);
    else if (letter == '?' && strncmp(argv[optind - 1], "--", 2) == 0)
        usage_error(command, "there is no option '%s'", argv[optind - 1]);
    else if (letter == '?')
        usage_error(command, "there is no option '-%c'", optopt);
    return letter == ':' ? '?' : letter;
}

char *text_set(char *to, size_t room, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to, room, format, arguments);
    va_end(arguments);
    return to;
}

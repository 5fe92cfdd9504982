/* Why something failed, as a sentence for the user, and the command's exit statuses. */

#pragma once

#include <stdbool.h>

#include "base/util.h"

enum status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_NO_GPU = 3,
    STATUS_DEGRADED = 4
};

struct problem {
    char text[768];
};

/* The arguments may include the problem's present text. */
void problem_set(struct problem *problem, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return FAIL(problem, ...)`. A macro, so that analysers see that it is false. */
#define FAIL(problem, ...) (problem_set(problem, __VA_ARGS__), false)

/* Prints the problem on standard error and gives STATUS_FAILED. */
enum status problem_report(const struct problem *problem);

/* Prints a complaint about the arguments of `command` and gives STATUS_USAGE. */
enum status usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* getopt_long, with -h as the one short option. It gives '?' after printing a complaint. */
struct option;
int next_option(const char *command, int argc, char **argv, const struct option *known);

/* snprintf for text that may be cut short. Returns `to`. */
char *text_set(char *to, size_t room, const char *format, ...) PRINTF_LIKE(3, 4);
#define TEXT_SET(array, ...) text_set(array, sizeof(array), __VA_ARGS__)

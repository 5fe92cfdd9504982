/* Why an input was refused, as a phrase for the caller to put after the input's name. */

#pragma once

#include <stdbool.h>

struct problem {
    char text[1024];
};

void describe(struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes the problem and gives false, for `return REFUSE(problem, ...)`. */
#define REFUSE(...) (describe(__VA_ARGS__), false)

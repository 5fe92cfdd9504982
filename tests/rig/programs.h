/* Other processes, as a test sees them. PROGRAMS is the directory of the build's executables. */

#pragma once

#include <sys/types.h>

/* Searches PATH. `input` becomes its standard input unless it is -1. Returns -1 on failure. */
pid_t start_program(const char *const *arguments, int input);

void assert_exits_cleanly(pid_t child);

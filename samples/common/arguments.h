/* The command line. A mistake in it ends the program with a message and EXIT_USAGE. */

#pragma once

#include <getopt.h>
#include <stdint.h>

/* The code of the next option, or -1 after the last. The code 'h' prints `help` and exits. */
int next_option(int argc, char **argv, const struct option *known, const char *help);

/* The value of `--option`, which must be a decimal number within the bounds. */
uint64_t option_number(const char *option, const char *text, uint64_t least, uint64_t most);

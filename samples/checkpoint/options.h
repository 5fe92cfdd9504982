/* The command line of mpi-checkpoint. */

#pragma once

#include <stddef.h>
#include <stdint.h>

struct options {
    const char *directory;
    uint64_t steps, every;
    size_t keep, arrays, mean_size;
};

/* Ends the program on --help or a mistake. */
struct options options_parse(int argc, char **argv);

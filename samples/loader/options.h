/* The command line of npy-loader. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct options {
    const char *directory; /* NULL asks for a generated data set. */
    size_t batch_files, batch_bytes;
    unsigned streams, work, epochs;
    bool shuffle;
    uint64_t seed;
    size_t rank, ranks;
    bool list, skip_bad, buffered, check, measure_overlap;
};

/* Ends the program on --help or a mistake. */
struct options options_parse(int argc, char **argv);

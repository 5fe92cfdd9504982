/* The command line of safetensors-loader. */

#pragma once

#include "safetensors/load.h"

struct options {
    const char *path;
    struct load_options load;
    bool list, check;
};

/* Ends the program on --help or a mistake. */
struct options options_parse(int argc, char **argv);

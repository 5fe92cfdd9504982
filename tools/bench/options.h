/* The command line of `sluice bench`. */

#pragma once

#include <stdint.h>

#include "tools/bench/result.h"

struct options {
    const char *directory, *runtime, *library, *before, *peer, *chart;
    uint64_t rows; /* A bit for each. */
    size_t size;
    char peer_name[PEER_NAME_MAX + 1]; /* "" if none was given. */
    unsigned rounds, seconds;
    bool quick, json;
    bool answered; /* By --help or --list. */
};

enum status options_parse(int argc, char **argv, struct options *options);

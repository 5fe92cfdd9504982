/* An epoch's progress on standard error: a bar that redraws itself on a terminal, and elsewhere a
 * plain line every few seconds and at the end. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress {
    unsigned epoch, epochs;
    size_t files, total_files;
    uint64_t bytes;
    double started, shown;
    bool terminal;
};

struct progress progress_start(unsigned epoch, unsigned epochs, size_t total_files);
/* Counts one more file. */
void progress_add(struct progress *progress, uint64_t bytes);

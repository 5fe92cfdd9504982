/* The step on the host. One thread takes a piece through a buffer of staging: it reads, inflates,
 * checks, converts and scatters, or gathers, sums and writes, while the bytes are in its cache. */

#pragma once

#include "arrays/engine/copies.h"
#include "arrays/engine/inflate.h"
#include "arrays/plan/pieces.h"

struct step {
    bool write;
    struct piece piece;
    const struct open_file *file; /* NULL where there is none, or it is in memory. */
    struct memory_place place;
    struct inflater **inflater; /* If not NULL, keeps its place in a deflated extent. */
    const atomic_bool *cancelled;
};

/* Errors name the file and the array. */
int step_run(const struct step *step);

/* This process's place in the MPI job, and how ranks fail together. */

#pragma once

#include "common/problem.h"

#include <stddef.h>

struct ranks {
    size_t rank, count;
};

struct ranks ranks_of_job(void);

/* Ranks on one machine take its devices in turn. Collective. */
void ranks_choose_device(void);

/* Whether `good` holds on every rank. If not, the first rank where it does not prints its problem
 * after `subject`. Collective. */
bool ranks_agree(bool good, const char *subject, const struct problem *problem);

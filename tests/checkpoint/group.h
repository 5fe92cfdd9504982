/* A group whose ranks are this process's threads, or children that it forks afterwards. */

#pragma once

#include <sluice/checkpoint.h>

#define MAX_RANKS 8

/* Ends the last one. */
void group_create(int size);
sluice_group group_for_rank(int rank, bool has_exchange);
/* How many ranks are waiting for the others. */
int group_waiting(void);
/* If not NULL, each rank calls it whenever it is about to wait for the others. */
extern void (*group_before_meeting)(int rank);

/* Tells whether the process has forked over some span of time. */

#pragma once

#include <stdbool.h>

/* Before and after each fork, in the parent and in the child. */
void forks_note(void);

unsigned forks_mark(void);
bool forks_since(unsigned mark);

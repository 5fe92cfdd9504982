#include "base/forks.h"

#include <stdatomic.h>

/* Odd during a fork. The C library runs one fork's handlers at a time. */
static atomic_uint steps;

void forks_note(void)
{
    steps++;
}

unsigned forks_mark(void)
{
    return steps & ~1U;
}

bool forks_since(unsigned mark)
{
    return steps != mark;
}

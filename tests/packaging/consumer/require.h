#pragma once

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require(condition, #condition)

static inline void require(int holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "FAILED: %s\n", text);
    exit(EXIT_FAILURE);
}

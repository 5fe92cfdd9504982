/* Loading runtimes as a framework would, and seeing which the process has. */

#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <criterion/criterion.h>

static inline void *load(const char *path, int scope)
{
    void *handle = dlopen(path, RTLD_NOW | scope);
    cr_assert(handle, "%s", dlerror());
    return handle;
}

/* How many mapped files have `part` in their name. */
static inline unsigned count_mapped(const char *part)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    cr_assert(maps);
    unsigned count = 0;
    char line[4400];
    while (fgets(line, sizeof line, maps))
        count += strstr(line, " r-xp ") && strstr(line, part);
    fclose(maps);
    return count;
}

#include "tools/common/symbols.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

bool symbols_bind(void *from, const char *prefix, const struct symbol *symbols, size_t count,
                  void *table, struct problem *problem)
{
    for (size_t i = 0; i < count; i++) {
        char name[96];
        void *address = dlsym(from, TEXT_SET(name, "%s%s", prefix, symbols[i].name));
        if (!address && symbols[i].required)
            return FAIL(problem, "it has no %s", name);
        memcpy((char *)table + symbols[i].offset, &address, sizeof address);
    }
    return true;
}

void symbols_origin(void *from, const char *name, char path[PATH_MAX])
{
    Dl_info info;
    const void *address = dlsym(from, name);
    if (!address || !dladdr(address, &info) || !realpath(info.dli_fname, path))
        path[0] = '\0';
}

void symbols_own_library(const char *name, char path[PATH_MAX])
{
    char self[PATH_MAX], guess[PATH_MAX];
    if (!realpath("/proc/self/exe", self) ||
        !realpath(TEXT_SET(guess, "%s/../lib/%s", dirname(self), name), path))
        text_set(path, PATH_MAX, "%s", name);
}

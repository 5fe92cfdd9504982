/* libsluice-run.so, which `sluice run` preloads beside libhipfile. Preloading alone serves programs
 * that link a copy of hipFile, but not those that open one by its path and ask it for symbols. */

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define STEM "libhipfile"

/* libhipfile.so with any version, or a wheel's renamed libhipfile-1a2b3c4d.so. */
static bool is_hipfile(const char *path)
{
    const char *name = basename(path);
    if (strncmp(name, STEM, strlen(STEM)) != 0)
        return false;
    name += strlen(STEM);
    if (*name == '-')
        name += 1 + strspn(name + 1, "0123456789abcdef");
    return strcmp(name, ".so") == 0 || strncmp(name, ".so.", 4) == 0;
}

/* It must end in a jump and not a call: the loader searches the run path of whoever called it. */
void *dlopen(const char *file, int mode)
{
    static _Atomic(void *) next;
    if (!next)
        next = dlsym(RTLD_NEXT, "dlopen");
    /* The preloaded library answers to its soname. */
    return ((__typeof__(dlopen) *)(void *)next)(file && is_hipfile(file) ? STEM ".so.0" : file,
                                                mode);
}

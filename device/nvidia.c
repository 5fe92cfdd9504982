#include "device/nvidia.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Kept loaded. Threads that race to find it store the same values. */
static void *_Atomic driver;
static int (*_Atomic get_context)(void **);

static bool open_driver(int flags)
{
    if (get_context)
        return true;
    void *found = dlopen("libcuda.so.1", RTLD_LAZY | flags);
    if (found) {
        driver = found;
        get_context = (int (*)(void **))dlsym(found, "cuCtxGetCurrent");
    }
    dlerror(); /* Our misses are not for the user's next dlerror. */
    return get_context;
}

bool nvidia_look(void)
{
    return open_driver(RTLD_NOLOAD);
}

/* Before cuInit every call fails. */
bool nvidia_is_started(void)
{
    void *context;
    return get_context && get_context(&context) == 0;
}

bool nvidia_start(void)
{
    int (*start)(unsigned) = open_driver(0) ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    return start && start(0) == 0;
}

bool nvidia_load_runtime(struct library *library, const char *symbol)
{
    Dl_info self;
    if (!dladdr((const void *)&driver, &self))
        return false;
    const char *slash = strrchr(self.dli_fname, '/');
    const int length = slash ? (int)(slash + 1 - self.dli_fname) : 0;
    char *path;
    if (asprintf(&path, "%.*slibhipcuda.so", length, self.dli_fname) < 0)
        return false;
    const bool loaded = library_load(library, path, symbol);
    free(path);
    return loaded;
}

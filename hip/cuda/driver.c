/* Loading the CUDA driver. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "hip/cuda/hipcuda.h"

struct driver cu;

static pthread_once_t once = PTHREAD_ONCE_INIT;
/* Written under `once`. */
static CUresult status;
static char failure[512];

static void *find(void *library, const char *symbol)
{
    void *address = dlsym(library, symbol);
    if (!address && !failure[0])
        snprintf(failure, sizeof failure,
                 "the NVIDIA driver lacks %s; CUDA 12.0 or later is needed", symbol);
    return address;
}

static void load(void)
{
    /* This is the copy that the process already has, if it has one. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
#define X(name, suffix, ...) cu.name = find(library, #name #suffix);
        ALL_DRIVER_CALLS(X)
#undef X
    } else {
        snprintf(failure, sizeof failure, "no NVIDIA driver: %s", dlerror());
    }
    status = failure[0] ? CUDA_ERROR_SYSTEM_DRIVER_MISMATCH : cu.cuInit(0);
}

CUresult driver_start(void)
{
    pthread_once(&once, load);
    return status;
}

const char *driver_failure(void)
{
    return driver_start() != CUDA_SUCCESS && failure[0] ? failure : NULL;
}

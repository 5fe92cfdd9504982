/* For tests that call the mock driver themselves, where they stand for CUDA code. */

#pragma once

#include <stdlib.h>

#include "hip/cuda/hipcuda.h"
#include "tests/device/loading.h"

#define OK(call) cr_assert_eq((int)(call), 0, "%s", #call)

static struct driver cuda;

static inline void load_driver(const char *path)
{
    setenv("HIPCPU_DEVICES", "2", 1);
    void *mock = load(path, RTLD_LOCAL);
#define X(name, suffix, ...) cuda.name = dlsym(mock, #name #suffix);
    ALL_DRIVER_CALLS(X)
#undef X
}

static inline bool has_context(int device)
{
    unsigned flags = 0;
    int active = 0;
    OK(cuda.cuDevicePrimaryCtxGetState(device, &flags, &active));
    return active;
}

static inline void cuda_set_device(int device)
{
    CUcontext context = NULL;
    OK(cuda.cuDevicePrimaryCtxRetain(&context, device));
    OK(cuda.cuCtxSetCurrent(context));
}

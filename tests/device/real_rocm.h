/* AMD's real libamdhip64: the one that the build found, or the one named by SLUICE_TEST_ROCM. */

#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "tests/device/loading.h"

static inline const char *real_rocm(void)
{
    const char *chosen = getenv("SLUICE_TEST_ROCM");
    if (!chosen && access(REAL_ROCM, R_OK) != 0)
        cr_skip_test("libamdhip64 is not installed");
    return chosen ? chosen : REAL_ROCM;
}

static inline void hide_gpus(void)
{
    setenv("HIP_VISIBLE_DEVICES", "-1", 1);
}

/* Loads a copy as a Python wheel would have it, and returns its path, which is gone by then. */
static inline const char *load_renamed_rocm(void)
{
    static char path[] = SCRATCH "/libamdhip64-XXXXXX.so.6";
    const int from = open(real_rocm(), O_RDONLY | O_CLOEXEC);
    const int to = mkstemps(path, strlen(".so.6"));
    cr_assert(from >= 0 && to >= 0);
    while (sendfile(to, from, NULL, 1 << 30) > 0)
        ;
    close(from);
    close(to);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unlink(path);
    cr_assert(handle, "%s", dlerror());
    return path;
}

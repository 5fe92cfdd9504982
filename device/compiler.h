/* Compiling the copy kernel for an AMD GPU, with the hiprtc that belongs to the bound runtime. */

#pragma once

#include <stddef.h>

#include <hip/hip_runtime_api.h>

/* `target` is a name such as gfx90a:sramecc+:xnack-. It needs a bound table, but no device. The
 * caller gives `*code` to mem_free. hipErrorNotSupported, with the cause in the log, means that
 * there is no compiler or that it refused. */
hipError_t compile_copy_kernel(const char *target, char **code, size_t *size);

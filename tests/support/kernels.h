/* Kernels for tests. A suite that uses them lists ${SLUICE_TEST_KERNELS} as KERNELS. */

#pragma once

#include <hip/hip_runtime_api.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* to[i] = from[i] + amount, in bytes that wrap. The two may be the same. */
void launch_add(void *to, const void *from, size_t size, unsigned char amount, hipStream_t stream);

#ifdef __cplusplus
}
#endif

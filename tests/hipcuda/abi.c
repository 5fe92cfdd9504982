/* Holds hip/cuda/cuda_abi.h against the toolkit's headers. */

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdio.h>
#include <string.h>

#include "hip/cuda/cuda_abi.h"

#define X(name, value) _Static_assert((name) == (value), #name);
DRIVER_CONSTANTS(X)
#undef X

#define IS(type, ...) __builtin_types_compatible_p(type, CUresult (*)(__VA_ARGS__))

#define X(name, suffix, ...) _Static_assert(IS(__typeof__(&(name)), __VA_ARGS__), #name);
DRIVER_CALLS(X)
#undef X

#define TYPE_OF_cuDeviceGetUuid PFN_cuDeviceGetUuid_v11040
#define TYPE_OF_cuStreamGetCtx PFN_cuStreamGetCtx_v9020
#define TYPE_OF_cuStreamGetCaptureInfo PFN_cuStreamGetCaptureInfo_v11030
#define TYPE_OF_cuEventElapsedTime PFN_cuEventElapsedTime_v2000
#define X(name, suffix, ...) _Static_assert(IS(TYPE_OF_##name, __VA_ARGS__), #name);
PINNED_DRIVER_CALLS(X)
#undef X

#define QUOTED(name) #name

static int differs(const char *theirs, const char *ours)
{
    return strcmp(theirs, ours) != 0 && printf("%s should be %s\n", ours, theirs);
}

int main(void)
{
    int wrong = 0;
#define X(name, suffix, ...) wrong += differs(QUOTED(name), #name #suffix);
    DRIVER_CALLS(X)
#undef X
    return wrong;
}

/* libhipcuda: HIP's calls on the CUDA driver. HIP's handles are the driver's own, so memory,
 * streams, events and graphs pass freely between this library and CUDA code.
 *
 * This header has what its files share. Only the HIP calls are exported. */

#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include "hip/cuda/cuda_abi.h"

/* Calls that older HIP headers lack. */
typedef struct hipUserObject *hipUserObject_t;
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *device);
hipError_t hipStreamGetId(hipStream_t stream, unsigned long long *streamId);
hipError_t hipUserObjectCreate(hipUserObject_t *object_out, void *ptr, hipHostFn_t destroy,
                               unsigned int initialRefcount, unsigned int flags);
hipError_t hipUserObjectRetain(hipUserObject_t object, unsigned int count);
hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned int count);
hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned int count,
                                    unsigned int flags);
hipError_t hipGraphReleaseUserObject(hipGraph_t graph, hipUserObject_t object, unsigned int count);

/* Sluice's copy kernel, loaded into the current context, for hipModuleLaunchKernel. It gives
 * hipErrorNotSupported where the driver cannot run it. */
hipError_t hipcudaCopyKernel(hipFunction_t *function);

#pragma GCC visibility push(hidden)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators.
struct driver {
#define X(name, suffix, ...) CUresult (*name)(__VA_ARGS__);
    ALL_DRIVER_CALLS(X)
#undef X
};
// NOLINTEND(bugprone-macro-parentheses)

/* Constant once driver_start has succeeded. */
extern struct driver cu;

/* Loads and starts the driver, the first time. */
CUresult driver_start(void);
/* What kept the driver from loading, or NULL. */
const char *driver_failure(void);

/* The same, and gives the thread device 0's primary context if it has none, as CUDA's runtime
 * does. */
CUresult context_start(void);
/* With `lazily`, a context that nobody has started is left alone, and the thread gets none. */
CUresult context_use_primary(int device, bool lazily);
/* For a call that needs some context, or that of a stream. They set `*borrowed` if the thread had
 * none and has one only until context_give_back, which passes the call's result on. */
CUresult context_borrow_any(bool *borrowed);
CUresult context_borrow_for(hipStream_t stream, bool *borrowed);
CUresult context_give_back(bool borrowed, CUresult result);

/* The kind of memory, or 0 if the driver does not know it. */
CUresult memory_type_of(const void *pointer, CUmemorytype *type);

/* Makes an error the thread's last, and returns it. */
hipError_t fail(hipError_t error);
hipError_t finish(CUresult result);

#pragma GCC visibility pop

#define AFTER(start, call)                                                                         \
    __extension__({                                                                                \
        bool borrowed = false;                                                                     \
        const CUresult started = (start);                                                          \
        finish(context_give_back(borrowed, started == CUDA_SUCCESS ? (call) : started));           \
    })
/* The HIP result of a driver call. */
#define WITH_DRIVER(call) AFTER(driver_start(), call)
#define WITH_CONTEXT(call) AFTER(context_start(), call)
#define WITH_ANY_CONTEXT(call) AFTER(context_borrow_any(&borrowed), call)
#define ON_STREAM(stream, call) AFTER(context_borrow_for(stream, &borrowed), call)

static inline CUdeviceptr address_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

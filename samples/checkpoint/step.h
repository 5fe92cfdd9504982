/* The kernel that stands in for a simulation. */

#pragma once

#include <hip/hip_runtime_api.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Queues one step on array number `index`. A byte that is wrong stays wrong in all later steps. */
hipError_t advance_array(void *bytes, size_t size, uint64_t index, uint64_t step,
                         hipStream_t stream);

#ifdef __cplusplus
}
#endif

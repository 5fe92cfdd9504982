/* HIP's runtime API, which every public header needs, in a form that goes beside CUDA's headers.
 *
 * Sluice always has AMD's types, which libhipcuda serves on NVIDIA's GPUs. Both vendors define
 * dim3, the vector types and the keywords of kernels, so where CUDA's headers are on the include
 * path, these are CUDA's. To keep HIP's there, include <hip/hip_runtime_api.h> first. */

#ifndef HIPFILE_HIP_H
#define HIPFILE_HIP_H

#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_AMD__
#endif

#if defined(__HIP__) || defined(HIP_INCLUDE_HIP_HIP_RUNTIME_API_H) ||                              \
    !defined(__HIP_PLATFORM_AMD__) || !__has_include(<cuda_runtime_api.h>)

#include <hip/hip_runtime_api.h>

#else

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#include <vector_functions.h>
#include <vector_types.h>

/* Under nvcc this one chooses the other platform. */
#include <hip/hip_common.h>
#undef __HIP_PLATFORM_NVCC__
#undef __HIP_PLATFORM_NVIDIA__
#undef __HIPCC__

/* These two are kept out, and the second's other macros given here. */
#define HIP_INCLUDE_HIP_AMD_DETAIL_HIP_VECTOR_TYPES_H
#define HIP_INCLUDE_HIP_AMD_DETAIL_HOST_DEFINES_H
#define __hip_img_chk__

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define dim3 hipDim3
#include <hip/hip_runtime_api.h>
#undef dim3
#pragma GCC diagnostic pop
/* NOLINTEND(bugprone-reserved-identifier) */

#endif

#endif

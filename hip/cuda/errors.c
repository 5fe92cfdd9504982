/* The driver's results as HIP errors, and the thread's last error, which stays until it is read. */

#include "base/util.h"
#include "hip/cuda/hipcuda.h"

struct error {
    hipError_t code;
    const char *name;
};

/* These have the same number in the driver, where it has them. */
#define ERROR(name)                                                                                \
    {                                                                                              \
        hipError##name, "hipError" #name                                                           \
    }
static const struct error errors[] = {
    {hipSuccess, "hipSuccess"},
    ERROR(InvalidValue),
    ERROR(OutOfMemory),
    ERROR(NotInitialized),
    ERROR(Deinitialized),
    ERROR(InvalidConfiguration),
    ERROR(InvalidPitchValue),
    ERROR(InvalidDevicePointer),
    ERROR(InvalidMemcpyDirection),
    ERROR(InsufficientDriver),
    ERROR(InvalidDeviceFunction),
    ERROR(NoDevice),
    ERROR(InvalidDevice),
    ERROR(InvalidImage),
    ERROR(InvalidContext),
    ERROR(NoBinaryForGpu),
    ERROR(ECCNotCorrectable),
    ERROR(InvalidKernelFile),
    ERROR(SharedObjectSymbolNotFound),
    ERROR(SharedObjectInitFailed),
    ERROR(OperatingSystem),
    ERROR(InvalidHandle),
    ERROR(IllegalState),
    ERROR(NotFound),
    ERROR(NotReady),
    ERROR(IllegalAddress),
    ERROR(LaunchOutOfResources),
    ERROR(LaunchTimeOut),
    ERROR(ContextIsDestroyed),
    ERROR(Assert),
    ERROR(HostMemoryAlreadyRegistered),
    ERROR(HostMemoryNotRegistered),
    ERROR(LaunchFailure),
    ERROR(NotSupported),
    ERROR(StreamCaptureUnsupported),
    ERROR(StreamCaptureInvalidated),
    ERROR(StreamCaptureMerge),
    ERROR(StreamCaptureUnmatched),
    ERROR(StreamCaptureUnjoined),
    ERROR(StreamCaptureIsolation),
    ERROR(StreamCaptureImplicit),
    ERROR(CapturedEvent),
    ERROR(StreamCaptureWrongThread),
    ERROR(GraphExecUpdateFailure),
    ERROR(Unknown),
};

static _Thread_local hipError_t last_error;

static const char *name_of(hipError_t code)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            return errors[i].name;
    return NULL;
}

static hipError_t translate(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return hipErrorInsufficientDriver;
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return hipErrorNoBinaryForGpu;
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
        return hipErrorLaunchFailure;
    default:
        return name_of((hipError_t)result) ? (hipError_t)result : hipErrorUnknown;
    }
}

hipError_t fail(hipError_t error)
{
    if (error != hipErrorNotReady)
        last_error = error;
    return error;
}

hipError_t finish(CUresult result)
{
    return result == CUDA_SUCCESS ? hipSuccess : fail(translate(result));
}

hipError_t hipPeekAtLastError(void)
{
    return last_error;
}

hipError_t hipGetLastError(void)
{
    const hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char *hipGetErrorName(hipError_t hip_error)
{
    const char *name = name_of(hip_error);
    return name ? name : "hipErrorUnknown";
}

const char *hipGetErrorString(hipError_t hipError)
{
    const char *cause = hipError == hipErrorInsufficientDriver ? driver_failure() : NULL;
    return cause ? cause : hipGetErrorName(hipError);
}

/* Copies and sets. Addresses are unified, so the driver knows each copy's direction. */

#include "hip/cuda/hipcuda.h"

/* The driver may return before the bytes have reached the device, and a transfer on another stream
 * would then miss them. */
static hipError_t then_wait(hipError_t error, hipStream_t stream)
{
    return error == hipSuccess ? hipStreamSynchronize(stream) : error;
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    if ((unsigned)kind > hipMemcpyDefault)
        return fail(hipErrorInvalidMemcpyDirection);
    if (sizeBytes == 0)
        return hipSuccess;
    return ON_STREAM(
        stream, cu.cuMemcpyAsync(address_of(dst), address_of(src), sizeBytes, (CUstream)stream));
}

hipError_t hipMemcpyWithStream(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                               hipStream_t stream)
{
    return then_wait(hipMemcpyAsync(dst, src, sizeBytes, kind, stream), stream);
}

hipError_t hipMemcpy(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
{
    return hipMemcpyWithStream(dst, src, sizeBytes, kind, NULL);
}

static CUresult copy_rows(CUDA_MEMCPY2D rows, CUstream stream)
{
    CUmemorytype from = 0, to = 0;
    CUresult result = memory_type_of(rows.srcHost, &from);
    if (result == CUDA_SUCCESS)
        result = memory_type_of(rows.dstHost, &to);
    if (result != CUDA_SUCCESS)
        return result;
    rows.srcMemoryType = from ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST;
    rows.dstMemoryType = to ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST;
    result = cu.cuMemcpy2DAsync(&rows, stream);
    if (result != CUDA_ERROR_INVALID_VALUE)
        return result;

    /* Within a device the driver may refuse a pitch that it did not choose itself. */
    result = CUDA_SUCCESS;
    for (size_t row = 0; result == CUDA_SUCCESS && row < rows.Height; row++)
        result = cu.cuMemcpyAsync(rows.dstDevice + row * rows.dstPitch,
                                  rows.srcDevice + row * rows.srcPitch, rows.WidthInBytes, stream);
    return result;
}

hipError_t hipMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream)
{
    if ((unsigned)kind > hipMemcpyDefault)
        return fail(hipErrorInvalidMemcpyDirection);
    if (width > dpitch || width > spitch)
        return fail(hipErrorInvalidPitchValue);
    if (width == 0 || height == 0)
        return hipSuccess;
    const CUDA_MEMCPY2D rows = {.srcHost = src,
                                .srcDevice = address_of(src),
                                .srcPitch = spitch,
                                .dstHost = dst,
                                .dstDevice = address_of(dst),
                                .dstPitch = dpitch,
                                .WidthInBytes = width,
                                .Height = height};
    return ON_STREAM(stream, copy_rows(rows, (CUstream)stream));
}

hipError_t hipMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, hipMemcpyKind kind)
{
    return then_wait(hipMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, NULL), NULL);
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream)
{
    if (sizeBytes == 0)
        return hipSuccess;
    return ON_STREAM(stream, cu.cuMemsetD8Async(address_of(dst), (unsigned char)value, sizeBytes,
                                                (CUstream)stream));
}

hipError_t hipMemset(void *dst, int value, size_t sizeBytes)
{
    return then_wait(hipMemsetAsync(dst, value, sizeBytes, NULL), NULL);
}

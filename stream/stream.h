/* File I/O in the order of a HIP stream. Each function is the public call of the same meaning and
 * returns 0 or a failure as runtime/driver/error.h describes. */

#pragma once

#include <hipfile.h>

int stream_register(hipStream_t stream, unsigned flags);
int stream_deregister(hipStream_t stream);
int stream_set_read_ahead(hipStream_t stream, bool enable);

int stream_transfer(bool write, hipFileHandle_t handle, void *base, const size_t *size,
                    const hoff_t *file_offset, const hoff_t *buffer_offset, ssize_t *result,
                    hipStream_t stream);
int stream_request(const hipFileIOParams_t *params, ssize_t *result, unsigned flags,
                   hipStream_t stream);
int stream_batch(unsigned count, const hipFileIOParams_t *params, hipFileIOEvents_t *events,
                 unsigned flags, hipStream_t stream);
int stream_flush(hipFileHandle_t handle, ssize_t *result, hipStream_t stream);

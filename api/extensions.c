/* The public functions that the profilers' table has no entry for. */

#include <hipfile_ext.h>

#include "api/call.h"
#include "batch/batch.h"
#include "runtime/calls.h"
#include "runtime/driver/error.h"
#include "runtime/settings/calls.h"
#include "runtime/stats/calls.h"
#include "runtime/topology/calls.h"
#include "stream/stream.h"

const char *hipFileOpStatusError(hipFileOpError_t status)
{
    return hipFileGetOpErrorString(status);
}

const char *hipFileExtLastErrorMessage(void)
{
    return error_last_message();
}

ssize_t hipFileReadv(hipFileHandle_t fh, const hipFileIOVec_t *iov, size_t iovcnt,
                     hoff_t file_offset, unsigned flags)
{
    const struct api_call call = call_begin_transfer(__func__);
    return call_end_transfer(&call, sync_vector(false, fh, iov, iovcnt, file_offset, flags));
}

ssize_t hipFileWritev(hipFileHandle_t fh, const hipFileIOVec_t *iov, size_t iovcnt,
                      hoff_t file_offset, unsigned flags)
{
    const struct api_call call = call_begin_transfer(__func__);
    return call_end_transfer(&call, sync_vector(true, fh, iov, iovcnt, file_offset, flags));
}

hipFileError_t hipFileSetStatsLevel(int level)
{
    RETURN_CALL(__func__, settings_set_stats_level(level));
}

hipFileError_t hipFileGetStatsLevel(int *level)
{
    RETURN_CALL(__func__, settings_get_stats_level(level));
}

hipFileError_t hipFileStatsStart(void)
{
    RETURN_CALL(__func__, stats_start());
}

hipFileError_t hipFileStatsStop(void)
{
    RETURN_CALL(__func__, stats_stop());
}

hipFileError_t hipFileStatsReset(void)
{
    RETURN_CALL(__func__, stats_reset());
}

hipFileError_t hipFileGetParameterMinMaxValue(hipFileSizeTConfigParameter_t param,
                                              size_t *min_value, size_t *max_value)
{
    RETURN_CALL(__func__, settings_get_range(param, min_value, max_value));
}

hipFileError_t hipFileSetParameterPosixPoolSlabArray(const size_t *size_values,
                                                     const size_t *count_values, int len)
{
    RETURN_CALL(__func__, settings_set_pools(size_values, count_values, len));
}

hipFileError_t hipFileGetParameterPosixPoolSlabArray(size_t *size_values, size_t *count_values,
                                                     int len)
{
    RETURN_CALL(__func__, settings_get_pools(size_values, count_values, len));
}

hipFileError_t hipFileSetParameterGpuBounceBufferSlabArray(const size_t *size_values,
                                                           const size_t *count_values, int len)
{
    RETURN_CALL(__func__, settings_set_pools(size_values, count_values, len));
}

hipFileError_t hipFileGetParameterGpuBounceBufferSlabArray(size_t *size_values,
                                                           size_t *count_values, int len)
{
    RETURN_CALL(__func__, settings_get_pools(size_values, count_values, len));
}

hipFileError_t hipFileDriverSetP2PFlags(hipFileDriverStatusFlags_t status_flag,
                                        hipFileP2PFlags_t p2p_flags)
{
    RETURN_CALL(__func__, settings_set_p2p_flags(status_flag, p2p_flags));
}

hipFileError_t hipFileDriverGetP2PFlags(hipFileDriverStatusFlags_t status_flag,
                                        hipFileP2PFlags_t *p2p_flags)
{
    RETURN_CALL(__func__, settings_get_p2p_flags(status_flag, p2p_flags));
}

hipFileError_t hipFileGetBARSizeInKB(int gpu_index, size_t *bar_size)
{
    RETURN_CALL(__func__, topology_get_bar_size(gpu_index, bar_size));
}

hipFileError_t hipFileExportPCIeTopology(const char *filename)
{
    RETURN_CALL(__func__, topology_export(filename));
}

hipFileError_t hipFileExtTransferAsync(const hipFileIOParams_t *params, ssize_t *result,
                                       unsigned flags, hipStream_t stream)
{
    RETURN_CALL(__func__, stream_request(params, result, flags, stream));
}

hipFileError_t hipFileExtBatchAsync(unsigned nr, const hipFileIOParams_t *params,
                                    hipFileIOEvents_t *events, unsigned flags, hipStream_t stream)
{
    RETURN_CALL(__func__, stream_batch(nr, params, events, flags, stream));
}

hipFileError_t hipFileExtStreamSetReadAhead(hipStream_t stream, bool enable)
{
    RETURN_CALL(__func__, stream_set_read_ahead(stream, enable));
}

hipFileError_t hipFileExtSyncAsync(hipFileHandle_t fh, ssize_t *result, hipStream_t stream)
{
    RETURN_CALL(__func__, stream_flush(fh, result, stream));
}

hipFileError_t hipFileExtBatchEventFd(hipFileBatchHandle_t batch, int *fd)
{
    RETURN_CALL(__func__, batch_event_fd(batch, fd));
}

hipFileError_t hipFileExtGetInfo(hipFileExtInfo_t *info, size_t size)
{
    RETURN_CALL(__func__, info_get(info, size));
}

hipFileError_t hipFileExtGetFileInfo(hipFileHandle_t fh, hipFileExtFileInfo_t *info, size_t size)
{
    RETURN_CALL(__func__, file_get_info(fh, info, size));
}

hipFileError_t hipFileExtGetRoute(hipFileHandle_t fh, int device, hipFileExtRoute_t *route,
                                  size_t size)
{
    RETURN_CALL(__func__, topology_get_route(fh, device, route, size));
}

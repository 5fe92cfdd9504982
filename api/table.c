/* The public functions that profilers can wrap, and Sluice's own entry behind each. */

#include "api/table.h"

#include "api/call.h"
#include "batch/batch.h"
#include "runtime/calls.h"
#include "runtime/driver/error.h"
#include "runtime/settings/calls.h"
#include "runtime/stats/calls.h"
#include "stream/stream.h"

static int get_version(unsigned *major, unsigned *minor, unsigned *patch)
{
    if (major)
        *major = HIPFILE_VERSION_MAJOR;
    if (minor)
        *minor = HIPFILE_VERSION_MINOR;
    if (patch)
        *patch = HIPFILE_VERSION_PATCH;
    return 0;
}

#define read_async(...) stream_transfer(false, __VA_ARGS__)
#define write_async(...) stream_transfer(true, __VA_ARGS__)

#define OWN_STATUS(name, parameters, arguments, function)                                          \
    static hipFileError_t own_##name parameters                                                    \
    {                                                                                              \
        RETURN_CALL(#name, function arguments);                                                    \
    }
#define WRITTEN_OUT(...)
API_TABLE(OWN_STATUS, WRITTEN_OUT, WRITTEN_OUT)

static const char *own_hipFileGetOpErrorString(hipFileOpError_t status)
{
    return error_text((int)status);
}

static int64_t own_hipFileUseCount(void)
{
    return driver_use_count();
}

static void own_hipFileHandleDeregister(hipFileHandle_t fh)
{
    const struct api_call call = call_begin("hipFileHandleDeregister");
    file_deregister(fh);
    call_end(&call, 0);
}

static void own_hipFileBatchIODestroy(hipFileBatchHandle_t batch)
{
    const struct api_call call = call_begin("hipFileBatchIODestroy");
    batch_destroy(batch);
    call_end(&call, 0);
}

static ssize_t own_hipFileRead(hipFileHandle_t fh, void *base, size_t size, hoff_t file_offset,
                               hoff_t buffer_offset)
{
    const struct api_call call = call_begin_transfer("hipFileRead");
    return call_end_transfer(&call,
                             sync_transfer(false, fh, base, size, file_offset, buffer_offset));
}

static ssize_t own_hipFileWrite(hipFileHandle_t fh, const void *base, size_t size,
                                hoff_t file_offset, hoff_t buffer_offset)
{
    const struct api_call call = call_begin_transfer("hipFileWrite");
    return call_end_transfer(
        &call, sync_transfer(true, fh, (void *)base, size, file_offset, buffer_offset));
}

/* Forked workers often close and then leave through _exit, which flushes nothing. */
static hipFileError_t own_hipFileDriverClose(void)
{
    struct api_call call = call_begin("hipFileDriverClose");
    call.flushes_trace = true;
    return call_end(&call, driver_close());
}

#define OWN_ENTRY(name, ...) .name = own_##name,
const struct api_table own_table = {.size = sizeof(struct api_table),
                                    API_TABLE(OWN_ENTRY, OWN_ENTRY, OWN_ENTRY)};

#define PUBLIC_VALUE(name, parameters, arguments, type)                                            \
    type name parameters                                                                           \
    {                                                                                              \
        return api_table()->name arguments;                                                        \
    }
#define PUBLIC_STATUS(name, parameters, arguments, function)                                       \
    PUBLIC_VALUE(name, parameters, arguments, hipFileError_t)
#define PUBLIC_VOID(name, parameters, arguments)                                                   \
    void name parameters                                                                           \
    {                                                                                              \
        api_table()->name arguments;                                                               \
    }
API_TABLE(PUBLIC_STATUS, PUBLIC_VALUE, PUBLIC_VOID)

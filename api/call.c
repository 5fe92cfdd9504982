#include "api/call.h"

#include <errno.h>
#include <pthread.h>

#include "base/trace.h"
#include "device/device.h"
#include "runtime/driver/error.h"
#include "runtime/settings/calls.h"

struct api_call call_begin(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct api_call call = {.name = name, .users_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.users_cancel_state);
    pthread_once(&once, settings_start);
    call.start = trace_begin();
    return call;
}

static void leave(const struct api_call *call, int64_t result)
{
    if (call->start)
        trace_span(TRACE_THREAD, 0, call->name, call->start, result);
    if (call->flushes_trace)
        trace_flush();
    pthread_setcancelstate(call->users_cancel_state, NULL);
    errno = call->users_errno;
}

hipFileError_t call_end(const struct api_call *call, int status)
{
    leave(call, status);
    return error_to_public(status);
}

struct api_call call_begin_transfer(const char *name)
{
    device_hold_last_error();
    return call_begin(name);
}

ssize_t call_end_transfer(const struct api_call *call, ssize_t result)
{
    device_release_last_error(result == -hipFileHipDriverError);
    leave(call, result);
    /* As cuFile and hipFile answer. */
    if (result == -hipFileDriverNotInitialized)
        result = -EINVAL;
    if (result >= 0 || result < -HIPFILE_BASE_ERR)
        return result;
    errno = (int)-result;
    return -1;
}

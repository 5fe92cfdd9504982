/* What happens around every public call: the library is started, the call is traced, a failure is
 * translated, and the caller's errno is put back. No call is a cancellation point, since a thread
 * that ended inside one would leave locks held and I/O aimed at its stack. */

#pragma once

#include <hipfile.h>

struct api_call {
    const char *name;
    uint64_t start;
    int users_errno;
    int users_cancel_state;
    bool flushes_trace; /* As it ends. */
};

/* `name` is a literal, or __func__. */
struct api_call call_begin(const char *name);

/* Ends a call whose outcome is 0 or a failure as runtime/driver/error.h describes. */
hipFileError_t call_end(const struct api_call *call, int status);

/* Around a synchronous transfer. A failure that is an errno becomes -1 with errno set, and one of
 * HIP's stays its last error, as in AMD's library. */
struct api_call call_begin_transfer(const char *name);
ssize_t call_end_transfer(const struct api_call *call, ssize_t result);

/* The whole body of a function that only delegates. */
#define RETURN_CALL(name, status)                                                                  \
    const struct api_call call = call_begin(name);                                                 \
    return call_end(&call, (status))

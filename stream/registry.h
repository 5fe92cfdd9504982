/* Registered streams, which are only promises about their operations. They need no open driver. */

#pragma once

#include <hipfile.h>

struct stream_promises {
    unsigned flags; /* HIPFILE_STREAM_FIXED_* */
    bool read_ahead;
};

/* All zero for a stream that is not registered. */
struct stream_promises registry_look_up(hipStream_t stream);

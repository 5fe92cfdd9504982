/* Registered buffers. Transfers copy what they need from here, so none keeps a reference. */

#pragma once

#include "device/device.h"

/* What kind of memory `base` is, and how far it reaches: from its registration, or else from HIP.
 * `wanted` and `more` are as for device_extend_room. Returns 0 or a failure. */
int buffer_resolve(const void *base, size_t wanted, unsigned more, bool lazily,
                   struct memory_info *info);

static inline bool memory_is_host(const struct memory_info *info)
{
    return info->kind == MEMORY_HOST || info->kind == MEMORY_PINNED;
}

void buffer_deregister_all(void);
/* As the library is loaded, and in a forked child. */
void buffer_reset(void);

/* An array's checksum as the device sees it, and as the host does. Failures end the program. */

#pragma once

#include "common/checksum.h"

#include <sluice.h>

/* Queues the kernel `repeats` times. `spans` is pinned memory with checksums of 0, which are filled
 * in once the stream has passed. `device_spans` is room for a copy of it. */
void checksum_on_device(const char *buffer, struct span *spans, struct span *device_spans,
                        size_t count, unsigned repeats, hipStream_t stream);

/* Reads the range with plain reads. A loader gives big-endian numbers `swapped`. */
uint64_t checksum_in_file(const sluice_array *array, bool swapped);

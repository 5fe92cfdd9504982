/* Loading libhipcuda, which lies beside this library, for a process that uses NVIDIA's driver and
 * has no HIP runtime. Private to this layer. */

#pragma once

#include "device/library.h"

/* Looks for the driver among the libraries that are loaded, and returns whether it is there. */
bool nvidia_look(void);
/* Whether the program has started the driver that was found. Until then it has no device memory,
 * and starting it for the program would break a later fork. */
bool nvidia_is_started(void);
/* Loads the driver if need be, starts it, and returns whether that worked. */
bool nvidia_start(void);

bool nvidia_load_runtime(struct library *library, const char *symbol);

/* A library in front of the HIP runtime that offers the peer-to-peer path as ROCm 7.2 does: by
 * hipGetProcAddress alone. It moves the bytes with pread, pwrite and copies. */

#pragma once

#include <stddef.h>

/* Bytes that have gone through hipAmdFileRead and hipAmdFileWrite. */
size_t direct_bytes_moved(void);

/* The library's heap: its own jemalloc arena where the process has jemalloc, otherwise libc. */

#pragma once

#include <stddef.h>

/* Zeroed and aligned to a cache line. NULL when memory is short. */
void *mem_alloc(size_t size);
/* Zeroed, with malloc's alignment, for small objects that come in great numbers. */
void *mem_alloc_small(size_t size);
void mem_free(void *memory);

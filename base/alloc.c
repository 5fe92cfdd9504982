#include "base/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <jemalloc/jemalloc.h>

#include "base/util.h"

/* Weak, because a library that links jemalloc cannot be dlopened. */
#pragma weak mallocx
#pragma weak dallocx
#pragma weak mallctl

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int arena_flags; /* 0 without jemalloc. */

static void create_arena(void)
{
    unsigned arena = 0;
    size_t size = sizeof arena;
    if (mallocx && dallocx && mallctl && mallctl("arenas.create", &arena, &size, NULL, 0) == 0)
        arena_flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
}

void *mem_alloc(size_t size)
{
    pthread_once(&once, create_arena);
    size = round_up(size ? size : 1, CACHE_LINE);
    if (arena_flags)
        return mallocx(size, arena_flags | MALLOCX_ZERO | MALLOCX_ALIGN(CACHE_LINE));
    void *memory = aligned_alloc(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void *mem_alloc_small(size_t size)
{
    pthread_once(&once, create_arena);
    return arena_flags ? mallocx(size, arena_flags | MALLOCX_ZERO) : calloc(1, size);
}

void mem_free(void *memory)
{
    if (memory && arena_flags)
        dallocx(memory, arena_flags);
    else
        free(memory);
}

/* Arithmetic, time and container helpers that every layer uses. */

#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define CACHE_LINE 64
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline size_t round_down(size_t value, size_t unit)
{
    return value & ~(unit - 1);
}

static inline size_t round_up(size_t value, size_t unit)
{
    return round_down(value + unit - 1, unit);
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Spreads keys that differ in few bits, such as addresses. */
static inline uint32_t hash_key(uint64_t key)
{
    return (uint32_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
}

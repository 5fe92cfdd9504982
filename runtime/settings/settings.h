/* The settings: one table of names, ranges, defaults and variables. A value set through the API
 * wins over the environment, which wins over the default. */

#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <hipfile_ext.h>

/* Sizes are in KiB, as in the API. */
enum setting {
    SETTING_STATS_LEVEL,
    SETTING_QUEUE_DEPTH,
    SETTING_THREADS,
    SETTING_INLINE_KIB,
    SETTING_PARALLELISM,
    SETTING_CHUNK_KIB,
    SETTING_STAGING_KIB,
    SETTING_PIECE_KIB,
    SETTING_PINNED_KIB,
    SETTING_BATCH_SIZE,
    SETTING_POLL_KIB,
    SETTING_BATCH_TIMEOUT_MS,

    SETTING_POLL,
    SETTING_ALLOW_COMPAT,
    SETTING_FORCE_COMPAT,
    SETTING_AGGRESSIVE_CHECKS,
    SETTING_PARALLEL_IO,
    SETTING_NVTX,
    SETTING_SYSTEM_MEMORY,
    SETTING_P2PDMA,
    SETTING_IO_URING,
    SETTING_FORCE_DIRECT,
    SETTING_SKIP_TOPOLOGY,
    SETTING_BYPASS_WAIT_VALUES,

    /* Set through the environment only. */
    SETTING_ANY_FILE_SYSTEM,
    SETTING_READ_AHEAD,
    SETTING_EXIT_WAIT_MS,

    SETTING_COUNT
};

/* The value in use: one relaxed load while the driver is open. While it is closed, the value that
 * opening it would give. */
size_t setting(enum setting which);

/* Whether the user chose the value, through the API or the environment. */
bool setting_is_chosen(enum setting which);

/* How much the statistics collect, from 0 to 3. It is the level, except that any level but 0 from
 * the environment collects everything, as it does in AMD's library. */
size_t settings_stats_detail(void);

/* The staging pools in use, by ascending piece size in bytes: those the user set, or a split of the
 * budget. Returns how many there are, at least 1. */
struct pool_shape {
    size_t size;
    size_t count;
};
unsigned settings_pools(struct pool_shape pools[HIPFILE_EXT_MAX_STAGING_POOLS]);

/* Goes up whenever a value changes, so that what is derived from settings can be cached. */
unsigned settings_version(void);

/* The driver calls these as it opens and as it closes for the last time. Opening also configures
 * the log, and fails, naming the variable, on a bad value in the environment. */
int settings_open(void);
void settings_close(void);
void settings_forked(void);

/* The log. Silent until configured; any thread may write to it, a HIP callback too. */

#pragma once

#include <stdbool.h>

#include "base/util.h"

enum log_level {
    LOG_OFF,
    LOG_ERROR,
    LOG_WARN,
    LOG_INFO,
    LOG_DEBUG
};

/* Writes to `path`, or to standard error if it is NULL. Returns 0 or a negative errno. */
int log_configure(enum log_level level, const char *path);

bool log_enabled(enum log_level level);

/* One line. Leaves errno alone. */
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* One line on standard error, even with the log off: data is lost, and nothing else can say so. */
void log_alert(const char *format, ...) PRINTF_LIKE(1, 2);

/* One line of the statistics summary, written at any level but LOG_OFF. */
void log_summary(const char *format, ...) PRINTF_LIKE(1, 2);

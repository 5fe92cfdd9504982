/* Batches: requests submitted together, whose events are collected in any order. Each function is
 * the public call of the same meaning and returns 0 or a failure as runtime/driver/error.h
 * describes. */

#pragma once

#include <hipfile.h>

int batch_set_up(hipFileBatchHandle_t *handle, unsigned capacity);
int batch_submit(hipFileBatchHandle_t handle, unsigned count, const hipFileIOParams_t *params,
                 unsigned flags);
int batch_get_status(hipFileBatchHandle_t handle, unsigned least, unsigned *count,
                     hipFileIOEvents_t *events, const struct timespec *timeout);
int batch_cancel(hipFileBatchHandle_t handle);
void batch_destroy(hipFileBatchHandle_t handle);
int batch_event_fd(hipFileBatchHandle_t handle, int *fd);
/* As api/private.h describes. It replaces an earlier watcher. */
void batch_watch(hipFileBatchHandle_t handle, unsigned events, void (*ready)(void *context),
                 void *context);

void batch_destroy_all(void);
/* Waits until the deadline for what cannot be abandoned. */
void batch_cancel_all(uint64_t deadline);
/* In a forked child. */
void batch_reset(void);

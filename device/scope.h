/* What the files of this layer share about the runtime and the calling thread. */

#pragma once

#include "device/device.h"
#include "device/table.h"

/* Every HIP result passes through here, so that leaving a scope has to put the thread's last error
 * right only when a call has changed it. */
hipError_t checked(hipError_t error);

/* The part of a scope that guards the last error, for calls that need no current device. The
 * table must be bound. */
hipError_t last_error_save(void);
void last_error_restore(hipError_t saved);

/* Starts the runtime if need be, and fails if it has no device. The last error must be saved. */
hipError_t runtime_start(void);
/* Whether `error`, from runtime_start, means that the process can have no device memory. */
bool means_no_device(hipError_t error);

/* Whether the runtime was started before a fork. It then has no threads, and any of its locks may
 * be held for good, so it is not called. */
bool runtime_is_parents(void);

/* These three are valid once runtime_start has succeeded. */
int runtime_version(void);
int runtime_device_count(void);
/* The device of the calling thread's innermost scope. */
hipError_t scope_device(int *device);

hipError_t scope_switch(struct device_scope *scope, int device);

/* In a scope that is about to give the device work, for device_drain_handlers. */
void exit_note_device(void);

void copy_kernel_forked(void);

/* A fact about the runtime that is found out once. */
enum answer {
    UNKNOWN,
    NO,
    YES
};

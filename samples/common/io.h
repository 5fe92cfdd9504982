/* The few lines around HIP and hipFile calls that every sample repeats. */

#pragma once

#include "common/problem.h"

#include <hipfile_ext.h>

#include <stdio.h>

/* Each ends the program, with the call and the cause, unless the call succeeds. */
#define CHECK_HIP(call) check_hip(call, #call)
#define CHECK_HIPFILE(call) check_hipfile(call, #call)
void check_hip(hipError_t error, const char *call);
void check_hipfile(hipFileError_t error, const char *call);

/* Opens the driver, or ends the program if there is no device. */
hipFileExtInfo_t open_driver(void);
void print_runtime(FILE *out, const hipFileExtInfo_t *info);

/* Ends the program with a message about `what` if the device has no room. */
void *device_allocate(size_t size, const char *what);

struct file {
    int fd;
    hipFileHandle_t handle;
};

/* Opens and registers. O_DIRECT in `flags` is dropped where the file system refuses it. */
bool file_open(struct file *file, const char *path, int flags, struct problem *problem);
/* I/O that is already queued on the file still completes. */
void file_close(const struct file *file);

hipFileIOParams_t file_request(const struct file *file, hipFileOpcode_t opcode,
                               uint64_t file_offset, void *buffer, uint64_t buffer_offset,
                               size_t size);

/* Whether the request behind `event` moved all of its `size` bytes. */
bool event_is_whole(const hipFileIOEvents_t *event, size_t size, struct problem *problem);

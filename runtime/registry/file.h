/* Registered files. A reference keeps a file open after the user has deregistered it. */

#pragma once

#include <hipfile_ext.h>

#include "base/map.h"
#include "sched/request.h"

/* As core_generated_file of api/private.h. */
struct file_generator {
    ssize_t (*transfer)(void *context, char *bytes, size_t size, uint64_t offset);
    void (*release)(void *context);
    void *context;
};

struct file {
    struct io_file io;

    /* Fixed at registration. */
    struct handle_slot *slot;
    void *users_handle;
    hipFileFSOps_t ops;
    struct file_generator generator;
    bool for_arrays; /* libsluice registered it. */
    struct driver *driver;
    uint8_t home; /* Its drive's. */

    /* Under its shard's lock. It leaves the map if another file gets the descriptor's number. */
    struct map_node by_descriptor;
    bool has_number;

    struct io_request closing;

    /* Any thread. */
    atomic_int suits_peer_to_peer; /* 0 until asked, then 1 or -1. */
    atomic_uint stream_writes;     /* Queued on streams. They rule read-ahead out. */
};

/* Takes a reference, for a caller that has entered the driver. NULL if the handle is not
 * registered. */
struct file *file_acquire(hipFileHandle_t handle);
/* Never waits: a blocking thread closes the file if this was the last reference. */
void file_release(struct file *file);

/* Registrations for libsluice, which is at work. Each returns 0 or a failure. */
int file_adopt(int fd, hipFileHandle_t *handle);
int file_generate(const struct file_generator *generator, bool one_at_a_time,
                  hipFileHandle_t *handle);

/* Enters the driver itself. Returns 0 or a failure. */
int file_describe(hipFileHandle_t handle, hipFileExtFileInfo_t *info, uint64_t *drive);

/* Whether the GPU driver may be asked to move this file's bytes itself. */
bool file_suits_peer_to_peer(struct file *file);

void file_deregister_all(void);
/* As the library is loaded, and in a forked child. */
void file_reset(void);

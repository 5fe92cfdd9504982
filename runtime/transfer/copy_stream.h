/* Copies between staging and the user's memory for the synchronous and batch paths, on private
 * streams. Each thread that copies borrows a stream, so none waits for another's copies. */

#pragma once

#include "runtime/transfer/chunk.h"

struct copy_streams;

struct copy_streams *copy_streams_create(void);
/* May wait for the device. */
void copy_streams_destroy(struct copy_streams *streams);

/* Copies that are gathered in a stream borrowed for them. It starts with only `driver` set. */
struct copy_launch {
    struct driver *driver;
    int device;
    struct copy_stream *ours; /* Borrowed while `count` is not 0. */
    unsigned count;
    bool follows; /* As in a group. */
};

/* May make the earlier ones. Both return 0 or a failure. */
int copy_launch_add(struct copy_launch *launch, int device, bool to_device,
                    const struct staging_buffer *buffer, const char *staged, const char *users,
                    size_t size);
/* Makes the copies gathered so far and waits for them, unless `status` is a failure already. */
int copy_launch_finish(struct copy_launch *launch, int status);

/* Chunks of one device that are copied, and waited for, together. */
struct copy_group {
    struct io_list chunks;
    int device;
    unsigned count;
    size_t bytes;
    size_t enough; /* It takes no more once it has this many bytes. */
    /* The user's code has not run on this thread since its last copies, and so has parked no stream
     * in their way. */
    bool follows;
};

bool copy_group_has_room(const struct copy_group *group, const struct chunk *chunk);
void copy_group_add(struct copy_group *group, struct chunk *chunk);
/* It changes neither chunks nor transfers, so it needs no lock. Returns 0 or a failure. */
int copy_group_run(struct driver *driver, const struct copy_group *group);

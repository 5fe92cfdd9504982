/* Streams, ways to hold one up, and the arguments of a stream operation. */

#pragma once

#include <semaphore.h>

#include <hipfile.h>

/* One that does not synchronise with the null stream. */
hipStream_t test_stream_create(void);
/* The same at the highest priority, which keeps it off the hardware queues of ordinary streams. */
hipStream_t test_stream_create_urgent(void);
void test_stream_destroy(hipStream_t stream);

/* Whether the runtime has wait-values and the library is not told to do without. If not, a stream
 * that waits for I/O holds up the process's callbacks. */
bool gates_in_use(void);

/* hipLaunchHostFunc for runtimes that may lack it. It cannot be captured. */
struct host_step {
    void (*function)(void *argument);
    void *argument;
};
void enqueue_host_step(hipStream_t stream, struct host_step *step);

struct blocker {
    sem_t released;
    struct host_step step;
    uint32_t *word; /* NULL when a callback blocks. */
};

/* Holds up the stream, and with it every host callback of the process. */
void block_with_callback(struct blocker *blocker, hipStream_t stream);
/* Holds up the stream and its hardware queue with a wait-value, or else as above. */
void block_stream(struct blocker *blocker, hipStream_t stream);
void blocker_release(struct blocker *blocker);
/* Once the stream has passed it. May wait for the device. */
void blocker_destroy(struct blocker *blocker);
/* Releases it, waits for the stream, and destroys it. */
void blocker_finish(struct blocker *blocker, hipStream_t stream);

#define RESULT_UNSET ((ssize_t)-77777)

/* What has to outlive hipFileReadAsync and hipFileWriteAsync. */
struct stream_io {
    size_t size;
    hoff_t file_offset;
    hoff_t buffer_offset;
    ssize_t result;
};

/* These set the result to RESULT_UNSET first. On the null and the per-thread stream they stay
 * asynchronous, through hipFileExtTransferAsync with fixed arguments. */
hipFileError_t enqueue_read(hipFileHandle_t handle, void *base, struct stream_io *io,
                            hipStream_t stream);
hipFileError_t enqueue_write(hipFileHandle_t handle, void *base, struct stream_io *io,
                             hipStream_t stream);

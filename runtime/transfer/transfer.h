/* A transfer is "this file range, this buffer": its checks, its progress and its result. Whoever
 * runs it serialises every call on it and on its chunks. */

#pragma once

#include <hipfile.h>

#include "runtime/registry/file.h"
#include "runtime/transfer/cold_read.h"
#include "sched/request.h"

#define TRANSFER_HOST (-1)

/* What the user asked for. */
struct transfer_request {
    enum io_op op;
    hipFileHandle_t handle;
    void *base;
    size_t size;
    hoff_t file_offset;
    hoff_t buffer_offset;
    bool may_move; /* The offset into the buffer may be another by the time that it runs. */
};

struct transfer {
    /* Set by transfer_open. */
    struct file *file;
    char *base;
    size_t room;
    size_t first_mapping;
    uint32_t chunk_limit;
    uint8_t op; /* enum io_op */
    int8_t device;
    bool managed;
    bool in_batch;
    bool peer_to_peer_offered; /* By the runtime. */
    struct {
        uint8_t worker;  /* The drive's, or else the device's. */
        uint8_t staging; /* The device's. */
    } homes;

    /* Set by transfer_set_range. */
    char *memory;
    const struct vector *vector; /* In place of `memory`, if vector_open set the range. */
    off_t offset;
    size_t size;
    bool may_go_peer_to_peer;
    bool must_go_peer_to_peer;

    /* Progress. */
    bool went_peer_to_peer;
    bool went_staged;
    bool unaligned;
    bool resumed;
    atomic_bool stopped; /* The scheduler reads it. */
    uint16_t chunks;     /* Planned and not yet done. */
    int error;
    size_t planned;
    size_t end;         /* `size`, or where the file ended. */
    size_t touched;     /* How far into the buffer a read has written. */
    uint64_t file_size; /* As a peer-to-peer read first saw it, or UINT64_MAX. */
    uint64_t started;
    struct cold_read cold;
};

/* Finds the file and the memory. A flush needs no range, and is planned as one chunk. `like`, if
 * not NULL, is an open transfer that may have the same buffer, which saves asking HIP. Returns 0 or
 * a failure, after which it needs no closing. */
int transfer_open(struct transfer *transfer, const struct transfer_request *request,
                  const struct transfer *like);
/* Checks the range and starts progress afresh. A failure also becomes the transfer's result. */
int transfer_set_range(struct transfer *transfer, size_t size, hoff_t file_offset,
                       hoff_t buffer_offset);
/* Both, for a request of a batch. A bad request is -hipFileInvalidValue. */
int transfer_open_request(struct transfer *transfer, const hipFileIOParams_t *params,
                          const struct transfer *like);
void transfer_close(struct transfer *transfer);

/* Starts progress afresh on the same range. */
void transfer_rewind(struct transfer *transfer);

/* No more chunks are planned, and queued ones are dropped. The first real error is the result. */
void transfer_fail(struct transfer *transfer, int error);

/* The byte count or a failure, counted in the statistics. A failure of the I/O itself also gets its
 * sentence. Call it once. */
ssize_t transfer_finish(const struct transfer *transfer);
/* Counts a transfer that could not be opened, and returns `status`. */
int transfer_refused(enum io_op op, int status);

/* Adds an open request to the statistics of the call that submits it. */
struct stats_submit;
void transfer_tally(const struct transfer *transfer, struct stats_submit *submit);

/* The most chunks of one transfer that are in flight together. */
unsigned transfer_parallelism(void);

static inline bool transfer_range_fits(const struct transfer *transfer, size_t size,
                                       hoff_t file_offset, hoff_t buffer_offset)
{
    return file_offset >= 0 && buffer_offset >= 0 && (size_t)buffer_offset <= transfer->room &&
           size <= transfer->room - (size_t)buffer_offset &&
           size <= (size_t)(INT64_MAX - file_offset);
}

static inline bool transfer_has_more(const struct transfer *transfer)
{
    return !transfer->error && transfer->planned < transfer->end;
}

static inline bool transfer_is_on_device(const struct transfer *transfer)
{
    return transfer->device != TRANSFER_HOST;
}

/* A batch event's status for a transfer's result. */
static inline hipFileIOEvents_t transfer_event(void *cookie, ssize_t result)
{
    return (hipFileIOEvents_t){cookie, result < 0 ? hipFileFailed : hipFileComplete,
                               (size_t)result};
}

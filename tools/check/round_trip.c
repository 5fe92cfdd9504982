/* The verified transfers of `sluice check`. Plain pread is the judge of what the file holds. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/check/findings.h"
#include "tools/common/pattern.h"

/* Writes start inside a block, so that both edges are unaligned. */
#define WRITE_OFFSET 129

struct trip {
    const struct library *library;
    hipFileHandle_t handle;
    int fd;
    bool on_device;
    void *buffer;
    char *expected, *actual;
    size_t size;
    off_t offset;
    struct problem *problem;
};

static bool by_sync(struct trip *trip, bool write)
{
    return library_transfer(trip->library, write, trip->handle, trip->buffer, trip->size,
                            trip->offset, 0, trip->problem);
}

static bool by_batch(struct trip *trip, bool write)
{
    hipFileBatchHandle_t batch = NULL;
    if (!CALL(trip->library, trip->problem, BatchIOSetUp, &batch, 1))
        return false;
    hipFileIOParams_t request = {.mode = hipFileBatch,
                                 .u.batch = {trip->buffer, trip->offset, 0, trip->size},
                                 .fh = trip->handle,
                                 .opcode = write ? hipFileBatchWrite : hipFileBatchRead};
    hipFileIOEvents_t event = {0};
    unsigned count = 1;
    const bool ok =
        CALL(trip->library, trip->problem, BatchIOSubmit, batch, 1, &request, 0) &&
        CALL(trip->library, trip->problem, BatchIOGetStatus, batch, 1, &count, &event, NULL);
    trip->library->BatchIODestroy(batch);
    return ok && library_moved(trip->library, (ssize_t)event.ret, trip->size, trip->problem);
}

static bool by_stream(struct trip *trip, bool write)
{
    hipStream_t stream = NULL;
    if (!HIP(trip->problem, StreamCreateWithFlags, &stream, hipStreamNonBlocking))
        return false;
    off_t start = 0;
    ssize_t result = 0;
    const bool ok =
        (write ? CALL(trip->library, trip->problem, WriteAsync, trip->handle, trip->buffer,
                      &trip->size, &trip->offset, &start, &result, stream)
               : CALL(trip->library, trip->problem, ReadAsync, trip->handle, trip->buffer,
                      &trip->size, &trip->offset, &start, &result, stream)) &&
        HIP(trip->problem, StreamSynchronize, stream);
    (void)hip.StreamDestroy(stream);
    return ok && library_moved(trip->library, result, trip->size, trip->problem);
}

static bool copy(const struct trip *trip, void *to, const void *from, hipMemcpyKind kind)
{
    if (trip->on_device)
        return HIP(trip->problem, Memcpy, to, from, trip->size, kind) &&
               HIP(trip->problem, StreamSynchronize, NULL);
    memcpy(to, from, trip->size);
    return true;
}

/* Returns how much the file had, or -1. */
static ssize_t read_plainly(const struct trip *trip, char *to)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < trip->size; done += (size_t)got) {
        got = pread(trip->fd, to + done, trip->size - done, trip->offset + (off_t)done);
        if (got < 0) {
            problem_set(trip->problem, "pread: %s", strerror(errno));
            return -1;
        }
    }
    return (ssize_t)done;
}

static bool matches(const struct trip *trip)
{
    return memcmp(trip->expected, trip->actual, trip->size) == 0 ||
           FAIL(trip->problem, "the bytes differ from what pread sees");
}

/* Makes `actual` differ in every byte, so that a transfer that does nothing cannot pass. */
static void spoil(const struct trip *trip)
{
    for (size_t i = 0; i < trip->size; i++)
        trip->actual[i] = (char)~trip->expected[i];
}

typedef bool mover(struct trip *trip, bool write);

static bool try_write(struct trip *trip, mover *move, unsigned edition)
{
    pattern_fill(trip->expected, trip->size, 0, edition);
    spoil(trip);
    return copy(trip, trip->buffer, trip->expected, hipMemcpyHostToDevice) && move(trip, true) &&
           read_plainly(trip, trip->actual) >= 0 && matches(trip);
}

static bool try_read(struct trip *trip, mover *move)
{
    spoil(trip);
    return copy(trip, trip->buffer, trip->actual, hipMemcpyHostToDevice) && move(trip, false) &&
           copy(trip, trip->actual, trip->buffer, hipMemcpyDeviceToHost) && matches(trip);
}

static bool try_each_call(struct trip *trip, bool may_write)
{
    static const struct {
        const char *name;
        mover *move;
    } calls[] = {{"synchronous", by_sync}, {"batch", by_batch}, {"stream", by_stream}};
    if (!may_write) {
        const ssize_t size = read_plainly(trip, trip->expected);
        if (size < 0)
            return false;
        trip->size = (size_t)size;
    }
    for (unsigned i = 0; i < COUNT_OF(calls) - !trip->on_device; i++) {
        if (may_write && !try_write(trip, calls[i].move, i))
            return FAIL(trip->problem, "a %s write: %s", calls[i].name, trip->problem->text);
        if (!try_read(trip, calls[i].move))
            return FAIL(trip->problem, "a %s read: %s", calls[i].name, trip->problem->text);
    }
    return true;
}

bool round_trip(const struct library *library, hipFileHandle_t handle, int fd, bool may_write,
                bool on_device, size_t *moved, struct problem *problem)
{
    char *host = malloc(3 * ROUND_TRIP_SIZE);
    if (!host)
        return FAIL(problem, "out of memory");
    struct trip trip = {.library = library,
                        .handle = handle,
                        .fd = fd,
                        .on_device = on_device,
                        .buffer = on_device ? NULL : host,
                        .expected = host + ROUND_TRIP_SIZE,
                        .actual = host + 2 * ROUND_TRIP_SIZE,
                        .size = ROUND_TRIP_SIZE,
                        .offset = may_write ? WRITE_OFFSET : 0,
                        .problem = problem};
    const bool ok = (!on_device || HIP(problem, Malloc, &trip.buffer, ROUND_TRIP_SIZE)) &&
                    try_each_call(&trip, may_write);
    *moved = trip.size;
    if (on_device)
        (void)hip.Free(trip.buffer);
    free(host);
    return ok;
}

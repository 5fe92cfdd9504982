/* A data loader: one stream reads batches, and another computes on each as it arrives.
 *
 * The command is built without a GPU compiler. On the CPU runtime the compute is an arithmetic
 * kernel. On a GPU it is copies within the device, which keep it busy without the host or the bus.
 * Either is a fixed amount of work, `job->effort`, and not a wait for the clock, so whatever the
 * I/O takes from it shows. */

#include <string.h>

#include "tools/bench/client.h"
#include "tools/bench/methods.h"
#include "tools/common/hip.h"

/* Large enough that a GPU spends longer on a copy than the host does on enqueuing it. */
#define MOST_COPY (256 * MIB)

struct loader {
    struct stream_client reader; /* First, since the stream client's calls take it as the state. */
    struct streams compute;
    hipEvent_t loaded;
    char *output;
    size_t half; /* Of the output. */
};

struct kernel_arguments {
    const uint64_t *batch;
    size_t words;
    size_t steps;
    uint64_t *output;
};

static void kernel(const void *packed)
{
    struct kernel_arguments arguments;
    memcpy(&arguments, packed, sizeof arguments);
    uint64_t hash = 0;
    for (size_t step = 0, at = 0; step < arguments.steps; step++) {
        hash = (hash ^ hash >> 29 ^ arguments.batch[at]) * UINT64_C(0xbf58476d1ce4e5b9);
        at = at + 1 < arguments.words ? at + 1 : 0;
    }
    *arguments.output = hash;
}

static bool compute(struct job *job, size_t batch)
{
    const struct loader *self = job->state;
    hipStream_t stream = self->compute.all[0];
    const size_t bytes = (size_t)(job->effort * (double)job->work.size) + 1;
    if (hip.cpuLaunch) {
        const struct kernel_arguments arguments = {
            (const void *)(job->base + job_place(job, batch)), job->work.size / sizeof(uint64_t),
            bytes / sizeof(uint64_t), (void *)self->output};
        return HIP(&job->problem, cpuLaunch, kernel, &arguments, sizeof arguments, stream);
    }
    for (size_t done = 0; done < bytes; done += self->half) {
        if (!HIP(&job->problem, MemcpyAsync, self->output, self->output + self->half,
                 min_size(self->half, round_up(bytes - done, BLOCK)), hipMemcpyDeviceToDevice,
                 stream))
            return false;
    }
    return true;
}

static bool open_loader(struct job *job)
{
    struct loader *self = job->state;
    self->half = hip.cpuLaunch ? BLOCK : min_size(job->capacity, MOST_COPY);
    return stream_client_open(job) && streams_create(&self->compute, 1, &job->problem) &&
           HIP(&job->problem, EventCreateWithFlags, &self->loaded, hipEventDisableTiming) &&
           HIP(&job->problem, Malloc, (void **)&self->output, 2 * self->half);
}

static void close_loader(struct job *job)
{
    struct loader *self = job->state;
    streams_destroy(&self->compute);
    stream_client_close(job);
    if (self->loaded)
        (void)hip.EventDestroy(self->loaded);
    (void)hip.Free(self->output);
}

static bool run_loader(struct job *job, size_t first, size_t end)
{
    const struct loader *self = job->state;
    const bool loads = job->method != &by_computing;
    const bool computes = job->method != &by_loading;
    for (size_t i = first; i < end; i++) {
        if (loads && !stream_client_enqueue(job, i))
            return false;
        if (loads && computes &&
            !(HIP(&job->problem, EventRecord, self->loaded, self->reader.streams.all[0]) &&
              HIP(&job->problem, StreamWaitEvent, self->compute.all[0], self->loaded, 0)))
            return false;
        if (computes && !compute(job, i))
            return false;
    }
    return streams_wait(&self->compute, &job->problem) &&
           (!loads || stream_client_collect(job, first, end));
}

#define LOADER open_loader, run_loader, close_loader, sizeof(struct loader), .queues = true

const struct method by_loading_and_computing = {LOADER, .uses_library = true};
const struct method by_loading = {LOADER, .uses_library = true};
const struct method by_computing = {LOADER, .uses_library = true, .no_io = true};

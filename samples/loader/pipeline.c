#include "loader/pipeline.h"

#include "common/io.h"
#include "common/program.h"
#include "common/verify.h"

#include <fcntl.h>
#include <stdlib.h>

#define ARRAY_ALIGNMENT 256

/* One buffer per stream is enough: read-ahead fills the library's staging memory, and writes the
 * buffer only after the stream's previous kernel has finished with it. */
struct lane {
    hipStream_t stream;
    char *buffer;
    struct span *device_spans;
};

/* What the host keeps of a batch until the stream has passed it. */
struct batch {
    const struct lane *lane;
    struct sample **samples;
    size_t count;
    hipFileIOEvents_t *events;
    struct span *spans;
    hipEvent_t done;
};

struct pipeline {
    const struct options *options;
    struct lane *lanes;
    struct batch *batches;
    size_t depth, buffer_size;
    struct file *files;
    hipFileIOParams_t *requests;
};

/* Takes as many samples as fit, and gives each its place in the buffer. */
static void fill(const struct pipeline *pipeline, struct batch *batch, struct sample **samples,
                 size_t count)
{
    size_t used = 0, i = 0;
    for (; i < count && i < pipeline->options->batch_files; i++) {
        const uint64_t size = samples[i]->array.size;
        if (size > pipeline->buffer_size - used)
            break;
        batch->spans[i] = (struct span){.offset = size ? used : 0, .size = size};
        used += round_up(size, ARRAY_ALIGNMENT);
    }
    batch->samples = samples;
    batch->count = i;
}

static void queue_reads(const struct pipeline *pipeline, const struct batch *batch)
{
    const int flags = O_RDONLY | (pipeline->options->buffered ? 0 : O_DIRECT);
    for (size_t i = 0; i < batch->count; i++) {
        const struct sample *sample = batch->samples[i];
        struct problem problem;
        if (!file_open(&pipeline->files[i], sample->path, flags, &problem))
            die("%s: %s", sample->path, problem.text);
        /* The data starts wherever the header ends. Nothing needs to be aligned. */
        pipeline->requests[i] =
            file_request(&pipeline->files[i], hipFileBatchRead, sample->array.offset,
                         batch->lane->buffer, batch->spans[i].offset, sample->array.size);
    }
    CHECK_HIPFILE(hipFileExtBatchAsync((unsigned)batch->count, pipeline->requests, batch->events,
                                       HIPFILE_EXT_READ_AHEAD, batch->lane->stream));
    for (size_t i = 0; i < batch->count; i++)
        file_close(&pipeline->files[i]);
}

static void queue_kernel(const struct pipeline *pipeline, const struct batch *batch,
                         const struct batch *previous)
{
    const struct lane *lane = batch->lane;
    /* Like training steps, the kernels run one after another, whichever stream they are on. */
    if (previous)
        CHECK_HIP(hipStreamWaitEvent(lane->stream, previous->done, 0));
    checksum_on_device(lane->buffer, batch->spans, lane->device_spans, batch->count,
                       pipeline->options->work, lane->stream);
}

static void collect(struct batch *batch, enum stages stages, struct progress *progress)
{
    if (batch->count)
        CHECK_HIP(hipEventSynchronize(batch->done));
    for (size_t i = 0; i < batch->count; i++) {
        struct sample *sample = batch->samples[i];
        struct problem problem;
        if (stages & LOAD && !event_is_whole(&batch->events[i], sample->array.size, &problem))
            die("%s: %s", sample->path, problem.text);
        sample->device_checksum = batch->spans[i].checksum;
        if (progress)
            progress_add(progress, sample->array.size);
    }
    batch->count = 0;
}

double pipeline_run(struct pipeline *pipeline, struct sample **samples, size_t count,
                    enum stages stages, struct progress *progress)
{
    const double start = seconds_now();
    const struct batch *previous = NULL;
    size_t turn = 0;
    for (size_t queued = 0; queued < count; turn++) {
        struct batch *batch = &pipeline->batches[turn % pipeline->depth];
        collect(batch, stages, progress);
        fill(pipeline, batch, samples + queued, count - queued);
        if (stages & LOAD)
            queue_reads(pipeline, batch);
        if (stages & COMPUTE)
            queue_kernel(pipeline, batch, previous);
        CHECK_HIP(hipEventRecord(batch->done, batch->lane->stream));
        queued += batch->count;
        previous = batch;
    }
    for (size_t i = 0; i < pipeline->depth; i++)
        collect(&pipeline->batches[(turn + i) % pipeline->depth], stages, progress);
    return seconds_now() - start;
}

static size_t choose_buffer_size(const struct options *options, uint64_t largest_file)
{
    const size_t largest = round_up(largest_file ? largest_file : 1, ARRAY_ALIGNMENT);
    if (largest > options->batch_bytes)
        return largest;
    const size_t full = largest * options->batch_files;
    return full < options->batch_bytes ? full : options->batch_bytes;
}

struct pipeline *pipeline_create(const struct options *options, uint64_t largest_file)
{
    const size_t files = options->batch_files, span_bytes = files * sizeof(struct span);
    struct pipeline *pipeline = allocate(1, sizeof *pipeline);
    pipeline->options = options;
    pipeline->depth = (size_t)options->streams * BATCHES_PER_STREAM;
    pipeline->buffer_size = choose_buffer_size(options, largest_file);
    pipeline->files = allocate(files, sizeof *pipeline->files);
    pipeline->requests = allocate(files, sizeof *pipeline->requests);
    pipeline->lanes = allocate(options->streams, sizeof *pipeline->lanes);
    pipeline->batches = allocate(pipeline->depth, sizeof *pipeline->batches);

    for (unsigned i = 0; i < options->streams; i++) {
        struct lane *lane = &pipeline->lanes[i];
        CHECK_HIP(hipStreamCreateWithFlags(&lane->stream, hipStreamNonBlocking));
        lane->buffer = device_allocate(pipeline->buffer_size, "each stream's batch");
        lane->device_spans = device_allocate(span_bytes, "each stream's results");
        CHECK_HIPFILE(hipFileBufRegister(lane->buffer, pipeline->buffer_size, 0));
        for (size_t j = i; j < pipeline->depth; j += options->streams) {
            struct batch *batch = &pipeline->batches[j];
            batch->lane = lane;
            batch->events = allocate(files, sizeof *batch->events);
            CHECK_HIP(hipHostMalloc((void **)&batch->spans, span_bytes, 0));
            CHECK_HIP(hipEventCreateWithFlags(&batch->done, hipEventDisableTiming));
        }
    }
    return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->depth; i++) {
        CHECK_HIP(hipEventDestroy(pipeline->batches[i].done));
        CHECK_HIP(hipHostFree(pipeline->batches[i].spans));
        free(pipeline->batches[i].events);
    }
    for (unsigned i = 0; i < pipeline->options->streams; i++) {
        const struct lane *lane = &pipeline->lanes[i];
        CHECK_HIPFILE(hipFileBufDeregister(lane->buffer));
        CHECK_HIP(hipFree(lane->buffer));
        CHECK_HIP(hipFree(lane->device_spans));
        CHECK_HIP(hipStreamDestroy(lane->stream));
    }
    free(pipeline->batches);
    free(pipeline->lanes);
    free(pipeline->requests);
    free(pipeline->files);
    free(pipeline);
}

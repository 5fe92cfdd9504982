#include "safetensors/forward.h"

#include "common/io.h"
#include "common/program.h"
#include "common/verify.h"

#include <inttypes.h>
#include <stdlib.h>

static FILE *summary(const struct options *options)
{
    return options->list ? stderr : stdout;
}

static hipEvent_t *create_events(size_t count)
{
    hipEvent_t *events = (hipEvent_t *)allocate(count, sizeof(hipEvent_t));
    for (size_t i = 0; i < count; i++)
        CHECK_HIP(hipEventCreate(&events[i]));
    return events;
}

static void destroy_events(hipEvent_t *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK_HIP(hipEventDestroy(events[i]));
    free((void *)events);
}

struct forward forward_start(const struct layers *layers, const struct options *options)
{
    fprintf(
        summary(options), "Model        %zu tensor%s in %zu layer%s, %.1f MiB, from %zu file%s\n",
        layers->tensor_count, plural(layers->tensor_count), layers->count, plural(layers->count),
        in_mib(layers->bytes), layers->file_count, plural(layers->file_count));
    const size_t size = layers->tensor_count * sizeof(struct span);
    struct forward forward = {.layers = layers,
                              .options = options,
                              .load_streams =
                                  (hipStream_t *)allocate(options->streams, sizeof(hipStream_t)),
                              .device_spans = device_allocate(size, "the results"),
                              .loaded = create_events(layers->count),
                              .done = create_events(layers->count)};
    for (unsigned i = 0; i < options->streams; i++)
        CHECK_HIP(hipStreamCreateWithFlags(&forward.load_streams[i], hipStreamNonBlocking));
    CHECK_HIP(hipStreamCreateWithFlags(&forward.stream, hipStreamNonBlocking));
    CHECK_HIP(hipHostMalloc((void **)&forward.spans, size, 0));
    const sluice_part *tensors = layers->tensors;
    for (size_t i = 0; i < layers->tensor_count; i++)
        forward.spans[i] =
            (struct span){.offset = (uint64_t)((char *)tensors[i].data - (char *)tensors->data),
                          .size = tensors[i].array->size};
    CHECK_HIP(hipEventCreate(&forward.started));
    CHECK_HIP(hipEventRecord(forward.started, forward.stream));
    CHECK_HIP(hipEventSynchronize(forward.started));
    return forward;
}

void forward_layer(const struct forward *forward, size_t layer, hipStream_t load_stream)
{
    const struct layers *layers = forward->layers;
    const size_t first = layers->starts[layer];
    CHECK_HIP(hipEventRecord(forward->loaded[layer], load_stream));
    CHECK_HIP(hipStreamWaitEvent(forward->stream, forward->loaded[layer], 0));
    checksum_on_device(layers->tensors->data, forward->spans + first, forward->device_spans + first,
                       layers->starts[layer + 1] - first, 1, forward->stream);
    CHECK_HIP(hipEventRecord(forward->done[layer], forward->stream));
}

static double milliseconds_until(const struct forward *forward, hipEvent_t event)
{
    float milliseconds;
    CHECK_HIP(hipEventElapsedTime(&milliseconds, forward->started, event));
    return milliseconds;
}

static void print_timeline(FILE *out, const struct forward *forward)
{
    const size_t layers = forward->layers->count;
    double end = 0;
    for (size_t i = 0; i < layers; i++) {
        const double loaded = milliseconds_until(forward, forward->loaded[i]);
        end = loaded > end ? loaded : end;
    }
    size_t early = 0;
    while (early < layers && milliseconds_until(forward, forward->done[early]) < end)
        early++;
    fprintf(out, "Loaded       in %.1f ms, at %.0f MiB/s\n", end,
            in_mib(forward->layers->bytes) / end * 1e3);
    fprintf(out, "Computed     %zu of %zu layers before the load ended, the first after %.1f ms\n",
            early, layers, milliseconds_until(forward, forward->done[0]));
}

static void check(FILE *out, const struct layers *layers, const struct span *spans)
{
    for (size_t i = 0; i < layers->tensor_count; i++) {
        const sluice_array *array = layers->tensors[i].array;
        if (spans[i].checksum != checksum_in_file(array, false))
            die("%s: tensor '%s' differs between device and host; did the file change?",
                array->path, array->name);
    }
    fprintf(out, "Checked      all %zu kernel results match the host's\n", layers->tensor_count);
}

static void list(const struct layers *layers, const struct span *spans)
{
    for (size_t i = 0, layer = 0; i < layers->tensor_count; i++) {
        const sluice_part *tensor = &layers->tensors[i];
        layer += i == layers->starts[layer + 1];
        printf("%zu\t%016llx\t", layer, spans[i].checksum);
        print_type_and_shape(tensor->array);
        printf("\t%" PRIu64 "\t%p\t", tensor->array->size, tensor->data);
        print_text(stdout, tensor->array->name);
        putchar('\n');
    }
}

void forward_finish(const struct forward *forward, const hipFileExtInfo_t *info)
{
    const struct options *options = forward->options;
    CHECK_HIP(hipStreamSynchronize(forward->stream));
    print_timeline(summary(options), forward);
    if (options->check)
        check(summary(options), forward->layers, forward->spans);
    print_runtime(summary(options), info);
    if (options->list)
        list(forward->layers, forward->spans);

    destroy_events(forward->loaded, forward->layers->count);
    destroy_events(forward->done, forward->layers->count);
    CHECK_HIP(hipEventDestroy(forward->started));
    CHECK_HIP(hipHostFree(forward->spans));
    CHECK_HIP(hipFree(forward->device_spans));
    CHECK_HIP(hipStreamDestroy(forward->stream));
    for (unsigned i = 0; i < options->streams; i++)
        CHECK_HIP(hipStreamDestroy(forward->load_streams[i]));
    free((void *)forward->load_streams);
}

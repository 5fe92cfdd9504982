/* safetensors-loader: loads a sharded model while a kernel works through its layers. The I/O is in
 * load.c. */

#include "common/program.h"
#include "common/verify.h"
#include "safetensors/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Stands in for the model's first forward pass. */
struct compute {
    hipStream_t stream;
    struct span *spans, *device_spans; /* Per tensor. */
    hipEvent_t started, *done;         /* Per layer. */
};

static struct compute compute_create(const struct load *load)
{
    const struct model *model = load->model;
    const size_t size = model->tensors.count * sizeof(struct span);
    struct compute compute = {.device_spans = device_allocate(size, "the results"),
                              .done = allocate(model->layer_count, sizeof(hipEvent_t))};
    CHECK_HIP(hipStreamCreateWithFlags(&compute.stream, hipStreamNonBlocking));
    CHECK_HIP(hipHostMalloc((void **)&compute.spans, size, 0));
    CHECK_HIP(hipEventCreate(&compute.started));
    for (size_t i = 0; i < model->layer_count; i++)
        CHECK_HIP(hipEventCreate(&compute.done[i]));
    for (size_t i = 0; i < model->tensors.count; i++)
        compute.spans[i] =
            (struct span){.offset = load->offsets[i], .size = model->tensors.items[i].size};
    return compute;
}

static void compute_destroy(const struct compute *compute, size_t layer_count)
{
    for (size_t i = 0; i < layer_count; i++)
        CHECK_HIP(hipEventDestroy(compute->done[i]));
    CHECK_HIP(hipEventDestroy(compute->started));
    CHECK_HIP(hipHostFree(compute->spans));
    CHECK_HIP(hipFree(compute->device_spans));
    CHECK_HIP(hipStreamDestroy(compute->stream));
    free(compute->done);
}

static void load_and_compute(const struct load *load, const struct compute *compute)
{
    CHECK_HIP(hipEventRecord(compute->started, compute->stream));
    CHECK_HIP(hipEventSynchronize(compute->started));

    /* Streams share hardware queues, so a kernel queued after all the reads could wait for all. */
    for (size_t i = 0; i < load->model->layer_count; i++) {
        const struct layer *layer = &load->model->layers[i];
        load_queue_layer(load, i);
        CHECK_HIP(hipStreamWaitEvent(compute->stream, load->loaded[i], 0));
        checksum_on_device(load->memory, compute->spans + layer->first,
                           compute->device_spans + layer->first, layer->count, 1, compute->stream);
        CHECK_HIP(hipEventRecord(compute->done[i], compute->stream));
    }
    load_finish(load);
    CHECK_HIP(hipStreamSynchronize(compute->stream));
}

static void check(const struct model *model, const struct span *spans)
{
    for (size_t i = 0; i < model->tensors.count; i++) {
        const struct tensor *tensor = &model->tensors.items[i];
        const char *path = model->shards.paths[tensor->shard];
        if (spans[i].checksum != checksum_of_file(path, tensor->offset, tensor->size))
            die("%s: tensor '%s' differs between device and host; did the file change?", path,
                tensor->name);
    }
}

static void list(const struct load *load, const struct span *spans)
{
    const struct model *model = load->model;
    for (size_t number = 0; number < model->layer_count; number++) {
        const struct layer *layer = &model->layers[number];
        for (size_t i = layer->first; i < layer->first + layer->count; i++) {
            const struct tensor *tensor = &model->tensors.items[i];
            printf("%zu\t%016llx\t%s\t%s\t%" PRIu64 "\t%p\t", number, spans[i].checksum,
                   tensor->dtype, tensor->shape, tensor->size,
                   (void *)(load->memory + spans[i].offset));
            print_text(stdout, tensor->name);
            putchar('\n');
        }
    }
    finish_output();
}

static double milliseconds_until(const struct compute *compute, hipEvent_t event)
{
    float milliseconds;
    CHECK_HIP(hipEventElapsedTime(&milliseconds, compute->started, event));
    return milliseconds;
}

static void print_timeline(FILE *out, const struct load *load, const struct compute *compute)
{
    const size_t layers = load->model->layer_count;
    double end = 0;
    for (size_t i = 0; i < layers; i++) {
        const double loaded = milliseconds_until(compute, load->loaded[i]);
        end = loaded > end ? loaded : end;
    }
    size_t early = 0;
    while (early < layers && milliseconds_until(compute, compute->done[early]) < end)
        early++;
    fprintf(out, "Loaded       in %.1f ms, at %.0f MiB/s\n", end,
            in_mib(load->model->bytes) / end * 1e3);
    fprintf(out, "Computed     %zu of %zu layers before the load ended, the first after %.1f ms\n",
            early, layers, milliseconds_until(compute, compute->done[0]));
}

/* Every shard stays open, here and in the library, and some models have hundreds. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    const struct options options = options_parse(argc, argv);
    const struct model model = model_read(options.path);
    FILE *out = options.list ? stderr : stdout;
    fprintf(out, "Model        %zu tensor%s in %zu layer%s, %.1f MiB, from %zu file%s\n",
            model.tensors.count, plural(model.tensors.count), model.layer_count,
            plural(model.layer_count), in_mib(model.bytes), model.shards.count,
            plural(model.shards.count));

    raise_descriptor_limit();
    const hipFileExtInfo_t info = open_driver();
    const struct load load = load_create(&model, options.load);
    const struct compute compute = compute_create(&load);
    load_and_compute(&load, &compute);
    print_timeline(out, &load, &compute);
    if (options.check) {
        check(&model, compute.spans);
        fprintf(out, "Checked      all %zu kernel results match the host's\n", model.tensors.count);
    }
    print_runtime(out, &info);
    if (options.list)
        list(&load, compute.spans);

    compute_destroy(&compute, model.layer_count);
    load_destroy(&load);
    model_free(&model);
    CHECK_HIPFILE(hipFileDriverClose());
    finish_output();
    return EXIT_SUCCESS;
}

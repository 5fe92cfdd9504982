#include "safetensors/load.h"

#include "common/program.h"

#include <fcntl.h>
#include <stdlib.h>

#define LARGEST_BATCH 65536

static void open_shards(const struct load *load)
{
    const struct shards *shards = &load->model->shards;
    const int flags = O_RDONLY | (load->options.buffered ? 0 : O_DIRECT);
    struct problem problem;
    for (size_t i = 0; i < shards->count; i++)
        if (!file_open(&load->files[i], shards->paths[i], flags, &problem))
            die("%s: %s", shards->paths[i], problem.text);
}

/* Tensors lie in the file at any offset. Each is read straight to an aligned address. */
static void place_tensors(struct load *load)
{
    const struct tensors *tensors = &load->model->tensors;
    const size_t alignment = load->options.alignment;
    size_t size = alignment;
    for (size_t i = 0; i < tensors->count; i++)
        size += round_up(tensors->items[i].size, alignment);
    load->memory = device_allocate(size, "the model");
    CHECK_HIPFILE(hipFileBufRegister(load->memory, size, 0));

    size_t offset = -(uintptr_t)load->memory % alignment;
    for (size_t i = 0; i < tensors->count; i++) {
        const struct tensor *tensor = &tensors->items[i];
        load->offsets[i] = offset;
        load->requests[i] = file_request(&load->files[tensor->shard], hipFileBatchRead,
                                         tensor->offset, load->memory, offset, tensor->size);
        offset += round_up(tensor->size, alignment);
    }
}

struct load load_create(const struct model *model, struct load_options options)
{
    struct load load = {
        .offsets = allocate(model->tensors.count, sizeof(size_t)),
        .loaded = allocate(model->layer_count, sizeof(hipEvent_t)),
        .model = model,
        .options = options,
        .files = allocate(model->shards.count, sizeof(struct file)),
        .streams = allocate(options.streams, sizeof(hipStream_t)),
        .requests = allocate(model->tensors.count, sizeof(hipFileIOParams_t)),
        .events = allocate(model->tensors.count, sizeof(hipFileIOEvents_t)),
    };
    open_shards(&load);
    place_tensors(&load);
    for (unsigned i = 0; i < options.streams; i++)
        CHECK_HIP(hipStreamCreateWithFlags(&load.streams[i], hipStreamNonBlocking));
    for (size_t i = 0; i < model->layer_count; i++)
        CHECK_HIP(hipEventCreate(&load.loaded[i]));
    return load;
}

void load_queue_layer(const struct load *load, size_t layer)
{
    hipStream_t stream = load->streams[layer % load->options.streams];
    const struct layer *tensors = &load->model->layers[layer];
    const size_t end = tensors->first + tensors->count;
    for (size_t i = tensors->first; i < end; i += LARGEST_BATCH) {
        const unsigned count = end - i < LARGEST_BATCH ? (unsigned)(end - i) : LARGEST_BATCH;
        CHECK_HIPFILE(hipFileExtBatchAsync(count, &load->requests[i], &load->events[i],
                                           HIPFILE_EXT_READ_AHEAD, stream));
    }
    CHECK_HIP(hipEventRecord(load->loaded[layer], stream));
}

void load_finish(const struct load *load)
{
    for (unsigned i = 0; i < load->options.streams; i++)
        CHECK_HIP(hipStreamSynchronize(load->streams[i]));
    for (size_t i = 0; i < load->model->tensors.count; i++) {
        const struct tensor *tensor = &load->model->tensors.items[i];
        struct problem problem;
        if (!event_is_whole(&load->events[i], tensor->size, &problem))
            die("%s: tensor '%s': %s", load->model->shards.paths[tensor->shard], tensor->name,
                problem.text);
    }
}

void load_destroy(const struct load *load)
{
    for (size_t i = 0; i < load->model->layer_count; i++)
        CHECK_HIP(hipEventDestroy(load->loaded[i]));
    for (unsigned i = 0; i < load->options.streams; i++)
        CHECK_HIP(hipStreamDestroy(load->streams[i]));
    for (size_t i = 0; i < load->model->shards.count; i++)
        file_close(&load->files[i]);
    CHECK_HIPFILE(hipFileBufDeregister(load->memory));
    CHECK_HIP(hipFree(load->memory));
    free(load->offsets);
    free(load->loaded);
    free(load->files);
    free(load->streams);
    free(load->requests);
    free(load->events);
}

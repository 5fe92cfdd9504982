#include "safetensors/model.h"

#include "common/program.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The format does not say in which order a model uses its tensors, so it is guessed from their
 * names. A program that knows its model replaces `layer_of`. */
enum stage {
    EMBEDDINGS,
    NUMBERED,
    REST
};

struct layer_name {
    enum stage stage;
    size_t length; /* Of "model.layers.12" in "model.layers.12.mlp.weight", or 0. */
};

static struct layer_name layer_of(const char *name)
{
    for (const char *part = name; *part; part += *part == '.') {
        const size_t length = strcspn(part, ".");
        if (length > 0 && strspn(part, "0123456789") == length)
            return (struct layer_name){NUMBERED, (size_t)(part - name) + length};
        part += length;
    }
    const bool early = strstr(name, "embed") || strstr(name, "wte.") || strstr(name, "wpe.");
    return (struct layer_name){early ? EMBEDDINGS : REST, 0};
}

static bool share_a_layer(const char *a, const char *b)
{
    const struct layer_name left = layer_of(a), right = layer_of(b);
    return left.stage == right.stage && left.length == right.length &&
           strncmp(a, b, left.length) == 0;
}

static int by_use(const void *a, const void *b)
{
    const char *left = ((const struct tensor *)a)->name, *right = ((const struct tensor *)b)->name;
    const int stages = (int)layer_of(left).stage - (int)layer_of(right).stage;
    return stages ? stages : strverscmp(left, right);
}

static struct tensors read_shard(const char *path)
{
    struct problem problem;
    struct input input;
    struct tensors tensors;
    if (!input_open(&input, path, &problem) || !header_read(&input, &tensors, &problem))
        die("%s: %s", path, problem.text);
    close(input.fd);
    return tensors;
}

/* Takes the shard's tensors, except those that the index places in another shard. */
static void add_shard(struct model *model, size_t shard, json_t *missing)
{
    struct tensors *all = &model->tensors;
    const struct tensors found = read_shard(model->shards.paths[shard]);
    for (struct tensor *tensor = found.items; tensor < found.items + found.count; tensor++) {
        const json_t *home = json_object_get(model->shards.weight_map, tensor->name);
        if (home && (size_t)json_integer_value(home) != shard) {
            tensor_free(tensor);
            continue;
        }
        json_object_del(missing, tensor->name);
        tensor->shard = shard;
        all->items = grow(all->items, all->count, sizeof *all->items);
        all->items[all->count++] = *tensor;
        model->bytes += tensor->size;
    }
    free(found.items);
}

static void add_shards(struct model *model)
{
    const struct shards *shards = &model->shards;
    json_t *missing = json_copy(shards->weight_map);
    for (size_t i = 0; i < shards->count; i++)
        add_shard(model, i, missing);
    void *first = json_object_iter(missing);
    if (first)
        die("%s: has no tensor '%s', though %s says so",
            shards->paths[json_integer_value(json_object_iter_value(first))],
            json_object_iter_key(first), shards->index_path);
    json_decref(missing);
}

static void find_layers(struct model *model)
{
    struct tensor *tensors = model->tensors.items;
    qsort(tensors, model->tensors.count, sizeof *tensors, by_use);
    for (size_t i = 0; i < model->tensors.count; i++) {
        if (i > 0 && strcmp(tensors[i - 1].name, tensors[i].name) == 0)
            die("tensor '%s' is in both %s and %s: give the path of one file, or of an index",
                tensors[i].name, model->shards.paths[tensors[i - 1].shard],
                model->shards.paths[tensors[i].shard]);
        if (i == 0 || !share_a_layer(tensors[i - 1].name, tensors[i].name)) {
            model->layers = grow(model->layers, model->layer_count, sizeof *model->layers);
            model->layers[model->layer_count++] = (struct layer){.first = i};
        }
        model->layers[model->layer_count - 1].count++;
    }
}

struct model model_read(const char *path)
{
    struct model model = {.shards = shards_find(path)};
    add_shards(&model);
    if (model.tensors.count == 0)
        die("%s: holds no tensor", path);
    find_layers(&model);
    return model;
}

void model_free(const struct model *model)
{
    shards_free(&model->shards);
    tensors_free(&model->tensors);
    free(model->layers);
}

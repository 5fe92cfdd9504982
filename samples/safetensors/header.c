#include "safetensors/header.h"

#include "common/program.h"
#include "common/shape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH_SIZE 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct dtype {
    const char *name;
    unsigned bits;
} dtypes[] = {
    {"F4", 4},      {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},        {"U8", 8},
    {"I8", 8},      {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E5M2FNUZ", 8}, {"F8_E4M3FNUZ", 8},
    {"F8_E8M0", 8}, {"I16", 16},    {"U16", 16},    {"F16", 16},        {"BF16", 16},
    {"I32", 32},    {"U32", 32},    {"F32", 32},    {"I64", 64},        {"U64", 64},
    {"F64", 64},    {"C64", 64},
};

json_t *read_json_object(const struct input *input, uint64_t offset, uint64_t size,
                         const char *what, struct problem *problem)
{
    if (size > MAX_HEADER_SIZE) {
        describe(problem, "oversized: %s claims %" PRIu64 " bytes, and the limit is %d", what, size,
                 MAX_HEADER_SIZE);
        return NULL;
    }
    char *text = input_load(input, offset, size, what, problem);
    if (!text)
        return NULL;

    /* Windows editors put a mark at the start of an index file. */
    const size_t mark = offset == 0 && strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *root = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
    free(text);
    if (json_is_object(root))
        return root;
    if (root)
        describe(problem, "%s is not a JSON object", what);
    else
        describe(problem, "%s is not valid JSON in UTF-8: %s, at byte %d of it", what, error.text,
                 error.position);
    json_decref(root);
    return NULL;
}

static const struct dtype *find_dtype(const char *name)
{
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (strcmp(name, dtypes[i].name) == 0)
            return &dtypes[i];
    return NULL;
}

static bool read_numbers(const json_t *list, uint64_t *numbers, size_t least, size_t most)
{
    if (!json_is_array(list) || json_array_size(list) < least || json_array_size(list) > most)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *number = json_array_get(list, i);
        if (!json_is_integer(number) || json_integer_value(number) < 0)
            return false;
        numbers[i] = (uint64_t)json_integer_value(number);
    }
    return true;
}

/* The offset that it gives counts from the start of the data. */
static bool parse_tensor(const char *name, const json_t *entry, struct tensor *tensor,
                         struct problem *problem)
{
    const char *dtype_name = json_string_value(json_object_get(entry, "dtype"));
    if (!dtype_name)
        return REFUSE(problem, "tensor '%.200s' has no dtype", name);
    const struct dtype *dtype = find_dtype(dtype_name);
    if (!dtype)
        return REFUSE(problem, "tensor '%.200s' has the unknown dtype '%s'", name, dtype_name);

    const json_t *extents = json_object_get(entry, "shape");
    struct shape shape = {.dimensions = (unsigned)json_array_size(extents)};
    if (!read_numbers(extents, shape.extents, 0, MAX_DIMENSIONS))
        return REFUSE(problem, "tensor '%.200s' needs a shape of up to %d whole numbers", name,
                      MAX_DIMENSIONS);
    uint64_t bits = dtype->bits, range[2] = {0};
    if (!shape_scale(&shape, &bits))
        return REFUSE(problem, "tensor '%.200s' has a shape larger than any file", name);
    if (bits % 8)
        return REFUSE(problem, "tensor '%.200s' does not fill a whole number of bytes", name);

    if (!read_numbers(json_object_get(entry, "data_offsets"), range, 2, 2) || range[0] > range[1])
        return REFUSE(problem, "tensor '%.200s' needs data_offsets of a start and an end", name);
    if (range[1] - range[0] != bits / 8)
        return REFUSE(
            problem, "tensor '%.200s' has %" PRIu64 " bytes, but its dtype and shape need %" PRIu64,
            name, range[1] - range[0], bits / 8);

    *tensor = (struct tensor){.name = format_text("%s", name),
                              .shape = shape_text(&shape),
                              .dtype = dtype->name,
                              .offset = range[0],
                              .size = bits / 8};
    return true;
}

static bool parse_tensors(json_t *root, struct tensors *tensors, struct problem *problem)
{
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "__metadata__") == 0)
            continue;
        if (!parse_tensor(name, json_object_iter_value(at), &tensors->items[tensors->count],
                          problem))
            return false;
        tensors->count++;
    }
    return true;
}

static int by_place(const void *a, const void *b)
{
    const struct tensor *left = a, *right = b;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->size > right->size) - (left->size < right->size);
}

static bool place_tensors(const struct tensors *tensors, uint64_t data_start, uint64_t data_size,
                          struct problem *problem)
{
    qsort(tensors->items, tensors->count, sizeof *tensors->items, by_place);
    uint64_t end = 0;
    for (struct tensor *tensor = tensors->items; tensor < tensors->items + tensors->count;
         tensor++) {
        if (tensor->offset < end)
            return REFUSE(problem, "tensor '%.200s' overlaps '%.200s'", tensor->name,
                          tensor[-1].name);
        if (tensor->offset > end)
            return REFUSE(problem, "%" PRIu64 " bytes before tensor '%.200s' belong to no tensor",
                          tensor->offset - end, tensor->name);
        end += tensor->size;
        if (end > data_size)
            return REFUSE(problem,
                          "truncated: tensor '%.200s' ends %" PRIu64 " bytes past the file",
                          tensor->name, end - data_size);
        tensor->offset += data_start;
    }
    return end == data_size ||
           REFUSE(problem, "the last %" PRIu64 " bytes belong to no tensor", data_size - end);
}

bool header_read(const struct input *input, struct tensors *tensors, struct problem *problem)
{
    unsigned char length[LENGTH_SIZE];
    if (!input_read(input, 0, length, sizeof length, "the header", problem))
        return false;
    const uint64_t size = little_endian(length, sizeof length);
    if (size > MAX_HEADER_SIZE && !input_is_no_stand_in(input, problem))
        return false;
    json_t *root = read_json_object(input, LENGTH_SIZE, size, "the header", problem);
    if (!root)
        return false;

    const uint64_t data_start = LENGTH_SIZE + size;
    *tensors = (struct tensors){.items = allocate(json_object_size(root), sizeof *tensors->items)};
    const bool good = parse_tensors(root, tensors, problem) &&
                      place_tensors(tensors, data_start, input->size - data_start, problem);
    json_decref(root);
    if (!good)
        tensors_free(tensors);
    return good;
}

void tensor_free(const struct tensor *tensor)
{
    free(tensor->name);
    free(tensor->shape);
}

void tensors_free(const struct tensors *tensors)
{
    for (size_t i = 0; i < tensors->count; i++)
        tensor_free(&tensors->items[i]);
    free(tensors->items);
}

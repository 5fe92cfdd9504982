#include "arrays/checkpoint/manifest.h"

#include "arrays/dtype.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static int check_name(const char *name, const char *owner)
{
    if (!name || !*name)
        return FAIL(EINVAL, "%s has no name", owner);
    if (strlen(name) > MANIFEST_MAX_NAME)
        return FAIL(EINVAL, "the name '%.40s...' is longer than %d bytes", name, MANIFEST_MAX_NAME);
    return 0;
}

int manifest_check_array(const sluice_array *array, uint64_t *size)
{
    const int status = check_name(array->name, "an array");
    if (status)
        return status;
    const unsigned bits = sluice_dtype_bits(array->dtype);
    if (!bits || bits % 8)
        return FAIL(EINVAL, "array '%s' needs a dtype of whole bytes, such as SLUICE_UINT8",
                    array->name);
    if (array->ndim > SLUICE_MAX_DIMS)
        return FAIL(EINVAL, "array '%s' has more than %d dimensions", array->name, SLUICE_MAX_DIMS);
    if (array->ndim && !array->shape)
        return FAIL(EINVAL, "array '%s' has no shape", array->name);
    *size = bits / 8;
    return shape_scale(array->shape, array->ndim, size)
               ? 0
               : FAIL(EINVAL, "array '%s' has 2^63 bytes or more", array->name);
}

int manifest_check_slice(const sluice_array *array, struct box slice, uint64_t *size)
{
    const uint64_t *start = slice.start, *count = slice.count;
    *size = sluice_dtype_bits(array->dtype) / 8;
    for (unsigned i = 0; i < array->ndim; i++) {
        if (start[i] > array->shape[i] || count[i] > array->shape[i] - start[i])
            return FAIL(EINVAL,
                        "a slice of array '%s' takes %" PRIu64 " from %" PRIu64
                        " on axis %u, which has %" PRIu64,
                        array->name, count[i], start[i], i, array->shape[i]);
        *size *= count[i];
    }
    return 0;
}

int manifest_check_value(const sluice_value *value)
{
    const int status = check_name(value->name, "a value");
    if (!status && (value->kind < SLUICE_INTEGER || value->kind > SLUICE_TEXT))
        return FAIL(EINVAL, "value '%s' has no known kind", value->name);
    if (!status && value->kind == SLUICE_TEXT && !value->text)
        return FAIL(EINVAL, "value '%s' has no text", value->name);
    return status;
}

struct description {
    char text[256];
};

/* Such as "float64[3, 4]". */
static struct description describe(const sluice_array *array)
{
    struct description description;
    char *const text = description.text;
    int at = sprintf(text, "%s[", sluice_dtype_name(array->dtype));
    for (unsigned i = 0; i < array->ndim && at < 200; i++)
        at += sprintf(text + at, "%s%" PRIu64, i ? ", " : "", array->shape[i]);
    sprintf(text + at, "]%s", array->fortran_order ? " in Fortran order" : "");
    return description;
}

int manifest_check_same(const sluice_array *array, const char *here, const sluice_array *other,
                        const char *there)
{
    const bool same = arrays_match(array, other, 0) &&
                      (array->ndim < 2 || array->fortran_order == other->fortran_order);
    return same ? 0
                : FAIL(EINVAL, "array '%s' is %s %s, but %s %s", array->name, describe(array).text,
                       here, describe(other).text, there);
}

/* A counting sort, which keeps each array's blocks in the file's order. */
static void sort_blocks(const struct manifest *manifest)
{
    size_t *const first = manifest->first_block;
    for (size_t i = 0; i < manifest->block_count; i++)
        first[manifest->blocks[i].array]++;
    for (size_t i = 1; i <= manifest->info.array_count; i++)
        first[i] += first[i - 1];
    for (size_t i = manifest->block_count; i-- > 0;)
        manifest->by_array[--first[manifest->blocks[i].array]] = &manifest->blocks[i];
}

#define PRIME ((UINT64_C(1) << 61) - 1)

/* The volume of a slice, modulo a prime, if each index had a random width. The volumes of slices
 * that cover an array once add up to the array's. Those of any others do so by a chance of about
 * ndim in 2^61, and this takes linear time where comparing each pair would not. */
static uint64_t random_volume(unsigned ndim, const uint64_t *start, const uint64_t *count)
{
    uint64_t volume = 1;
    for (unsigned i = 0; i < ndim; i++) {
        const uint64_t from = start ? start[i] : 0, to = from + count[i];
        const uint64_t width = XXH3_64bits_withSeed(&to, sizeof to, i) % PRIME + PRIME -
                               XXH3_64bits_withSeed(&from, sizeof from, i) % PRIME;
        volume = (uint64_t)((unsigned __int128)volume * width % PRIME);
    }
    return volume;
}

static int check_cover(const struct manifest *manifest, size_t index)
{
    const sluice_array *array = &manifest->arrays[index];
    uint64_t size = 0, volume = 0;
    for (size_t i = manifest->first_block[index]; i < manifest->first_block[index + 1]; i++) {
        const struct block *block = manifest->by_array[i];
        size = lesser(size + block->size, array->size + 1);
        volume = (volume + random_volume(array->ndim, block->box.start, block->box.count)) % PRIME;
    }
    const unsigned item = sluice_dtype_bits(array->dtype) / 8;
    if (size < array->size)
        return FAIL(EINVAL,
                    "the parts of array '%s' have only %" PRIu64 " of its %" PRIu64 " elements",
                    array->name, size / item, array->size / item);
    if (size > array->size || volume != random_volume(array->ndim, NULL, array->shape))
        return FAIL(EINVAL, "parts of array '%s' overlap", array->name);
    return 0;
}

/* For pointers to arrays or to values: both start with their name. */
static int compare_names(const void *left, const void *right)
{
    return strcmp(**(const char *const *const *)left, **(const char *const *const *)right);
}

static int sort_names(const void **sorted, const void *items, size_t count, size_t size,
                      const char *what)
{
    for (size_t i = 0; i < count; i++)
        sorted[i] = (const char *)items + i * size;
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return FAIL(EINVAL, "two %s have the name '%s'", what, *(const char *const *)sorted[i]);
    return 0;
}

int manifest_index_names(struct manifest *manifest)
{
    sluice_checkpoint_info *info = &manifest->info;
    info->arrays = manifest->arrays;
    info->values = manifest->values;
    manifest->by_name = calloc(info->array_count + info->value_count + 1, sizeof(void *));
    if (!manifest->by_name)
        return FAIL_MEMORY();
    const int status = sort_names(manifest->by_name, info->arrays, info->array_count,
                                  sizeof *info->arrays, "arrays");
    return status ? status
                  : sort_names(manifest->by_name + info->array_count, info->values,
                               info->value_count, sizeof *info->values, "values");
}

int manifest_complete(struct manifest *manifest)
{
    manifest->by_array = calloc(manifest->block_count + 1, sizeof(void *));
    manifest->first_block = calloc(manifest->info.array_count + 1, sizeof(size_t));
    if (!manifest->by_array || !manifest->first_block)
        return FAIL_MEMORY();
    sort_blocks(manifest);
    int status = manifest_index_names(manifest);
    for (size_t i = 0; !status && i < manifest->info.array_count; i++)
        status = check_cover(manifest, i);
    return status;
}

int manifest_set_path(struct manifest *manifest, const char *path)
{
    manifest->info.path = strdup(path);
    for (size_t i = 0; i < manifest->info.array_count; i++)
        manifest->arrays[i].path = manifest->info.path;
    return manifest->info.path ? 0 : FAIL_MEMORY();
}

static const void *find(const sluice_checkpoint_info *info, const char *name, bool value)
{
    if (!info || !name) {
        error_set("the checkpoint's description or the name is NULL");
        return NULL;
    }
    const void *const *sorted = ((const struct manifest *)info)->by_name, *key = &name;
    const void *const *found =
        bsearch(&key, sorted + (value ? info->array_count : 0),
                value ? info->value_count : info->array_count, sizeof key, compare_names);
    if (!found)
        error_set("it has no %s '%s'", value ? "value" : "array", name);
    return found ? *found : NULL;
}

const sluice_array *manifest_find(const struct manifest *manifest, const char *name)
{
    return find(&manifest->info, name, false);
}

static const void *find_for_user(const sluice_checkpoint_info *info, const char *name, bool value)
{
    const void *found = find(info, name, value);
    if (!found && info)
        error_prefix("%s", info->path);
    return found;
}

const sluice_array *sluice_checkpoint_array(const sluice_checkpoint_info *info, const char *name)
{
    return find_for_user(info, name, false);
}

const sluice_value *sluice_checkpoint_value(const sluice_checkpoint_info *info, const char *name)
{
    return find_for_user(info, name, true);
}

void manifest_free(struct manifest *manifest)
{
    if (!manifest)
        return;
    for (size_t i = 0; i < manifest->info.skipped_count; i++)
        free((void *)manifest->info.skipped[i]);
    free((void *)manifest->info.skipped);
    free((void *)manifest->info.path);
    free(manifest->arrays);
    free(manifest->values);
    free(manifest->blocks);
    free(manifest->commits);
    free(manifest->storage);
    free(manifest->by_name);
    free(manifest->by_array);
    free(manifest->first_block);
    free(manifest);
}

void sluice_checkpoint_release(const sluice_checkpoint_info *info)
{
    manifest_free((struct manifest *)info);
}

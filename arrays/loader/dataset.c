/* From a caller's paths to the files of a data set, and what all kinds share. */

#include "arrays/loader/dataset.h"

#include "arrays/open/shards.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <fnmatch.h>
#include <unistd.h>
#include <xxhash.h>

#define SHARD_WINDOW 64
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Compressed shards are taken too, so that they are refused and not passed over. */
static const char *const *const default_patterns[] = {
    [SLUICE_BYTE_FILES] = NAMES("*"),
    [SLUICE_TAR] = NAMES("*.tar", "*.tgz", "*.tar.[gx]z", "*.tar.zst", "*.tar.bz2"),
    [SLUICE_TFRECORD] = NAMES("*.tfrecord", "*.tfrecords", "*.tfrec", "*.tfrecord-*[0-9]",
                              "*.tfrecord.gz", "*.tfrecords.gz"),
    [SLUICE_TOKENS] = NAMES("*.bin"),
};

void sample_of_bytes(struct sample *sample, const struct sluice_source *source, const char *name,
                     uint64_t offset, uint64_t size)
{
    sample->length = size;
    sample->array = (sluice_array){.name = name,
                                   .dtype = SLUICE_UINT8,
                                   .ndim = 1,
                                   .shape = &sample->length,
                                   .descr = "|u1",
                                   .path = source ? source->path : NULL,
                                   .offset = offset,
                                   .size = size,
                                   .source = source};
}

static const char *listed_path(const void *listing, uint64_t number)
{
    return ((const struct listing *)listing)->paths[number];
}

int dataset_open_shards(sluice_dataset *dataset, opener_parse *parse, void *context,
                        int (*take)(sluice_dataset *dataset, size_t number,
                                    const struct sluice_source *source))
{
    const struct opener_plan plan = {
        listed_path,    &dataset->files, dataset->files.count,    SHARD_WINDOW,
        dataset->flags, .parse = parse,  .parse_context = context};
    struct opener *opener = NULL;
    struct listing good = {0};
    int status = opener_start(&plan, &opener);
    for (size_t i = 0; i < dataset->files.count && !status; i++) {
        opener_wait(opener, 1);
        const struct opened *opened = opener_peek(opener, 0);
        if (!opened->source)
            status = opened_is_skippable(opened, dataset->flags)
                         ? listing_add(&dataset->skipped, NULL, opened->problem)
                         : opened_raise(opened);
        else if (!(status = take(dataset, i, opened->source)))
            status = listing_add(&good, NULL, dataset->files.paths[i]);
        opener_advance(opener, 1);
    }
    opener_free(opener);
    listing_free(&dataset->files);
    dataset->files = good;
    return status;
}

void dataset_count(sluice_dataset *dataset, uint64_t samples)
{
    dataset->info.fingerprint =
        XXH3_64bits_withSeed(&samples, sizeof samples, dataset->info.fingerprint);
}

const void *dataset_find_shard(const void *shards, size_t count, size_t size, uint64_t *number)
{
    const uint64_t *ends = shards;
    const size_t step = size / sizeof *ends;
    size_t low = 0;
    for (size_t high = count - 1; low < high;) {
        const size_t middle = (low + high) / 2;
        if (ends[middle * step] > *number)
            high = middle;
        else
            low = middle + 1;
    }
    *number -= low ? ends[(low - 1) * step] : 0;
    return &ends[low * step];
}

/* Without the directory that they all share, so that a data set may move. Saved states depend on
 * this, so it must never change. */
static uint64_t hash_names(const struct listing *files, uint64_t hash)
{
    size_t shared = files->count ? strlen(files->paths[0]) : 0;
    for (size_t i = 0; i < files->count; i++)
        while (shared && (files->paths[0][shared - 1] != '/' ||
                          strncmp(files->paths[0], files->paths[i], shared) != 0))
            shared--;
    for (size_t i = 0; i < files->count; i++)
        hash =
            XXH3_64bits_withSeed(files->paths[i] + shared, strlen(files->paths[i]) - shared, hash);
    return hash;
}

/* As in sluice_open, an index or the safetensors files at the top stand for the directory. */
static int list_top_shards(struct listing *files, const char *directory)
{
    struct shard_index index = {0};
    const int status = shards_from_directory(
        directory, NAMES("*.safetensors.index.json", "*.safetensors"), files, &index);
    shard_index_free(&index);
    return status;
}

static int list_directory(sluice_dataset *dataset, const char *directory,
                          const char *const *patterns)
{
    struct listing *files = &dataset->files;
    const size_t before = files->count;
    const bool only_npy = dataset->flags & SLUICE_ONLY_NPY;
    patterns = patterns ? patterns : default_patterns[dataset->info.kind];
    int status = 0;
    if (patterns)
        status = listing_glob(files, directory, patterns);
    else if (only_npy)
        status = listing_walk(files, directory, NAMES(".npy"));
    else if (dataset->info.kind == SLUICE_ROWS)
        status = list_top_shards(files, directory);
    if (!status && !patterns && !only_npy && files->count == before)
        status = listing_walk(files, directory, NAMES(".safetensors", ".npz", ".npy"));
    if (status || files->count > before)
        return status;
    if (patterns)
        return FAIL(ENOENT, "%s: found no file named like %s", directory, patterns[0]);
    return FAIL(ENOENT, "%s: found no .npy%s file", directory,
                only_npy ? "" : ", .npz or .safetensors");
}

static int list_path(sluice_dataset *dataset, const char *path, size_t count,
                     const char *const *patterns)
{
    /* Otherwise a mistyped directory would be one bad sample, and might be skipped. */
    if (count == 1 && access(path, F_OK))
        return FAIL_SYSTEM("%s", path);
    if (paths_is_directory(path, count))
        return list_directory(dataset, path, patterns);
    if (dataset->info.kind != SLUICE_ROWS || !path_ends_in(path, ".json"))
        return listing_add(&dataset->files, NULL, path);
    struct shard_index index = {0};
    const int status = shards_from_index(path, &dataset->files, &index);
    shard_index_free(&index);
    return status;
}

static int list_paths(sluice_dataset *dataset, const char *const *paths, size_t count,
                      const sluice_dataset_options *options)
{
    size_t *ends = LIST_NEW(size_t, count);
    int status = ends ? 0 : FAIL_MEMORY();
    for (size_t i = 0; i < count && !status; i++) {
        status = list_path(dataset, paths[i], count, options->patterns);
        ends[i] = dataset->files.count;
    }
    if (!status && dataset->info.kind == SLUICE_BYTE_FILES && !options->no_labels)
        status = classes_find(dataset, paths, ends, count);
    free(ends);
    return status;
}

static sluice_dataset_kind kind_of_name(const char *path)
{
    for (sluice_dataset_kind kind = SLUICE_TAR; kind <= SLUICE_TFRECORD; kind++)
        for (const char *const *pattern = default_patterns[kind]; *pattern; pattern++)
            if (fnmatch(*pattern, path_base(path), FNM_CASEFOLD) == 0)
                return kind;
    return SLUICE_ARRAY_FILES;
}

static int list_by_names(sluice_dataset *dataset, const char *const *paths, size_t count,
                         const sluice_dataset_options *options)
{
    const bool is_directory = count && paths_is_directory(paths[0], count);
    dataset->info.kind = count && !is_directory ? kind_of_name(paths[0]) : SLUICE_ARRAY_FILES;
    int status = list_paths(dataset, paths, count, options);
    for (sluice_dataset_kind kind = SLUICE_TAR;
         is_directory && status == -ENOENT && !dataset->files.count; kind++) {
        if (kind > SLUICE_TFRECORD)
            return FAIL(ENOENT,
                        "%s: found no .npy, .npz, .safetensors, .tar or .tfrecord file: give a "
                        "pattern to take others",
                        paths[0]);
        dataset->info.kind = kind;
        status = list_paths(dataset, paths, count, options);
    }
    return status;
}

static int check_options(sluice_dataset_options *options)
{
    if (options->kind > SLUICE_TOKENS)
        return FAIL(EINVAL, "%d is not a kind of data set", (int)options->kind);
    const bool has_tokens = options->dtype || options->sequence_length;
    if (!options->kind && (has_tokens || options->patterns))
        options->kind = has_tokens ? SLUICE_TOKENS : SLUICE_BYTE_FILES;
    if (options->kind != SLUICE_TOKENS && has_tokens)
        return FAIL(EINVAL, "a dtype and a sequence length are only for files of tokens");
    const unsigned bits = sluice_dtype_bits(options->dtype);
    if (options->kind == SLUICE_TOKENS && (!bits || bits % 8 || !options->sequence_length))
        return FAIL(EINVAL, "tokens need a dtype of whole bytes, and a sequence length");
    if (options->patterns && !options->patterns[0])
        return FAIL(EINVAL, "the list of patterns is empty");
    return flags_check(options->flags, DATASET_FLAGS);
}

static int create(sluice_dataset_kind kind, unsigned flags, sluice_dataset **dataset)
{
    if (!(*dataset = LIST_NEW(sluice_dataset, 1)))
        return FAIL_MEMORY();
    **dataset = (sluice_dataset){
        .info.kind = kind, .references = 1, .flags = flags, .directory = getcwd(NULL, 0)};
    return 0;
}

static void destroy(sluice_dataset *dataset)
{
    if (!dataset)
        return;
    if (dataset->index)
        dataset->free_index(dataset->index);
    listing_free(&dataset->files);
    listing_free(&dataset->skipped);
    listing_free(&dataset->fields);
    listing_free(&dataset->classes);
    source_release(dataset->labels);
    free(dataset->directory);
    free(dataset);
}

static int finish(sluice_dataset *dataset, int status, sluice_dataset **place)
{
    if (place)
        *place = NULL;
    if (status || !place) {
        destroy(dataset);
        return status ? status : FAIL(EINVAL, "the place for the data set is NULL");
    }
    sluice_dataset_info *info = &dataset->info;
    info->samples = dataset->find ? info->samples : dataset->files.count;
    info->fingerprint = hash_names(&dataset->files, info->fingerprint);
    info->path_count = dataset->files.count;
    info->paths = (const char *const *)dataset->files.paths;
    info->class_count = dataset->classes.count;
    info->classes = (const char *const *)dataset->classes.paths;
    info->skipped_count = dataset->skipped.count;
    info->skipped = (const char *const *)dataset->skipped.paths;
    *place = dataset;
    return 0;
}

static int make_index(sluice_dataset *dataset, const sluice_dataset_options *options)
{
    switch (dataset->info.kind) {
    case SLUICE_ROWS:
        return rows_index(dataset);
    case SLUICE_TOKENS:
        return rows_index_tokens(dataset, options->dtype, options->sequence_length);
    case SLUICE_TAR:
    case SLUICE_TFRECORD:
        return containers_index(dataset);
    default:
        return 0;
    }
}

int sluice_dataset_open(const char *const *paths, size_t count,
                        const sluice_dataset_options *options, sluice_dataset **dataset)
{
    sluice_dataset_options chosen;
    sluice_dataset *made = NULL;
    int status = options_copy(&chosen, sizeof chosen, options);
    if (status || (status = check_options(&chosen)) || (status = paths_check(paths, count)) ||
        (status = create(chosen.kind, chosen.flags, &made)))
        return finish(NULL, status, dataset);
    status = (chosen.kind ? list_paths : list_by_names)(made, paths, count, &chosen);
    return finish(made, status ? status : make_index(made, &chosen), dataset);
}

int sluice_dataset_of_rows(const sluice_array *const *arrays, size_t fields, size_t shards,
                           unsigned flags, sluice_dataset **dataset)
{
    sluice_dataset *made = NULL;
    int status = !arrays || !fields || !shards || fields > UINT32_MAX / shards
                     ? FAIL(EINVAL, "rows need from 1 to 2^32 - 1 arrays")
                     : flags_check(flags, ACCESS_FLAGS);
    if (!status && !(status = create(SLUICE_ROWS, flags, &made)))
        status = rows_index_arrays(made, arrays, fields, shards);
    return finish(made, status, dataset);
}

const sluice_dataset_info *sluice_dataset_describe(const sluice_dataset *dataset)
{
    return dataset ? &dataset->info : NULL;
}

void sluice_dataset_close(sluice_dataset *dataset)
{
    if (dataset && !--dataset->references)
        destroy(dataset);
}

/* Sets: from the caller's paths to files, and from those to one list of arrays. */

#include "arrays/checkpoint/open.h"
#include "arrays/open/opener.h"
#include "arrays/open/shards.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#define WINDOW 1024

struct sluice_set {
    struct sluice_source **sources;
    size_t source_count;
    const sluice_array **arrays, **by_name;
    size_t count;
    const sluice_pair **metadata;
    size_t metadata_count;
    struct listing skipped;
    char *label; /* For errors. */
};

/* The files that one of the caller's paths stands for. */
struct group {
    const char *path;
    size_t end; /* In the listing. */
    enum {
        FILES, /* Whose arrays keep their names. */
        MODEL, /* Likewise, but it must be whole, and no name may repeat. */
        TREE   /* Whose arrays are named by their paths. */
    } kind;
    struct shard_index index;
};

struct opening {
    sluice_set *set;
    unsigned flags;
    struct listing listing;
    struct opener *opener;
    size_t next;  /* In the listing. */
    json_t *keys; /* Of the metadata so far. */
};

/* What makes a directory a model, in the order of precedence. */
static const char *const model_files[] = {
    "*.safetensors.index.json",
    "*.safetensors.index.*.json", /* That of a variant, such as fp16. */
    "*.safetensors",
    "*.bin.index.json",
    "*.bin.index.*.json",
    "*pytorch_model*.bin",
    NULL,
};
/* Any file may have these names, so they count only where there is nothing else. */
static const char *const torch_files[] = {"*.pth", "*.pt", "*.bin", NULL};
static const char *const indexes[] = {"*.safetensors.index.json", "*.safetensors.index.*.json",
                                      NULL};

static int list_model(struct group *group, struct listing *listing, const char *const *patterns)
{
    const size_t first = listing->count;
    const int status = shards_from_directory(group->path, patterns, listing, &group->index);
    if (group->index.path || listing->count > first)
        group->kind = MODEL;
    return status;
}

static int list_directory(struct group *group, struct listing *listing, unsigned flags)
{
    static const char *const extensions[] = {".safetensors", ".npz", ".npy", NULL};
    const bool only_npy = flags & SLUICE_ONLY_NPY, shards = flags & SLUICE_DATA_SHARDS;
    const size_t first = listing->count;
    char *checkpoint = NULL;
    int status = only_npy || shards ? 0 : checkpoint_newest(group->path, &checkpoint);
    if (checkpoint)
        status = listing_add(listing, NULL, checkpoint);
    free(checkpoint);
    if (status || listing->count > first)
        return status;
    status = only_npy ? 0 : list_model(group, listing, shards ? indexes : model_files);
    if (status || group->kind == MODEL)
        return status;
    group->kind = shards ? FILES : TREE;
    status = listing_walk(listing, group->path, extensions + (only_npy ? 2 : !shards));
    if (!status && listing->count == first && !only_npy)
        status = list_model(group, listing, torch_files);
    if (!status && listing->count == first && !only_npy)
        status =
            listing_glob(listing, group->path, (const char *const[]){"*.tar", "*.tfrec*", NULL});
    if (!status && listing->count == first)
        return FAIL(ENOENT, "%s: found no %s", group->path,
                    only_npy ? ".npy file"
                             : ".safetensors file, PyTorch file or checkpoint in it, and no .npy, "
                               ".npz, tar or TFRecord file below");
    return !status && shards ? shards_check_series(listing, first) : status;
}

static int list_group(struct group *group, size_t path_count, struct opening *opening)
{
    if (paths_is_directory(group->path, path_count))
        return list_directory(group, &opening->listing, opening->flags);
    if (!path_ends_in(group->path, ".json"))
        return listing_add(&opening->listing, NULL, group->path);
    group->kind = MODEL;
    return shards_from_index(group->path, &opening->listing, &group->index);
}

static int add_metadata(struct opening *opening, const struct sluice_source *source)
{
    sluice_set *set = opening->set;
    for (size_t i = 0; i < source->metadata_count; i++) {
        const sluice_pair *pair = &source->metadata[i];
        if (json_object_get(opening->keys, pair->key))
            continue;
        if (json_object_set_new_nocheck(opening->keys, pair->key, json_null()) ||
            !LIST_GROW(set->metadata, set->metadata_count))
            return FAIL_MEMORY();
        set->metadata[set->metadata_count++] = pair;
    }
    return 0;
}

/* Takes the file's arrays, except those that the index places in another shard. */
static int add_arrays(struct opening *opening, const struct group *group,
                      struct sluice_source *source, json_t *missing)
{
    sluice_set *set = opening->set;
    if (group->kind == TREE) {
        const char *relative = source->path + strlen(group->path);
        relative += *relative == '/';
        /* A .npy file at the top has that name already. */
        const bool named = source->is_npy && !strchr(relative, '/');
        const int status = named ? 0 : source_rename(source, relative, path_stem_length(relative));
        if (status)
            return status;
    }
    for (size_t i = 0; i < source->count; i++) {
        const sluice_array *array = &source->arrays[i];
        const json_t *home = json_object_get(group->index.homes, array->name);
        if (home && (size_t)json_integer_value(home) != opening->next)
            continue;
        json_object_del(missing, array->name);
        if (!LIST_GROW(set->arrays, set->count))
            return FAIL_MEMORY();
        set->arrays[set->count++] = array;
    }
    return add_metadata(opening, source);
}

static int add_file(struct opening *opening, const struct group *group, json_t *missing)
{
    sluice_set *set = opening->set;
    if (opening->next % (WINDOW / 2) == 0)
        opener_wait(opening->opener, lesser(WINDOW / 2, opening->listing.count - opening->next));
    const struct opened *opened = opener_peek(opening->opener, 0);
    int status = 0;
    if (opened->source) {
        set->sources[set->source_count++] = source_retain(opened->source);
        status = add_arrays(opening, group, opened->source, missing);
    } else if (opened_is_skippable(opened, opening->flags) && group->kind != MODEL) {
        status = listing_add(&set->skipped, NULL, opened->problem);
    } else {
        status = opened_raise(opened);
    }
    opener_advance(opening->opener, 1);
    opening->next++;
    return status;
}

static int by_name(const void *a, const void *b)
{
    const sluice_array *left = *(const sluice_array *const *)a;
    const sluice_array *right = *(const sluice_array *const *)b;
    const int names = strcmp(left->name, right->name);
    return names ? names : strcmp(left->path, right->path);
}

static const sluice_array **sorted_by_name(const sluice_set *set, size_t first)
{
    const size_t count = set->count - first;
    const sluice_array **sorted = LIST_NEW(const sluice_array *, count);
    if (sorted && count) {
        memcpy((void *)sorted, (void *)(set->arrays + first), count * sizeof(sluice_array *));
        qsort((void *)sorted, count, sizeof(sluice_array *), by_name);
    }
    return sorted;
}

static int name_against(const void *name, const void *entry)
{
    return strcmp(name, (*(const sluice_array *const *)entry)->name);
}

static const sluice_array *const *find_first(const sluice_array *const *sorted, size_t count,
                                             const char *name)
{
    const sluice_array *const *found = (const sluice_array *const *)bsearch(
        name, (const void *)sorted, count, sizeof(sluice_array *), name_against);
    while (found && found > sorted && strcmp(found[-1]->name, name) == 0)
        found--;
    return found;
}

static bool has_twin(const sluice_array *const *first, const sluice_array *const *end)
{
    return first && first + 1 < end && strcmp(first[0]->name, first[1]->name) == 0;
}

/* A name that two shards hold is one that no index lists, since a listed one has a single home. So
 * with an index it is no part of the model. */
static int settle_twins(sluice_set *set, size_t first, const struct group *group)
{
    const size_t count = set->count - first;
    const sluice_array **sorted = sorted_by_name(set, first);
    if (!sorted)
        return FAIL_MEMORY();
    int status = 0;
    set->count = first;
    for (size_t i = first; i < first + count && !status; i++) {
        const sluice_array *const *pair = find_first(sorted, count, set->arrays[i]->name);
        if (!has_twin(pair, sorted + count))
            set->arrays[set->count++] = set->arrays[i];
        else if (!group->index.path)
            status = FAIL(EINVAL,
                          "tensor '%.200s' is in both %s and %s: give the path of one file, or of "
                          "an index",
                          pair[0]->name, pair[0]->path, pair[1]->path);
    }
    free((void *)sorted);
    return status;
}

static int add_group(struct opening *opening, const struct group *group)
{
    const size_t first = opening->set->count;
    json_t *missing = json_copy(group->index.homes);
    int status = group->index.homes && !missing ? FAIL_MEMORY() : 0;
    while (!status && opening->next < group->end)
        status = add_file(opening, group, missing);
    void *lost = json_object_iter(missing);
    if (!status && lost)
        status = FAIL(EBADMSG, "%s: has no tensor '%.200s', though %s says so",
                      opening->listing.paths[json_integer_value(json_object_iter_value(lost))],
                      json_object_iter_key(lost), group->index.path);
    json_decref(missing);
    return !status && group->kind == MODEL ? settle_twins(opening->set, first, group) : status;
}

static const char *listed_path(const void *listing, uint64_t number)
{
    return ((const struct listing *)listing)->paths[number];
}

static int fill(struct opening *opening, struct group *groups, size_t count)
{
    sluice_set *set = opening->set;
    int status = 0;
    for (size_t i = 0; i < count && !status; i++) {
        status = list_group(&groups[i], count, opening);
        groups[i].end = opening->listing.count;
    }
    const size_t files = opening->listing.count;
    if (!status && !(set->sources = LIST_NEW(struct sluice_source *, files)))
        status = FAIL_MEMORY();
    const struct opener_plan plan = {listed_path, &opening->listing, files,
                                     lesser(WINDOW, 2 * files + 2), .flags = opening->flags};
    if (!status)
        status = opener_start(&plan, &opening->opener);
    for (size_t i = 0; i < count && !status; i++)
        status = add_group(opening, &groups[i]);
    if (!status && !(set->by_name = sorted_by_name(set, 0)))
        status = FAIL_MEMORY();
    return status;
}

int sluice_open_many(const char *const *paths, size_t count, unsigned flags, sluice_set **set)
{
    if (!set)
        return FAIL(EINVAL, "the place for the set is NULL");
    *set = NULL;
    int status =
        flags_check(flags, ACCESS_FLAGS | SLUICE_SKIP_BAD | SLUICE_ONLY_NPY | SLUICE_DATA_SHARDS);
    if (status || (status = paths_check(paths, count)))
        return status;

    struct opening opening = {
        .set = LIST_NEW(sluice_set, 1), .flags = flags, .keys = json_object()};
    struct group *groups = LIST_NEW(struct group, count);
    for (size_t i = 0; groups && i < count; i++)
        groups[i].path = paths[i];
    if (opening.set)
        opening.set->label = strdup(count == 1 ? paths[0] : "the set");
    const bool ready = groups && opening.keys && opening.set && opening.set->label;
    status = ready ? fill(&opening, groups, count) : FAIL_MEMORY();

    opener_free(opening.opener);
    listing_free(&opening.listing);
    json_decref(opening.keys);
    for (size_t i = 0; groups && i < count; i++)
        shard_index_free(&groups[i].index);
    free(groups);
    if (status)
        sluice_close(opening.set);
    else
        *set = opening.set;
    return status;
}

int sluice_open(const char *path, sluice_set **set)
{
    return sluice_open_many(&path, 1, 0, set);
}

void sluice_close(sluice_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->source_count; i++)
        source_release(set->sources[i]);
    listing_free(&set->skipped);
    free((void *)set->sources);
    free((void *)set->arrays);
    free((void *)set->by_name);
    free((void *)set->metadata);
    free(set->label);
    free(set);
}

size_t sluice_count(const sluice_set *set)
{
    return set ? set->count : 0;
}

const sluice_array *sluice_at(const sluice_set *set, size_t index)
{
    return index < sluice_count(set) ? set->arrays[index] : NULL;
}

const sluice_array *sluice_find(const sluice_set *set, const char *name)
{
    if (!set || !name) {
        error_set("the %s is NULL", set ? "name" : "set");
        return NULL;
    }
    const sluice_array *const *found = find_first(set->by_name, set->count, name);
    if (!found) {
        error_set("%s: has no array '%.200s'", set->label, name);
        return NULL;
    }
    if (!has_twin(found, set->by_name + set->count))
        return *found;
    error_set("array '%.200s' is in both %s and %s", name, found[0]->path, found[1]->path);
    return NULL;
}

const sluice_pair *sluice_metadata(const sluice_set *set, size_t index)
{
    return set && index < set->metadata_count ? set->metadata[index] : NULL;
}

const char *sluice_skipped(const sluice_set *set, size_t index)
{
    return set && index < set->skipped.count ? set->skipped.paths[index] : NULL;
}

#include "arrays/open/shards.h"

#include "arrays/formats/json.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static int load_index(const char *path, json_t **root)
{
    struct stat file;
    const int fd = file_open(path, O_RDONLY, &file);
    if (fd < 0)
        return fd;
    struct input input;
    int status = input_start(&input, fd, (uint64_t)file.st_size);
    if (!status)
        status = input_refuse_stand_in(&input);
    if (!status)
        status = json_read_object(&input, 0, input.size, "the index", root);
    free(input.window);
    close(fd);
    return status;
}

static bool leaves_directory(const char *name)
{
    return *name == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../");
}

/* Lists each file once, in order, and gives its number in `numbers`. */
static int list_shards(json_t *map, const char *directory, json_t *numbers, struct listing *listing)
{
    struct listing names = {0};
    int status = 0;
    for (void *at = json_object_iter(map); at && !status; at = json_object_iter_next(map, at)) {
        const char *name = json_string_value(json_object_iter_value(at));
        if (!name || leaves_directory(name))
            status = FAIL(EBADMSG,
                          "tensor '%.200s' needs the name of a file inside the model's directory",
                          json_object_iter_key(at));
        else if (!json_object_get(numbers, name))
            status = json_object_set_new_nocheck(numbers, name, json_null())
                         ? FAIL_MEMORY()
                         : listing_add(&names, NULL, name);
    }
    listing_sort_by_numbers(&names, 0);
    for (size_t i = 0; i < names.count && !status; i++)
        status = json_object_set_new_nocheck(numbers, names.paths[i],
                                             json_integer((json_int_t)listing->count))
                     ? FAIL_MEMORY()
                     : listing_add(listing, directory, names.paths[i]);
    listing_free(&names);
    return status;
}

static int number_shards(json_t *map, const char *path, struct listing *listing)
{
    char *directory = strndup(path, (size_t)(path_base(path) - path));
    json_t *numbers = json_object();
    int status =
        directory && numbers ? list_shards(map, directory, numbers, listing) : FAIL_MEMORY();
    for (void *at = json_object_iter(map); at && !status; at = json_object_iter_next(map, at))
        json_object_iter_set(
            map, at, json_object_get(numbers, json_string_value(json_object_iter_value(at))));
    json_decref(numbers);
    free(directory);
    return status;
}

int shards_from_index(const char *path, struct listing *listing, struct shard_index *index)
{
    json_t *root;
    int status = load_index(path, &root);
    if (status)
        return error_in(path, status);
    index->homes = json_incref(json_object_get(root, "weight_map"));
    json_decref(root);
    index->path = strdup(path);
    if (!json_is_object(index->homes))
        status = FAIL(EBADMSG, "the index has no weight_map");
    else
        status = index->path ? number_shards(index->homes, path, listing) : FAIL_MEMORY();
    return error_in(path, status);
}

/* A file with a name like model-00002-of-00005.fp16.safetensors. */
struct numbered {
    const char *path, *digits, *rest; /* `rest` is from "-of-" on. */
    uint64_t number, total;
};

static bool parse_numbered(const char *path, struct numbered *shard)
{
    const char *const base = path_base(path);
    *shard = (struct numbered){.path = path};
    for (const char *at = base; (at = strcasestr(at, "-of-")); at++) {
        const char *digits = at;
        while (digits > base && isdigit((unsigned char)digits[-1]))
            digits--;
        if (digits < at && (digits == base || digits[-1] == '-') && isdigit((unsigned char)at[4]))
            *shard = (struct numbered){path, digits, at, strtoull(digits, NULL, 10),
                                       strtoull(at + 4, NULL, 10)};
    }
    return shard->rest;
}

static int by_series(const struct numbered *a, const struct numbered *b)
{
    const size_t length = (size_t)(a->digits - a->path);
    int order = compare_numbers(length, (size_t)(b->digits - b->path));
    if (!order)
        order = strncasecmp(a->path, b->path, length);
    return order ? order : strcasecmp(a->rest, b->rest);
}

static int by_series_and_number(const void *a, const void *b)
{
    const struct numbered *left = a, *right = b;
    const int order = by_series(left, right);
    return order ? order : compare_numbers(left->number, right->number);
}

/* Some writers count from 0, and then some of those end at the total and others before it. */
static int check_one_series(const struct numbered *shards, size_t count)
{
    const struct numbered *last = &shards[count - 1];
    const bool from_0 = shards->number == 0;
    uint64_t next = !from_0;
    for (size_t i = 0; i < count; i++)
        next += shards[i].number == next;
    if (next - !from_0 >= last->total)
        return 0;
    return FAIL(ENOENT, "%.*s%0*" PRIu64 "%s: this shard is missing",
                (int)(shards->digits - shards->path), shards->path,
                (int)(shards->rest - shards->digits), next, shards->rest);
}

int shards_check_series(const struct listing *listing, size_t first)
{
    struct numbered *shards = LIST_NEW(struct numbered, listing->count - first);
    if (!shards)
        return FAIL_MEMORY();
    size_t count = 0;
    for (size_t i = first; i < listing->count; i++)
        count += parse_numbered(listing->paths[i], &shards[count]);
    qsort(shards, count, sizeof *shards, by_series_and_number);
    int status = 0;
    for (size_t start = 0, end = 0; start < count && !status; start = end) {
        while (end < count && by_series(&shards[start], &shards[end]) == 0)
            end++;
        status = check_one_series(shards + start, end - start);
    }
    free(shards);
    return status;
}

/* Whether `name` is what the model of "model.safetensors.index.fp16.json" is called in one file:
 * "model.fp16.safetensors", or without the variant. */
static bool is_unsharded_name(const char *name, const char *index)
{
    const char *const mark = strcasestr(index, ".index."), *variant = mark + strlen(".index");
    const char *extension = memrchr(index, '.', (size_t)(mark - index));
    extension = extension ? extension : mark;
    const size_t stem = (size_t)(extension - index), length = (size_t)(mark - extension);
    if (strncasecmp(name, index, stem) != 0)
        return false;
    name += stem;
    if (strncasecmp(name, variant, path_stem_length(variant)) == 0)
        name += path_stem_length(variant);
    return strlen(name) == length && strncasecmp(name, extension, length) == 0;
}

/* A save in one file leaves the index and shards of an earlier save where they are, and the
 * reverse. Nothing says which of the two is the newer, since copies do not keep times. */
static int refuse_rival(const char *directory, const char *index, const struct listing *listing,
                        size_t first)
{
    struct listing files = {0};
    int status = listing_scan(&files, directory, (const char *const[]){"*", NULL});
    for (size_t i = 0; i < files.count && !status; i++) {
        const char *name = path_base(files.paths[i]);
        bool rival = is_unsharded_name(name, path_base(index));
        for (size_t j = first; j < listing->count && rival; j++)
            rival = strcmp(path_base(listing->paths[j]), name) != 0;
        if (rival)
            status = FAIL(EINVAL, "%s and %s are two saves of a model: open one of them",
                          files.paths[i], index);
    }
    listing_free(&files);
    return status;
}

int shards_from_directory(const char *directory, const char *const *patterns,
                          struct listing *listing, struct shard_index *index)
{
    struct listing found;
    const size_t first = listing->count;
    int status = listing_scan(&found, directory, patterns);
    const bool is_index = !status && found.count && path_ends_in(found.paths[0], ".json");
    if (is_index && found.count > 1)
        status = FAIL(EINVAL, "%s: has more than one index: give the path of one, such as %s",
                      directory, found.paths[0]);
    else if (is_index && !(status = shards_from_index(found.paths[0], listing, index)))
        status = refuse_rival(directory, found.paths[0], listing, first);
    for (size_t i = 0; i < found.count && !is_index && !status; i++)
        status = listing_add(listing, NULL, found.paths[i]);
    listing_free(&found);
    return status || is_index ? status : shards_check_series(listing, first);
}

void shard_index_free(struct shard_index *index)
{
    free(index->path);
    json_decref(index->homes);
}

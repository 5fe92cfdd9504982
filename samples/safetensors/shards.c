#include "safetensors/shards.h"

#include "common/program.h"
#include "safetensors/header.h"

#include <dirent.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_path(struct shards *shards, char *path)
{
    shards->paths = grow(shards->paths, shards->count, sizeof *shards->paths);
    shards->paths[shards->count++] = path;
}

static bool leaves_directory(const char *name)
{
    return *name == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../");
}

static json_t *load_index(const char *path)
{
    struct problem problem;
    struct input input;
    if (!input_open(&input, path, &problem) || !input_is_no_stand_in(&input, &problem))
        die("%s: %s", path, problem.text);
    json_t *root = read_json_object(&input, 0, input.size, "the index", &problem);
    close(input.fd);
    if (!root)
        die("%s: %s", path, problem.text);
    return root;
}

static void read_index(struct shards *shards, const char *path)
{
    json_t *root = load_index(path), *map = json_object_get(root, "weight_map");
    if (!json_is_object(map))
        die("%s: the index has no weight_map", path);

    const char *slash = strrchr(path, '/');
    const int directory_length = slash ? (int)(slash + 1 - path) : 0;
    json_t *numbers = json_object();
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *name = json_string_value(json_object_iter_value(at));
        if (!name || leaves_directory(name))
            die("%s: tensor '%s' needs the name of a file inside the model's directory", path,
                json_object_iter_key(at));
        if (!json_object_get(numbers, name)) {
            json_object_set_new(numbers, name, json_integer((json_int_t)shards->count));
            add_path(shards, format_text("%.*s%s", directory_length, path, name));
        }
        if (json_object_iter_set(map, at, json_object_get(numbers, name)) != 0)
            die("out of memory");
    }
    shards->index_path = format_text("%s", path);
    shards->weight_map = json_incref(map);
    json_decref(numbers);
    json_decref(root);
}

static struct shards list_directory(const char *directory, const char *extension)
{
    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0)
        die("%s: %s", directory, strerror(errno));
    struct shards found = {0};
    for (int i = 0; i < count; i++) {
        if (is_data_file(entries[i]->d_name, extension))
            add_path(&found, format_text("%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return found;
}

/* With no index, only a name like model-00002-of-00005.safetensors shows that a shard is missing.
 * Some writers count from 0, so the files are counted rather than looked up. */
static void check_series(const struct shards *shards)
{
    regex_t pattern;
    if (regcomp(&pattern, "-([0-9]+)-of-([0-9]+)\\.safetensors$", REG_EXTENDED | REG_ICASE) != 0)
        die("out of memory");
    for (size_t i = 0; i < shards->count; i++) {
        const char *path = shards->paths[i];
        regmatch_t match[3];
        if (regexec(&pattern, path, 3, match, 0) != 0)
            continue;
        size_t found = 0;
        for (size_t j = 0; j < shards->count; j++)
            found += strncmp(shards->paths[j], path, (size_t)match[1].rm_so) == 0 &&
                     strcasestr(shards->paths[j] + match[1].rm_so, path + match[1].rm_eo);
        const size_t total = strtoull(path + match[2].rm_so, NULL, 10);
        if (found < total)
            die("%s: a shard is missing: this is one of %zu, and the directory holds %zu", path,
                total, found);
    }
    regfree(&pattern);
}

static struct shards find_in_directory(const char *directory)
{
    struct shards shards = {0};
    const struct shards indexes = list_directory(directory, ".safetensors.index.json");
    if (indexes.count > 1)
        die("%s has more than one index: give the path of one, such as %s", directory,
            indexes.paths[0]);
    if (indexes.count == 1) {
        read_index(&shards, indexes.paths[0]);
    } else {
        shards = list_directory(directory, ".safetensors");
        check_series(&shards);
    }
    shards_free(&indexes);
    return shards;
}

struct shards shards_find(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        die("%s: %s", path, strerror(errno));

    struct shards shards = {0};
    if (S_ISDIR(status.st_mode))
        shards = find_in_directory(path);
    else if (is_data_file(path, ".json"))
        read_index(&shards, path);
    else
        add_path(&shards, format_text("%s", path));
    if (shards.count == 0)
        die("%s: found no .safetensors file to load", path);
    return shards;
}

void shards_free(const struct shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        free(shards->paths[i]);
    free(shards->paths);
    free(shards->index_path);
    json_decref(shards->weight_map);
}

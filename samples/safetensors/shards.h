/* Which files make up a model. */

#pragma once

#include <jansson.h>

struct shards {
    char **paths;
    size_t count;
    char *index_path;   /* NULL without an index, as is the next. */
    json_t *weight_map; /* From a tensor's name to the number of its shard. */
};

/* `path` is a .safetensors file, an index file, or a directory with an index or just the shards.
 * Ends the program with the cause if that is not a whole model. */
struct shards shards_find(const char *path);
void shards_free(const struct shards *shards);

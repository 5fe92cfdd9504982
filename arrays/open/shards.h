/* Which files make up a model. Errors name the file. */

#pragma once

#include "arrays/open/listing.h"

#include <jansson.h>

struct shard_index {
    char *path;
    json_t *homes; /* From each tensor's name to the number of its shard in the listing. */
};

/* Adds the shards that an index names. */
int shards_from_index(const char *path, struct listing *listing, struct shard_index *index);
/* The same for the one index in a directory that matches `pattern`. With none, nothing changes. */
int shards_from_directory(const char *directory, const char *pattern, struct listing *listing,
                          struct shard_index *index);

/* With no index, only names like model-00002-of-00005 show that a shard is missing. */
int shards_check_series(const struct listing *listing, size_t first);

void shard_index_free(struct shard_index *index);

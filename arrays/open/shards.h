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
/* Adds what listing_scan finds in a directory, or the shards that it names if that is an index. */
int shards_from_directory(const char *directory, const char *const *patterns,
                          struct listing *listing, struct shard_index *index);

/* With no index, only names like model-00002-of-00005 show that a shard is missing. */
int shards_check_series(const struct listing *listing, size_t first);

void shard_index_free(struct shard_index *index);

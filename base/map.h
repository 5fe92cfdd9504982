/* Hash tables of nodes that live inside their objects. Adding never fails, and keys may repeat. */

#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdint.h>

#include "base/util.h"

struct map_node {
    struct map_node *next;
    uint64_t key;
};

/* Zeroed, it is empty. It has no lock of its own. */
struct map {
    struct map_node **buckets; /* NULL until it grows, when `only` is the one bucket. */
    struct map_node *only;
    uint32_t mask;
    uint32_t count;
};

void map_add(struct map *map, struct map_node *node, uint64_t key);
void map_remove(struct map *map, struct map_node *node);
struct map_node *map_find(struct map *map, uint64_t key);
/* The next node with the same key. */
struct map_node *map_find_next(const struct map_node *node);
/* Empties the map and frees its table. `drop`, unless NULL, is given each node. */
void map_clear(struct map *map, void (*drop)(struct map_node *node));

/* A map for many threads: each key belongs to a shard with a lock of its own. */
#define MAP_SHARDS 32

struct map_shard {
    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct map map;
};

struct shared_map {
    struct map_shard shards[MAP_SHARDS];
};

/* Also serves a forked child, which forgets the contents and whoever held a lock. */
void shared_map_init(struct shared_map *map);
/* Returns the key's shard, locked. */
struct map *shared_map_lock(struct shared_map *map, uint64_t key);
void shared_map_unlock(struct map *shard);
void shared_map_clear(struct shared_map *map, void (*drop)(struct map_node *node));

#include "base/map.h"

#include "base/alloc.h"

static struct map_node **bucket_of(struct map *map, uint64_t key)
{
    return map->buckets ? &map->buckets[hash_key(key) & map->mask] : &map->only;
}

static void link_node(struct map *map, struct map_node *node)
{
    struct map_node **bucket = bucket_of(map, node->key);
    node->next = *bucket;
    *bucket = node;
}

/* Without memory the chains just get longer. */
static void grow(struct map *map)
{
    const uint32_t size = (map->mask + 1) * 4;
    struct map grown = {mem_alloc_small(size * sizeof(void *)), NULL, size - 1, map->count};
    if (!grown.buckets)
        return;
    for (uint32_t i = 0; i <= map->mask; i++) {
        struct map_node *node = map->buckets ? map->buckets[i] : map->only;
        while (node) {
            struct map_node *next = node->next;
            link_node(&grown, node);
            node = next;
        }
    }
    mem_free(map->buckets);
    *map = grown;
}

void map_add(struct map *map, struct map_node *node, uint64_t key)
{
    if (map->count > map->mask + 4)
        grow(map);
    node->key = key;
    link_node(map, node);
    map->count++;
}

void map_remove(struct map *map, struct map_node *node)
{
    struct map_node **link = bucket_of(map, node->key);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    map->count--;
}

static struct map_node *first_with(struct map_node *node, uint64_t key)
{
    while (node && node->key != key)
        node = node->next;
    return node;
}

struct map_node *map_find(struct map *map, uint64_t key)
{
    return first_with(*bucket_of(map, key), key);
}

struct map_node *map_find_next(const struct map_node *node)
{
    return first_with(node->next, node->key);
}

void map_clear(struct map *map, void (*drop)(struct map_node *node))
{
    for (uint32_t i = 0; drop && i <= map->mask; i++) {
        struct map_node *node = map->buckets ? map->buckets[i] : map->only;
        while (node) {
            struct map_node *next = node->next;
            drop(node);
            node = next;
        }
    }
    mem_free(map->buckets);
    *map = (struct map){0};
}

void shared_map_init(struct shared_map *map)
{
    for (unsigned i = 0; i < MAP_SHARDS; i++)
        map->shards[i] = (struct map_shard){.lock = PTHREAD_MUTEX_INITIALIZER};
}

struct map *shared_map_lock(struct shared_map *map, uint64_t key)
{
    /* The low bits pick the bucket, so the high ones pick the shard. */
    struct map_shard *shard = &map->shards[(hash_key(key) >> 24) % MAP_SHARDS];
    pthread_mutex_lock(&shard->lock);
    return &shard->map;
}

void shared_map_unlock(struct map *shard)
{
    pthread_mutex_unlock(&CONTAINER_OF(shard, struct map_shard, map)->lock);
}

void shared_map_clear(struct shared_map *map, void (*drop)(struct map_node *node))
{
    for (unsigned i = 0; i < MAP_SHARDS; i++) {
        pthread_mutex_lock(&map->shards[i].lock);
        map_clear(&map->shards[i].map, drop);
        pthread_mutex_unlock(&map->shards[i].lock);
    }
}

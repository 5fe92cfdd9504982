#include "runtime/staging/staging.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "device/device.h"
#include "runtime/driver/driver.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "runtime/topology/placement.h"

#define SPARE_SIZE (64 * KIB)
#define POOLS_MAX HIPFILE_EXT_MAX_STAGING_POOLS

/* Buffers are mapped, and later pinned, a segment at a time, since pinning is slow. */
struct segment {
    struct segment *next;
    struct buffer_pool *pool;
    char *memory;
    size_t size;
    uint8_t home;
    bool pinned; /* Under pin_lock. */
    _Atomic uint64_t addresses[DEVICE_MAX];
    struct staging_buffer buffers[];
};

struct buffer_pool {
    size_t size;
    size_t limit;
    size_t mapped;
    size_t borrowed;
    struct staging_buffer *free[HOMES_MAX + 1]; /* By home. */
};

struct staging {
    struct driver *driver;
    pthread_mutex_t pin_lock;

    /* Sizes are fixed at first use, while limits follow the budget. */
    pthread_mutex_t lock;
    struct buffer_pool pools[POOLS_MAX];
    atomic_uint pool_count;
    unsigned settings_seen;
    struct buffer_pool spares;
    struct segment *segments;
};

struct staging *staging_create(struct driver *driver)
{
    struct staging *staging = mem_alloc(sizeof *staging);
    if (!staging)
        return NULL;
    staging->driver = driver;
    pthread_mutex_init(&staging->pin_lock, NULL);
    pthread_mutex_init(&staging->lock, NULL);
    staging->spares = (struct buffer_pool){.size = SPARE_SIZE, .limit = SIZE_MAX};
    return staging;
}

static bool unpin(const struct segment *segment)
{
    struct device_scope scope;
    int device = 0;
    while (device < DEVICE_MAX - 1 && !segment->addresses[device])
        device++;
    if (device_enter(&scope, segment->addresses[device] ? device : DEVICE_CURRENT))
        return false;
    const hipError_t error = device_unpin(segment->memory);
    device_leave(&scope);
    return !error || error == hipErrorHostMemoryNotRegistered;
}

void staging_destroy(struct staging *staging)
{
    for (struct segment *segment = staging->segments, *next; segment; segment = next) {
        next = segment->next;
        /* An address that HIP still takes for pinned must not be given to anyone else. */
        if (!segment->pinned || unpin(segment))
            munmap(segment->memory, segment->size);
        mem_free(segment);
    }
    pthread_mutex_destroy(&staging->pin_lock);
    pthread_mutex_destroy(&staging->lock);
    mem_free(staging);
}

/* Lock held. Each pool gets the bytes of the shapes that now come nearest below its size. */
static void follow_settings(struct staging *staging)
{
    const unsigned version = settings_version();
    if (staging->pool_count && staging->settings_seen == version)
        return;
    staging->settings_seen = version;
    struct pool_shape shapes[POOLS_MAX];
    const unsigned count = settings_pools(shapes);
    if (!staging->pool_count) {
        for (unsigned i = 0; i < count; i++)
            staging->pools[i].size = shapes[i].size;
        staging->pool_count = count;
    }

    size_t bytes[POOLS_MAX] = {0};
    for (unsigned i = 0, pool = 0; i < count; i++) {
        while (pool + 1 < staging->pool_count && staging->pools[pool + 1].size <= shapes[i].size)
            pool++;
        bytes[pool] += shapes[i].size * shapes[i].count;
    }
    for (unsigned i = 0; i < staging->pool_count; i++)
        staging->pools[i].limit = bytes[i] / staging->pools[i].size;
}

static unsigned pool_for(const struct staging *staging, size_t wanted)
{
    unsigned index = 0;
    while (index + 1 < staging->pool_count && staging->pools[index].size < wanted)
        index++;
    return index;
}

size_t staging_size_for(struct staging *staging, size_t wanted)
{
    if (!staging->pool_count) {
        pthread_mutex_lock(&staging->lock);
        follow_settings(staging);
        pthread_mutex_unlock(&staging->lock);
    }
    return staging->pools[pool_for(staging, wanted)].size;
}

static void grow(struct staging *staging, struct buffer_pool *pool, size_t count, uint8_t home)
{
    struct segment *segment = mem_alloc(sizeof *segment + count * sizeof(struct staging_buffer));
    char *memory = segment ? mem_map(count * pool->size) : NULL;
    if (!memory) {
        mem_free(segment);
        return;
    }
    placement_bind_memory(staging->driver->placement, home, memory, count * pool->size);
    segment->home = home;
    segment->pool = pool;
    segment->memory = memory;
    segment->size = count * pool->size;
    segment->next = staging->segments;
    staging->segments = segment;
    pool->mapped += count;
    while (count-- > 0) {
        segment->buffers[count] = (struct staging_buffer){.memory = memory + count * pool->size,
                                                          .size = pool->size,
                                                          .segment = segment,
                                                          .next_free = pool->free[home]};
        pool->free[home] = &segment->buffers[count];
    }
}

static struct staging_buffer *take_from(struct staging *staging, struct buffer_pool *pool,
                                        size_t leave, uint8_t home)
{
    if (pool->borrowed + leave >= pool->limit)
        return NULL;
    const size_t at_once = pool == &staging->spares ? 1 : max_size(HUGE_PAGE / pool->size, 1);
    if (!pool->free[home] && pool->mapped < pool->limit)
        grow(staging, pool, min_size(at_once, pool->limit - pool->mapped), home);
    /* The homes share one budget, so a buffer that lies elsewhere may have to do. */
    for (uint8_t other = 0; !pool->free[home] && other <= HOMES_MAX; other++)
        home = other;
    struct staging_buffer *buffer = pool->free[home];
    if (buffer) {
        pool->free[home] = buffer->next_free;
        pool->borrowed++;
    }
    return buffer;
}

static size_t to_leave(const struct staging_share *share)
{
    return share ? max_size((size_t)share->held * share->reserve / 16, to_leave(share->group)) : 0;
}

enum fit {
    FITTING,
    OR_SMALLER,
    OR_SPARE
};

static struct staging_buffer *take(struct staging *staging, struct staging_share *share,
                                   size_t wanted, enum fit fit)
{
    pthread_mutex_lock(&staging->lock);
    follow_settings(staging);
    const size_t leave = to_leave(share);
    const unsigned fitting = pool_for(staging, wanted);
    struct staging_buffer *buffer = NULL;
    for (unsigned i = fitting; !buffer && i < staging->pool_count; i++)
        buffer = take_from(staging, &staging->pools[i], leave, share->home);
    const bool fits = buffer;
    for (unsigned i = fitting; !buffer && fit >= OR_SMALLER && i-- > 0;)
        buffer = take_from(staging, &staging->pools[i], leave, share->home);
    if (!buffer && fit == OR_SPARE)
        buffer = take_from(staging, &staging->spares, 0, 0);
    for (; buffer && share; share = share->group)
        share->held++;
    pthread_mutex_unlock(&staging->lock);
    if (buffer && !fits)
        stats_slow(SLOW_STAGING_SHORT);
    return buffer;
}

struct staging_buffer *staging_take(struct staging *staging, struct staging_share *share,
                                    size_t wanted, bool assured)
{
    struct staging_buffer *buffer = take(staging, share, wanted, FITTING);
    if (buffer)
        return buffer;
    const bool reclaimed = driver_reclaim_staging(staging->driver);
    if (share->held)
        return reclaimed ? take(staging, share, wanted, FITTING) : NULL;
    return take(staging, share, wanted, assured ? OR_SPARE : OR_SMALLER);
}

bool staging_has_free(struct staging *staging, size_t wanted)
{
    driver_reclaim_staging(staging->driver);
    pthread_mutex_lock(&staging->lock);
    follow_settings(staging);
    const struct buffer_pool *pool = &staging->pools[pool_for(staging, wanted)];
    const bool found = pool->borrowed < pool->limit;
    pthread_mutex_unlock(&staging->lock);
    return found;
}

void staging_give_back(struct staging *staging, struct staging_share *share,
                       struct staging_buffer *buffer)
{
    struct buffer_pool *pool = buffer->segment->pool;
    pthread_mutex_lock(&staging->lock);
    buffer->next_free = pool->free[buffer->segment->home];
    pool->free[buffer->segment->home] = buffer;
    pool->borrowed--;
    for (; share; share = share->group)
        share->held--;
    pthread_mutex_unlock(&staging->lock);
}

static hipError_t pin_segment(struct staging *staging, struct segment *segment, int device)
{
    uint64_t address = 0;
    pthread_mutex_lock(&staging->pin_lock);
    hipError_t error = segment->pinned ? hipSuccess : device_pin(segment->memory, segment->size);
    segment->pinned = !error;
    if (!error)
        error = device_address_of(segment->memory, &address);
    if (!error)
        segment->addresses[device] = address;
    pthread_mutex_unlock(&staging->pin_lock);
    return error;
}

hipError_t staging_pin(struct staging *staging, const struct staging_buffer *buffer, int device,
                       uint64_t *address)
{
    struct segment *segment = buffer->segment;
    const hipError_t error =
        segment->addresses[device] ? hipSuccess : pin_segment(staging, segment, device);
    *address = segment->addresses[device] + (uint64_t)(buffer->memory - segment->memory);
    return error;
}

struct staging_use staging_use(struct staging *staging)
{
    pthread_mutex_lock(&staging->lock);
    follow_settings(staging);
    struct staging_use use = {0, staging->spares.mapped * SPARE_SIZE,
                              staging->spares.borrowed * SPARE_SIZE};
    for (unsigned i = 0; i < staging->pool_count; i++) {
        const struct buffer_pool *pool = &staging->pools[i];
        use.mapped += pool->mapped * pool->size;
        use.borrowed += pool->borrowed * pool->size;
    }
    use.budget = setting(SETTING_STAGING_KIB) * KIB;
    pthread_mutex_unlock(&staging->lock);
    return use;
}

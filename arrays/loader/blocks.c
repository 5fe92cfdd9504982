#include "arrays/loader/blocks.h"

#include "arrays/engine/gpu.h"
#include "arrays/support/list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define PAGE 4096
#define ALIGNMENT 256
#define MOST_SLACK (1 << 20)

struct blocks {
    sluice_loader_options options;
    int device;
    pid_t process;
    atomic_size_t references; /* The loader's, and one for each block that is out. */

    pthread_mutex_t lock; /* Guards the rest. */
    sluice_block *oldest;
    size_t idle_count, keep;
    sluice_block *retired; /* Nothing tells when their streams are done with them. */
};

int blocks_create(const sluice_loader_options *options, struct blocks **blocks)
{
    if (options->memory > SLUICE_CUSTOM)
        return FAIL(EINVAL, "%d is not a kind of memory", (int)options->memory);
    if ((options->memory == SLUICE_CUSTOM) != (options->allocate != NULL))
        return FAIL(EINVAL, "SLUICE_CUSTOM and `allocate` go together");
    int device = 0;
    const bool needs_gpu = options->memory == SLUICE_PINNED || options->memory == SLUICE_DEVICE;
    const int status = needs_gpu ? gpu_current_device(&device) : 0;
    if (status)
        return status;
    if (!(*blocks = malloc(sizeof **blocks)))
        return FAIL_MEMORY();
    **blocks = (struct blocks){*options, device, getpid(), .references = 1};
    pthread_mutex_init(&(*blocks)->lock, NULL);
    return 0;
}

static int allocate(const struct blocks *blocks, size_t size, void **data)
{
    const sluice_loader_options *options = &blocks->options;
    if (options->memory == SLUICE_CUSTOM)
        *data = options->allocate(options->context, size);
    else if (options->memory != SLUICE_HOST)
        return gpu_allocate(options->memory, blocks->device, size, data);
    else if (posix_memalign(data, size < 16 * PAGE ? ALIGNMENT : PAGE, size))
        *data = NULL;
    return *data ? 0 : FAIL_MEMORY();
}

static int wait_until_unused(sluice_block *block)
{
    const int status = fence_wait(block->last_use);
    fence_release(block->last_use);
    block->last_use = NULL;
    return status;
}

/* With those that follow it. */
static void destroy(const struct blocks *blocks, sluice_block *block)
{
    const sluice_loader_options *options = &blocks->options;
    for (sluice_block *next; block; block = next) {
        next = block->next;
        wait_until_unused(block);
        if (options->memory == SLUICE_HOST)
            free(block->data);
        else if (options->memory != SLUICE_CUSTOM)
            gpu_free(options->memory, blocks->device, block->data);
        else if (options->deallocate)
            options->deallocate(options->context, block->data, block->size);
        free(block);
    }
}

static void release(struct blocks *blocks)
{
    if (--blocks->references)
        return;
    destroy(blocks, blocks->retired);
    pthread_mutex_destroy(&blocks->lock);
    free(blocks);
}

/* Called with the lock. */
static sluice_block *unlink_idle(struct blocks *blocks, sluice_block **link)
{
    sluice_block *block = *link;
    if (block) {
        *link = block->next;
        block->next = NULL;
        blocks->idle_count--;
    }
    return block;
}

int blocks_take(struct blocks *blocks, size_t size, bool varies, sluice_block **taken)
{
    size = align_up(size, ALIGNMENT);
    const size_t largest = size + (varies ? size : lesser(size, MOST_SLACK - ALIGNMENT));
    pthread_mutex_lock(&blocks->lock);
    sluice_block **link = &blocks->oldest;
    while (*link && ((*link)->size < size || (*link)->size > largest))
        link = &(*link)->next;
    sluice_block *block = unlink_idle(blocks, link);
    pthread_mutex_unlock(&blocks->lock);

    if (!block) {
        /* Room for the next batch too, since freeing device memory waits for the whole device. */
        size += varies ? align_up(size / 8, ALIGNMENT) : 0;
        void *data;
        const int status =
            (block = malloc(sizeof *block)) ? allocate(blocks, size, &data) : FAIL_MEMORY();
        if (status) {
            free(block);
            error_prefix("there is no memory for a batch of %zu bytes", size);
            return status;
        }
        *block = (sluice_block){data, size, .pool = blocks};
    }
    blocks->references++;
    *taken = block;
    return wait_until_unused(block);
}

void sluice_block_release(sluice_block *block, hipStream_t stream)
{
    /* In a forked child, a thread that is gone may hold the lock. */
    if (!block || block->pool->process != getpid())
        return;
    struct blocks *blocks = block->pool;
    const bool fenced = fence_create(stream, &block->last_use) == 0;
    sluice_block *surplus = NULL;
    pthread_mutex_lock(&blocks->lock);
    sluice_block **link = fenced ? &blocks->oldest : &blocks->retired;
    while (*link)
        link = &(*link)->next;
    *link = block;
    blocks->idle_count += fenced;
    /* While the loader runs, the caller is not made to wait for its stream. */
    if (blocks->idle_count > blocks->keep &&
        (!blocks->keep || fence_has_passed(blocks->oldest->last_use)))
        surplus = unlink_idle(blocks, &blocks->oldest);
    pthread_mutex_unlock(&blocks->lock);
    destroy(blocks, surplus);
    release(blocks);
}

void blocks_keep(struct blocks *blocks, size_t count)
{
    pthread_mutex_lock(&blocks->lock);
    blocks->keep = count;
    pthread_mutex_unlock(&blocks->lock);
}

void blocks_close(struct blocks *blocks)
{
    if (!blocks)
        return;
    pthread_mutex_lock(&blocks->lock);
    sluice_block *idle = blocks->oldest;
    blocks->oldest = NULL;
    blocks->idle_count = blocks->keep = 0;
    pthread_mutex_unlock(&blocks->lock);
    destroy(blocks, idle);
    release(blocks);
}

#include "tests/checkpoint/group.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static struct world {
    int size;
    pthread_barrier_t barrier;
    atomic_int waiting;
    struct {
        int offsets[MAX_RANKS], sizes[MAX_RANKS];
        char bytes[16 << 20];
    } offers[MAX_RANKS];
} * world;

void (*group_before_meeting)(int rank);

void group_create(int size)
{
    if (world)
        munmap(world, sizeof *world);
    world = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (world == MAP_FAILED)
        abort();
    world->size = size;
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&world->barrier, &shared, (unsigned)size);
}

int group_waiting(void)
{
    return world->waiting;
}

static int meet(intptr_t rank)
{
    if (group_before_meeting)
        group_before_meeting((int)rank);
    world->waiting++;
    pthread_barrier_wait(&world->barrier);
    world->waiting--;
    return 0;
}

static void offer(intptr_t rank, const void *bytes, int size)
{
    if ((size_t)size > sizeof world->offers->bytes)
        abort();
    memcpy(world->offers[rank].bytes, bytes, (size_t)size);
    meet(rank);
}

static int minimum(intptr_t rank, int *value)
{
    offer(rank, value, sizeof *value);
    for (int i = 0, other; i < world->size; i++) {
        memcpy(&other, world->offers[i].bytes, sizeof other);
        *value = other < *value ? other : *value;
    }
    return meet(rank);
}

static int broadcast(intptr_t rank, void *bytes, int size, int root)
{
    offer(rank, bytes, rank == root ? size : 0);
    memcpy(bytes, world->offers[root].bytes, (size_t)size);
    return meet(rank);
}

static int gather(intptr_t rank, const void *mine, int size, void *all, const int *sizes,
                  const int *offsets)
{
    offer(rank, mine, size);
    for (int i = 0; i < world->size; i++)
        memcpy((char *)all + offsets[i], world->offers[i].bytes, (size_t)sizes[i]);
    return meet(rank) || size != sizes[rank];
}

static int exchange(intptr_t rank, const void *out, const int *out_sizes, const int *out_offsets,
                    void *in, const int *in_sizes, const int *in_offsets)
{
    const int last = world->size - 1;
    memcpy(world->offers[rank].sizes, out_sizes, (size_t)world->size * sizeof(int));
    memcpy(world->offers[rank].offsets, out_offsets, (size_t)world->size * sizeof(int));
    offer(rank, out, out_offsets[last] + out_sizes[last]);
    bool mismatched = false;
    for (int i = 0; i <= last; i++) {
        mismatched |= in_sizes[i] != world->offers[i].sizes[rank];
        memcpy((char *)in + in_offsets[i], world->offers[i].bytes + world->offers[i].offsets[rank],
               (size_t)in_sizes[i]);
    }
    return meet(rank) || mismatched;
}

sluice_group group_for_rank(int rank, bool has_exchange)
{
    return (sluice_group){
        rank, world->size, rank, minimum, broadcast, gather, has_exchange ? exchange : NULL};
}

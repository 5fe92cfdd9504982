/* test-checkpoint-scale [RANKS...]: what planning costs with many ranks, and with many patches. It
 * prints CPU times, and fails if a rank other than the first holds 16 MiB.
 *
 * The first rank and the last are processes. Those between are simulated: each sends what the last
 * does, with its own slice in place of the last's, and what is sent to them is dropped. */

#include "tests/checkpoint/group.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ARRAYS 10
#define MOST_HEAP (16 << 20)

#define REQUIRE(condition) require(condition, #condition)
static void require(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "Does not hold: %s (%s)\n", condition, sluice_last_error());
        _exit(1);
    }
}

static char directory[256];
static sluice_group pair;
static int last;
static size_t most_heap;

/* A sanitizer has an allocator of its own. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void note_heap(void)
{
    const size_t now = heap();
    most_heap = now > most_heap ? now : most_heap;
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static int minimum(intptr_t context, int *value)
{
    note_heap();
    return pair.minimum(context, value);
}

static int broadcast(intptr_t context, void *bytes, int size, int root)
{
    note_heap();
    return pair.broadcast(context, bytes, size, root != 0);
}

static void imitate_last(char *all, const int *sizes, const int *offsets)
{
    for (int rank = 1; rank < last; rank++) {
        char *const copy = memcpy(all + offsets[rank], all + offsets[last], (size_t)sizes[rank]);
        const uint64_t theirs = 2 * (uint64_t)last, own = 2 * (uint64_t)rank;
        for (int at = 0; at + 8 <= sizes[rank]; at += 8)
            if (memcmp(copy + at, &theirs, 8) == 0)
                memcpy(copy + at, &own, 8);
    }
}

#define ENDS(list) ((int[]){(list)[0], (list)[last]})

static int gather(intptr_t context, const void *mine, int size, void *all, const int *sizes,
                  const int *offsets)
{
    note_heap();
    const int failed = pair.gather(context, mine, size, all, ENDS(sizes), ENDS(offsets));
    imitate_last(all, sizes, offsets);
    return failed;
}

static int exchange(intptr_t context, const void *out, const int *out_sizes, const int *out_offsets,
                    void *in, const int *in_sizes, const int *in_offsets)
{
    note_heap();
    static char packed[1 << 16];
    memcpy(packed, out, (size_t)out_sizes[0]);
    memcpy(packed + out_sizes[0], (const char *)out + out_offsets[last], (size_t)out_sizes[last]);
    const int failed = pair.exchange(context, packed, ENDS(out_sizes), (int[]){0, out_sizes[0]}, in,
                                     ENDS(in_sizes), ENDS(in_offsets));
    imitate_last(in, in_sizes, in_offsets);
    return failed;
}

static void run_rank(int rank)
{
    pair = group_for_rank(rank != 0, true);
    const sluice_group group = {rank, last + 1, rank != 0, minimum, broadcast, gather, exchange};
    const sluice_checkpoint_options options = {sizeof options, &group, .stripe_size = 4096};
    const uint64_t shape[] = {2 * (uint64_t)group.size, 2, 2}, count[] = {2, 2, 2};
    const uint64_t start[] = {2 * (uint64_t)rank, 0, 0};
    char names[ARRAYS][24];
    uint8_t cells[ARRAYS][8], saved[ARRAYS][8];
    sluice_array arrays[ARRAYS];
    sluice_part parts[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        snprintf(names[i], sizeof names[i], "field-%d", i);
        memset(cells[i], 1 + i + (rank ? ARRAYS : 0), sizeof cells[i]);
        arrays[i] = (sluice_array){names[i], SLUICE_UINT8, 3, .shape = shape};
        parts[i] = (sluice_part){&arrays[i], cells[i], start, .count = count};
    }
    memcpy(saved, cells, sizeof cells);

    const size_t heap_before = most_heap = heap();
    const double started = cpu_seconds();
    sluice_checkpoint *checkpoint;
    const sluice_checkpoint_info *info;
    REQUIRE(!sluice_checkpoint_open(directory, &options, &checkpoint));
    REQUIRE(!sluice_checkpoint_begin(checkpoint, 0, parts, ARRAYS, NULL, 0, SLUICE_NO_STREAM));
    REQUIRE(!sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
    const double between = cpu_seconds();
    memset(cells, 0, sizeof cells);
    REQUIRE(!sluice_checkpoint_restore(checkpoint, 0, parts, ARRAYS, SLUICE_NO_STREAM, &info));
    note_heap();
    REQUIRE(info->array_count == ARRAYS && memcmp(cells, saved, sizeof cells) == 0);
    printf("%d ranks, rank %d: save %.3f s, restore %.3f s, heap %.1f MiB\n", group.size, rank,
           between - started, cpu_seconds() - between,
           (double)(most_heap - heap_before) / (1 << 20));
    fflush(stdout);
    REQUIRE(rank == 0 || most_heap - heap_before < MOST_HEAP);
    sluice_checkpoint_release(info);
    REQUIRE(!sluice_checkpoint_close(checkpoint));
}

static void run_ranks(int size)
{
    last = size - 1;
    group_create(2);
    for (int i = 0; i < 2; i++)
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_rank(i * last);
            _exit(0);
        }
    for (int i = 0, status; i < 2; i++)
        REQUIRE(wait(&status) > 0 && status == 0);
}

#define SIDE 32 /* In patches. */
#define PATCHES (SIDE * SIDE * SIDE)

/* The patches of one array come in no order. */
static void run_patches(bool as_one_array)
{
    static const uint64_t shape[] = {2 * SIDE, 2 * SIDE, 2 * SIDE}, count[] = {2, 2, 2};
    static struct patch {
        char name[24];
        sluice_array array;
        uint64_t start[3];
        int32_t cells[8];
    } patches[PATCHES];
    static sluice_part parts[PATCHES];
    for (unsigned i = 0; i < PATCHES; i++) {
        struct patch *patch = &patches[i];
        const unsigned place = as_one_array ? i * 7919 % PATCHES : 0;
        *patch = (struct patch){
            .array = {patch->name, SLUICE_INT32, 3, .shape = as_one_array ? shape : count},
            {2 * (place / SIDE / SIDE), 2 * (place / SIDE % SIDE), 2 * (place % SIDE)},
            {[7] = (int32_t)i}};
        snprintf(patch->name, sizeof patch->name, "level-%u", as_one_array ? 0 : i);
        parts[i] = (sluice_part){&patch->array, patch->cells, patch->start, .count = count};
    }
    sluice_checkpoint *checkpoint;
    const double started = cpu_seconds();
    REQUIRE(!sluice_checkpoint_open(directory, NULL, &checkpoint));
    REQUIRE(!sluice_checkpoint_begin(checkpoint, 0, parts, PATCHES, NULL, 0, SLUICE_NO_STREAM));
    REQUIRE(!sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
    for (unsigned i = 0; i < PATCHES; i++)
        patches[i].cells[7] = -1;
    const double between = cpu_seconds();
    REQUIRE(!sluice_checkpoint_restore(checkpoint, 0, parts, PATCHES, SLUICE_NO_STREAM, NULL));
    printf("%d %s: save %.3f s, restore %.3f s\n", PATCHES,
           as_one_array ? "patches of one array" : "arrays", between - started,
           cpu_seconds() - between);
    for (unsigned i = 0; i < PATCHES; i++)
        REQUIRE(patches[i].cells[7] == (int32_t)i);
    REQUIRE(!sluice_checkpoint_close(checkpoint));
}

int main(int argc, char **argv)
{
    const char *parent = getenv("SLUICE_TEST_DIR");
    snprintf(directory, sizeof directory, "%s/checkpoint-XXXXXX", parent ? parent : "/var/tmp");
    REQUIRE(mkdtemp(directory) && chdir(directory) == 0);
    for (int i = 1; i < argc; i++) {
        const long size = strtol(argv[i], NULL, 10);
        REQUIRE(size >= 16 && size <= 1 << 20);
        run_ranks((int)size);
    }
    run_patches(true);
    run_patches(false);
    REQUIRE(!unlink("step-000000000000.ckpt") && !unlink(".lock") && !rmdir(directory));
    return 0;
}

/* mpi-checkpoint: adds checkpoint and restart to the solver of rod.c. The rod is made of named
 * blocks, which are the global arrays, and a rank saves the slice of each that it holds. */

#include "checkpoint/options.h"
#include "checkpoint/rod.h"
#include "common/io.h"
#include "common/program.h"

#include <errno.h>
#include <inttypes.h>
#include <sluice/checkpoint_mpi.h>
#include <stdlib.h>
#include <sys/param.h>

struct block {
    char name[32];
    sluice_array array;
    uint64_t size, start, count, memory_start;
};

static sluice_group group;
static sluice_checkpoint *checkpoint;
static struct block *blocks;
static sluice_part *parts;
static size_t block_count;
static uint64_t length;
static struct rod rod;

/* All ranks get the same result and the same sentence, so all can leave together. */
static int check(int result)
{
    if (result >= 0)
        return result;
    if (group.rank == 0)
        complain("%s", sluice_last_error());
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

/* Takes the blocks from a checkpoint, or makes them up. */
static void create_blocks(const sluice_checkpoint_info *stored, const struct options *options)
{
    block_count = stored ? stored->array_count : options->arrays;
    blocks = allocate(block_count, sizeof *blocks);
    parts = allocate(block_count, sizeof *parts);
    for (uint64_t i = 0, random = 0; i < block_count; length += blocks[i++].size) {
        struct block *block = &blocks[i];
        snprintf(block->name, sizeof block->name, "block-%" PRIu64, i);
        block->size =
            stored ? stored->arrays[i].size : next_random(&random) % options->mean_size * 2 + 1;
        block->array = (sluice_array){
            .name = block->name, .dtype = SLUICE_UINT8, .ndim = 1, .shape = &block->size};
    }
}

/* Says where this rank's slices now lie between its ghost cells, and gives their number. */
static size_t find_parts(void)
{
    static uint64_t with_ghosts;
    with_ghosts = rod.count + 2;
    size_t count = 0;
    for (uint64_t i = 0, at = 0; i < block_count; at += blocks[i++].size) {
        struct block *block = &blocks[i];
        const uint64_t from = MAX(at, rod.first), to = MIN(at + block->size, rod.first + rod.count);
        if (from >= to)
            continue;
        block->start = from - at;
        block->count = to - from;
        block->memory_start = 1 + from - rod.first;
        parts[count++] = (sluice_part){&block->array,
                                       rod.cells,
                                       &block->start,
                                       &block->count,
                                       .memory_shape = &with_ghosts,
                                       .memory_start = &block->memory_start};
    }
    return count;
}

static void announce(const char *verb, uint64_t step, uint64_t digest, double started)
{
    if (group.rank == 0)
        printf("%s step %" PRIu64 ", digest %016" PRIx64
               ": %zu arrays, %.1f MiB, %d rank%s, %.3f s\n",
               verb, step, digest, block_count, in_mib(length), group.size,
               group.size == 1 ? "" : "s", MPI_Wtime() - started);
    fflush(stdout);
}

static void destroy_rod(void)
{
    rod_destroy(&rod);
    free(blocks);
    free(parts);
    length = 0;
}

/* Creates the rod from the newest checkpoint, if there is one, and gives the step that it is at. */
static uint64_t restart(const struct options *options)
{
    const double started = MPI_Wtime();
    const sluice_checkpoint_info *info;
    int result;
    do {
        check(
            sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, NULL, 0, SLUICE_NO_STREAM, &info));
        if (!info && options->steps == 0)
            check(-1);
        create_blocks(info, options);
        rod = rod_create(length);
        if (!info)
            return 0;
        sluice_checkpoint_release(info);

        result = sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, parts, find_parts(),
                                           rod.stream, &info);
        /* That step is damaged, and the one before it has other shapes. */
        if (result == -ESTALE)
            destroy_rod();
    } while (result == -ESTALE);
    check(result);

    for (size_t i = 0; group.rank == 0 && i < info->skipped_count; i++)
        complain("passed over %s", info->skipped[i]);
    /* Version 1 was published with the digest of its checksums. */
    const uint64_t step = info->step;
    announce("Restored", step, info->version == 1 ? info->digest : rod_digest(&rod), started);
    sluice_checkpoint_release(info);
    return step;
}

static void solve(const struct options *options, uint64_t step)
{
    uint64_t saving = 0, digest = 0;
    double started = 0;
    while (step < options->steps || saving) {
        const bool stepped = step < options->steps;
        if (stepped)
            rod_step(&rod, ++step);
        const bool due = step % options->every == 0 || step == options->steps;

        /* The steps go on during a save. Only the next save has to wait for it. */
        if (saving &&
            check(sluice_checkpoint_wait(checkpoint, due ? SLUICE_FOREVER : 0)) == SLUICE_OK) {
            announce("Published", saving, digest, started);
            saving = 0;
        }
        if (stepped && due) {
            const sluice_value time = {"time", SLUICE_REAL, .real = 0.25 * (double)step};
            saving = step, digest = rod_digest(&rod), started = MPI_Wtime();
            check(sluice_checkpoint_begin(checkpoint, step, parts, find_parts(), &time, 1,
                                          rod.stream));
        }
    }
}

int main(int argc, char **argv)
{
    const struct options options = options_parse(argc, argv);
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    group = sluice_mpi_group(MPI_COMM_WORLD);
    choose_device();
    const hipFileExtInfo_t runtime = open_driver();
    if (group.rank == 0)
        print_runtime(stdout, &runtime);

    const sluice_checkpoint_options how = {sizeof how, &group, options.keep,
                                           .flags = options.flags};
    check(sluice_checkpoint_open(options.directory, &how, &checkpoint));
    solve(&options, restart(&options));
    check(sluice_checkpoint_close(checkpoint));

    destroy_rod();
    MPI_Finalize();
    return EXIT_SUCCESS;
}

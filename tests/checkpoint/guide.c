/* test-checkpoint-guide DIRECTORY STEPS: runs the guide's examples, which the build cuts out of it.
 * The first run in a directory saves for the recipes, and later ones restore. */

#include <sluice.h>

#include <unistd.h>

#define ROWS 6
#define PARTICLES 10
#define PATCHES 7

static int steps_made;
static uint64_t rows_held;

/* Each cell of the one column counts the steps, and so does the time. */
static void advance(double *u, double *time, hipStream_t stream)
{
    (void)stream;
    ++*time, steps_made++;
    for (uint64_t row = 1; row <= rows_held; row++)
        if (++u[3 * row + 1] != *time)
            _exit(2);
}

#include "guide.inc"

#define REQUIRE(condition) require(condition, #condition)
static void require(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "Does not hold: %s\n", condition);
        abort();
    }
}

static struct patch patches[PATCHES];
static sluice_part parts[2 * PATCHES + 1];

static size_t deal_patches(bool filled)
{
    size_t count = 0;
    for (int i = group.rank; i < PATCHES; i += group.size)
        patches[count++] = (struct patch){
            {(uint64_t)i}, {0, filled ? 16 * i : 0}, {[16] = {[16] = filled ? i + 0.5 : 0}}};
    level_parts(PATCHES, patches, count, parts);
    return count;
}

/* Rank 0 has no particles, and rank 1 all but one. */
static void save_recipes(sluice_checkpoint *checkpoint)
{
    uint64_t state[4] = {[3] = 40 + (uint64_t)group.rank};
    const size_t count = 2 * deal_patches(true);
    parts[count] = generator_part(state);
    check(sluice_checkpoint_begin(checkpoint, 1, parts, count + 1, NULL, 0, SLUICE_NO_STREAM));
    check(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));

    double xyz[PARTICLES][3] = {0};
    for (int i = 0; i < PARTICLES; i++)
        xyz[i][2] = i;
    const uint64_t counts[] = {0, PARTICLES - 1, 1};
    REQUIRE(group.size == 3);
    save_particles(checkpoint, 2, group.rank == 2 ? &xyz[PARTICLES - 1] : xyz, counts[group.rank]);
}

static bool restore_level_and_generator(sluice_checkpoint *checkpoint)
{
    const sluice_checkpoint_info *info;
    const size_t count = deal_patches(false);
    check(sluice_checkpoint_restore(checkpoint, 1, parts, 2 * count, SLUICE_NO_STREAM, &info));
    for (const struct patch *patch = patches; patch < patches + count; patch++)
        REQUIRE(patch->origin[1] == 16 * (int64_t)*patch->row &&
                patch->cells[16][16] == (double)*patch->row + 0.5);
    uint64_t state[4] = {0};
    const bool same = restore_generator(checkpoint, info, state);
    REQUIRE(state[3] == (same ? 40 + (uint64_t)group.rank : 0));
    sluice_checkpoint_release(info);
    return same;
}

int main(int argc, char **argv)
{
    int threading, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    REQUIRE(argc == 3 && chdir(argv[1]) == 0 && ROWS % size == 0);
    double u[(ROWS + 2) * 3] = {0};
    rows_held = (uint64_t)(ROWS / size);
    solve(u, (uint64_t[]){ROWS, 1}, (uint64_t[]){rows_held * (uint64_t)rank, 0},
          (uint64_t[]){rows_held, 1}, strtoull(argv[2], NULL, 10), SLUICE_NO_STREAM);

    const sluice_checkpoint_options options = {sizeof options, .group = &group};
    sluice_checkpoint *checkpoint;
    check(sluice_checkpoint_open("recipes", &options, &checkpoint));
    double(*xyz)[3] = NULL;
    uint64_t count = 0;
    const char *outcome = "a fresh start";
    if (restore_particles(checkpoint, &xyz, &count) == SLUICE_NO_CHECKPOINT) {
        save_recipes(checkpoint);
    } else {
        const int end = PARTICLES * (rank + 1) / size;
        REQUIRE(count && xyz[count - 1][2] == end - 1);
        outcome =
            restore_level_and_generator(checkpoint) ? "the same generators" : "new generators";
    }
    free(xyz);
    check(sluice_checkpoint_close(checkpoint));
    if (rank == 0)
        printf("%d steps, %s\n", steps_made, outcome);
    return MPI_Finalize();
}

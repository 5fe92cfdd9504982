/* Saving under one split and restoring under another. */

#include "tests/checkpoint/slab.h"

#include <stdio.h>
#include <sys/stat.h>

TestSuite(splits, .init = directory_create, .fini = directory_remove);

static uint64_t below(uint64_t bound)
{
    static uint64_t draws;
    uint64_t random;
    fill_pattern(&random, sizeof random, ++draws);
    return (random >> 8) % bound;
}

/* Cuts the array into slabs at random, some of them empty, and deals them to the job's ranks. */
static void cut(const sluice_array *array, struct slab *slabs, size_t count, struct job *job)
{
    slabs[0] = (struct slab){.array = array};
    for (unsigned i = 0; i < array->ndim; i++)
        slabs[0].count[i] = array->shape[i];
    for (size_t made = 1; made < count; made++) {
        struct slab *old = &slabs[below(made)], *fresh = &slabs[made];
        *fresh = *old;
        if (!array->ndim)
            continue;
        const uint64_t axis = below(array->ndim);
        old->count[axis] = below(old->count[axis] + 1);
        fresh->start[axis] += old->count[axis];
        fresh->count[axis] -= old->count[axis];
    }
    for (struct slab *slab = slabs; slab < slabs + count; slab++) {
        for (unsigned i = 0; i < array->ndim; i++)
            if (below(2))
                slab->before[i] = below(3), slab->after[i] = below(3);
        slab->memory = below(2) ? IN_DEVICE : (enum test_memory)below(MEMORY_KINDS);
        job_add(job, (int)below((uint64_t)job->size), slab_create(slab));
    }
}

static void save_and_restore(const sluice_array *array, unsigned seed)
{
    static const unsigned flags[] = {0, SLUICE_CHECKPOINT_SNAPSHOT,
                                     SLUICE_CHECKPOINT_IN_PLACE | SLUICE_CACHED};
    struct slab slabs[MAX_PARTS];
    for (int restoring = 0; restoring < 2; restoring++) {
        struct job job = {.size = 1 + (int)below(4),
                          .flags = flags[seed % 3],
                          .step = seed,
                          .keep = 1,
                          .lacks_exchange = seed % 2};
        const size_t count = 1 + below(MAX_PARTS);
        cut(array, slabs, count, &job);
        for (size_t i = 0; !restoring && i < count; i++)
            slab_fill(&slabs[i], seed);
        ASSERT_JOB_DONE(restoring ? job_restore(&job) : job_save(&job));
        for (size_t i = 0; i < count; i++) {
            slab_check(&slabs[i], seed);
            slab_destroy(&slabs[i]);
        }
        sluice_checkpoint_release(job.info);
    }
}

Test(splits, any_split_restores_from_any_other_and_ghost_cells_stay_as_they_are, .timeout = 300)
{
    static const sluice_dtype dtypes[] = {SLUICE_UINT8, SLUICE_BFLOAT16, SLUICE_FLOAT32,
                                          SLUICE_FLOAT64, SLUICE_COMPLEX128};
    for (unsigned seed = 0; seed < 42; seed++) {
        uint64_t shape[SLAB_DIMS];
        const sluice_array array = {"u", dtypes[below(5)], seed % (SLAB_DIMS + 1), shape,
                                    .fortran_order = below(3) == 0};
        for (unsigned i = 0; i < array.ndim; i++)
            shape[i] = 1 + below(array.ndim > 3 ? 4 : 20);
        note_case("seed %u", seed);
        save_and_restore(&array, seed);
    }
}

Test(splits, so_do_arrays_whose_rows_straddle_chunks_and_windows, .timeout = 300)
{
    static const uint64_t shapes[][3] = {{1400001}, {3, 150001}, {67, 71, 73}};
    for (unsigned i = 0; i < 3; i++)
        save_and_restore(&(sluice_array){"u", SLUICE_COMPLEX128, i + 1, .shape = shapes[i]}, i);
}

Test(splits, an_array_that_every_rank_holds_is_stored_once_and_restored_to_all)
{
    const sluice_array table = {"table", SLUICE_INT32, 1, .shape = (uint64_t[]){1000}};
    const sluice_array none = {"none", SLUICE_INT32, 2, .shape = (uint64_t[]){5, 0}};
    struct slab slabs[3];
    struct job job = {.stripe_size = 4096};
    for (int rank = 0; rank < 3; rank++) {
        job_add(&job, rank, slab_create_whole(&slabs[rank], &table, IN_DEVICE, 1));
        job_add(&job, rank, (sluice_part){.array = &none});
    }
    ASSERT_JOB_DONE(job_save(&job));
    struct stat about;
    ASSERT_EQ(stat(path_of(0), &about), 0);
    /* A page for the header, one for the table, and one for each rank's commit record. */
    cr_assert(about.st_size < 5 * 4096);

    for (int rank = 0; rank < 3; rank++)
        slab_fill(&slabs[rank], 2);
    ASSERT_JOB_DONE(job_restore(&job));
    ASSERT_EQ(sluice_checkpoint_array(job.info, "none")->shape[0], 5);
    for (int rank = 0; rank < 3; rank++) {
        slab_check(&slabs[rank], 1);
        slab_destroy(&slabs[rank]);
    }
    sluice_checkpoint_release(job.info);
}

Test(splits, a_slice_reads_only_the_chunks_that_it_touches)
{
    const sluice_array array = {"u", SLUICE_COMPLEX128, 2, .shape = (uint64_t[]){5, 65536}};
    struct slab whole, row = {&array, .start = {3, 10}, .count = {1, 100}};
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_DONE(save_alone(checkpoint, 1, slab_create_whole(&whole, &array, IN_HOST, 1)));
    const sluice_part part = slab_create(&row);
    ASSERT_OK(hipFileStatsReset());
    ASSERT_DONE(sluice_checkpoint_restore(checkpoint, 1, &part, 1, NULL, NULL));
    hipFileStatsLevel1_t stats;
    ASSERT_OK(hipFileGetStatsL1(&stats));
    ASSERT_EQ(stats.read_bytes, 1 << 20);
    slab_check(&row, 1);
    slab_destroy(&row);
    slab_destroy(&whole);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

/* Each rank takes one box of a grid, with ghost cells. */
static struct job split_as(const sluice_array *array, const uint64_t grid[3], struct slab *slabs)
{
    struct job job = {0};
    for (uint64_t rank = 0; rank < grid[0] * grid[1] * grid[2]; rank++) {
        struct slab *slab = &slabs[rank];
        *slab =
            (struct slab){array, .before = {1, 1, 1}, .memory = rank == 4 ? IN_DEVICE : IN_HOST};
        for (uint64_t i = 0, rest = rank; i < 3; rest /= grid[i++]) {
            slab->start[i] = array->shape[i] * (rest % grid[i]) / grid[i];
            slab->count[i] = array->shape[i] * (rest % grid[i] + 1) / grid[i] - slab->start[i];
        }
        job_add(&job, (int)rank, slab_create(slab));
    }
    return job;
}

static void save_as(const sluice_array *array, const uint64_t grid[3])
{
    struct slab slabs[MAX_RANKS];
    struct job job = split_as(array, grid, slabs);
    for (int rank = 0; rank < job.size; rank++)
        slab_fill(&slabs[rank], 1);
    ASSERT_JOB_DONE(job_save(&job));
    for (int rank = 0; rank < job.size; rank++)
        slab_destroy(&slabs[rank]);
}

/* Restores, checks and frees the slabs, and gives the bytes that all ranks read. */
static uint64_t bytes_to_restore(struct job *job, struct slab *slabs)
{
    ASSERT_OK(hipFileStatsReset());
    ASSERT_JOB_DONE(job_restore(job));
    hipFileStatsLevel1_t stats;
    ASSERT_OK(hipFileGetStatsL1(&stats));
    for (int rank = 0; rank < job->size; rank++) {
        slab_check(&slabs[rank], 1);
        slab_destroy(&slabs[rank]);
    }
    sluice_checkpoint_release(job->info);
    return stats.read_bytes;
}

Test(splits, any_change_of_a_3d_split_reads_less_than_twice_the_checkpoint, .timeout = 300)
{
    static const uint64_t grids[][3] = {{8, 1, 1}, {1, 1, 8}, {1, 2, 4},
                                        {2, 2, 2}, {1, 3, 1}, {1, 1, 1}};
    const sluice_array array = {"u", SLUICE_COMPLEX128, 3, .shape = (uint64_t[]){45, 40, 48}};
    const uint64_t size = 45 * 40 * 48 * 16;
    for (size_t from = 0; from < 6; from++) {
        save_as(&array, grids[from]);
        for (size_t to = 0; to < 6; to++) {
            note_case("from grid %zu to %zu", from, to);
            struct slab slabs[MAX_RANKS];
            struct job job = split_as(&array, grids[to], slabs);
            job.lacks_exchange = (from + to) % 2;
            const uint64_t bytes = bytes_to_restore(&job, slabs);
            cr_assert(bytes >= size && bytes < 2 * size, "%zu to %zu: %.2f times", from, to,
                      (double)bytes / (double)size);
        }
    }
}

Test(splits, bytes_that_pass_between_ranks_are_all_checked_however_unevenly_they_go, .timeout = 300)
{
    const sluice_array array = {"u", SLUICE_COMPLEX128, 3, .shape = (uint64_t[]){71, 128, 128}};
    save_as(&array, (uint64_t[]){2, 1, 1});
    for (int turn = 0; turn < 3; turn++) {
        struct slab slabs[3] = {
            {&array, .count = {71, 128, 126}, .memory = turn ? IN_HOST : IN_DEVICE},
            {&array, {0, 0, 126}, {71, 128, 1}, .memory = IN_HOST},
            {&array, {0, 0, 127}, {71, 128, 1}, .memory = IN_HOST}};
        struct job job = {.lacks_exchange = turn == 1};
        for (int rank = 0; rank < 3; rank++)
            job_add(&job, rank, slab_create(&slabs[rank]));
        if (turn < 2) {
            cr_assert(bytes_to_restore(&job, slabs) < 71 * 128 * 128 * 16 * 1.1);
            continue;
        }
        flip_byte(0, -100000);
        ASSERT_JOB_FAILS(job_restore(&job), EBADMSG, "array 'u': damaged");
        for (int rank = 0; rank < 3; rank++)
            slab_destroy(&slabs[rank]);
    }
}

Test(splits, bytes_that_several_ranks_want_reach_each_and_are_read_once, .timeout = 300)
{
    const sluice_array array = {"u", SLUICE_COMPLEX128, 3, .shape = (uint64_t[]){84, 64, 128}};
    save_as(&array, (uint64_t[]){2, 1, 1});
    struct slab slabs[5] = {
        {&array, .count = {84, 64, 128}, .before = {1, 1, 1}, .memory = IN_HOST},
        {&array, .count = {84, 64, 127}, .memory = IN_DEVICE}};
    struct job job = {0};
    for (int rank = 0; rank < 5; rank++) {
        if (rank > 1)
            slabs[rank] =
                (struct slab){&array, {0, 0, (uint64_t)rank}, {84, 64, 1}, .memory = IN_HOST};
        job_add(&job, rank, slab_create(&slabs[rank]));
    }
    cr_assert(bytes_to_restore(&job, slabs) < 84 * 64 * 128 * 16 * 1.1);
}

Test(splits, each_ranks_data_starts_on_a_stripe_of_its_own)
{
    const sluice_array array = {"u", SLUICE_INT64, 1, .shape = (uint64_t[]){3}};
    int64_t cells[] = {101, 102, 103}, found;
    for (uint64_t asked = 0; asked <= 3 << 16; asked += 3 << 16) {
        struct job job = {.stripe_size = asked};
        const uint64_t starts[] = {0, 1, 2}, one = 1;
        for (int rank = 0; rank < 3; rank++)
            job_add(&job, rank, (sluice_part){&array, &cells[rank], &starts[rank], .count = &one});
        ASSERT_JOB_DONE(job_save(&job));
        struct stat about;
        const int fd = open(path_of(0), O_RDONLY);
        ASSERT_EQ(fstat(fd, &about), 0);
        const off_t stripe = asked ? (off_t)asked : about.st_blksize;
        /* A rank has two pages: its cell, and its commit record. */
        for (off_t rank = 0, at = stripe; rank<3; rank++, at += stripe> 4096 ? stripe : 8192) {
            ASSERT_EQ(pread(fd, &found, sizeof found, at), sizeof found);
            ASSERT_EQ(found, cells[rank]);
        }
        close(fd);
    }
}

/* Each stored file was saved by four ranks, with a quarter of "plate" each. It must always restore.
 */
static void check_stored(unsigned version)
{
    char stored[512];
    snprintf(stored, sizeof stored, "%s/version-%u/step-000000000007.ckpt", getenv("STORED"),
             version);
    ASSERT_EQ(symlink(stored, path_of(7)), 0);
    struct job job = {.size = 1, .step = SLUICE_NEWEST};
    ASSERT_JOB_DONE(job_restore(&job));
    const sluice_checkpoint_info *info = job.info;
    cr_assert(info->step == 7 && info->version == version && info->array_count == 2);
    cr_assert_str_eq(info->path, path_of(7));
    ASSERT_EQ(info->value_count, 3);
    cr_assert(sluice_checkpoint_value(info, "time")->real == 0.1 + 0.2);
    ASSERT_EQ(sluice_checkpoint_value(info, "seed")->integer, INT64_MIN);
    cr_assert_str_eq(sluice_checkpoint_value(info, "mesh")->text, "größe \"8\"\n");
    cr_assert_null(sluice_checkpoint_value(info, "plate"));
    cr_assert(strstr(sluice_last_error(), "7.ckpt: it has no value 'plate'"));

    const sluice_array *plate = sluice_checkpoint_array(info, "plate");
    const sluice_array *cube = sluice_checkpoint_array(info, "cube");
    cr_assert(plate->dtype == SLUICE_FLOAT64 && plate->ndim == 2 && plate->size == 5 * 7 * 8);
    cr_assert(cube->dtype == SLUICE_INT16 && cube->ndim == 3 && cube->fortran_order);
    struct slab slabs[2];
    struct job again = {.step = 7};
    job_add(&again, 0, slab_create_whole(&slabs[0], plate, IN_DEVICE, 0));
    job_add(&again, 1, slab_create_whole(&slabs[1], cube, IN_HOST, 0));
    ASSERT_JOB_DONE(job_restore(&again));
    for (int i = 0; i < 2; i++) {
        slab_check(&slabs[i], 7);
        slab_destroy(&slabs[i]);
    }
    sluice_checkpoint_release(again.info);

    struct slab columns[7];
    again = (struct job){.step = 7};
    for (unsigned i = 0; i < 7; i++) {
        columns[i] = (struct slab){plate, {0, i}, {5, 1}, .memory = IN_HOST};
        job_add(&again, (int)i, slab_create(&columns[i]));
    }
    ASSERT_JOB_DONE(job_restore(&again));
    for (int i = 0; i < 7; i++) {
        slab_check(&columns[i], 7);
        slab_destroy(&columns[i]);
    }
    sluice_checkpoint_release(info);
    sluice_checkpoint_release(again.info);
}

Test(splits, the_stored_file_of_version_2_restores_with_its_names_and_values)
{
    check_stored(2);
}

Test(splits, so_does_that_of_version_3)
{
    check_stored(3);
}

Test(splits, the_bytes_of_version_1_restore_as_any_array_of_their_size)
{
    char stored[512];
    snprintf(stored, sizeof stored, "%s/../samples/checkpoint-version-1/step-000000000003.ckpt",
             getenv("STORED"));
    ASSERT_EQ(symlink(stored, path_of(3)), 0);
    struct job job = {.size = 1, .step = 3};
    ASSERT_JOB_DONE(job_restore(&job));
    ASSERT_EQ(job.info->version, 1);
    const uint64_t size = job.info->arrays[0].size;
    unsigned char expected[256], found[256];
    const int fd = open(stored, O_RDONLY);
    ASSERT_EQ(pread(fd, expected, size, 32 + 3 * 64), size);
    close(fd);

    uint64_t shape[] = {size, 1};
    const sluice_array column = {"block-0", SLUICE_INT8, 2, .shape = shape};
    job_add(&job, 0, (sluice_part){&column, found, .start = (uint64_t[]){1, 0}});
    ASSERT_JOB_DONE(job_restore(&job));
    assert_same_bytes(found, expected + 1, size - 1, 1, "block-0");
    shape[1] = 2;
    ASSERT_JOB_FAILS(job_restore(&job), EINVAL, "array 'block-0' is uint8[");
}

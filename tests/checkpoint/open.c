/* Checkpoints through sluice_open, as any other format. */

#include "tests/checkpoint/slab.h"

#include <math.h>
#include <stdio.h>

TestSuite(open, .init = directory_create, .fini = directory_remove);

static const sluice_array plate = {"plate", SLUICE_FLOAT64, 2, (uint64_t[]){600, 500},
                                   .fortran_order = true};

/* Four ranks have a tile each. */
static void save_plate(uint64_t step, const sluice_value *values, size_t count)
{
    struct slab tiles[4];
    struct job job = {.step = step, .values = values, .value_count = count};
    for (unsigned rank = 0; rank < 4; rank++) {
        tiles[rank] = (struct slab){&plate,
                                    {rank / 2 * 100, rank % 2 * 400},
                                    {rank / 2 ? 500 : 100, rank % 2 ? 100 : 400},
                                    .memory = IN_HOST};
        job_add(&job, (int)rank, slab_create(&tiles[rank]));
        slab_fill(&tiles[rank], (unsigned)step);
    }
    ASSERT_JOB_DONE(job_save(&job));
    for (int rank = 0; rank < 4; rank++)
        slab_destroy(&tiles[rank]);
}

static int load_slab(struct slab slab, unsigned seed)
{
    sluice_part part = slab_create(&slab);
    part.memory_shape = part.memory_start = NULL;
    const int result = sluice_load(&part, 1, SLUICE_NO_STREAM, NULL);
    if (!result)
        slab_check(&slab, seed);
    slab_destroy(&slab);
    return result;
}

static const char *metadata_of(const sluice_set *set)
{
    static char text[256];
    char *at = text;
    for (size_t i = 0; sluice_metadata(set, i); i++)
        at += sprintf(at, "%s=%s ", sluice_metadata(set, i)->key, sluice_metadata(set, i)->value);
    return text;
}

Test(open, a_directory_gives_the_global_arrays_and_values_of_its_newest_checkpoint)
{
    const sluice_value values[] = {{"time", SLUICE_REAL, .real = 0.1},
                                   {"sum", SLUICE_REAL, .real = 0.1 + 0.2},
                                   {"limit", SLUICE_REAL, .real = -INFINITY},
                                   {"seed", SLUICE_INTEGER, .integer = -5},
                                   {"mesh", SLUICE_TEXT, .text = "fine"}};
    save_plate(1, NULL, 0);
    save_plate(2, values, 5);
    sluice_set *set;
    ASSERT_DONE(sluice_open(directory, &set));
    cr_assert_str_eq(metadata_of(set),
                     "time=0.1 sum=0.30000000000000004 limit=-inf seed=-5 mesh=fine step=2 ");
    const sluice_array *array = sluice_find(set, "plate");
    cr_assert(sluice_count(set) == 1 && array->fortran_order && array->size == 600 * 500 * 8);
    cr_assert_str_eq(array->path, path_of(2));
    ASSERT_DONE(load_slab((struct slab){array, .count = {600, 500}, .memory = IN_HOST}, 2));
    ASSERT_DONE(load_slab((struct slab){array, {97, 390}, {7, 20}, .memory = IN_DEVICE}, 2));
    sluice_close(set);

    ASSERT_DONE(sluice_open(path_of(1), &set));
    ASSERT_DONE(
        load_slab((struct slab){sluice_at(set, 0), {599, 0}, {1, 500}, .memory = IN_HOST}, 1));
    sluice_close(set);
}

Test(open, any_slice_that_touches_a_damaged_chunk_is_refused_and_the_others_load)
{
    save_plate(1, NULL, 0);
    flip_byte(1, -(4096 + 4096));
    sluice_set *set;
    ASSERT_DONE(sluice_open(path_of(1), &set));
    const sluice_array *array = sluice_at(set, 0);
    ASSERT_FAILS(load_slab((struct slab){array, {100, 400}, {1, 1}, .memory = IN_HOST}, 1), EBADMSG,
                 "1.ckpt: array 'plate': damaged");
    ASSERT_DONE(load_slab((struct slab){array, .count = {600, 400}, .memory = IN_HOST}, 1));
    sluice_close(set);
}

Test(open, a_slice_across_ranks_is_converted_to_another_dtype)
{
    const sluice_array array = {"u", SLUICE_FLOAT64, 2, .shape = (uint64_t[]){2, 4}};
    struct job job = {0};
    job_add(&job, 0, (sluice_part){&array, (double[]){0, 1, 4, 5}, .count = (uint64_t[]){2, 2}});
    job_add(&job, 1, (sluice_part){&array, (double[]){2, 3, 6, 7}, .start = (uint64_t[]){0, 2}});
    ASSERT_JOB_DONE(job_save(&job));
    sluice_set *set;
    float found[6];
    ASSERT_DONE(sluice_open(directory, &set));
    const sluice_part part = {sluice_at(set, 0), found, (uint64_t[]){0, 1},
                              .dtype = SLUICE_FLOAT32};
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, NULL));
    cr_assert_arr_eq(found, ((float[]){1, 2, 3, 5, 6, 7}), sizeof found);
    sluice_close(set);
}

Test(open, the_stored_file_of_each_version_loads)
{
    char path[512];
    sluice_set *set;
    for (int version = 2; version <= 3; version++) {
        snprintf(path, sizeof path, "%s/version-%d", getenv("STORED"), version);
        ASSERT_DONE(sluice_open(path, &set));
        ASSERT_DONE(load_slab(
            (struct slab){sluice_find(set, "plate"), {1, 1}, {4, 6}, .memory = IN_HOST}, 7));
        sluice_close(set);
    }
    snprintf(path, sizeof path, "%s/../samples/checkpoint-version-1", getenv("STORED"));
    ASSERT_DONE(sluice_open(path, &set));
    unsigned char bytes[256];
    const sluice_part part = {sluice_find(set, "block-2"), bytes, .capacity = sizeof bytes};
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, NULL));
    cr_assert_str_eq(metadata_of(set), "step=3 ");
    sluice_close(set);
}

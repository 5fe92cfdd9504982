/* Mistakes, and failures on one rank: every rank hears of them, and nothing is lost. */

#include "tests/checkpoint/slab.h"

#include <sys/resource.h>

TestSuite(failures, .init = directory_create, .fini = directory_remove);

#define LIST(...) ((const uint64_t[]){__VA_ARGS__})

static const sluice_array square = {"u", SLUICE_INT32, 2, .shape = LIST(4, 4)};
static int32_t cells[2][16];

/* Rank 0 has the first two rows, rank 1 nothing, and rank 2 the given part. */
static struct job job_with(sluice_part part)
{
    static const uint64_t half[] = {2, 4};
    struct job job = {.step = 1};
    job_add(&job, 0, (sluice_part){&square, cells[0], .count = half});
    job_add(&job, 2, part);
    return job;
}

static struct job good_job(void)
{
    static const uint64_t middle[] = {2, 0};
    return job_with((sluice_part){&square, cells[1], .start = middle});
}

Test(failures, a_bad_part_on_one_rank_is_explained_on_all_and_nothing_is_written)
{
    char long_name[300] = {0};
    memset(long_name, 'n', 256);
    int32_t *const data = cells[1];
    const struct {
        sluice_part part;
        const char *words;
    } cases[] = {
        {{&square, data, .start = LIST(3, 0)},
         "the parts of array 'u' have only 12 of its 16 elements"},
        {{&square, data, .start = LIST(1, 0)}, "parts of array 'u' overlap"},
        {{&square, data, LIST(1, 0), .count = LIST(2, 4)}, "parts of array 'u' overlap"},
        {{&square, data, LIST(2, 0), .count = LIST(3, 4)},
         "takes 3 from 2 on axis 0, which has 4 (on rank 2)"},
        {{&square, data, LIST(2, UINT64_MAX), .count = LIST(2, 2)}, "on axis 1, which has 4"},
        {{&square, data, LIST(2, 0), .memory_start = LIST(0, 1)}, "on axis 1 of its memory"},
        {{&square, data, LIST(2, 0), .memory_shape = LIST(1ull << 40, 1ull << 40)}, "2^63 bytes"},
        {{&square, data, LIST(2, 0), .capacity = 31}, "needs 32 bytes, and has 31"},
        {{&square, NULL, .start = LIST(2, 0)}, "has no memory"},
        {{NULL, .data = data}, "a part has no array"},
        {{&(sluice_array){"u", SLUICE_INT32, 2, .shape = LIST(4, 3)}, .data = data},
         "array 'u' is int32[4, 4] on rank 0, but int32[4, 3] on rank 2"},
        {{&(sluice_array){"", .dtype = SLUICE_INT32}, .data = data}, "has no name"},
        {{&(sluice_array){long_name, .dtype = SLUICE_INT32}, .data = data},
         "longer than 255 bytes"},
        {{&(sluice_array){"v", .dtype = SLUICE_FLOAT4_E2M1}, .data = data},
         "a dtype of whole bytes"},
        {{&(sluice_array){"v", SLUICE_INT8, .ndim = 65}, .data = data}, "more than 64 dimensions"},
        {{&(sluice_array){"v", SLUICE_INT8, .ndim = 1}, .data = data}, "has no shape"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct job job = job_with(cases[i].part);
        ASSERT_JOB_FAILS(job_save(&job), EINVAL, cases[i].words);
        cr_assert_str_eq(directory_listing(), "");
    }
}

Test(failures, bad_values_steps_and_flags_are_explained_on_all_ranks)
{
    struct job job = good_job();
    sluice_value values[] = {{"t", .kind = SLUICE_REAL}, {"t", .kind = SLUICE_TEXT}};
    job.values = values;
    job.value_count = 2;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "value 't' has no text");
    values[1].kind = 0;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "value 't' has no known kind");
    values[1].kind = SLUICE_INTEGER;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "two values have the name 't'");

    job = good_job();
    job.ranks[1].later = 1;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "rank 0 saves step 1, but rank 1 step 2");
    ASSERT_JOB_FAILS(job_restore(&job), EINVAL, "the ranks ask for different steps");
    job.ranks[1].later = SLUICE_MAX_STEP;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "is past the last");

    job = good_job();
    job.ranks[2].flags = SLUICE_CHECKPOINT_FALL_BACK;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "the ranks differ in");
    job.ranks[2].flags = SLUICE_SHUFFLE;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "do not take the flags 0x10 (on rank 2)");
    job.ranks[2].flags = SLUICE_CHECKPOINT_SNAPSHOT | SLUICE_CHECKPOINT_IN_PLACE;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "exclude each other");
    job = good_job();
    job.stripe_size = 1000000;
    ASSERT_JOB_FAILS(job_save(&job), EINVAL, "must be a multiple of 4096");
}

Test(failures, copies_of_one_slice_that_differ_are_refused_by_the_name_of_the_array)
{
    const sluice_array rng = {"rng", SLUICE_UINT64, 1, .shape = LIST(300000)};
    struct slab slabs[3];
    for (int one_rank = 0; one_rank < 2; one_rank++) {
        struct job job = good_job();
        job.flags = one_rank ? SLUICE_CHECKPOINT_SNAPSHOT : 0;
        for (int i = 0; i < 3; i++)
            job_add(&job, one_rank ? 1 : i,
                    slab_create_whole(&slabs[i], &rng, i ? IN_DEVICE : IN_HOST, 1));
        ASSERT_HIP(hipMemset(slabs[2].buffer.base + slabs[2].buffer.size - 1, 0x5a, 1));
        ASSERT_HIP(hipDeviceSynchronize());
        ASSERT_JOB_FAILS(
            job_save(&job), EINVAL,
            one_rank ? "array 'rng': rank 1 has two parts for the same slice, and they differ"
                     : "array 'rng': ranks 0 and 2 have the same slice, and their copies differ");
        cr_assert_str_eq(directory_listing(), "");
        for (int i = 0; i < 3; i++)
            slab_destroy(&slabs[i]);
    }
}

Test(failures, a_restore_into_the_wrong_array_says_how_and_does_not_fall_back)
{
    struct job job = good_job();
    for (job.step = 0; job.step < 2; job.step++)
        ASSERT_JOB_DONE(job_save(&job));
    sluice_array wrong = square;
    job = job_with((sluice_part){&wrong, .data = cells[1]});
    job.flags = SLUICE_CHECKPOINT_FALL_BACK;
    wrong.dtype = SLUICE_FLOAT32;
    ASSERT_JOB_FAILS(job_restore(&job), EINVAL,
                     "1.ckpt: array 'u' is int32[4, 4] in the file, but float32[4, 4] in the part");
    wrong = square;
    wrong.fortran_order = true;
    ASSERT_JOB_FAILS(job_restore(&job), EINVAL, "but int32[4, 4] in Fortran order");
    wrong.name = "w";
    ASSERT_JOB_FAILS(job_restore(&job), EINVAL, "1.ckpt: it has no array 'w' (on rank 2)");
    job.step = 5;
    ASSERT_JOB_FAILS(job_restore(&job), ENOENT, "it has no checkpoint of step 5");
}

Test(failures, a_limit_on_file_size_fails_the_save_and_raises_no_signal)
{
    struct job job = good_job();
    ASSERT_JOB_DONE(job_save(&job));
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, old.rlim_max});
    const int result = job_save(&job);
    setrlimit(RLIMIT_FSIZE, &old);
    ASSERT_JOB_FAILS(result, EFBIG, "would pass the limit on file size");
    cr_assert_str_eq(directory_listing(), "1 ");
}

Test(failures, device_memory_that_is_too_small_for_the_part_is_refused)
{
    const sluice_array large = {"u", SLUICE_INT64, 1, .shape = LIST(1 << 20)};
    struct slab slab;
    sluice_part part = slab_create_whole(&slab, &square, IN_DEVICE, 1);
    part.array = &large;
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_FAILS(save_alone(checkpoint, 1, part), EINVAL,
                 "array 'u': cannot write: 8388608 bytes run past the buffer");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    cr_assert_str_eq(directory_listing(), "");
    slab_destroy(&slab);
}

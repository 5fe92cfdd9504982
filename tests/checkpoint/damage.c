/* Files that have changed since they were saved. */

#include "tests/checkpoint/slab.h"

TestSuite(damage, .init = directory_create, .fini = directory_remove);

static const sluice_array row = {"row", SLUICE_INT32, 1, .shape = (const uint64_t[]){6}};

static void save_steps(sluice_checkpoint *checkpoint, uint64_t first, uint64_t last)
{
    for (uint64_t step = first; step <= last; step++) {
        int32_t cells[6] = {[5] = (int32_t)step};
        ASSERT_DONE(save_alone(checkpoint, step, (sluice_part){&row, .data = cells}));
    }
}

/* The header, the cells and their checksum are in use. Nothing is read from the rest. */
static bool is_in_use(off_t at, off_t header_size)
{
    const bool is_seal = at >= 64 && at < 80;
    return (at < header_size && !is_seal) || (at >= 4096 && at < 4096 + 24) || at >= 8192 + 24;
}

Test(damage, any_changed_byte_that_is_in_use_and_any_other_length_is_refused_by_the_files_name)
{
    const sluice_checkpoint_options options = {sizeof options, NULL, 0, SLUICE_CACHED, 4096};
    sluice_checkpoint *checkpoint;
    ASSERT_DONE(sluice_checkpoint_open(directory, &options, &checkpoint));
    save_steps(checkpoint, 1, 2);
    int32_t cells[6];
    const sluice_part part = {&row, .data = cells};
    const off_t header_size = 200, size = 8192 + 28;
    for (off_t at = 0; at < size; at += at % 4096 < 256 ? 1 : 256) {
        note_case("byte %jd", (intmax_t)at);
        flip_byte(2, at);
        cells[5] = 0;
        const int result =
            sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, &part, 1, NULL, NULL);
        if (is_in_use(at, header_size))
            ASSERT_FAILS(result, at / 4 == 2 ? ENOTSUP : EBADMSG, path_of(2));
        else
            ASSERT_EQ(result ? result : cells[5], 2);
        flip_byte(2, at);
    }
    ASSERT_EQ(truncate(path_of(2), size + 3), 0);
    ASSERT_FAILS(sluice_checkpoint_restore(checkpoint, 2, &part, 1, NULL, NULL), EBADMSG,
                 "2.ckpt: damaged: 3 bytes follow the last array");
    for (off_t left = size - 1; left >= 0; left -= left % 4096 < 256 ? 1 : 256) {
        ASSERT_EQ(truncate(path_of(2), left), 0);
        ASSERT_FAILS(sluice_checkpoint_restore(checkpoint, 2, &part, 1, NULL, NULL), EBADMSG,
                     "2.ckpt: truncated");
    }
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(damage, what_one_rank_finds_under_another_split_sends_all_back_to_the_newest_whole_one)
{
    const sluice_array plate = {"plate", SLUICE_COMPLEX128, 2, .shape = (uint64_t[]){3, 65536}};
    struct slab whole, rows[3];
    struct job writer = {0}, job = {.step = SLUICE_NEWEST};
    job_add(&writer, 0, slab_create_whole(&whole, &plate, IN_HOST, 0));
    for (writer.step = 0; writer.step < 3; writer.step++) {
        slab_fill(&whole, (unsigned)writer.step);
        ASSERT_JOB_DONE(job_save(&writer));
    }
    for (unsigned rank = 0; rank < 3; rank++) {
        rows[rank] = (struct slab){&plate, {rank}, {1, 65536}, .after = {0, 1}};
        job_add(&job, (int)rank, slab_create(&rows[rank]));
    }
    flip_byte(2, -(3 << 19));
    flip_byte(1, 90);
    ASSERT_JOB_FAILS(job_restore(&job), EBADMSG,
                     "2.ckpt: array 'plate': damaged: it does not match its checksum (on rank 1)");

    job.flags = SLUICE_CHECKPOINT_FALL_BACK;
    ASSERT_JOB_DONE(job_restore(&job));
    cr_assert(job.info->step == 0 && job.info->skipped_count == 2);
    cr_assert_str_eq(job.info->path, path_of(0));
    cr_assert(strstr(job.info->skipped[0], "2.ckpt: array 'plate': damaged"));
    cr_assert(strstr(job.info->skipped[1], "1.ckpt: damaged: the header"));
    for (int rank = 0; rank < 3; rank++)
        slab_check(&rows[rank], 0);

    flip_byte(0, -1);
    ASSERT_JOB_FAILS(job_restore(&job), EBADMSG, "nor is there a whole checkpoint before it");
    cr_assert_str_eq(directory_listing(), "0 1 2 ");
    for (int rank = 0; rank < 3; rank++)
        slab_destroy(&rows[rank]);
    slab_destroy(&whole);
}

Test(damage, after_a_fall_back_the_damaged_file_does_not_push_out_whole_ones)
{
    sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_FALL_BACK, 2);
    save_steps(checkpoint, 1, 1);
    save_steps(checkpoint, 4, 4);
    flip_byte(4, -1);
    int32_t cells[6];
    ASSERT_DONE(sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST,
                                          &(sluice_part){&row, .data = cells}, 1, NULL, NULL));
    ASSERT_EQ(cells[5], 1);
    save_steps(checkpoint, 2, 2);
    cr_assert_str_eq(directory_listing(), "(4) 1 2 ");
    save_steps(checkpoint, 5, 5);
    cr_assert_str_eq(directory_listing(), "(4) 2 5 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

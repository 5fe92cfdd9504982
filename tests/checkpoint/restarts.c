/* Which checkpoint a restart takes, and which are kept, when a run goes back or finds damage. */

#include "tests/checkpoint/job.h"

#include <stdio.h>

TestSuite(restarts, .init = directory_create, .fini = directory_remove);

static const sluice_array arrays[] = {{"a", .dtype = SLUICE_INT32}, {"b", .dtype = SLUICE_INT32}};
static int32_t cells[2];
static const sluice_part parts[] = {{&arrays[0], .data = &cells[0]},
                                    {&arrays[1], .data = &cells[1]}};

static void save_as(sluice_checkpoint *checkpoint, uint64_t step, int32_t value)
{
    cells[0] = cells[1] = value;
    ASSERT_DONE(sluice_checkpoint_begin(checkpoint, step, parts, 2, NULL, 0, SLUICE_NO_STREAM));
    ASSERT_DONE(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
}

static void save_hundreds(uint64_t last)
{
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    for (uint64_t step = 100; step <= last; step += 100)
        save_as(checkpoint, step, (int32_t)step);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

static int restore(sluice_checkpoint *checkpoint, uint64_t step, size_t first, size_t count)
{
    return sluice_checkpoint_restore(checkpoint, step, parts + first, count, SLUICE_NO_STREAM,
                                     NULL);
}

static int32_t restart(uint64_t step)
{
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_DONE(restore(checkpoint, step, 0, 2));
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    return cells[0];
}

static void damage_b(uint64_t step)
{
    flip_found(step, (int32_t[]){(int32_t)step, (int32_t)step}, 8, 4);
}

Test(restarts, a_run_that_went_back_restarts_from_its_own_save_and_keeps_what_it_abandoned)
{
    save_hundreds(300);
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_DONE(restore(checkpoint, 100, 0, 2));
    save_as(checkpoint, 150, 150);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    ASSERT_EQ(restart(SLUICE_NEWEST), 150);
    ASSERT_EQ(restart(200), 200);

    checkpoint = open_alone(0, 2);
    for (uint64_t step = 200; step <= 400; step += 200)
        save_as(checkpoint, step, -(int32_t)step);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    cr_assert_str_eq(directory_listing(), "(200) (300) 200 400 ");
    ASSERT_EQ(restart(200), -200);
    ASSERT_EQ(restart(300), 300);
}

Test(restarts, so_does_one_that_goes_back_without_ending_or_without_restoring)
{
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    for (int32_t step = 1; step <= 4; step++)
        save_as(checkpoint, (uint64_t)step, step);
    ASSERT_DONE(restore(checkpoint, 1, 0, 2));
    save_as(checkpoint, 3, 30);
    cr_assert_str_eq(directory_listing(), "(2) (3) (4) 1 3 ");
    save_as(checkpoint, 1, 10);
    cr_assert_str_eq(directory_listing(), "(2) (3) (4) (1) (3) 1 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    ASSERT_EQ(restart(SLUICE_NEWEST), 10);
    ASSERT_EQ(restart(3), 30);
}

Test(restarts, a_look_at_an_old_step_abandons_nothing)
{
    save_hundreds(300);
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_DONE(restore(checkpoint, SLUICE_NEWEST, 0, 2));
    for (int32_t step = 400; step <= 500; step += 100) {
        ASSERT_DONE(restore(checkpoint, 100, 1, 1));
        save_as(checkpoint, (uint64_t)step, step);
    }
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    cr_assert_str_eq(directory_listing(), "100 200 300 400 500 ");
}

Test(restarts, a_step_that_an_earlier_job_found_damaged_does_not_push_out_a_whole_one)
{
    save_hundreds(200);
    damage_b(200);
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_FAILS(restore(checkpoint, SLUICE_NEWEST, 0, 2), EBADMSG, "array 'b'");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    checkpoint = open_alone(0, 2);
    ASSERT_DONE(restore(checkpoint, 100, 0, 2));
    save_as(checkpoint, 300, 300);
    cr_assert_str_eq(directory_listing(), "(200) 100 300 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, nor_does_one_that_is_damaged_behind_the_run_or_cut_short)
{
    save_hundreds(300);
    damage_b(200);
    ASSERT_EQ(truncate(path_of(300), 5000), 0);
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_FAILS(restore(checkpoint, 200, 0, 2), EBADMSG, "array 'b'");
    save_as(checkpoint, 400, 400);
    cr_assert_str_eq(directory_listing(), "(200) 100 300 400 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, nor_does_one_behind_the_run_that_a_job_which_saved_nothing_found_damaged)
{
    save_hundreds(300);
    damage_b(200);
    sluice_checkpoint *checkpoint = open_alone(0, 3);
    ASSERT_FAILS(restore(checkpoint, 200, 0, 2), EBADMSG, "array 'b'");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    checkpoint = open_alone(0, 3);
    ASSERT_DONE(restore(checkpoint, SLUICE_NEWEST, 0, 2));
    save_as(checkpoint, 400, 400);
    cr_assert_str_eq(directory_listing(), "(200) 100 300 400 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, a_damaged_step_that_is_put_back_from_a_copy_counts_again)
{
    save_hundreds(100);
    char copy[512];
    snprintf(copy, sizeof copy, "%s/copy", directory);
    ASSERT_EQ(rename(path_of(100), copy), 0);
    save_hundreds(100);
    damage_b(100);
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_FAILS(restore(checkpoint, 100, 0, 2), EBADMSG, "array 'b'");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    ASSERT_EQ(rename(copy, path_of(100)), 0);
    checkpoint = open_alone(0, 0);
    save_as(checkpoint, 200, 200);
    cr_assert_str_eq(directory_listing(), "100 200 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, a_run_that_went_back_to_a_named_file_keeps_what_it_abandoned_too)
{
    save_hundreds(300);
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_DONE(
        sluice_checkpoint_restore_file(checkpoint, path_of(100), parts, 2, SLUICE_NO_STREAM, NULL));
    save_as(checkpoint, 300, -300);
    cr_assert_str_eq(directory_listing(), "(200) (300) 100 300 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, a_named_step_never_falls_back)
{
    save_hundreds(200);
    damage_b(200);
    sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_FALL_BACK, 0);
    ASSERT_DONE(restore(checkpoint, 200, 0, 1));
    ASSERT_FAILS(restore(checkpoint, 200, 1, 1), EBADMSG, "200.ckpt: array 'b': damaged");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, arrays_that_are_restored_one_by_one_never_come_from_two_steps)
{
    save_hundreds(200);
    damage_b(200);
    for (int named = 0; named < 2; named++) {
        sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_FALL_BACK, 0);
        ASSERT_DONE(restore(checkpoint, named ? 200 : SLUICE_NEWEST, 0, 1));
        ASSERT_FAILS(restore(checkpoint, SLUICE_NEWEST, 1, 1), ESTALE,
                     "earlier calls restored from step 200, so restore everything again");
        for (size_t i = 0; i < 2; i++)
            ASSERT_DONE(restore(checkpoint, SLUICE_NEWEST, i, 1));
        cr_assert(cells[0] == 100 && cells[1] == 100);
        ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    }
}

Test(restarts, nor_do_they_beside_a_job_that_saves_in_between)
{
    sluice_checkpoint *writer = open_alone(0, 2),
                      *reader = open_alone(SLUICE_CHECKPOINT_READ_ONLY, 0);
    save_as(writer, 1, 1);
    ASSERT_DONE(restore(reader, SLUICE_NEWEST, 0, 1));
    save_as(writer, 2, 2);
    ASSERT_DONE(restore(reader, SLUICE_NEWEST, 1, 1));
    ASSERT_EQ(cells[1], 1);
    cells[0] = 0;
    ASSERT_DONE(restore(reader, SLUICE_NEWEST, 0, 1));
    ASSERT_EQ(cells[0], 2);
    save_as(writer, 3, 3);
    save_as(writer, 4, 4);
    ASSERT_FAILS(restore(reader, SLUICE_NEWEST, 1, 1), ESTALE,
                 "2.ckpt: it was removed while in use");
    ASSERT_DONE(sluice_checkpoint_close(reader));
    ASSERT_DONE(sluice_checkpoint_close(writer));
}

Test(restarts, the_header_and_then_the_arrays_come_from_the_newest_whole_step_whatever_its_shapes)
{
    int32_t row[3] = {71, 72, 73};
    sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_FALL_BACK, 0);
    for (uint64_t length = 2; length <= 3; length++) {
        const sluice_array array = {"row", SLUICE_INT32, 1, .shape = &length};
        ASSERT_DONE(save_alone(checkpoint, length, (sluice_part){&array, .data = row}));
    }
    flip_found(3, row, sizeof row, 0);
    memset(row, 0, sizeof row);
    int result = -ESTALE, tries = 0;
    for (; result == -ESTALE; tries++) {
        const sluice_checkpoint_info *header, *info;
        ASSERT_DONE(sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, NULL, 0, SLUICE_NO_STREAM,
                                              &header));
        ASSERT_EQ(header->skipped_count, tries);
        result = sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST,
                                           &(sluice_part){header->arrays, .data = row}, 1,
                                           SLUICE_NO_STREAM, &info);
        sluice_checkpoint_release(header);
        sluice_checkpoint_release(info);
    }
    cr_assert(result == 0 && tries == 2 && row[1] == 72 && row[2] == 0, "%s", sluice_last_error());
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(restarts, a_link_to_nothing_is_passed_over_or_named)
{
    save_hundreds(100);
    ASSERT_EQ(symlink("purged", path_of(200)), 0);
    struct job job = {.step = SLUICE_NEWEST};
    job_add(&job, 1, parts[0]);
    ASSERT_JOB_FAILS(job_restore(&job), ENOENT, "200.ckpt: a symbolic link to nothing");
    job.flags = SLUICE_CHECKPOINT_FALL_BACK;
    ASSERT_JOB_DONE(job_restore(&job));
    cr_assert(job.info->step == 100 && strstr(job.info->skipped[0], "a symbolic link to nothing"));
    sluice_checkpoint_release(job.info);
}

/* Rank 0 saves through another handle, the `nth` time that the ranks meet. */
static struct {
    sluice_checkpoint *writer;
    int meetings, nth;
    uint64_t step, stride;
    int32_t value;
} beside;

static void save_beside(int rank)
{
    if (rank == 0 && ++beside.meetings == beside.nth) {
        beside.value++;
        (void)save_alone(beside.writer, beside.step += beside.stride,
                         (sluice_part){&arrays[0], .data = &beside.value});
    }
}

Test(restarts, ranks_beside_a_job_that_replaces_or_removes_the_file_all_restore_one_save)
{
    beside.writer = open_alone(0, 1);
    ASSERT_DONE(save_alone(beside.writer, 0, (sluice_part){&arrays[0], .data = &beside.value}));
    for (beside.stride = 0; beside.stride < 2; beside.stride++)
        for (beside.nth = beside.meetings = 1; beside.nth <= beside.meetings; beside.nth++) {
            note_case("at meeting %d", beside.nth);
            struct job job = {.step = SLUICE_NEWEST, .flags = SLUICE_CHECKPOINT_READ_ONLY};
            for (int rank = 0; rank < 2; rank++)
                job_add(&job, rank, (sluice_part){&arrays[0], .data = &cells[rank]});
            beside.meetings = 0;
            group_before_meeting = save_beside;
            ASSERT_JOB_DONE(job_restore(&job));
            ASSERT_EQ(cells[0], cells[1]);
            cr_assert(cells[0] >= beside.value - 1);
            sluice_checkpoint_release(job.info);
        }
    cr_assert(beside.value > 20);
    ASSERT_DONE(sluice_checkpoint_close(beside.writer));
}

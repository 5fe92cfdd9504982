/* The directory of checkpoints. */

#include "tests/checkpoint/job.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

TestSuite(store, .init = directory_create, .fini = directory_remove);

static const sluice_array scalar = {"x", .dtype = SLUICE_INT32};
static int32_t value;
static const sluice_part part = {&scalar, .data = &value};

static int restore_newest(sluice_checkpoint *checkpoint)
{
    value = -1;
    return sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, &part, 1, SLUICE_NO_STREAM, NULL);
}

static void create_stray(const char *name)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    ASSERT_EQ(close(creat(path, 0666)), 0);
}

Test(store, step_0_is_restored_and_pruned_like_any_other)
{
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_EQ(restore_newest(checkpoint), SLUICE_NO_CHECKPOINT);
    value = 100;
    ASSERT_DONE(save_alone(checkpoint, 0, part));
    ASSERT_DONE(restore_newest(checkpoint));
    ASSERT_EQ(value, 100);
    ASSERT_DONE(save_alone(checkpoint, 1, part));
    cr_assert_str_eq(directory_listing(), "0 1 ");
    ASSERT_DONE(save_alone(checkpoint, SLUICE_MAX_STEP, part));
    cr_assert_str_eq(directory_listing(), "1 999999999999 ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(store, a_step_is_replaced_when_saved_again_and_other_files_are_left_alone)
{
    create_stray("step-000000000009.ckpt.bak");
    create_stray("step-9.ckpt");
    sluice_checkpoint *checkpoint = open_alone(0, 1);
    for (value = 1; value <= 2; value++)
        ASSERT_DONE(save_alone(checkpoint, 3, part));
    ASSERT_DONE(restore_newest(checkpoint));
    ASSERT_EQ(value, 2);
    cr_assert_str_eq(directory_listing(), "3 step-000000000009.ckpt.bak step-9.ckpt ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

Test(store, a_second_writer_is_refused_and_a_reader_disturbs_nothing)
{
    sluice_checkpoint *writer = open_alone(0, 0), *second;
    value = 7;
    ASSERT_DONE(save_alone(writer, 1, part));
    value = 8;
    ASSERT_DONE(sluice_checkpoint_begin(writer, 2, &part, 1, NULL, 0, SLUICE_NO_STREAM));
    ASSERT_FAILS(sluice_checkpoint_open(directory, NULL, &second), EBUSY, "another job");

    sluice_checkpoint *reader = open_alone(SLUICE_CHECKPOINT_READ_ONLY, 0);
    ASSERT_DONE(restore_newest(reader));
    ASSERT_EQ(value, 7);
    ASSERT_FAILS(save_alone(reader, 3, part), EROFS, "READ_ONLY");
    ASSERT_DONE(sluice_checkpoint_close(writer));
    ASSERT_DONE(restore_newest(reader));
    ASSERT_EQ(value, 8);
    ASSERT_DONE(sluice_checkpoint_close(reader));
}

Test(store, a_relative_path_gets_its_parents_and_stays_where_it_was_after_a_chdir)
{
    sluice_checkpoint *checkpoint;
    ASSERT_EQ(chdir(directory), 0);
    create_stray("file");
    ASSERT_FAILS(sluice_checkpoint_open("file/a/b", NULL, &checkpoint), ENOTDIR,
                 "file/a/b: cannot create the directory");
    ASSERT_DONE(sluice_checkpoint_open("runs//new/1/", NULL, &checkpoint));
    ASSERT_EQ(chdir("runs/new/1"), 0);
    ASSERT_DONE(save_alone(checkpoint, 0, part));
    ASSERT_EQ(access("step-000000000000.ckpt", R_OK), 0);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

static const char *listed(void)
{
    static char text[256];
    sluice_checkpoint_step *steps;
    size_t count;
    ASSERT_DONE(sluice_checkpoint_list(directory, &steps, &count));
    char *at = text;
    *at = '\0';
    for (const sluice_checkpoint_step *step = steps; step < steps + count; step++) {
        struct stat about;
        cr_assert(stat(step->path, &about) == 0 && step->size == (uint64_t)about.st_size);
        at += sprintf(at, "%d%s%s ", (int)step->step, step->is_protected ? "p" : "",
                      step->is_abandoned ? "a" : "");
    }
    sluice_checkpoint_free_list(steps);
    return text;
}

Test(store, a_protected_step_outlives_keep_and_the_job_and_the_list_says_so)
{
    cr_assert_str_eq(listed(), "");
    sluice_checkpoint *checkpoint = open_alone(0, 2);
    ASSERT_FAILS(sluice_checkpoint_protect(checkpoint, 1, true), ENOENT, "no checkpoint of step 1");
    ASSERT_DONE(sluice_checkpoint_begin(checkpoint, 1, &part, 1, NULL, 0, SLUICE_NO_STREAM));
    ASSERT_DONE(sluice_checkpoint_protect(checkpoint, 1, true));
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));

    checkpoint = open_alone(0, 2);
    for (uint64_t step = 2; step <= 6; step++) {
        ASSERT_DONE(save_alone(checkpoint, step, part));
        ASSERT_DONE(sluice_checkpoint_protect(checkpoint, step, step == 5));
    }
    cr_assert_str_eq(listed(), "1p 4 5p 6 ");
    ASSERT_DONE(sluice_checkpoint_protect(checkpoint, 1, false));
    ASSERT_DONE(save_alone(checkpoint, 4, part));
    ASSERT_DONE(save_alone(checkpoint, 5, part));
    cr_assert_str_eq(listed(), "4a 4 5a 5 6a ");
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));

    sluice_checkpoint_step *steps;
    ASSERT_FAILS(sluice_checkpoint_list(path_of(9), &steps, &(size_t){0}), ENOENT,
                 "9.ckpt: cannot list the directory");
}

Test(store, a_file_of_any_name_is_restored_and_never_passed_over)
{
    struct job job = {.step = 8, .flags = SLUICE_CHECKPOINT_FALL_BACK};
    int32_t found[2];
    value = 42;
    job_add(&job, 0, part);
    ASSERT_JOB_DONE(job_save(&job));
    job.step = 9;
    ASSERT_JOB_DONE(job_save(&job));
    char path[512];
    snprintf(path, sizeof path, "%s/spun up", directory);
    ASSERT_EQ(rename(path_of(9), path), 0);

    job = (struct job){.file = path, .flags = job.flags};
    for (int rank = 0; rank < 2; rank++)
        job_add(&job, rank, (sluice_part){&scalar, .data = &found[rank]});
    ASSERT_JOB_DONE(job_restore(&job));
    cr_assert(found[0] == 42 && found[1] == 42 && job.info->step == 9);
    cr_assert_str_eq(job.info->path, path);
    ASSERT_EQ(truncate(path, 4097), 0);
    ASSERT_JOB_FAILS(job_restore(&job), EBADMSG, "spun up: truncated");
    job.file = path_of(9);
    ASSERT_JOB_FAILS(job_restore(&job), ENOENT, "9.ckpt: No such file");
}

/* Leaves what a job would that was killed after its save had ended. */
static void leave_unpublished(sluice_part *parts, size_t count)
{
    char pattern[512], kept[512];
    snprintf(pattern, sizeof pattern, "%s/*.partial", directory);
    snprintf(kept, sizeof kept, "%s/kept", directory);
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    ASSERT_DONE(sluice_checkpoint_begin(checkpoint, 2, parts, count, NULL, 0, SLUICE_NO_STREAM));
    glob_t found;
    ASSERT_EQ(glob(pattern, 0, NULL, &found), 0);
    ASSERT_EQ(link(found.gl_pathv[0], kept), 0);
    /* Only publishing writes the seal. */
    if (sluice_checkpoint_close(checkpoint) == 0)
        flip_byte(2, 72);
    unlink(path_of(2));
    ASSERT_EQ(rename(kept, found.gl_pathv[0]), 0);
    globfree(&found);
}

Test(store, a_dead_jobs_save_is_listed_and_published_unless_its_copies_differed)
{
    int32_t other = value + 1;
    leave_unpublished((sluice_part[]){part, {&scalar, .data = &other}}, 2);
    cr_assert_str_eq(listed(), "");
    other = value;
    leave_unpublished((sluice_part[]){part, {&scalar, .data = &other}}, 2);
    cr_assert_str_eq(listed(), "2 ");
    cr_assert_str_eq(directory_listing(), "partial ");
    ASSERT_DONE(sluice_checkpoint_close(open_alone(0, 0)));
    cr_assert_str_eq(directory_listing(), "2 ");
}

static _Thread_local bool is_cut_off;

static int minimum_until_cut_off(intptr_t rank, int *number)
{
    return is_cut_off ? 1 : group_for_rank((int)rank, true).minimum(rank, number);
}

/* Saves each step up to `*last`, and loses touch with the other rank before each wait. */
static bool save_and_lose_touch(unsigned rank, void *last)
{
    sluice_group group = group_for_rank((int)rank, true);
    group.minimum = minimum_until_cut_off;
    const sluice_checkpoint_options options = {sizeof options, .group = &group};
    sluice_checkpoint *checkpoint;
    bool passed = !sluice_checkpoint_open(directory, &options, &checkpoint);
    for (uint64_t step = 1; passed && step <= *(uint64_t *)last; step++) {
        passed = !sluice_checkpoint_begin(checkpoint, step, &part, 1, NULL, 0, SLUICE_NO_STREAM);
        is_cut_off = true;
        passed &= sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER) == -ECOMM;
        is_cut_off = false;
    }
    return !sluice_checkpoint_close(checkpoint) && passed;
}

Test(store, the_last_save_that_every_rank_finished_counts_though_they_then_lose_touch)
{
    group_create(2);
    ASSERT_EQ(failures_on_threads(2, save_and_lose_touch, &(uint64_t){2}), 0);
    cr_assert_str_eq(directory_listing(), "partial ");
    ASSERT_DONE(sluice_checkpoint_close(open_alone(0, 0)));
    cr_assert_str_eq(directory_listing(), "2 ");
}

Test(store, a_program_built_before_groups_had_an_exchange_is_not_asked_for_one)
{
    group_create(1);
    const sluice_group group = group_for_rank(0, false);
    void *old =
        memcpy(malloc(offsetof(sluice_group, exchange)), &group, offsetof(sluice_group, exchange));
    const sluice_checkpoint_options options = {offsetof(sluice_checkpoint_options, stripe_size),
                                               old, .stripe_size = 1};
    sluice_checkpoint *checkpoint;
    ASSERT_DONE(sluice_checkpoint_open(directory, &options, &checkpoint));
    ASSERT_DONE(save_alone(checkpoint, 1, part));
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    free(old);
}

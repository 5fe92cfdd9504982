/* Forks, and file systems that misbehave. */

#include "tests/arrays/fixture.h"
#include "tests/rig/mounts.h"

#include <glob.h>
#include <sys/wait.h>

SCRATCH_SUITE(process);

#define SIZE (2 * MIB)

static int load_first(const sluice_set *set, void *data)
{
    return sluice_load(&(sluice_part){.array = sluice_at(set, 0), .data = data}, 1,
                       SLUICE_NO_STREAM, NULL);
}

static bool works_in_child(sluice_set *set, sluice_job *job, sluice_loader *loader,
                           const sluice_batch *held)
{
    static char actual[SIZE], expected[SIZE];
    const char *path = "data";
    const sluice_batch *batch;
    fill_pattern(expected, SIZE, 0);
    bool good = sluice_finish(job) == -ECHILD && sluice_loader_next(loader, 0, &batch) == -ECHILD &&
                memcmp(held->fields[0].data, expected, SIZE) == 0;
    sluice_batch_release(held, SLUICE_NO_STREAM);
    sluice_loader_close(loader);
    good = good && !load_first(set, actual) && memcmp(actual, expected, SIZE) == 0;
    return good && !sluice_loader_open_files(&path, 1, NULL, &loader) &&
           !sluice_loader_next(loader, SLUICE_FOREVER, &batch) &&
           memcmp(batch->fields[0].data, expected, SIZE) == 0;
}

Test(process, a_child_forked_amid_io_uses_the_set_and_starts_its_own)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    cr_skip_test("a sanitizer's own locks may be held at the fork");
#endif
    save_samples("data", 4, SIZE, 0);
    const char *path = "data";
    sluice_set *set = open_set(path);
    const sluice_loader_options options = {.struct_size = sizeof options, .epochs = 1000};
    const sluice_part part = {.array = sluice_at(set, 1), .data = malloc(SIZE)};
    sluice_loader *loader;
    sluice_job *job;
    const sluice_batch *held;
    ASSERT_DONE(sluice_loader_open_files(&path, 1, &options, &loader));
    ASSERT_DONE(sluice_loader_next(loader, SLUICE_FOREVER, &held));
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, &job));
    const pid_t child = fork();
    if (child == 0) {
        alarm(50);
        _exit(!works_in_child(set, job, loader, held));
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0, "status %#x", status);
    ASSERT_DONE(sluice_finish(job));
    assert_pattern(part.data, SIZE, 1);
    free(part.data);
    sluice_batch_release(held, SLUICE_NO_STREAM);
    sluice_loader_close(loader);
    sluice_close(set);
}

static void assert_only_the_earlier_file(const char *drafts, void *scratch)
{
    sluice_set *set = open_set("a.npy");
    ASSERT_DONE(load_first(set, scratch));
    assert_pattern(scratch, sluice_at(set, 0)->size, 7);
    glob_t found;
    ASSERT_EQ(glob(drafts, 0, NULL, &found), GLOB_NOMATCH);
    sluice_close(set);
}

static int save_over(void *data, size_t size, sluice_job **job)
{
    const sluice_part part = {.array = &ARRAY("", SLUICE_UINT8, size), .data = data};
    return sluice_save("a.npy", &part, 1, NULL, SLUICE_NO_STREAM, job);
}

Test(process, a_full_disk_leaves_the_earlier_file)
{
    mount_tmpfs(SIZE);
    cr_assert(chdir(test_directory()) == 0);
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, SIZE / 2), 1, 7);
    char *data = calloc(1, SIZE);
    ASSERT_FAILS(save_over(data, SIZE / 2, NULL), ENOSPC, "a.npy: cannot make room");
    assert_only_the_earlier_file(".sluice-*", data);
    free(data);
}

Test(process, io_errors_name_the_file_and_leave_the_earlier_one)
{
    struct faultfs *controls = mount_faultfs();
    cr_assert(chdir(test_directory()) == 0);
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, SIZE), 1, 7);
    sluice_set *set = open_set("a.npy");
    char *data = calloc(1, SIZE);
    controls->bad_offset = SIZE / 2;
    controls->error = EIO;
    ASSERT_FAILS(load_first(set, data), EIO, "a.npy: cannot read: Input/output error");
    ASSERT_FAILS(save_over(data, SIZE, NULL), EIO, "a.npy: cannot write: Input/output error");
    ASSERT_FAILS(save_over(data, 100, NULL), EIO, "a.npy: cannot flush it");
    controls->error = 0;
    assert_only_the_earlier_file(FAULTFS_BACKING "/.sluice-*", data);
    sluice_close(set);
    free(data);
}

Test(process, a_load_from_a_stalled_file_can_be_timed_out_and_cancelled)
{
    struct faultfs *controls = mount_faultfs();
    cr_assert(chdir(test_directory()) == 0);
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, 4096, 1024), 1, 7);
    sluice_set *set = open_set("a.npy");
    /* More runs than are in flight at once. */
    const sluice_part part = {
        .array = sluice_at(set, 0), .data = malloc(SIZE), .count = DIMS(4096, 512)};
    sluice_job *job;
    controls->stall = true;
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, &job));
    while (!controls->stalled)
        ASSERT_EQ(sluice_wait(job, 5), SLUICE_PENDING);
    controls->calls = 0;
    sluice_cancel(job);
    ASSERT_EQ(sluice_wait(job, 5), SLUICE_PENDING); /* The kernel still has its memory. */
    controls->stall = false;
    ASSERT_FAILS(sluice_finish(job), ECANCELED, "a.npy: cancelled");
    cr_assert(controls->calls < 1024, "%u of its 4096 runs were read", controls->calls);
    free(part.data);
    sluice_close(set);
}

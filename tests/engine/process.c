/* Killed writers and forks. */

#include "tests/arrays/fixture.h"
#include "tests/rig/mounts.h"

#include <glob.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <hipcpu.h>

SCRATCH_SUITE(engine_process);

#define SIZE (2 * MIB)

static char bytes[SIZE] __attribute__((aligned(4096)));

static int save(const char *path, hipStream_t stream, sluice_job **job)
{
    const sluice_part part = {.array = &ARRAY("", SLUICE_UINT8, SIZE), .data = bytes};
    return sluice_save(path, &part, 1, NULL, stream, job);
}

static size_t count_partials(void)
{
    glob_t found = {0};
    const size_t count = glob(".sluice-*.partial", 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

/* Returns once its save has begun, which then waits for ever. */
static pid_t start_writer(void)
{
    const pid_t child = fork();
    if (child == 0) {
        struct blocker blocker;
        sluice_job *job;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        hipStream_t stream = test_stream_create();
        block_stream(&blocker, stream);
        _exit(save("theirs.npy", stream, &job) || raise(SIGSTOP));
    }
    int status;
    cr_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    return child;
}

Test(engine_process, a_save_removes_what_killed_ones_left_and_spares_the_living)
{
#ifdef __SANITIZE_THREAD__
    cr_skip_test("ThreadSanitizer cannot follow threads that start after a fork");
#endif
    mount_faultfs(); /* It has no O_TMPFILE. */
    cr_assert(chdir(test_directory()) == 0);
    const pid_t writers[] = {start_writer(), start_writer()};
    for (size_t alive = 2; alive-- > 0;) {
        ASSERT_EQ(count_partials(), alive + 1);
        cr_assert(kill(writers[alive], SIGKILL) == 0 && waitpid(writers[alive], NULL, 0) > 0);
        ASSERT_DONE(save("ours.npy", SLUICE_NO_STREAM, NULL));
        ASSERT_EQ(count_partials(), alive);
    }

    /* Its lock may be one that only that host sees. */
    const char *foreign = ".sluice-00000001-0123456789abcdef.partial";
    write_text(foreign, "");
    ASSERT_DONE(save("ours.npy", SLUICE_NO_STREAM, NULL));
    ASSERT_EQ(count_partials(), 1);
    cr_assert(utimensat(AT_FDCWD, FAULTFS_BACKING "/.sluice-00000001-0123456789abcdef.partial",
                        (struct timespec[2]){{1, 0}, {1, 0}}, 0) == 0);
    ASSERT_DONE(save("ours.npy", SLUICE_NO_STREAM, NULL));
    ASSERT_EQ(count_partials(), 0);
}

/* This kernel may keep the pages with the parent, so the test looks for the second read. */
Test(engine_process, a_direct_read_that_a_fork_overlaps_is_made_again)
{
    struct faultfs *controls = mount_faultfs();
    cr_assert(chdir(test_directory()) == 0);
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, 4096), 1, 1);
    sluice_set *set;
    ASSERT_DONE(sluice_open_many(&(const char *){"a.npy"}, 1, SLUICE_DIRECT, &set));
    const sluice_part part = {.array = sluice_at(set, 0), .data = bytes};
    unsigned calls[2];
    for (int forks = 0; forks < 2; forks++) {
        sluice_job *job;
        memset(bytes, 0, 4096);
        controls->calls = 0;
        controls->stall = true;
        ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, &job));
        while (!controls->stalled)
            ASSERT_EQ(sluice_wait(job, 1), SLUICE_PENDING);
        if (forks && fork() == 0)
            _exit(0);
        controls->stall = false;
        ASSERT_DONE(sluice_finish(job));
        assert_pattern(bytes, 4096, 1);
        calls[forks] = controls->calls;
    }
    cr_assert(wait(NULL) > 0 && calls[1] > calls[0]);
    sluice_close(set);
}

Test(engine_process, host_work_starts_no_runtime_though_one_is_loaded)
{
    ASSERT_DONE(save("a.npy", SLUICE_NO_STREAM, NULL));
    sluice_set *set = open_set("a.npy");
    const sluice_part parts[] = {{.array = sluice_at(set, 0), .data = bytes}};
    ASSERT_DONE(sluice_load(parts, 1, SLUICE_NO_STREAM, NULL));
    sluice_loader *loader;
    const sluice_batch *batch;
    ASSERT_DONE(sluice_loader_open_files(&(const char *){"a.npy"}, 1, NULL, &loader));
    ASSERT_DONE(sluice_loader_next(loader, SLUICE_FOREVER, &batch));
    sluice_batch_release(batch, SLUICE_NO_STREAM);
    sluice_loader_close(loader);
    sluice_close(set);
    ASSERT_EQ(hipcpuCallCount("hipGetDeviceCount") + hipcpuCallCount("hipPointerGetAttributes"), 0);
}

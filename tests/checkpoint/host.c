/* One process that links libsluice and nothing else: no MPI, and no HIP runtime. */

#include <criterion/criterion.h>
#include <errno.h>
#include <link.h>
#include <seccomp.h>
#include <sluice/checkpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char directory[] = "/var/tmp/checkpoint-XXXXXX";
static sluice_checkpoint *checkpoint;

static void open_directory(void)
{
    const sluice_checkpoint_options options = {sizeof options, .flags = SLUICE_CHECKPOINT_SNAPSHOT};
    cr_assert(mkdtemp(directory));
    cr_assert_eq(sluice_checkpoint_open(directory, &options, &checkpoint), 0);
}

static void remove_directory(void)
{
    char path[128];
    sluice_checkpoint_close(checkpoint);
    snprintf(path, sizeof path, "%s/step-000000000001.ckpt", directory);
    unlink(path);
    snprintf(path, sizeof path, "%s/.lock", directory);
    unlink(path);
    rmdir(directory);
}

TestSuite(host, .init = open_directory, .fini = remove_directory);

static void round_trip(void (*during_save)(void))
{
    int cells[] = {-1, 10, 20, 30, -1};
    const sluice_array array = {"u", SLUICE_INT32, 1, .shape = (uint64_t[]){3}};
    const sluice_part part = {&array, cells, .memory_shape = (uint64_t[]){5},
                              .memory_start = (uint64_t[]){1}};
    cr_assert_eq(sluice_checkpoint_begin(checkpoint, 1, &part, 1, NULL, 0, SLUICE_NO_STREAM), 0,
                 "%s", sluice_last_error());
    memset(cells, 0, sizeof cells);
    if (during_save)
        during_save();
    cr_assert_eq(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER), 0, "%s", sluice_last_error());
    cr_assert_eq(sluice_checkpoint_restore(checkpoint, 1, &part, 1, SLUICE_NO_STREAM, NULL), 0);
    cr_assert_arr_eq(cells, ((int[]){0, 10, 20, 30, 0}), sizeof cells);
}

/* Gives whether a restart finds a save that a process began just before its exit. */
static bool survives_exit(unsigned flags, char said[512])
{
    static uint8_t bytes[8 << 20];
    const sluice_array array = {"u", SLUICE_UINT8, 1, .shape = (uint64_t[]){sizeof bytes}};
    const sluice_part part = {&array, .data = bytes};
    const sluice_checkpoint_options options = {sizeof options, .flags = flags};
    int errors[2], status;
    cr_assert(!sluice_checkpoint_close(checkpoint) && !pipe(errors));
    const pid_t child = fork();
    if (!child)
        exit(dup2(errors[1], STDERR_FILENO) < 0 ||
             sluice_checkpoint_open(directory, &options, &checkpoint) ||
             sluice_checkpoint_begin(checkpoint, 1, &part, 1, NULL, 0, SLUICE_NO_STREAM));
    close(errors[1]);
    cr_assert(waitpid(child, &status, 0) == child && read(errors[0], said, 511) >= 0);
    close(errors[0]);
    cr_assert_eq(status, 0, "%s", said);
    cr_assert_eq(sluice_checkpoint_open(directory, NULL, &checkpoint), 0);
    return !sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, &part, 1, SLUICE_NO_STREAM, NULL);
}

Test(host, exit_waits_for_the_flush_of_a_save_that_is_written)
{
    char said[512] = "";
    cr_assert(survives_exit(0, said), "%s", said);
    cr_assert_null(strstr(said, "sluice:"), "%s", said);
}

Test(host, exit_names_a_save_that_it_cuts_short)
{
    char said[512] = "";
    cr_assert(survives_exit(SLUICE_CHECKPOINT_SNAPSHOT, said) ||
                  (strstr(said, directory) && strstr(said, "save of step 1")),
              "%s", said);
}

static int is_mpi_or_hip(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    const char *name = basename(object->dlpi_name);
    return strstr(name, "libmpi") || (strstr(name, "hip") && !strstr(name, "hipfile"));
}

Test(host, arrays_are_saved_and_restored_without_loading_mpi_or_hip)
{
    round_trip(NULL);
    cr_assert_not(dl_iterate_phdr(is_mpi_or_hip, NULL));
}

Test(host, so_they_are_where_a_sandbox_will_not_say_what_memory_it_is)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_readv), 0);
    const int refused = seccomp_load(filter);
    seccomp_release(filter);
    if (refused)
        cr_skip_test("no seccomp here");
    round_trip(NULL);
}

static void close_in_a_child(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(sluice_checkpoint_wait(checkpoint, 0) != -ECHILD ||
              sluice_checkpoint_close(checkpoint));
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    sluice_checkpoint *second;
    cr_assert_eq(sluice_checkpoint_open(directory, NULL, &second), -EBUSY);
}

Test(host, a_forked_child_leaves_the_save_and_the_lock_to_its_parent)
{
    round_trip(close_in_a_child);
}

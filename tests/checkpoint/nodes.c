/* Ranks on nodes of their own, over a model of a network file system, and what kills them. */

#include "tests/checkpoint/job.h"
#include "tests/rig/mounts.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define RANKS 3
#define CELLS 1500
#define ON_NODE(node) FAULTFS_MOUNT "/" #node

static const char *const nodes[NODES] = {ON_NODE(0), ON_NODE(1), ON_NODE(2), ON_NODE(3)};
static struct nodesfs *controls;

static void mount_nodes(void)
{
    controls = mount_nodesfs();
    strcpy(directory, FAULTFS_BACKING);
}

static const sluice_array grid = {"grid", SLUICE_INT32, 2, .shape = (uint64_t[]){RANKS, CELLS}};
static const uint64_t starts[RANKS][2] = {{0}, {1}, {2}}, one_row[] = {1, CELLS};
static int32_t cells[RANKS][CELLS];

static struct job job_on_nodes(uint64_t step, uint64_t seed)
{
    struct job job = {.step = step};
    fill_pattern(cells, sizeof cells, seed);
    for (int rank = 0; rank < RANKS; rank++) {
        job_add(&job, rank, (sluice_part){&grid, cells[rank], starts[rank], .count = one_row});
        job.ranks[rank].directory = nodes[rank];
    }
    return job;
}

static void assert_cells(uint64_t seed)
{
    int32_t expected[RANKS][CELLS];
    fill_pattern(expected, sizeof expected, seed);
    assert_same_bytes(cells, expected, sizeof cells, 0, "grid");
}

/* What a node that took no part finds: first only reading, then opening as a new job does. */
static uint64_t newest_step(void)
{
    uint64_t steps[2];
    for (int claims = 0; claims < 2; claims++) {
        const sluice_checkpoint_options options = {
            sizeof options, .flags = claims ? 0 : SLUICE_CHECKPOINT_READ_ONLY};
        sluice_checkpoint *checkpoint;
        const sluice_checkpoint_info *info;
        memset(cells, 0, sizeof cells);
        ASSERT_DONE(sluice_checkpoint_open(nodes[RANKS], &options, &checkpoint));
        ASSERT_DONE(sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST,
                                              &(sluice_part){&grid, .data = cells}, 1,
                                              SLUICE_NO_STREAM, &info));
        assert_cells(steps[claims] = info->step);
        sluice_checkpoint_release(info);
        ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    }
    ASSERT_EQ(steps[0], steps[1]);
    cr_assert_null(strstr(directory_listing(), "partial"));
    return steps[0];
}

Test(nodes, a_second_job_on_another_node_is_refused)
{
    mount_nodes();
    sluice_checkpoint *first, *second;
    ASSERT_DONE(sluice_checkpoint_open(nodes[0], NULL, &first));
    ASSERT_FAILS(sluice_checkpoint_open(nodes[1], NULL, &second), EBUSY, "another job");
    ASSERT_DONE(sluice_checkpoint_close(first));
    ASSERT_DONE(sluice_checkpoint_open(nodes[1], NULL, &second));
    ASSERT_DONE(sluice_checkpoint_close(second));
}

Test(nodes, a_node_that_caches_names_never_writes_into_an_earlier_checkpoint)
{
    mount_nodes();
    controls->caches_names = true;
    for (uint64_t step = 1; step <= 3; step++) {
        struct job job = job_on_nodes(step, step);
        ASSERT_JOB_DONE(job_save(&job));
    }
    for (uint64_t step = 1; step <= 3; step++) {
        struct job job = job_on_nodes(step, 0);
        ASSERT_JOB_DONE(job_restore(&job));
        assert_cells(step);
        sluice_checkpoint_release(job.info);
    }
}

Test(nodes, a_node_that_takes_a_name_for_the_file_that_it_once_was_restores_nothing_from_it)
{
    mount_nodes();
    controls->caches_names = true;
    struct job job = job_on_nodes(1, 1);
    ASSERT_JOB_DONE(job_save(&job));
    ASSERT_JOB_DONE(job_restore(&job));
    fill_pattern(cells, sizeof cells, 2);
    ASSERT_JOB_DONE(job_save(&job));
    ASSERT_JOB_FAILS(job_restore(&job), EAGAIN, "here this is another file than on rank 0");
    controls->caches_names = false;
    ASSERT_JOB_DONE(job_restore(&job));
    assert_cells(2);
    sluice_checkpoint_release(job.info);
}

/* Goes back from step 3 to step 1, and saves step 2. So it also abandons one and prunes one. */
static int run_rank(int rank, bool waits)
{
    const sluice_group group = group_for_rank(rank, true);
    const sluice_checkpoint_options options = {sizeof options, &group, .keep = 1};
    const sluice_part part = {&grid, cells[rank], starts[rank], .count = one_row};
    sluice_checkpoint *checkpoint;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (rank == controls->victim)
        controls->victim_process = getpid();
    if (sluice_checkpoint_open(nodes[rank], &options, &checkpoint) ||
        sluice_checkpoint_restore(checkpoint, 1, &part, 1, SLUICE_NO_STREAM, NULL))
        return 1;
    fill_pattern(cells, sizeof cells, 2);
    if (sluice_checkpoint_begin(checkpoint, 2, &part, 1, NULL, 0, SLUICE_NO_STREAM))
        return 1;
    if (!waits)
        return pause();
    return sluice_checkpoint_close(checkpoint) != 0;
}

static unsigned fewest_flushes(void)
{
    unsigned fewest = controls->flushes[0];
    for (int rank = 1; rank < RANKS; rank++)
        fewest = controls->flushes[rank] < fewest ? controls->flushes[rank] : fewest;
    return fewest;
}

static void start_ranks(pid_t ranks[RANKS], int victim, int changes, bool waits)
{
    directory_remove_files();
    for (uint64_t step = 1; step <= 3; step += 2) {
        sluice_checkpoint *checkpoint = open_alone(0, 0);
        fill_pattern(cells, sizeof cells, step);
        ASSERT_DONE(save_alone(checkpoint, step, (sluice_part){&grid, .data = cells}));
        ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    }
    controls->victim = victim;
    controls->changes_left = changes;
    group_create(RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        controls->flushes[rank] = 0;
        if ((ranks[rank] = fork()) == 0)
            _exit(run_rank(rank, waits));
    }
}

static bool has_ended(pid_t rank)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)rank, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

static void kill_ranks(const pid_t ranks[RANKS], enum power_cut cut)
{
    for (int rank = 0; rank < RANKS; rank++) {
        kill(ranks[rank], SIGKILL);
        ASSERT_EQ(waitpid(ranks[rank], NULL, 0), ranks[rank]);
    }
    controls->victim_process = 0;
    controls->power_cut = cut;
    /* The kernel lets go of a dead process's files in its own time. */
    const int fd = open(FAULTFS_BACKING "/.lock", O_RDWR | O_CREAT, 0666);
    ASSERT_EQ(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}), 0);
    close(fd);
}

Test(nodes, a_save_counts_with_no_further_call_once_every_rank_has_flushed)
{
    mount_nodes();
    pid_t ranks[RANKS];
    start_ranks(ranks, -1, 0, false);
    while (fewest_flushes() < 2)
        usleep(1000);
    kill_ranks(ranks, LOSE_UNFLUSHED);
    ASSERT_EQ(newest_step(), 2);
    cr_assert_str_eq(directory_listing(), "(3) 1 2 ");
}

Test(nodes, a_finished_save_that_cannot_be_read_for_a_while_is_not_removed)
{
    mount_nodes();
    pid_t ranks[RANKS];
    start_ranks(ranks, -1, 0, false);
    while (fewest_flushes() < 2)
        usleep(1000);
    kill_ranks(ranks, NO_POWER_CUT);
    controls->fails_reads = true;
    sluice_checkpoint *checkpoint;
    ASSERT_FAILS(sluice_checkpoint_open(nodes[RANKS], NULL, &checkpoint), EIO,
                 ".partial: cannot tell whether this save was finished");
    controls->fails_reads = false;
    ASSERT_EQ(newest_step(), 2);
}

/* Gives whether the victim was killed before it had made all of its changes. */
static bool kill_at(int victim, int changes, enum power_cut cut, unsigned outcomes[4])
{
    note_case("rank %d killed at change %d, power cut %d", victim, changes, cut);
    pid_t ranks[RANKS];
    start_ranks(ranks, victim, changes, true);
    /* The others go as far as they can without it. */
    for (int ended = 0; !has_ended(ranks[victim]) || ended + group_waiting() < RANKS; usleep(500))
        ended = has_ended(ranks[0]) + has_ended(ranks[1]) + has_ended(ranks[2]);
    const bool killed = controls->changes_left == 0;
    kill_ranks(ranks, cut);

    const unsigned flushes = fewest_flushes();
    const uint64_t step = newest_step();
    if (flushes != 1)
        ASSERT_EQ(step, flushes ? 2 : 3);
    const char *listing = directory_listing();
    cr_assert(step == 3 ? !strcmp(listing, "1 3 ")
                        : !strcmp(listing, "(3) 1 2 ") || !strcmp(listing, "(3) 2 "),
              "%s", listing);
    outcomes[step]++;
    return killed;
}

Test(nodes, a_rank_killed_at_any_write_or_flush_leaves_the_last_save_that_all_finished,
     .timeout = 300)
{
    mount_nodes();
    for (enum power_cut cut = NO_POWER_CUT; cut < POWER_CUTS; cut++)
        for (int victim = 0; victim < RANKS; victim += RANKS - 1) {
            unsigned outcomes[4] = {0};
            for (int changes = 1; kill_at(victim, changes, cut, outcomes); changes++)
                continue;
            cr_assert(outcomes[3] >= 4 && outcomes[2] >= (victim ? 1 : 6));
        }
}

Test(nodes, whichever_write_or_flush_fails_all_ranks_hear_of_it_and_a_restart_is_whole)
{
    mount_nodes();
    struct job job = job_on_nodes(0, 0);
    ASSERT_JOB_DONE(job_save(&job));
    uint64_t newest = 0, step = 0;
    for (int victim = 0; victim < RANKS; victim += RANKS - 1) {
        controls->victim = victim;
        controls->failing_change = 0;
        for (int change = 1; !controls->failing_change; change++) {
            note_case("change %d of rank %d", change, victim);
            step++;
            job = job_on_nodes(step, step);
            controls->failing_change = change;
            const int result = job_save(&job), left = atomic_exchange(&controls->failing_change, 0);
            ASSERT_EQ(result, left ? 0 : -EIO);
            /* The last flush comes after the file has its name. */
            const bool is_named = !result || access(path_of(step), F_OK) == 0;
            cr_assert(!result || !is_named || strstr(job_sentence, "cannot flush its directory"));
            newest = is_named ? step : newest;
            ASSERT_EQ(newest_step(), newest);
            controls->failing_change = left;
        }
    }
    cr_assert(step > 15);
}

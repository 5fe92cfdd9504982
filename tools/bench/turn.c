/* One contender's turn: prepare, time, verify. */

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/arena.h"
#include "tools/bench/methods.h"
#include "tools/bench/threads.h"
#include "tools/common/child.h"

#define LATENCY_PROBES 32
/* For the load to reach its full depth before the clock starts. */
#define LOAD_HEAD_START_US 10000

uint64_t process_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

/* How long a virtual machine's host has kept the average processor from running. */
static double stolen_seconds(void)
{
    double ticks = NAN;
    FILE *file = fopen("/proc/stat", "re");
    if (file) {
        // NOLINTNEXTLINE(cert-err34-c): it stays NAN.
        (void)!fscanf(file, "cpu %*f %*f %*f %*f %*f %*f %*f %lf", &ticks);
        fclose(file);
    }
    return ticks / (double)(sysconf(_SC_CLK_TCK) * sysconf(_SC_NPROCESSORS_ONLN));
}

void entrant_close(struct entrant *entrant)
{
    if (entrant->load.method)
        job_close(&entrant->load);
    job_close(&entrant->job);
}

static bool withdraw(struct entrant *entrant, const struct job *job)
{
    entrant->score->available = false;
    entrant->score->remark = job->problem;
    entrant_close(entrant);
    return true;
}

/* A peer whose batches do not work in the warm-up gets what its users would write instead. */
static bool replace_batches(const struct arena *arena, struct entrant *entrant)
{
    struct job *job = &entrant->job;
    if (job->library != &arena->peer.library || job->method != &by_batch || arena->result->rounds)
        return false;
    job_close(job);
    /* Requests that never end may keep the descriptor's number registered, so take another. */
    const int spent = scratch_open(job->scratch, false, &job->problem);
    job->method = &by_sync_pool;
    const bool opened = spent >= 0 && job_open(job);
    if (spent >= 0)
        close(spent);
    TEXT_SET(job->note, "in synchronous calls on 16 threads, since its batches fail");
    return opened;
}

bool entrant_failed(struct arena *arena, struct entrant *entrant, const struct job *job,
                    struct problem *problem)
{
    if (replace_batches(arena, entrant))
        return true;
    const bool foreign = job->library != &arena->subject.library || !job->library->ExtGetInfo;
    if (job->unsupported || (job->method->uses_library && foreign))
        return withdraw(entrant, job);
    return FAIL(problem, "%s: %s", entrant->score->name, job->problem.text);
}

bool entrant_open(struct arena *arena, struct entrant *entrant, struct problem *problem)
{
    if (!entrant->score->available)
        return true;
    account_begin(entrant->account);
    const struct job *failed = NULL;
    if (!job_open(&entrant->job))
        failed = &entrant->job;
    else if (entrant->load.method && !job_open(&entrant->load))
        failed = &entrant->load;
    account_end(entrant->account);
    return !failed || entrant_failed(arena, entrant, failed, problem);
}

struct load {
    struct job *job;
    atomic_bool stop;
    bool ok;
};

static void *load_main(void *argument)
{
    struct load *load = argument;
    do
        load->ok = load->job->method->run(load->job, 0, load->job->work.count);
    while (load->ok && !atomic_load(&load->stop));
    return NULL;
}

static bool run_timed(struct entrant *entrant, unsigned round)
{
    struct job *job = &entrant->job;
    const double stolen = stolen_seconds();
    const uint64_t cpu = process_cpu_ns(), start = now_ns();
    const bool ok = job->method->run(job, 0, job->work.count);
    const uint64_t elapsed = now_ns() - start;
    entrant->samples[SAMPLE_CPU_SECONDS][round] = (double)(process_cpu_ns() - cpu) / 1e9;
    entrant->samples[SAMPLE_STOLEN_SECONDS][round] = stolen_seconds() - stolen;
    entrant->samples[SAMPLE_SECONDS][round] = (double)elapsed / 1e9;
    if (job->work.count == 1)
        job->latency_ns[0] = elapsed;
    return ok;
}

/* Returns the job that failed, or NULL. */
static const struct job *run_under_load(struct entrant *entrant, unsigned round)
{
    if (!entrant->load.method)
        return run_timed(entrant, round) ? NULL : &entrant->job;

    struct load load = {.job = &entrant->load};
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, load_main, &load);
    if (error) {
        problem_set(&entrant->load.problem, "cannot start a thread: %s", strerror(error));
        return &entrant->load;
    }
    usleep(LOAD_HEAD_START_US);
    const bool ok = run_timed(entrant, round);
    atomic_store(&load.stop, true);
    pthread_join(thread, NULL);
    /* Nearly all of it is the load's. */
    entrant->samples[SAMPLE_CPU_SECONDS][round] = NAN;
    return !ok ? &entrant->job : !load.ok ? &entrant->load : NULL;
}

/* Timing each operation in a queue would add work to it, so a few are repeated one at a time. */
static bool probe_latency(struct job *job, size_t *count)
{
    const size_t group = job->work.group;
    *count = min_size(job->work.count / group, LATENCY_PROBES);
    if (job->work.caching == COLD && !job_set_cache(job))
        return false;
    for (size_t i = 0; i < *count; i++) {
        const uint64_t start = now_ns();
        if (!job->method->run(job, i * group, (i + 1) * group))
            return false;
        job->latency_ns[i] = now_ns() - start;
    }
    return true;
}

static int ascending(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool record_latency(struct entrant *entrant, unsigned round)
{
    struct job *job = &entrant->job;
    size_t count = job->work.count;
    if (job->method->queues && count > 1 && !probe_latency(job, &count))
        return false;
    qsort(job->latency_ns, count, sizeof *job->latency_ns, ascending);
    const size_t p50 = (count - 1) / 2, p99 = (count * 99 - 1) / 100;
    entrant->samples[SAMPLE_P50][round] = (double)job->latency_ns[p50];
    entrant->samples[SAMPLE_P99][round] = (double)job->latency_ns[p99];
    return true;
}

static bool arm(struct arena *arena, struct job *job, unsigned round)
{
    if (job->work.write)
        arena->bench->scratch.pristine = false;
    return job_arm(job, round, ++arena->bench->edition);
}

bool entrant_turn(struct arena *arena, struct entrant *entrant, unsigned round,
                  struct problem *problem)
{
    if (!entrant->score->available)
        return true;
    child_progress();
    struct job *const jobs[] = {&entrant->job, &entrant->load};
    const size_t job_count = entrant->load.method ? 2 : 1;
    for (size_t i = 0; i < job_count; i++) {
        if (!arm(arena, jobs[i], round))
            return FAIL(problem, "%s", jobs[i]->problem.text);
    }

    const bool counts_threads = arena->result->row->counts_threads;
    const double threads = counts_threads ? blocking_threads() : 0;
    account_begin(entrant->account);
    const struct job *failed = run_under_load(entrant, round);
    account_end(entrant->account);
    if (counts_threads)
        entrant->threads_started += blocking_threads() - threads;
    if (failed)
        return entrant_failed(arena, entrant, failed, problem);

    child_progress();
    for (size_t i = 0; i < job_count; i++) {
        if (job_verify(jobs[i]))
            continue;
        if (jobs[i]->library == &arena->peer.library)
            return withdraw(entrant, jobs[i]);
        return FAIL(problem, "%s: %s", entrant->score->name, jobs[i]->problem.text);
    }
    return record_latency(entrant, round) || entrant_failed(arena, entrant, jobs[0], problem);
}

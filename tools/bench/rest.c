/* The rows that watch a library while it has nothing to do, or cannot do it yet. */

#include <errno.h>
#include <math.h>
#include <semaphore.h>
#include <unistd.h>

#include "tools/bench/client.h"
#include "tools/bench/measure.h"
#include "tools/common/child.h"

#define IDLE_WINDOW_US 200000
/* Sleeping and reading the clock cost this process a little, so "none" cannot be zero. */
#define IDLE_GOAL_PERCENT 0.1
#define PARK_SECONDS 5

bool measure_idle(struct arena *arena, struct problem *problem)
{
    (void)problem;
    const useconds_t window = arena->bench->quick ? IDLE_WINDOW_US / 2 : IDLE_WINDOW_US;
    usleep(window);
    double percent[MOST_ROUNDS];
    struct row_result *result = arena->result;
    for (const uint64_t started = now_ns(); row_wants_round(arena->bench, result, started);) {
        child_progress();
        const uint64_t start = now_ns(), cpu = process_cpu_ns();
        usleep(window);
        percent[result->rounds++] =
            100.0 * (double)(process_cpu_ns() - cpu) / (double)(now_ns() - start);
        result->figure_count = 0;
        struct figure *figure =
            figure_add(result, "CPU at rest", UNIT_CPU_PERCENT, percent, result->rounds);
        figure->at_most = true;
        figure->goal = IDLE_GOAL_PERCENT;
    }
    return true;
}

struct parking {
    sem_t release;
    bool gave_up;
};

/* It gives up in the end, since an enqueue may wait for the stream when the queue is full. */
static void park(hipStream_t stream, hipError_t status, void *argument)
{
    (void)stream;
    (void)status;
    struct parking *parking = argument;
    const struct timespec deadline = {.tv_sec = time(NULL) + PARK_SECONDS};
    while (sem_timedwait(&parking->release, &deadline) != 0 && !parking->gave_up)
        parking->gave_up = errno != EINTR;
}

static double memory_beside_staging(const struct arena *arena)
{
    const double staging = arena_staging_held(arena);
    return memory_resident() - (isnan(staging) ? 0 : staging);
}

/* The first eighth pays what is paid once, and is left out. */
static bool queue_up(const struct arena *arena, struct job *job, double *bytes_each)
{
    const size_t count = job->work.count, first = count / 8;
    double before = NAN;
    for (size_t i = 0; i < count; i++) {
        if (i == first)
            before = memory_beside_staging(arena);
        if (!stream_client_enqueue(job, i))
            return false;
    }
    *bytes_each = fmax(memory_beside_staging(arena) - before, 0) / (double)(count - first);
    return true;
}

static bool queue_behind_a_wait(const struct arena *arena, struct job *job, double *bytes_each)
{
    const struct stream_client *client = job->state;
    struct parking parking = {.gave_up = false};
    /* A first operation loads the copy kernel, which may wait for the device. */
    if (!job->method->run(job, 0, 1))
        return false;
    sem_init(&parking.release, 0, 0);
    bool ok = HIP(&job->problem, StreamAddCallback, client->streams.all[0], park, &parking, 0) &&
              queue_up(arena, job, bytes_each);
    sem_post(&parking.release);
    ok = streams_wait(&client->streams, &job->problem) && ok;
    sem_destroy(&parking.release);
    job->unsupported = ok && parking.gave_up;
    if (job->unsupported)
        return FAIL(&job->problem, "%zu operations do not wait on one stream here",
                    job->work.count);
    return ok && stream_client_collect(job, 0, job->work.count) && job_verify(job);
}

bool measure_queue_memory(struct arena *arena, struct problem *problem)
{
    struct entrant *entrant = &arena->entrants[0];
    struct job *job = &entrant->job;
    double bytes = NAN;
    if (entrant->score->available &&
        !(job_arm(job, 0, FIRST_EDITION) && queue_behind_a_wait(arena, job, &bytes))) {
        if (!entrant_failed(arena, entrant, job, problem))
            return false;
        bytes = NAN;
    }
    figure_add_exact(arena->result, "memory per queued operation", UNIT_BYTES, bytes);
    return true;
}

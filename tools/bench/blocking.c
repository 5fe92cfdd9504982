/* The baselines that block a thread for each request: serial, pool, open plus close, and a pool
 * of a library's synchronous calls. */

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/client.h"
#include "tools/bench/memory.h"
#include "tools/bench/methods.h"
#include "tools/common/hip.h"

#define POOL_THREADS 16

struct hand {
    struct job *job;
    pthread_t thread;
    char *pinned;
    bool failed;
    struct problem problem;
};

struct crew {
    /* Any thread. */
    atomic_size_t next;
    sem_t go, done;

    /* Written by the job's thread while the hands wait. */
    size_t stop;
    bool dismissed;
    unsigned threads;
    char *pinned;
    size_t pinned_size;
    struct hand hands[POOL_THREADS];
    struct client client; /* If the job goes through a library. */
};

static bool move_chunk(struct hand *hand, const struct chunk *chunk)
{
    const struct job *job = hand->job;
    const struct crew *crew = job->state;
    if (!job->method->uses_library)
        return scratch_transfer(job->fd, false, hand->pinned, chunk->size, chunk->size,
                                chunk->offset, &hand->problem) &&
               HIP(&hand->problem, Memcpy, chunk->memory, hand->pinned, chunk->size,
                   hipMemcpyHostToDevice);
    return library_transfer(job->library, job->work.write, crew->client.files[0].handle, job->base,
                            chunk->size, chunk->offset, chunk->memory - job->base, &hand->problem);
}

static bool move_chunks(struct hand *hand)
{
    struct job *job = hand->job;
    struct crew *crew = job->state;
    for (size_t number; (number = atomic_fetch_add(&crew->next, 1)) < crew->stop;) {
        const struct chunk chunk = job_chunk(job, number);
        const uint64_t start = now_ns();
        if (!move_chunk(hand, &chunk))
            return false;
        if (chunk.last)
            job->latency_ns[chunk.request] = now_ns() - start;
    }
    return true;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void *hand_main(void *argument)
{
    struct hand *hand = argument;
    struct crew *crew = hand->job->state;
    for (await(&crew->go); !crew->dismissed; await(&crew->go)) {
        if (!move_chunks(hand))
            hand->failed = true;
        sem_post(&crew->done);
    }
    return NULL;
}

static bool equip(struct job *job, unsigned hands)
{
    struct crew *crew = job->state;
    sem_init(&crew->go, 0, 0);
    sem_init(&crew->done, 0, 0);
    for (unsigned i = 0; i < hands; i++)
        crew->hands[i].job = job;
    if (job->method->uses_library)
        return client_open(&crew->client, job);

    const size_t each = min_size(job->stride, CHUNK);
    crew->pinned_size = each * hands;
    crew->pinned = pages_pin(crew->pinned_size, &job->problem);
    for (unsigned i = 0; crew->pinned && i < hands; i++)
        crew->hands[i].pinned = crew->pinned + i * each;
    return crew->pinned != NULL;
}

static bool open_serial(struct job *job)
{
    return equip(job, 1);
}

static bool open_pool(struct job *job)
{
    struct crew *crew = job->state;
    if (!equip(job, POOL_THREADS))
        return false;
    for (; crew->threads < POOL_THREADS; crew->threads++) {
        struct hand *hand = &crew->hands[crew->threads];
        const int error = pthread_create(&hand->thread, NULL, hand_main, hand);
        if (error)
            return FAIL(&job->problem, "cannot start a thread: %s", strerror(error));
    }
    return true;
}

static bool run_crew(struct job *job, size_t first, size_t end)
{
    struct crew *crew = job->state;
    atomic_store(&crew->next, first * job_chunks_per_request(job));
    crew->stop = end * job_chunks_per_request(job);
    if (crew->threads == 0)
        crew->hands[0].failed = !move_chunks(&crew->hands[0]);
    for (unsigned i = 0; i < crew->threads; i++)
        sem_post(&crew->go);
    for (unsigned i = 0; i < crew->threads; i++)
        await(&crew->done);

    for (unsigned i = 0; i < POOL_THREADS; i++) {
        if (crew->hands[i].failed)
            return FAIL(&job->problem, "%s", crew->hands[i].problem.text);
    }
    return true;
}

static void close_crew(struct job *job)
{
    struct crew *crew = job->state;
    crew->dismissed = true;
    for (unsigned i = 0; i < crew->threads; i++)
        sem_post(&crew->go);
    for (unsigned i = 0; i < crew->threads; i++)
        pthread_join(crew->hands[i].thread, NULL);
    sem_destroy(&crew->go);
    sem_destroy(&crew->done);
    pages_unpin(crew->pinned, crew->pinned_size);
    client_close(&crew->client, job);
}

const struct method by_serial = {open_serial, run_crew, close_crew,
                                 .state_size = sizeof(struct crew)};
const struct method by_pool = {open_pool, run_crew, close_crew, .state_size = sizeof(struct crew)};
const struct method by_sync_pool = {open_pool, run_crew, close_crew, sizeof(struct crew),
                                    .uses_library = true};

static bool run_opening(struct job *job, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const uint64_t start = now_ns();
        const int fd = scratch_open(job->scratch, true, &job->problem);
        if (fd < 0)
            return false;
        close(fd);
        job->latency_ns[i] = now_ns() - start;
    }
    return true;
}

const struct method by_opening = {.run = run_opening, .no_io = true};

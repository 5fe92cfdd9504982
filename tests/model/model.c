/* Rounds: settings, threads, and the last Close. */

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/model/state.h"

#define CLOSE_PATIENCE (2 * NS_PER_SECOND)

static void create_shared_file(struct round *round)
{
    const struct model_options *options = round->options;
    if (options->block_device) {
        snprintf(round->shared_path, PATH_MAX, "%s", options->block_device);
        return;
    }
    snprintf(round->shared_path, PATH_MAX, "%s/sluice-model-XXXXXX", options->directory);
    const int fd = mkstemp(round->shared_path);
    if (fd < 0)
        fail(NULL, "Cannot create a file in %s.", options->directory);
    close(fd);
}

static void run_actors(const struct round *round, struct actor *actors, uint64_t *random)
{
    const unsigned count = round->options->threads;
    pthread_t *threads = calloc(count, sizeof *threads);
    REQUIRE(NULL, threads);
    for (unsigned i = 0; i < count; i++) {
        actors[i].round = round;
        actors[i].index = i;
        actors[i].random = random_next(random);
        REQUIRE(NULL, pthread_create(&threads[i], NULL, actor_run, &actors[i]) == 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_round(struct round *round, struct model_summary *summary)
{
    static const size_t capacities[] = {64 * KIB,  256 * KIB, 256 * KIB,
                                        512 * KIB, MIB,       LARGEST_CAPACITY};
    const struct model_options *options = round->options;
    uint64_t random = round->seed;
    watch_round(round);
    /* An odd capacity has neighbours in the shared file meet inside a sector. */
    round->capacity = capacities[random_below(&random, COUNT_OF(capacities))];
    round->capacity -= 2 * random_below(&random, 2048) + 1;
    create_shared_file(round);
    choose_settings(&random);
    if (random_below(&random, 2)) /* Otherwise the actors' first registrations race to open it. */
        REQUIRE_OK(NULL, hipFileDriverOpen());

    struct actor *actors = calloc(options->threads, sizeof *actors);
    REQUIRE(NULL, actors);
    run_actors(round, actors, &random);
    REQUIRE(NULL, hipFileUseCount() == 1);
    const uint64_t before_close = now_ns();
    REQUIRE_OK(NULL, hipFileDriverClose());
    const bool slow_close = now_ns() - before_close >= CLOSE_PATIENCE;

    for (struct actor *actor = actors; actor < actors + options->threads; actor++) {
        actor_finish(actor, slow_close);
        summary->operations += actor->operations;
        summary->bytes += actor->bytes;
        summary->canceled += actor->canceled;
    }
    free(actors);
    if (!options->block_device)
        unlink(round->shared_path);
}

static void *create_noise(void)
{
    uint64_t *noise = NULL;
    uint64_t random = 0;
    REQUIRE_HIP(NULL, hipHostMalloc((void **)&noise, 2 * LARGEST_CAPACITY, 0));
    for (size_t i = 0; i < 2 * LARGEST_CAPACITY / sizeof *noise; i++)
        noise[i] = random_next(&random);
    return noise;
}

struct model_summary model_run(const struct model_options *options)
{
    struct model_summary summary = {0};
    void *noise = create_noise();
    watch_start();
    REQUIRE_OK(NULL, hipFileDriverOpen());
    REQUIRE_OK(NULL, hipFileExtGetInfo(&summary.info, sizeof summary.info));
    REQUIRE_OK(NULL, hipFileDriverClose());

    struct round round = {.options = options, .info = &summary.info, .noise = noise};
    while (summary.operations < options->operations) {
        round.seed = options->seed + summary.rounds++;
        run_round(&round, &summary);
    }
    watch_stop();
    REQUIRE_HIP(NULL, hipHostFree(noise));
    return summary;
}

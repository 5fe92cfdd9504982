/* Seeded random programs of saves, loads and cancels on several threads, against arrays in memory.
 * SLUICE_TEST_SEED and SLUICE_TEST_OPERATIONS choose others, and longer ones. */

#include "tests/arrays/fixture.h"

#include <stdio.h>

TestSuite(engine_model, .init = enter_scratch, .fini = leave_scratch, .timeout = 3000);

enum {
    ARRAYS = 4,
    THREADS = 3,
    MOST_ELEMENTS = 600000
};

struct actor {
    unsigned random;
    char path[32];
    hipStream_t stream;
    char *memories[2]; /* The host's and a device's, each with room for every array as doubles. */
    float *values[ARRAYS];
    uint64_t shapes[ARRAYS][3];
    sluice_job *saving;
    char *fetched;
};

#define ROOM (MOST_ELEMENTS * sizeof(double) + 4096)
#define REQUIRE(call)                                                                              \
    cr_assert((call), "%s, line %d: %s", actor->path, __LINE__, sluice_last_error())

static unsigned below(struct actor *actor, uint64_t limit)
{
    return (unsigned)((unsigned)rand_r(&actor->random) / 8 % limit);
}

static hipStream_t any_stream(struct actor *actor)
{
    return below(actor, 2) ? actor->stream : SLUICE_NO_STREAM;
}

static char *any_place(struct actor *actor, unsigned slot)
{
    return actor->memories[below(actor, 2)] + slot * ROOM +
           (below(actor, 2) ? below(actor, 4096) : 0);
}

static void copy(struct actor *actor, void *to, const void *from, size_t size)
{
    REQUIRE(!hipMemcpyAsync(to, from, size, hipMemcpyDefault, actor->stream) &&
            !hipStreamSynchronize(actor->stream));
}

/* The save is left running, so that the next open has to wait for it. */
static void save(struct actor *actor)
{
    static const char *const names[ARRAYS] = {"a", "b", "c", "d"};
    sluice_array arrays[ARRAYS];
    sluice_part parts[ARRAYS];
    for (unsigned i = 0; i < ARRAYS; i++) {
        uint64_t *shape = actor->shapes[i];
        shape[2] = 1 + below(actor, below(actor, 2) ? 3000 : 20);
        shape[1] = 1 + below(actor, 40);
        shape[0] =
            below(actor, (below(actor, 4) ? 20000 : MOST_ELEMENTS) / shape[1] / shape[2] + 1);
        const size_t count = shape[0] * shape[1] * shape[2];
        for (size_t at = 0, first = below(actor, 1000); at < count; at++)
            actor->values[i][at] = (float)(first + at);
        arrays[i] =
            (sluice_array){.name = names[i], .dtype = SLUICE_FLOAT32, .ndim = 3, .shape = shape};
        parts[i] = (sluice_part){.array = &arrays[i], .data = any_place(actor, i)};
        copy(actor, parts[i].data, actor->values[i], count * sizeof(float));
    }
    const sluice_save_options options = {.struct_size = sizeof options,
                                         .flags = below(actor, 3) | SLUICE_NO_SYNC |
                                                  (below(actor, 2) ? SLUICE_CHECKSUMS : 0)};
    REQUIRE(!sluice_save(actor->path, parts, ARRAYS, &options, any_stream(actor), &actor->saving));
}

static void check(struct actor *actor, const sluice_part *part)
{
    const unsigned index = (unsigned)(*part->array->name - 'a');
    const uint64_t *shape = actor->shapes[index], *start = part->start, *count = part->count;
    uint64_t size;
    REQUIRE(!sluice_part_size(part, &size));
    copy(actor, actor->fetched, part->data, size);
    size_t at = 0, wrong = 0;
    for (uint64_t x = start[0]; x < start[0] + count[0]; x++)
        for (uint64_t y = start[1]; y < start[1] + count[1]; y++)
            for (uint64_t z = start[2]; z < start[2] + count[2]; z++, at++)
                wrong += actor->values[index][(x * shape[1] + y) * shape[2] + z] !=
                         (part->dtype ? ((double *)(void *)actor->fetched)[at]
                                      : ((float *)(void *)actor->fetched)[at]);
    REQUIRE(wrong == 0 && size == at * (part->dtype ? 8 : 4));
}

static void load(struct actor *actor)
{
    sluice_set *set;
    sluice_part parts[ARRAYS];
    uint64_t starts[ARRAYS][3], counts[ARRAYS][3];
    REQUIRE(!sluice_open_many(&(const char *){actor->path}, 1, below(actor, 3), &set));
    REQUIRE(!sluice_finish(actor->saving));
    actor->saving = NULL;
    for (unsigned i = 0; i < ARRAYS; i++) {
        const sluice_array *array = sluice_at(set, below(actor, ARRAYS));
        for (unsigned axis = 0; axis < 3; axis++) {
            const uint64_t extent = array->shape[axis];
            const bool whole = below(actor, 3) || !extent;
            starts[i][axis] = whole ? 0 : below(actor, extent);
            counts[i][axis] = whole ? extent : 1 + below(actor, extent - starts[i][axis]);
        }
        parts[i] = (sluice_part){.array = array,
                                 .data = any_place(actor, i),
                                 .start = starts[i],
                                 .count = counts[i],
                                 .dtype = below(actor, 3) ? 0 : SLUICE_FLOAT64};
    }
    sluice_job *job = NULL;
    REQUIRE(!sluice_load(parts, ARRAYS, any_stream(actor), below(actor, 3) ? &job : NULL));
    const bool cancels = !below(actor, 6);
    if (cancels)
        sluice_cancel(job);
    if (!below(actor, 8))
        REQUIRE(!hipFileDriverOpen().err && !hipFileDriverClose().err);
    const int status = sluice_finish(job);
    REQUIRE(!status || (cancels && status == -ECANCELED));
    for (unsigned i = 0; i < ARRAYS && !status; i++)
        check(actor, &parts[i]);
    sluice_close(set);
}

static unsigned from_environment(const char *name, unsigned otherwise)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static bool act(unsigned index, void *actors)
{
    struct actor *actor = (struct actor *)actors + index;
    for (unsigned left = from_environment("SLUICE_TEST_OPERATIONS", 40), first = 1; left; left--) {
        if (first || !below(actor, 4))
            save(actor);
        load(actor);
        first = 0;
    }
    return true;
}

static void run(unsigned seed)
{
    struct actor actors[THREADS] = {0};
    seed += from_environment("SLUICE_TEST_SEED", 0);
    for (struct actor *actor = actors; actor < actors + THREADS; actor++) {
        actor->random = seed++;
        snprintf(actor->path, sizeof actor->path, "seed-%u.safetensors", actor->random);
        actor->stream = test_stream_create();
        actor->memories[0] = aligned_alloc(4096, (ARRAYS * ROOM + 4095) / 4096 * 4096);
        ASSERT_HIP(hipMalloc((void **)&actor->memories[1], ARRAYS * ROOM));
        actor->fetched = malloc(ROOM);
        for (unsigned i = 0; i < ARRAYS; i++)
            actor->values[i] = malloc(MOST_ELEMENTS * sizeof(float));
    }
    ASSERT_EQ(failures_on_threads(THREADS, act, actors), 0);
    ASSERT_EQ(count_entries("."), THREADS);
    for (struct actor *actor = actors; actor < actors + THREADS; actor++) {
        test_stream_destroy(actor->stream);
        free(actor->memories[0]);
        ASSERT_HIP(hipFree(actor->memories[1]));
        free(actor->fetched);
        for (unsigned i = 0; i < ARRAYS; i++)
            free(actor->values[i]);
    }
}

Test(engine_model, random_programs_agree_with_the_model)
{
    run(100);
}

Test(engine_model, they_agree_with_the_least_staging)
{
    use_small_chunks();
    run(200);
}

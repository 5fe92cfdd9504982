#include <math.h>
#include <string.h>

#include "tools/bench/measure.h"

/* What the library may keep resident beyond its staging budget. */
#define MEMORY_ALLOWANCE (32 * MIB)
/* The library may keep one ready, whatever the work. */
#define THREAD_ALLOWANCE 1

static double bytes_of(const struct entrant *entrant)
{
    const struct job *job = &entrant->job;
    return job->method->no_io ? NAN : (double)job->work.count * (double)job->work.size;
}

static double typical(const struct arena *arena, const struct entrant *entrant, enum sample sample)
{
    double values[MOST_ROUNDS];
    memcpy(values, entrant->samples[sample], sizeof values);
    return median_of(values, arena->result->rounds);
}

static double total(const struct arena *arena, const struct entrant *entrant, enum sample sample)
{
    double sum = 0;
    for (unsigned round = 0; round < arena->result->rounds; round++)
        sum += entrant->samples[sample][round];
    return sum;
}

static void score_entrant(const struct arena *arena, const struct entrant *entrant)
{
    struct score *score = entrant->score;
    if (!score->available)
        return;
    problem_set(&score->remark, "%s", entrant->job.note);
    score->requests = (double)entrant->job.work.count;
    score->request_bytes = (double)entrant->job.work.size;
    score->seconds = typical(arena, entrant, SAMPLE_SECONDS);
    score->bytes_per_second = bytes_of(entrant) / score->seconds;
    score->requests_per_second = score->requests / score->seconds;
    score->cpu_seconds_per_gib =
        typical(arena, entrant, SAMPLE_CPU_SECONDS) / bytes_of(entrant) * (1024 * MIB);
    /* The kernel counts it in steps too coarse for one round. */
    score->stolen_percent =
        100 * total(arena, entrant, SAMPLE_STOLEN_SECONDS) / total(arena, entrant, SAMPLE_SECONDS);
    score->p50_ns = typical(arena, entrant, SAMPLE_P50);
    score->p99_ns = typical(arena, entrant, SAMPLE_P99);
    score->peak_bytes = entrant->account->peak;
    score->timed = true;
}

static const struct entrant *named(const struct arena *arena, const char *name)
{
    const struct entrant *entrant = arena->entrants;
    while (strcmp(entrant->score->name, name) != 0)
        entrant++;
    return entrant;
}

static double cost(const struct entrant *entrant, enum metric metric, unsigned round)
{
    if (!entrant->score->available)
        return NAN;
    if (metric == P50 || metric == P99)
        return entrant->samples[metric == P50 ? SAMPLE_P50 : SAMPLE_P99][round];
    const struct work *work = &entrant->job.work;
    return entrant->samples[metric == CPU ? SAMPLE_CPU_SECONDS : SAMPLE_SECONDS][round] /
           (double)(work->count * max_size(work->size, 1));
}

/* By their medians: choosing afresh in each round would count noise as a result. */
static const struct entrant *rival(const struct arena *arena, const struct target *target)
{
    const struct entrant *first = named(arena, target->against[0]);
    if (!target->against[1])
        return first;
    const struct entrant *second = named(arena, target->against[1]);
    const bool first_is_faster = first->score->seconds < second->score->seconds;
    return first_is_faster == (target->metric == SPEED) ? first : second;
}

static void add_ratio(struct arena *arena, const struct target *target)
{
    static const char *const words[] = {"speed", "time", "CPU", "p50", "p99"};
    const struct entrant *subject = named(arena, target->subject), *other = rival(arena, target);
    double ratios[MOST_ROUNDS];
    for (unsigned round = 0; round < arena->result->rounds; round++) {
        const double ratio =
            cost(subject, target->metric, round) / cost(other, target->metric, round);
        ratios[round] = target->metric == SPEED ? 1 / ratio : ratio;
    }
    char name[64];
    TEXT_SET(name, "%s %s / %s", target->subject, words[target->metric], other->score->name);
    struct figure *figure =
        figure_add(arena->result, name, UNIT_RATIO, ratios, arena->result->rounds);
    figure->at_most = target->metric != SPEED;
    figure->goal = target->goal > 0 ? target->goal : NAN;
    figure->floor = target->floor > 0 ? target->floor : NAN;
}

/* Speed, and whatever else the row's targets ask of this contender. */
static void compare_with_twin(struct arena *arena, const struct entrant *entrant)
{
    struct target ratio = {SPEED, entrant->score->name, .against = {entrant->twin->score->name}};
    add_ratio(arena, &ratio);
    const struct target *targets = arena->result->row->targets;
    for (size_t i = 0; i < MOST_TARGETS && targets[i].subject; i++) {
        ratio.metric = targets[i].metric;
        if (ratio.metric != SPEED && ratio.metric != TIME &&
            strcmp(targets[i].subject, ratio.subject) == 0)
            add_ratio(arena, &ratio);
    }
}

static void add_threads(struct arena *arena, const struct entrant *entrant, double goal)
{
    /* They are known by Sluice's name for them. */
    const bool known = entrant->score->available && entrant->job.library->ExtGetInfo;
    const double count = known ? entrant->threads_started : NAN;
    char name[64];
    TEXT_SET(name, "%s blocking threads", entrant->score->name);
    struct figure *figure = figure_add_exact(arena->result, name, UNIT_COUNT, count);
    figure->at_most = true;
    figure->goal = goal;
}

static void add_bound(struct arena *arena, const char *name, double bytes, double bound)
{
    struct figure *figure = figure_add_exact(arena->result, name, UNIT_BYTES, bytes);
    figure->at_most = figure->memory_bound = true;
    figure->goal = bound;
}

void score_row(struct arena *arena)
{
    arena->result->figure_count = 0;
    for (unsigned i = 0; i < arena->entrant_count; i++)
        score_entrant(arena, &arena->entrants[i]);

    const struct target *targets = arena->result->row->targets;
    for (size_t i = 0; i < MOST_TARGETS && targets[i].subject; i++)
        add_ratio(arena, &targets[i]);
    const struct entrant *first = &arena->entrants[0];
    if (arena->result->row->counts_threads) {
        add_threads(arena, first, THREAD_ALLOWANCE);
        if (first->twin)
            add_threads(arena, first->twin, NAN);
    }
    for (unsigned i = 0; i < arena->entrant_count; i++) {
        if (arena->entrants[i].twin)
            compare_with_twin(arena, &arena->entrants[i]);
    }
    const struct entrant *last = &arena->entrants[arena->entrant_count - 1];
    if (last->job.library == &arena->peer.library)
        add_ratio(arena, &(struct target){SPEED, "library", .against = {last->score->name},
                                          .goal = fmax(arena->result->row->over_peer, 1)});

    const double budget = arena->bench->staging_budget;
    add_bound(arena, "peak memory", arena->subject.account.peak, budget + MEMORY_ALLOWANCE);
    add_bound(arena, "staging", arena_staging_held(arena), budget);
}

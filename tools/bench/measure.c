#include "tools/bench/measure.h"

#include <stdlib.h>
#include <string.h>

#include "tools/common/child.h"

#define CALIBRATION_TURNS 3

/* A turn leaves its mark on the next, as on a disk with an allowance of requests. So the order is
 * reversed every round, and begins with the next contender every second one. */
static bool run_round(struct arena *arena, unsigned round, struct problem *problem)
{
    const bool fresh = arena->result->row->kind == ROW_GROWTH;
    for (unsigned i = 0; i < arena->entrant_count; i++) {
        const unsigned step = round % 2 ? arena->entrant_count - 1 - i : i;
        struct entrant *entrant = &arena->entrants[(round / 2 + step) % arena->entrant_count];
        if (fresh && !entrant_open(arena, entrant, problem))
            return false;
        if (!entrant_turn(arena, entrant, round, problem))
            return false;
        if (fresh) {
            account_begin(entrant->account);
            entrant_close(entrant);
            account_end(entrant->account);
        }
    }
    return true;
}

static bool typical_seconds(struct arena *arena, struct entrant *entrant, double *seconds,
                            struct problem *problem)
{
    const unsigned turns = arena->bench->quick ? 1 : CALIBRATION_TURNS;
    for (unsigned turn = 0; turn < turns; turn++) {
        if (!entrant_turn(arena, entrant, turn, problem))
            return false;
    }
    *seconds = median_of(entrant->samples[SAMPLE_SECONDS], turns);
    return true;
}

/* Launches have a fixed cost, so time is not quite proportional to effort: scale more than once. */
static bool calibrate(struct arena *arena, struct problem *problem)
{
    struct entrant *io = &arena->entrants[1], *compute = &arena->entrants[2];
    double wanted = 0, taken = 0;
    if (!typical_seconds(arena, io, &wanted, problem))
        return false;
    for (int pass = 0; pass < 2 && io->score->available && compute->score->available; pass++) {
        if (!typical_seconds(arena, compute, &taken, problem))
            return false;
        for (unsigned i = 0; i < arena->entrant_count; i++)
            arena->entrants[i].job.effort *= wanted / taken;
    }
    return true;
}

static bool compete(struct arena *arena, struct problem *problem)
{
    const enum row_kind kind = arena->result->row->kind;
    for (unsigned i = 0; kind != ROW_GROWTH && i < arena->entrant_count; i++) {
        arena->entrants[i].job.effort = 1;
        if (!entrant_open(arena, &arena->entrants[i], problem))
            return false;
    }
    /* It must see the library's pools before a warm-up has filled them. */
    if (kind == ROW_QUEUE_MEMORY)
        return measure_queue_memory(arena, problem);

    if (!run_round(arena, 0, problem))
        return false;
    if (kind == ROW_IDLE)
        return measure_idle(arena, problem);
    if (kind == ROW_LOADER && !calibrate(arena, problem))
        return false;
    for (const uint64_t started = now_ns();
         row_wants_round(arena->bench, arena->result, started);) {
        if (!run_round(arena, arena->result->rounds++, problem))
            return false;
        score_row(arena);
    }
    return true;
}

struct assignment {
    struct bench *bench;
    struct row_result *result;
    bool with_peer;
};

static bool row_main(void *argument, struct problem *problem)
{
    const struct assignment *assignment = argument;
    struct bench *bench = assignment->bench;
    const struct row *row = assignment->result->row;
    if (row->variable && setenv(row->variable, "1", 1) != 0)
        return FAIL(problem, "out of memory");
    const bool overwrites = row->contenders[0].work.write;
    if (!(overwrites || scratch_restore(&bench->scratch, problem)) ||
        !hip_load(bench->runtime.path, problem))
        return false;

    /* Mapped and touched now, so that the samples are on nobody's account. */
    struct arena *arena = pages_map(sizeof *arena, problem);
    if (!arena)
        return false;
    arena->bench = bench;
    arena->result = assignment->result;
    const bool ok = arena_open(arena, assignment->with_peer, problem) && compete(arena, problem);
    arena->result->explained = !ok;
    arena_close(arena);
    pages_unmap(arena, sizeof *arena);
    return ok;
}

static void attempt(struct bench *bench, struct row_result *result, bool with_peer)
{
    *result = (struct row_result){.row = result->row};
    struct assignment assignment = {bench, result, with_peer};
    result->failed = !child_run(row_main, &assignment, &result->problem);
    if (result->failed)
        result->score_count = result->figure_count = 0;
}

void measure_row(struct bench *bench, struct row_result *result)
{
    const bool with_peer = bench->peer && result->row->peer;
    attempt(bench, result, with_peer);
    if (!result->failed || !with_peer || result->explained)
        return;

    /* A peer that crashes or hangs must not cost the row. */
    const struct problem first = result->problem;
    attempt(bench, result, false);
    if (!result->failed) {
        struct score *score = &result->scores[result->score_count++];
        *score = (struct score){.available = false};
        TEXT_SET(score->name, "%s", bench->peer_name);
        problem_set(&score->remark, "the row ran only without it: %s", first.text);
    }
}

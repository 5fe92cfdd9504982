#include "checkpoint-bench/report.h"

#include <stdlib.h>

#include "common/program.h"

static int compare(const void *one, const void *other)
{
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

/* Sorts the times. */
static double median(struct times *times, int rounds)
{
    qsort(times->of, (size_t)rounds, sizeof *times->of, compare);
    return (times->of[rounds / 2] + times->of[(rounds - 1) / 2]) / 2;
}

static double typical(const struct results *results, const struct entrant *entrant, enum job job)
{
    struct times times = entrant->jobs[job];
    return median(&times, entrant->dropped[job] ? 1 : results->rounds);
}

static const struct entrant *fastest(const struct results *results, enum job job, bool ring)
{
    const struct entrant *best = NULL;
    for (size_t i = 1; i < results->count; i++) {
        const struct entrant *next = &results->entrants[i];
        if ((next->way->family == RING) == ring && !next->dropped[job] &&
            (!best || typical(results, next, job) < typical(results, best, job)))
            best = next;
    }
    return best;
}

/* The median of the rounds' own ratios, so that a slow spell of the machine cancels out. */
static void print_ratio(const char *job, const char *beside, const struct times *above,
                        const struct times *below, int rounds, const char *relation, double target)
{
    struct times ratios;
    for (int round = 0; round < rounds; round++)
        ratios.of[round] = above->of[round] / below->of[round];
    const double ratio = median(&ratios, rounds);
    const bool met = relation[0] == '>' ? ratio >= target : ratio <= target;
    printf("| %s | %s | %.2f (%.2f to %.2f) | %s %g | %s |\n", job, beside, ratio, ratios.of[0],
           ratios.of[rounds - 1], relation, target, met ? "met" : "missed");
}

static void print_speedup(const struct results *results, const char *name, enum job job, bool ring,
                          double target)
{
    const struct entrant *rival = fastest(results, job, ring);
    if (rival)
        print_ratio(name, rival->way->name, &rival->jobs[job], &results->entrants[0].jobs[job],
                    results->rounds, ">=", target);
}

void report(const struct results *results, const struct mesh *mesh, const struct mesh *turned)
{
    const double mib = in_mib(mesh_bytes(mesh)) * mesh->ranks;
    printf("%d arrays of %d^3 doubles (%.0f MiB), %d ghost cells, %d round%s, ranks %dx%dx%d and "
           "then %dx%dx%d\n\n",
           mesh->arrays, mesh->edge, mib, mesh->ghosts, results->rounds,
           plural((size_t)results->rounds), mesh->grid[0], mesh->grid[1], mesh->grid[2],
           turned->grid[0], turned->grid[1], turned->grid[2]);

    puts("| MiB/s | Save | Same split | Other split |\n|---|---|---|---|");
    for (size_t i = 0; i < results->count; i++) {
        const struct entrant *entrant = &results->entrants[i];
        printf("| %s |", entrant->way->name);
        for (enum job job = SAVE; job < JOBS; job++) {
            if (job == SAVE || entrant->way->restore)
                printf(" %.0f%s", mib / typical(results, entrant, job),
                       entrant->dropped[job] ? " (warm-up)" : "");
            fputs(" |", stdout);
        }
        putchar('\n');
    }

    puts("\n| Job | Beside | Ratio (range) | Target | |\n|---|---|---|---|---|");
    print_speedup(results, "Save", SAVE, false, 1.5);
    print_speedup(results, "Save", SAVE, true, 0.85);
    print_speedup(results, "Cold restore, same split", RESTORE, false, 1.5);
    print_speedup(results, "Cold restore, other split", RESPLIT, false, 1);
    print_ratio("Pause with a snapshot", "One memcpy", &results->pause, &results->copy,
                results->rounds, "<=", 1.2);
    const double allowed = results->budget + 32.0 * MIB;
    printf("| Memory of a rank | The staging budget and 32 MiB | %.0f MiB | <= %.0f MiB | %s |\n",
           results->memory / MIB, allowed / MIB, results->memory <= allowed ? "met" : "missed");
}

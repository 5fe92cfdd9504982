#include "loader/overlap.h"

#include "common/program.h"

#include <stdlib.h>

#define MOST_FILES 2048
#define ENOUGH_BYTES (256 * MIB)
#define ROUNDS 3

static int compare_seconds(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(double seconds[ROUNDS])
{
    qsort(seconds, ROUNDS, sizeof *seconds, compare_seconds);
    return seconds[ROUNDS / 2];
}

void overlap_report(FILE *out, struct pipeline *pipeline, struct sample **samples, size_t count)
{
    size_t files = 0;
    for (uint64_t bytes = 0; files < count && files < MOST_FILES && bytes < ENOUGH_BYTES; files++)
        bytes += samples[files]->array.size;

    /* Taking turns spreads a change in the machine's load over all three. */
    double loads[ROUNDS], computes[ROUNDS], boths[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        loads[i] = pipeline_run(pipeline, samples, files, LOAD, NULL);
        computes[i] = pipeline_run(pipeline, samples, files, COMPUTE, NULL);
        boths[i] = pipeline_run(pipeline, samples, files, LOAD_AND_COMPUTE, NULL);
    }
    const double load = median(loads), compute = median(computes), both = median(boths);

    /* Noise aside, overlap cannot save less than nothing, or more than the shorter half. */
    const double most = load < compute ? load : compute, saved = load + compute - both;
    const double hidden = saved < 0 ? 0 : saved > most ? most : saved;
    fprintf(out, "I/O hidden   %.0f%% behind compute", 100 * hidden / load);
    if (compute < load)
        fprintf(out, ", of the %.0f%% that this much compute could hide", 100 * compute / load);
    fprintf(
        out,
        "\n             %zu files: I/O alone %.1f ms, compute alone %.1f ms, together %.1f ms\n",
        files, 1e3 * load, 1e3 * compute, 1e3 * both);
}

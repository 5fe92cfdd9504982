#include "loader/overlap.h"

#include "common/program.h"

#include <float.h>

#define MOST_FILES 2048
#define ENOUGH_BYTES (256 * MIB)
#define MOST_ROUNDS 5
#define ENOUGH_SECONDS 3
/* Both halves together cannot really be faster than one alone. */
#define NOISE_FLOOR 0.9

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

void overlap_report(FILE *out, struct pipeline *pipeline, struct sample **samples, size_t count)
{
    size_t files = 0;
    for (uint64_t bytes = 0; files < count && files < MOST_FILES && bytes < ENOUGH_BYTES; files++)
        bytes += samples[files]->array.size;

    /* Other work on the machine only ever adds time, so the fastest of each kind counts. */
    double load = DBL_MAX, compute = DBL_MAX, both = DBL_MAX;
    const double deadline = seconds_now() + ENOUGH_SECONDS;
    int rounds = 0;
    do {
        load = lesser(load, pipeline_run(pipeline, samples, files, LOAD, NULL));
        compute = lesser(compute, pipeline_run(pipeline, samples, files, COMPUTE, NULL));
        both = lesser(both, pipeline_run(pipeline, samples, files, LOAD_AND_COMPUTE, NULL));
    } while (++rounds < MOST_ROUNDS && seconds_now() < deadline);

    /* Noise aside, overlap cannot save less than nothing, or more than the shorter half. */
    const double saved = load + compute - both;
    const double hidden = saved < 0 ? 0 : lesser(saved, lesser(load, compute));
    fprintf(out, "I/O hidden   %.0f%% behind compute", 100 * hidden / load);
    if (compute < load)
        fprintf(out, ", of the %.0f%% that this much compute could hide", 100 * compute / load);
    fprintf(
        out,
        "\n             %zu files: I/O alone %.1f ms, compute alone %.1f ms, together %.1f ms\n",
        files, 1e3 * load, 1e3 * compute, 1e3 * both);
    if (both < NOISE_FLOOR * load || both < NOISE_FLOOR * compute)
        fputs("             (unreliable: the timings vary too much on this machine)\n", out);
}

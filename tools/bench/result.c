#include "tools/bench/result.h"

#include <math.h>
#include <stdlib.h>

enum verdict figure_verdict(const struct figure *figure, double bar)
{
    if (isnan(figure->median))
        return NOT_AVAILABLE;
    if (isnan(bar))
        return NO_TARGET;
    if (figure->at_most ? figure->to <= bar : figure->from >= bar)
        return HELD;
    return (figure->at_most ? figure->from > bar : figure->to < bar) ? MISSED : UNDECIDED;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"held", "missed", "undecided", "no target",
                                        "not available"};
    return names[verdict];
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_of(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return NAN;
    }
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The interval runs from the value of this rank, counted from 1, to its like at the other end. Each
 * round falls below the true median as a coin falls heads, whatever the noise. 0 for too few. */
static size_t interval_rank(size_t count)
{
    size_t rank = 0;
    double chance = pow(0.5, (double)count), tail = chance;
    while (2 * tail <= 0.05) {
        rank++;
        chance *= (double)(count - rank + 1) / (double)rank;
        tail += chance;
    }
    return rank;
}

struct figure *figure_add(struct row_result *result, const char *name, enum unit unit,
                          double *values, size_t count)
{
    struct figure *figure = &result->figures[result->figure_count++];
    const double median = median_of(values, count);
    const size_t rank = isnan(median) ? 0 : interval_rank(count);
    *figure = (struct figure){.unit = unit,
                              .median = median,
                              .lowest = isnan(median) ? NAN : values[0],
                              .highest = isnan(median) ? NAN : values[count - 1],
                              .from = rank ? values[rank - 1] : NAN,
                              .to = rank ? values[count - rank] : NAN,
                              .goal = NAN,
                              .floor = NAN};
    TEXT_SET(figure->name, "%s", name);
    return figure;
}

struct figure *figure_add_exact(struct row_result *result, const char *name, enum unit unit,
                                double value)
{
    struct figure *figure = figure_add(result, name, unit, &value, 1);
    figure->from = figure->to = value;
    return figure;
}

bool row_wants_round(const struct bench *bench, const struct row_result *result, uint64_t started)
{
    if (result->rounds < bench->rounds)
        return true;
    bool undecided = false;
    for (unsigned i = 0; i < result->figure_count; i++)
        undecided |= figure_verdict(&result->figures[i], result->figures[i].goal) == UNDECIDED;
    return undecided && result->rounds < MOST_ROUNDS &&
           now_ns() - started < bench->seconds * NS_PER_SECOND;
}

static void tally_row(struct tally *tally, const struct row_result *result)
{
    tally->failed_rows += result->failed;
    size_t bound = 0;
    for (unsigned i = 0; i < result->figure_count; i++) {
        const struct figure *figure = &result->figures[i];
        if (!figure->memory_bound) {
            tally->verdicts[isnan(figure->goal) ? NO_TARGET
                                                : figure_verdict(figure, figure->goal)]++;
            continue;
        }
        const struct figure *worst = tally->bounds[bound];
        if (!isnan(figure->median) && (!worst || figure->median > worst->median)) {
            tally->bounds[bound] = figure;
            tally->bound_rows[bound] = result->row;
        }
        bound++;
    }
}

struct tally bench_tally(const struct bench *bench)
{
    struct tally tally = {0};
    for (size_t i = 0; i < bench->result_count; i++)
        tally_row(&tally, &bench->results[i]);
    for (size_t i = 0; i < COUNT_OF(tally.bounds); i++) {
        if (tally.bounds[i])
            tally.verdicts[figure_verdict(tally.bounds[i], tally.bounds[i]->goal)]++;
    }
    return tally;
}

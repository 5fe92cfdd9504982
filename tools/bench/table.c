#include <math.h>

#include "tools/bench/report.h"

struct cell {
    char text[40];
};

/* Three significant digits, never in exponent form. */
static struct cell number(double value, const char *unit)
{
    struct cell cell = {"-"};
    const double size = fabs(value);
    if (!isnan(value))
        TEXT_SET(cell.text, "%.*f%s", size >= 100 ? 0 : size >= 10 ? 1 : 2, value, unit);
    return cell;
}

static struct cell scaled(double value, double step, const char *const units[4])
{
    size_t i = 0;
    for (; i < 3 && fabs(value) >= step; i++)
        value /= step;
    return number(value, units[i]);
}

static struct cell bytes(double value)
{
    return scaled(value, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB"});
}

static struct cell duration(double ns)
{
    return scaled(ns, 1000, (const char *const[]){" ns", " us", " ms", " s"});
}

static struct cell quantity(double value, enum unit unit)
{
    if (unit == UNIT_BYTES)
        return bytes(value);
    if (unit == UNIT_COUNT && !isnan(value)) {
        struct cell cell;
        TEXT_SET(cell.text, "%.0f", value);
        return cell;
    }
    return number(value, unit == UNIT_RATIO ? "x" : "%");
}

void table_begin(const struct bench *bench, FILE *out)
{
    const struct runtime *runtime = &bench->runtime;
    fprintf(out, "Library  %s", bench->library_path);
    if (bench->engine[0])
        fprintf(out, " (%s, %s of staging)", bench->engine, bytes(bench->staging_budget).text);
    if (bench->before)
        fprintf(out, "\nBefore   %s", bench->before_path);
    if (bench->peer)
        fprintf(out, "\nPeer     %s: %s", bench->peer_name, bench->peer_path);
    fprintf(out, "\nRuntime  %s: %s (%s)\n", runtime->kind, runtime->path, runtime->device);
    fprintf(out, "Why      %s\n", runtime->why);
    fprintf(out, "Machine  %u processors, Linux %s\n", bench->cpus, bench->kernel);
    fprintf(out, "File     %s, %s\n", bench->scratch.file, bytes((double)bench->scratch.size).text);
    fprintf(out,
            "Rounds   %u after a warm-up, and more for up to %u s while a target is undecided\n"
            "Figures  medians, with their 95%% confidence intervals in brackets\n",
            bench->rounds, bench->seconds);
    for (unsigned i = 0; i < bench->note_count; i++)
        fprintf(out, "Note     %s\n", bench->notes[i].text);
    fflush(out);
}

#define COLUMNS "  %-16s %9s %11s %10s %7s %9s %9s %10s"

static void print_score(const struct score *score, FILE *out)
{
    if (!score->available)
        fprintf(out, "  %-16s not available: %s\n", score->name, score->remark.text);
    if (!score->timed)
        return;
    fprintf(out, COLUMNS "%s%s\n", score->name, number(score->bytes_per_second / MIB, "").text,
            number(score->requests_per_second, "").text,
            number(score->cpu_seconds_per_gib, "").text, number(score->stolen_percent, "%").text,
            duration(score->p50_ns).text, duration(score->p99_ns).text,
            bytes(score->peak_bytes).text, score->remark.text[0] ? "  " : "", score->remark.text);
}

static void print_figure(const struct figure *figure, const char *name, FILE *out)
{
    const enum verdict verdict = figure_verdict(figure, figure->goal);
    char spread[96] = "";
    if (figure->from < figure->to)
        TEXT_SET(spread, "(%s to %s)", quantity(figure->from, figure->unit).text,
                 quantity(figure->to, figure->unit).text);
    fprintf(out, "  %-34s %9s %-18s", name, quantity(figure->median, figure->unit).text, spread);
    if (!isnan(figure->goal))
        fprintf(out, " target %s %-8s",
                figure->at_most ? "<=" : ">=", quantity(figure->goal, figure->unit).text);
    fprintf(out, " %s", verdict == MISSED ? "MISSED" : verdict_name(verdict));
    if (!isnan(figure->floor) && verdict != NOT_AVAILABLE)
        fprintf(out, "; floor %s %s", quantity(figure->floor, figure->unit).text,
                verdict_name(figure_verdict(figure, figure->floor)));
    fputc('\n', out);
}

void table_row(const struct row_result *result, FILE *out)
{
    fprintf(out, "\n%s: %s", result->row->name, result->row->title);
    if (result->rounds > 1)
        fprintf(out, " (%u rounds)", result->rounds);
    fputc('\n', out);
    if (result->failed)
        fprintf(out, "  FAILED: %s\n", result->problem.text);
    bool timed = false;
    for (unsigned i = 0; i < result->score_count; i++)
        timed = timed || result->scores[i].timed;
    if (timed)
        fprintf(out, COLUMNS "\n", "", "MiB/s", "requests/s", "CPU s/GiB", "stolen", "p50", "p99",
                "memory");
    for (unsigned i = 0; i < result->score_count; i++)
        print_score(&result->scores[i], out);
    for (unsigned i = 0; i < result->figure_count; i++) {
        const struct figure *figure = &result->figures[i];
        if (!figure->memory_bound || figure_verdict(figure, figure->goal) == MISSED)
            print_figure(figure, figure->name, out);
    }
    fflush(out);
}

void table_end(const struct bench *bench, FILE *out)
{
    const struct tally tally = bench_tally(bench);
    if (tally.bounds[0] || tally.bounds[1])
        fputs("\nThe library's most in any row, beyond the user's buffers\n", out);
    for (size_t i = 0; i < COUNT_OF(tally.bounds); i++) {
        char name[96];
        if (tally.bounds[i])
            print_figure(
                tally.bounds[i],
                TEXT_SET(name, "%s (%s)", tally.bounds[i]->name, tally.bound_rows[i]->name), out);
    }
    fprintf(
        out,
        "\nTargets: %u held, %u missed, %u undecided, %u not available. Rows that failed: %u.\n",
        tally.verdicts[HELD], tally.verdicts[MISSED], tally.verdicts[UNDECIDED],
        tally.verdicts[NOT_AVAILABLE], tally.failed_rows);
}

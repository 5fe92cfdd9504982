/* A run as a bar chart. Targets differ, so each bar is its ratio as a share of its own target, and
 * one line stands for them all. All its text is the command's own, so none needs escaping. */

#include <math.h>

#include "tools/bench/report.h"

#define WIDTH 910
#define TOP 84
#define LINE 20
#define LEFT 330
#define UNIT_WIDTH 190 /* From nothing to the target. */
#define MOST_SHARE 2.0

static bool is_drawn(const struct figure *figure)
{
    return figure->unit == UNIT_RATIO && !isnan(figure->goal) && !isnan(figure->median);
}

static double x_of(const struct figure *figure, double ratio)
{
    const double share = figure->at_most ? figure->goal / ratio : ratio / figure->goal;
    return LEFT + UNIT_WIDTH * fmin(share, MOST_SHARE);
}

static void draw_bar(FILE *out, const char *row, const struct figure *figure, unsigned y)
{
    static const char *const colours[] = {
        [HELD] = "#3b7dbf", [MISSED] = "#e08a2e", [UNDECIDED] = "#9aa5b1"};
    const enum verdict verdict = figure_verdict(figure, figure->goal);
    fprintf(out, "<text x='16' y='%u' font-weight='bold'>%s</text>\n", y + 14, row);
    fprintf(out, "<text x='%d' y='%u' text-anchor='end'>%s</text>\n", LEFT - 8, y + 14,
            figure->name);
    fprintf(out, "<rect x='%d' y='%u' width='%.1f' height='14' fill='%s'/>\n", LEFT, y + 3,
            x_of(figure, figure->median) - LEFT, colours[verdict]);
    if (!isnan(figure->from))
        fprintf(out, "<path d='M%.1f %uv6m0 -3H%.1fm0 -3v6' stroke='#222' fill='none'/>\n",
                x_of(figure, figure->from), y + 7, x_of(figure, figure->to));
    fprintf(out, "<text x='%d' y='%u' text-anchor='end' font-weight='bold'>%.2f&#215;</text>\n",
            WIDTH - 148, y + 14, figure->median);
    fprintf(out, "<text x='%d' y='%u'>%s %g&#215; %s</text>\n", WIDTH - 138, y + 14,
            figure->at_most ? "&#8804;" : "&#8805;", figure->goal,
            verdict == HELD ? "" : verdict_name(verdict));
}

/* With a NULL `out` it only counts. */
static unsigned draw_bars(FILE *out, const struct bench *bench)
{
    unsigned count = 0;
    for (size_t i = 0; i < bench->result_count; i++) {
        const struct row_result *result = &bench->results[i];
        const char *row = result->row->name;
        for (unsigned j = 0; j < result->figure_count; j++) {
            if (!is_drawn(&result->figures[j]))
                continue;
            if (out)
                draw_bar(out, row, &result->figures[j], TOP + LINE * count);
            row = "";
            count++;
        }
    }
    return count;
}

static void draw_scale(FILE *out, unsigned bottom)
{
    static const char *const labels[] = {"0", "half", "target", "1.5&#215;", "2&#215; or more"};
    for (unsigned i = 0; i < COUNT_OF(labels); i++) {
        const unsigned x = LEFT + UNIT_WIDTH * i / 2;
        fprintf(out, "<path d='M%u %dV%u' stroke='#ddd'/>\n", x, TOP - 4, bottom);
        fprintf(out, "<text x='%u' y='%d' text-anchor='middle' fill='#555'>%s</text>\n", x, TOP - 9,
                labels[i]);
    }
}

void report_chart(const struct bench *bench, FILE *out)
{
    const unsigned bottom = TOP + LINE * draw_bars(NULL, bench) + 4;
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%u' viewBox='0 0 %d %u'"
            " font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#222'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n",
            WIDTH, bottom + 12, WIDTH, bottom + 12);
    fputs("<text x='16' y='26' font-size='16' font-weight='bold'>"
          "Each ratio against its target: longer is better</text>\n",
          out);
    fprintf(out,
            "<text x='16' y='46' fill='#555'>Medians and 95%% intervals; %zu MiB file; "
            "%u processors; %s runtime%s</text>\n",
            bench->scratch.size / MIB, bench->cpus, bench->runtime.kind,
            bench->runtime.gpu ? "" : ", which measures the I/O engine and not a GPU's bus");
    draw_scale(out, bottom);
    draw_bars(out, bench);
    fprintf(out, "<path d='M%d %dV%u' stroke='#222' stroke-dasharray='4 3'/>\n</svg>\n",
            LEFT + UNIT_WIDTH, TOP - 4, bottom);
}

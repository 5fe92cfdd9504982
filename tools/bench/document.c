/* A run as JSON. */

#include <math.h>

#include "tools/bench/report.h"

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_from_text(text));
}

static void set_number(json_t *object, const char *key, double number)
{
    json_object_set_new(object, key, json_from_number(number));
}

static json_t *score_as_json(const struct score *score)
{
    json_t *object = json_pack("{ss sb}", "name", score->name, "available", score->available);
    set_text(object, "remark", score->remark.text);
    if (score->timed) {
        set_number(object, "requests", score->requests);
        set_number(object, "request_bytes", score->request_bytes);
        set_number(object, "seconds", score->seconds);
        set_number(object, "bytes_per_second", score->bytes_per_second);
        set_number(object, "requests_per_second", score->requests_per_second);
        set_number(object, "cpu_seconds_per_gib", score->cpu_seconds_per_gib);
        set_number(object, "stolen_percent", score->stolen_percent);
        set_number(object, "p50_ns", score->p50_ns);
        set_number(object, "p99_ns", score->p99_ns);
        set_number(object, "peak_bytes", score->peak_bytes);
    }
    return object;
}

static json_t *figure_as_json(const struct figure *figure)
{
    static const char *const units[] = {"ratio", "bytes", "percent", "count"};
    json_t *object = json_pack("{ss ss}", "name", figure->name, "unit", units[figure->unit]);
    set_number(object, "median", figure->median);
    set_number(object, "from", figure->from);
    set_number(object, "to", figure->to);
    set_number(object, "lowest", figure->lowest);
    set_number(object, "highest", figure->highest);
    set_number(object, "target", figure->goal);
    json_object_set_new(object, "at_most", json_boolean(figure->at_most));
    set_text(object, "verdict", verdict_name(figure_verdict(figure, figure->goal)));
    if (!isnan(figure->floor)) {
        set_number(object, "floor", figure->floor);
        set_text(object, "floor_verdict", verdict_name(figure_verdict(figure, figure->floor)));
    }
    return object;
}

static json_t *row_as_json(const struct row_result *result)
{
    json_t *contenders = json_array(), *figures = json_array();
    for (unsigned i = 0; i < result->score_count; i++)
        json_array_append_new(contenders, score_as_json(&result->scores[i]));
    for (unsigned i = 0; i < result->figure_count; i++)
        json_array_append_new(figures, figure_as_json(&result->figures[i]));
    return json_pack("{ss ss so si so so}", "name", result->row->name, "title", result->row->title,
                     "error", json_from_text(result->failed ? result->problem.text : NULL),
                     "rounds", result->rounds, "contenders", contenders, "figures", figures);
}

static json_t *setting_as_json(const struct bench *bench)
{
    json_t *object = json_pack("{ss}", "version", SLUICE_VERSION), *notes = json_array();
    set_text(object, "library", bench->library_path);
    set_text(object, "engine", bench->engine);
    set_number(object, "staging_budget", bench->staging_budget);
    set_text(object, "before", bench->before ? bench->before_path : NULL);
    set_text(object, "peer", bench->peer ? bench->peer_path : NULL);
    set_text(object, "peer_name", bench->peer ? bench->peer_name : NULL);
    json_object_set_new(object, "runtime", runtime_as_json(&bench->runtime));
    set_number(object, "processors", bench->cpus);
    set_text(object, "kernel", bench->kernel);
    set_text(object, "file", bench->scratch.file);
    set_number(object, "file_bytes", (double)bench->scratch.size);
    json_object_set_new(object, "direct_io", json_boolean(bench->scratch.direct));
    set_number(object, "rounds", bench->rounds);
    set_number(object, "seconds", bench->seconds);
    for (unsigned i = 0; i < bench->note_count; i++)
        json_array_append_new(notes, json_from_text(bench->notes[i].text));
    json_object_set_new(object, "notes", notes);
    return object;
}

json_t *report_as_json(const struct bench *bench)
{
    json_t *report = setting_as_json(bench), *results = json_array();
    for (size_t i = 0; i < bench->result_count; i++)
        json_array_append_new(results, row_as_json(&bench->results[i]));
    json_object_set_new(report, "rows", results);

    const struct tally tally = bench_tally(bench);
    json_object_set_new(report, "summary",
                        json_pack("{si si si si si}", "held", tally.verdicts[HELD], "missed",
                                  tally.verdicts[MISSED], "undecided", tally.verdicts[UNDECIDED],
                                  "not_available", tally.verdicts[NOT_AVAILABLE], "failed_rows",
                                  tally.failed_rows));
    return report;
}

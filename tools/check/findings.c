#include "tools/check/findings.h"

#include <stdarg.h>
#include <string.h>

#define INDENT 26
#define COLUMNS 100

static const struct {
    const char *name;
    enum status status;
    const char *summary;
} levels[] = {
    [LEVEL_OK] = {"ok", STATUS_OK, "Sluice works here, on the GPU."},
    [LEVEL_NOTE] = {"note", STATUS_OK, "Sluice works here, on the GPU."},
    [LEVEL_SLOW] = {"slow", STATUS_DEGRADED, "Sluice works here on the GPU, but by a slower path."},
    [LEVEL_NO_GPU] = {"no-gpu", STATUS_NO_GPU,
                      "No GPU was checked. Sluice works here on host memory and the CPU runtime."},
    [LEVEL_FAILED] = {"failed", STATUS_FAILED, "Sluice does not work here as asked."},
};

void found(struct checkup *checkup, const char *topic, enum level level, const char *fix,
           const char *format, ...)
{
    if (checkup->count == COUNT_OF(checkup->findings))
        return;
    struct finding *finding = &checkup->findings[checkup->count++];
    *finding = (struct finding){.topic = topic, .level = level, .fix = fix};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
}

static enum level worst(const struct checkup *checkup)
{
    enum level level = LEVEL_OK;
    for (unsigned i = 0; i < checkup->count; i++) {
        if (checkup->findings[i].level > level)
            level = checkup->findings[i].level;
    }
    return level;
}

enum status findings_status(const struct checkup *checkup)
{
    return levels[worst(checkup)].status;
}

static void print_wrapped(FILE *out, const char *text, size_t column)
{
    for (bool first = true; *text; first = false) {
        const size_t length = strcspn(text, " ");
        if (!first && column + 1 + length > COLUMNS) {
            fprintf(out, "\n%*s", INDENT, "");
            column = INDENT;
        } else if (!first) {
            fputc(' ', out);
            column++;
        }
        fwrite(text, 1, length, out);
        column += length;
        text += length + (text[length] != '\0');
    }
    fputc('\n', out);
}

void findings_print(const struct checkup *checkup, FILE *out)
{
    for (unsigned i = 0; i < checkup->count; i++) {
        const struct finding *finding = &checkup->findings[i];
        fprintf(out, "%-8s%-*s", levels[finding->level].name, INDENT - 8, finding->topic);
        print_wrapped(out, finding->text, INDENT);
        if (finding->fix) {
            fprintf(out, "%*sFix: ", INDENT, "");
            print_wrapped(out, finding->fix, INDENT + strlen("Fix: "));
        }
    }
    fprintf(out, "\n%s\n", levels[worst(checkup)].summary);
}

json_t *findings_as_json(const struct checkup *checkup)
{
    json_t *findings = json_array();
    for (unsigned i = 0; i < checkup->count; i++) {
        const struct finding *finding = &checkup->findings[i];
        json_array_append_new(findings, json_pack("{ss ss so so}", "topic", finding->topic, "level",
                                                  levels[finding->level].name, "text",
                                                  json_from_text(finding->text), "fix",
                                                  json_from_text(finding->fix)));
    }
    return json_pack("{ss so si ss so so}", "version", SLUICE_VERSION, "path",
                     json_from_text(checkup->path), "status", (int)findings_status(checkup),
                     "summary", levels[worst(checkup)].summary, "runtime",
                     checkup->has_runtime ? runtime_as_json(&checkup->runtime) : json_null(),
                     "findings", findings);
}

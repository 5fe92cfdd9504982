/* `sluice ls`: what a file or directory holds. */

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "tools/arrays/contents.h"
#include "tools/commands.h"
#include "tools/common/json.h"

#define WIDEST_COLUMN 32

static const char help[] =
    "Usage: sluice ls [OPTION]... PATH\n"
    "List the dtype, shape, size and name of each array in PATH, and its metadata. PATH is a file\n"
    "of arrays, a model or a directory. For a directory of checkpoints, list its steps, and what\n"
    "the newest holds.\n"
    "\n"
    "  --json      print JSON instead of text\n"
    "  -h, --help  print this text\n";

struct listing {
    sluice_checkpoint_step *steps;
    size_t step_count;
    struct contents contents;
};

struct shape_text {
    char text[SLUICE_MAX_DIMS * sizeof ", 18446744073709551615" + sizeof "[] F"];
};

static const char *dtype_of(const sluice_array *array)
{
    return array->dtype ? sluice.dtype_name(array->dtype) : array->descr;
}

static struct shape_text shape_of(const sluice_array *array)
{
    struct shape_text shape = {"["};
    size_t at = 1;
    for (unsigned i = 0; i < array->ndim; i++)
        at += (size_t)snprintf(shape.text + at, sizeof shape.text - at, "%s%" PRIu64, i ? ", " : "",
                               array->shape[i]);
    snprintf(shape.text + at, sizeof shape.text - at, "]%s", array->fortran_order ? " F" : "");
    return shape;
}

static void print_cell(const char *text, size_t width)
{
    print_text(text, stdout);
    printf("%*s", (int)(width - min_size(strlen(text), width)) + 2, "");
}

static void print_arrays(const struct contents *contents)
{
    size_t dtype_width = 0, shape_width = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < contents->count; i++) {
        dtype_width = max_size(dtype_width, strlen(dtype_of(contents->arrays[i])));
        shape_width = max_size(shape_width, strlen(shape_of(contents->arrays[i]).text));
        total += contents->arrays[i]->size;
    }
    const int size_width = snprintf(NULL, 0, "%" PRIu64, total);
    for (size_t i = 0; i < contents->count; i++) {
        const sluice_array *array = contents->arrays[i];
        print_cell(dtype_of(array), min_size(dtype_width, WIDEST_COLUMN));
        print_cell(shape_of(array).text, min_size(shape_width, WIDEST_COLUMN));
        printf("%*" PRIu64 "  ", size_width, array->size);
        print_text(array->name, stdout);
        if (!sluice.find(contents->set, array->name)) {
            fputs("  in ", stdout);
            print_text(array->path, stdout);
        }
        putchar('\n');
    }
    printf("%zu array%s, %" PRIu64 " bytes\n", contents->count, contents->count == 1 ? "" : "s",
           total);
}

static void print_steps(const struct listing *listing)
{
    for (size_t i = 0; i < listing->step_count; i++) {
        const sluice_checkpoint_step *step = &listing->steps[i];
        printf("step %" PRIu64 "  %" PRIu64 " bytes  ", step->step, step->size);
        print_text(step->path, stdout);
        printf("%s%s\n", step->is_protected ? "  protected" : "",
               step->is_abandoned ? "  abandoned" : "");
    }
}

static void print_metadata(const sluice_set *set)
{
    const sluice_pair *pair;
    for (size_t i = 0; (pair = sluice.metadata(set, i)); i++) {
        fputs(i ? "" : "\n", stdout);
        print_text(pair->key, stdout);
        fputs(" = ", stdout);
        print_text(pair->value, stdout);
        putchar('\n');
    }
}

static json_t *text_json(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : json_from_text(text);
}

static json_t *array_json(const sluice_array *array)
{
    json_t *shape = json_array();
    for (unsigned i = 0; i < array->ndim; i++)
        json_array_append_new(shape, json_integer((json_int_t)array->shape[i]));
    if (json_array_size(shape) < array->ndim) {
        json_decref(shape);
        return NULL;
    }
    return json_pack("{so so so sb sI so sb}", "name", text_json(array->name), "dtype",
                     text_json(dtype_of(array)), "shape", shape, "fortran_order",
                     array->fortran_order, "size", (json_int_t)array->size, "path",
                     text_json(array->path), "checksum", sluice.has_checksum(array));
}

static json_t *step_json(const sluice_checkpoint_step *step)
{
    return json_pack("{sI so sI sb sb}", "step", (json_int_t)step->step, "path",
                     text_json(step->path), "size", (json_int_t)step->size, "protected",
                     step->is_protected, "abandoned", step->is_abandoned);
}

/* NULL when memory runs out. */
static json_t *listing_json(const struct listing *listing)
{
    json_t *steps = json_array(), *arrays = json_array(), *metadata = json_object();
    int failed = 0;
    for (size_t i = 0; i < listing->step_count; i++)
        failed |= json_array_append_new(steps, step_json(&listing->steps[i]));
    for (size_t i = 0; i < listing->contents.count; i++)
        failed |= json_array_append_new(arrays, array_json(listing->contents.arrays[i]));
    const sluice_pair *pair;
    for (size_t i = 0; (pair = sluice.metadata(listing->contents.set, i)); i++) {
        json_t *key = text_json(pair->key);
        failed |= json_object_set_new(metadata, json_string_value(key), text_json(pair->value));
        json_decref(key);
    }
    json_t *document =
        json_pack("{so so so}", "steps", steps, "arrays", arrays, "metadata", metadata);
    if (failed)
        json_decref(document);
    return failed ? NULL : document;
}

static enum status list(const char *path, bool json)
{
    struct listing listing = {0};
    struct contents *contents = &listing.contents;
    listing.step_count = list_steps(path, &listing.steps);
    const bool whole = contents_open(contents, path, true) && !contents_report_skipped(contents);
    const bool has_contents = whole || contents->count;
    enum status status = whole ? STATUS_OK : STATUS_FAILED;
    struct problem problem;
    if (!json)
        print_steps(&listing);
    if (!json && has_contents) {
        fputs(listing.step_count ? "\nThe newest holds:\n" : "", stdout);
        print_arrays(contents);
        print_metadata(contents->set);
    }
    if (json && (has_contents || listing.step_count) &&
        !json_print(listing_json(&listing), stdout, &problem))
        status = problem_report(&problem);
    contents_close(contents);
    sluice.checkpoint_free_list(listing.steps);
    return status;
}

static void take_json(void *json)
{
    *(bool *)json = true;
}

enum status ls_command(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}};
    static const char *const names[] = {"PATH", NULL};
    bool json = false;
    const struct arguments arguments = {"sluice ls", help, options, names, take_json, &json};
    enum status status;
    return arguments_read(&arguments, argc, argv, &status) ? list(argv[optind], json) : status;
}

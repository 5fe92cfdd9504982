/* `sluice convert`: any arrays, into a .safetensors or .npy file. */

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/arrays/contents.h"
#include "tools/commands.h"

#define COMMAND "sluice convert"

static const char help[] =
    "Usage: sluice convert [OPTION]... IN OUT\n"
    "Copy the arrays and metadata of IN, which is a file of arrays, a model or a directory, to "
    "OUT,\n"
    "whose name ends in .safetensors or .npy. OUT appears only once it is whole.\n"
    "\n"
    "  --array NAME  copy only this array; repeat it for more. A .npy file holds one\n"
    "  -h, --help    print this text\n";

struct choice {
    const char **names;
    size_t count;
};

static void take_name(void *context)
{
    struct choice *choice = context;
    for (size_t i = 0; i < choice->count; i++)
        if (strcmp(choice->names[i], optarg) == 0)
            return;
    choice->names[choice->count++] = optarg;
}

/* The names differ, so no more are found than there is room for. */
static bool choose(struct contents *contents, const struct choice *choice)
{
    for (size_t i = 0; i < choice->count; i++)
        if (!(contents->arrays[i] = sluice.find(contents->set, choice->names[i])))
            return false;
    contents->count = choice->count ? choice->count : contents->count;
    return true;
}

static enum status convert(const struct contents *contents, const char *out)
{
    const char *extension = strrchr(out, '.');
    if (extension && strcasecmp(extension, ".npy") == 0 && contents->count > 1)
        return usage_error(COMMAND, "a .npy file holds one array, not %zu: choose one with --array",
                           contents->count);
    size_t count = 0;
    while (sluice.metadata(contents->set, count))
        count++;
    sluice_pair *metadata = calloc(count + 1, sizeof *metadata);
    if (!metadata)
        return complain("out of memory");
    for (size_t i = 0; i < count; i++)
        metadata[i] = *sluice.metadata(contents->set, i);
    const int status = sluice.convert(out, contents->arrays, contents->count, metadata, count,
                                      &(sluice_watcher){.progress = show_progress});
    end_progress();
    free(metadata);
    return status ? complain(sluice.last_error()) : STATUS_OK;
}

static enum status run(const char *in, const char *out, const struct choice *choice)
{
    struct contents contents;
    if (!contents_open(&contents, in, false))
        return STATUS_FAILED;
    const enum status status =
        choose(&contents, choice) ? convert(&contents, out) : complain(sluice.last_error());
    contents_close(&contents);
    return status;
}

enum status convert_command(int argc, char **argv)
{
    static const struct option options[] = {{"array", required_argument, NULL, 'a'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    static const char *const names[] = {"IN", "OUT", NULL};
    struct choice choice = {.names = (const char **)calloc((size_t)argc, sizeof(char *))};
    if (!choice.names)
        return complain("out of memory");
    const struct arguments arguments = {COMMAND, help, options, names, take_name, &choice};
    enum status status;
    if (arguments_read(&arguments, argc, argv, &status))
        status = run(argv[optind], argv[optind + 1], &choice);
    free((void *)choice.names);
    return status;
}

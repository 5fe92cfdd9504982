#include "tools/bench/options.h"

#include <ctype.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define COMMAND "sluice bench"
#define LEAST_SIZE (16 * MIB)
#define MOST_SIZE (64 * FULL_SIZE)
#define DEFAULT_SECONDS 15
#define MOST_SECONDS 3600
#define NOT_GIVEN UINT_MAX

static const char help[] =
    "Usage: sluice bench [OPTION]... [DIR]\n"
    "Measure the library against a bare io_uring loop and other designs, on a file that is\n"
    "made in DIR (by default the current directory) and removed afterwards.\n"
    "\n"
    "  --rows NAMES     run only these rows: names or patterns, such as batch-4k,'grow-*'\n"
    "  --list           list the rows\n"
    "  --rounds N       the fewest timed rounds of a row, from 1 to 100 (6)\n"
    "  --seconds N      add rounds for this long while a row's target is undecided (15)\n"
    "  --size SIZE      the file's size, from 16M to 64G (1G); each row's work scales with it\n"
    "  --quick          16M and one round: shows that it all runs, not how fast\n"
    "  --library PATH   measure another libhipfile.so\n"
    "  --before PATH    an earlier libhipfile.so, to take turns with the library in each row\n"
    "  --peer [NAME=]PATH\n"
    "                   another libhipfile.so or a libcufile.so to measure beside it, or none;\n"
    "                   on cuda, cuFile is found by itself\n" RUNTIME_OPTION_HELP
    "  --json           print JSON instead of a table\n"
    "  --chart FILE     also draw each ratio against its target, as SVG\n"
    "  -h, --help       print this text\n"
    "\n"
    "Exit status: 0 if it ran, whether or not targets held; 1 after an error or wrong bytes;\n"
    "2 for bad arguments.\n";

static enum status select_rows(const char *list, uint64_t *selected)
{
    for (bool more = true; more; list++) {
        char pattern[64];
        const size_t length = strcspn(list, ",");
        TEXT_SET(pattern, "%.*s", (int)length, list);
        uint64_t matches = 0;
        for (size_t i = 0; i < row_count; i++)
            matches |= (uint64_t)(fnmatch(pattern, rows[i].name, 0) == 0) << i;
        if (!matches)
            return usage_error(COMMAND, "no row is named '%s'; --list shows them", pattern);
        *selected |= matches;
        list += length;
        more = *list != '\0';
    }
    return STATUS_OK;
}

static enum status parse_size(const char *text, size_t *size)
{
    char *unit = NULL;
    const unsigned long long count = strtoull(text, &unit, 10);
    size_t scale = 0;
    if (strcasecmp(unit, "M") == 0 || strcasecmp(unit, "MiB") == 0)
        scale = MIB;
    if (strcasecmp(unit, "G") == 0 || strcasecmp(unit, "GiB") == 0)
        scale = 1024 * MIB;
    if (!isdigit((unsigned char)*text) || !scale || count > MOST_SIZE / scale ||
        count * scale < LEAST_SIZE)
        return usage_error(COMMAND,
                           "--size takes a whole number of M or G from 16M to 64G, not '%s'", text);
    *size = count * scale;
    return STATUS_OK;
}

static enum status parse_number(const char *option, long least, long most, unsigned *number)
{
    char *end = NULL;
    const long value = strtol(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most)
        return usage_error(COMMAND, "%s takes a number from %ld to %ld, not '%s'", option, least,
                           most, optarg);
    *number = (unsigned)value;
    return STATUS_OK;
}

static bool names_a_contender(const char *name)
{
    bool found = strstr(name, "before");
    for (size_t i = 0; i < row_count; i++) {
        for (size_t j = 0; j < MOST_CONTENDERS && rows[i].contenders[j].name; j++)
            found |= strcmp(rows[i].contenders[j].name, name) == 0;
    }
    return found;
}

/* A name goes into the chart as it is, so it is kept to characters that need no escaping. */
static enum status parse_peer(const char *text, struct options *options)
{
    const size_t length = strcspn(text, "=/");
    const bool named = text[length] == '=';
    options->peer = named ? text + length + 1 : text;
    TEXT_SET(options->peer_name, "%.*s", named ? (int)length : 0, text);
    if (!*options->peer)
        return usage_error(COMMAND, "--peer needs the path of a library");
    if (named && (!length || length > PEER_NAME_MAX ||
                  fnmatch("*[!A-Za-z0-9._-]*", options->peer_name, 0) == 0))
        return usage_error(COMMAND,
                           "a peer's name has 1 to %d letters, digits, '.', '_' or '-', not '%.*s'",
                           PEER_NAME_MAX, (int)length, text);
    if (names_a_contender(options->peer_name))
        return usage_error(COMMAND, "'%s' names another contender; give the peer another name",
                           options->peer_name);
    return STATUS_OK;
}

static enum status apply(int letter, struct options *options)
{
    switch (letter) {
    case 'r':
        return select_rows(optarg, &options->rows);
    case 'n':
        return parse_number("--rounds", 1, MOST_ROUNDS, &options->rounds);
    case 't':
        return parse_number("--seconds", 0, MOST_SECONDS, &options->seconds);
    case 's':
        return parse_size(optarg, &options->size);
    case 'R':
        options->runtime = optarg;
        return runtime_check_wish(COMMAND, optarg);
    case 'L':
        options->library = optarg;
        break;
    case 'b':
        options->before = optarg;
        break;
    case 'p':
        return parse_peer(optarg, options);
    case 'c':
        options->chart = optarg;
        break;
    case 'q':
        options->quick = true;
        break;
    case 'j':
        options->json = true;
        break;
    case 'l':
        for (size_t i = 0; i < row_count; i++)
            printf("%-18s %s\n", rows[i].name, rows[i].title);
        options->answered = true;
        break;
    default:
        fputs(help, stdout);
        options->answered = true;
    }
    return STATUS_OK;
}

enum status options_parse(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"rows", required_argument, NULL, 'r'},    {"list", no_argument, NULL, 'l'},
        {"rounds", required_argument, NULL, 'n'},  {"seconds", required_argument, NULL, 't'},
        {"size", required_argument, NULL, 's'},    {"quick", no_argument, NULL, 'q'},
        {"library", required_argument, NULL, 'L'}, {"peer", required_argument, NULL, 'p'},
        {"runtime", required_argument, NULL, 'R'}, {"json", no_argument, NULL, 'j'},
        {"chart", required_argument, NULL, 'c'},   {"before", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    *options = (struct options){.directory = ".", .runtime = "auto", .seconds = NOT_GIVEN};
    for (int letter; (letter = next_option(COMMAND, argc, argv, known)) != -1;) {
        const enum status status = letter == '?' ? STATUS_USAGE : apply(letter, options);
        if (status != STATUS_OK || options->answered)
            return status;
    }
    if (argc - optind > 1)
        return usage_error(COMMAND, "it takes one directory, and '%s' is a second",
                           argv[optind + 1]);
    if (optind < argc)
        options->directory = argv[optind];
    if (!options->rows)
        options->rows = UINT64_MAX;
    if (!options->size)
        options->size = options->quick ? LEAST_SIZE : FULL_SIZE;
    if (!options->rounds)
        options->rounds = options->quick ? 1 : DECISIVE_ROUNDS;
    if (options->seconds == NOT_GIVEN)
        options->seconds = options->quick ? 0 : DEFAULT_SECONDS;
    return STATUS_OK;
}

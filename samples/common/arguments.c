#include "common/arguments.h"

#include "common/program.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static noreturn void die_of_option(int code, char **argv)
{
    const char *word = argv[optind - 1];
    if (code == ':')
        die_of_usage("%s needs a value", word);
    if (optopt && strncmp(word, "--", 2) == 0 && strchr(word, '='))
        die_of_usage("%.*s takes no value", (int)strcspn(word, "="), word);
    if (optopt)
        die_of_usage("unknown option -%c", optopt);
    die_of_usage("unknown option %s", word);
}

int next_option(int argc, char **argv, const struct option *known, const char *help)
{
    const int code = getopt_long(argc, argv, ":h", known, NULL);
    if (code == ':' || code == '?')
        die_of_option(code, argv);
    if (code != 'h')
        return code;
    fputs(help, stdout);
    finish_output();
    exit(EXIT_SUCCESS);
}

uint64_t option_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    const uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
        die_of_usage("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                     least, most, text);
    return value;
}

/* sluice-model: the model test's long mode, and the replay of a seed. */

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "tests/model/model.h"

static _Noreturn void usage(void)
{
    fputs("usage: sluice-model [--operations N] [--seed N] [--threads 1-64] [--round-length N]\n"
          "                    [--directory PATH]\n"
          "Runs a million operations from a seed taken from the clock, in the current directory.\n"
          "HIPFILE_PREFER_IO_URING=false selects the other engine.\n",
          stderr);
    exit(2);
}

static uint64_t number(uint64_t least, uint64_t most)
{
    char *end = NULL;
    errno = 0;
    const uint64_t value = strtoull(optarg, &end, 10);
    if (*optarg < '0' || *optarg > '9' || *end || errno || value < least || value > most) {
        fprintf(stderr, "'%s' is not a number from %" PRIu64 " to %" PRIu64 "\n", optarg, least,
                most);
        usage();
    }
    return value;
}

static void parse(int argc, char **argv, struct model_options *options)
{
    static const struct option known[] = {
        {"operations", required_argument, NULL, 'o'},   {"seed", required_argument, NULL, 's'},
        {"threads", required_argument, NULL, 't'},      {"directory", required_argument, NULL, 'd'},
        {"round-length", required_argument, NULL, 'r'}, {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (letter == 'o')
            options->operations = number(1, UINT64_MAX);
        else if (letter == 's')
            options->seed = number(0, UINT64_MAX);
        else if (letter == 't')
            options->threads = (unsigned)number(1, 64);
        else if (letter == 'r')
            options->round_length = (unsigned)number(1, UINT32_MAX);
        else if (letter == 'd')
            options->directory = optarg;
        else
            usage();
    }
    if (optind < argc)
        usage();
}

int main(int argc, char **argv)
{
    struct model_options options = {.directory = ".",
                                    .seed = (uint64_t)time(NULL),
                                    .operations = 1000000,
                                    .round_length = 1000,
                                    .threads = 3};
    parse(argc, argv, &options);
    printf("first seed %" PRIu64 "\n", options.seed);
    fflush(stdout);
    const struct model_summary summary = model_run(&options);
    printf("%" PRIu64 " operations in %" PRIu64 " rounds on the %s engine agree with the model "
           "(%" PRIu64 " MiB moved, %" PRIu64 " requests cut short)\n",
           summary.operations, summary.rounds, summary.info.engine, summary.bytes >> 20,
           summary.canceled);
    return 0;
}

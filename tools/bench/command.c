/* `sluice bench`: finds out what will run, makes the file, and goes through the rows. */

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tools/bench/measure.h"
#include "tools/bench/methods.h"
#include "tools/bench/options.h"
#include "tools/bench/report.h"
#include "tools/commands.h"
#include "tools/common/child.h"

#define NOTE(bench, ...) problem_set(&(bench)->notes[(bench)->note_count++], __VA_ARGS__)

static bool inspect_library(void *argument, struct problem *problem)
{
    struct bench *bench = argument;
    struct library library;
    if (!hip_load(bench->runtime.path, problem) ||
        !library_load(&library, bench->library, "hipFile", problem) ||
        !library_succeeded(&library, library.DriverOpen(), "DriverOpen", problem))
        return false;
    TEXT_SET(bench->library_path, "%s", library.path);

    hipFileExtInfo_t info = {0};
    struct problem ignored;
    const bool known = CALL(&library, &ignored, ExtGetInfo, &info, sizeof info);
    TEXT_SET(bench->engine, "%s", info.engine);
    bench->staging_budget = known ? (double)info.staging_budget : NAN;
    (void)library.DriverClose();
    return true;
}

/* The same file would be the same library in memory, and would race itself. */
static bool is_another(const struct bench *bench, const struct library *library, const char *option,
                       struct problem *problem)
{
    return strcmp(library->path, bench->library_path) != 0 ||
           FAIL(problem, "%s names the library that is measured; give it a copy of %s", option,
                library->path);
}

static bool inspect_before(void *argument, struct problem *problem)
{
    struct bench *bench = argument;
    struct library library;
    if (!hip_load(bench->runtime.path, problem) ||
        !library_load(&library, bench->before, "hipFile", problem))
        return false;
    TEXT_SET(bench->before_path, "%s", library.path);
    return is_another(bench, &library, "--before", problem);
}

static bool inspect_peer(void *argument, struct problem *problem)
{
    struct bench *bench = argument;
    struct library library;
    struct problem ignored;
    /* hipFile first, since one that is built on cuFile has the calls of both. */
    if (!hip_load(bench->runtime.path, problem) ||
        !(library_load(&library, bench->peer, "hipFile", problem) ||
          library_load(&library, bench->peer, "cuFile", &ignored)))
        return false;
    TEXT_SET(bench->peer_path, "%s", library.path);
    bench->peer_prefix = library.prefix;
    if (!bench->peer_name[0])
        TEXT_SET(bench->peer_name, strcmp(library.prefix, "cuFile") == 0 ? "cufile" : "peer");
    return is_another(bench, &library, "--peer", problem);
}

static bool find_peer(struct bench *bench, const char *wish, struct problem *problem)
{
    if (wish) {
        bench->peer = strcmp(wish, "none") == 0 ? NULL : wish;
        return !bench->peer || child_run(inspect_peer, bench, problem);
    }
    if (strcmp(bench->runtime.kind, "cuda") != 0)
        return true;

    static const char *const places[] = {"libcufile.so.0", "/usr/local/cuda/lib64/libcufile.so.0"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        bench->peer = places[i];
        if (child_run(inspect_peer, bench, problem))
            return true;
    }
    bench->peer = NULL;
    NOTE(bench, "cuFile is left out; name it with --peer (%s)", problem->text);
    return true;
}

static void describe_machine(struct bench *bench)
{
    struct utsname system;
    TEXT_SET(bench->kernel, "%s", uname(&system) == 0 ? system.release : "");
    cpu_set_t allowed;
    bench->cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? (unsigned)CPU_COUNT(&allowed)
                      : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);

    if (!bench->runtime.gpu)
        NOTE(bench, "No GPU takes part: these figures measure the I/O engine, not a GPU's bus.");
    if (!bench->scratch.direct)
        NOTE(bench, "This file system refuses O_DIRECT, so every row goes through the page cache.");
    if (bench->scratch.in_memory)
        NOTE(bench, "This file system is in memory, so no drive is measured and nothing is cold.");
    const int refusal = ring_refusal();
    if (refusal)
        NOTE(bench, "io_uring is unavailable (%s), so there is no ring to compare with.",
             strerror(refusal));
    if (bench->quick)
        NOTE(bench, "With --quick the runs are too short for their figures to mean anything.");
}

static bool make_file(void *scratch, struct problem *problem)
{
    return scratch_restore(scratch, problem);
}

static bool run_rows(struct bench *bench, const struct options *options, struct problem *problem)
{
    /* Otherwise cuFile leaves its log in the current directory. */
    char log[PATH_MAX];
    setenv("CUFILE_LOGFILE_PATH", TEXT_SET(log, "%s/cufile.log", bench->scratch.directory), 0);

    bench->library = options->library;
    bench->before = options->before;
    TEXT_SET(bench->peer_name, "%s", options->peer_name);
    bench->rounds = options->rounds;
    bench->seconds = options->seconds;
    bench->quick = options->quick;
    if (!runtime_choose(options->runtime, &bench->runtime, problem) ||
        !child_run(inspect_library, bench, problem) ||
        (bench->before && !child_run(inspect_before, bench, problem)) ||
        !find_peer(bench, options->peer, problem))
        return false;
    describe_machine(bench);
    if (!options->json)
        table_begin(bench, stdout);
    if (!child_run(make_file, &bench->scratch, problem))
        return false;

    for (size_t i = 0; i < row_count; i++) {
        if (!(options->rows >> i & 1))
            continue;
        struct row_result *result = &bench->results[bench->result_count++];
        result->row = &rows[i];
        measure_row(bench, result);
        if (child_interrupted())
            return FAIL(problem, "interrupted");
        if (!options->json)
            table_row(result, stdout);
    }
    if (options->json)
        return json_print(report_as_json(bench), stdout, problem);
    table_end(bench, stdout);
    return true;
}

/* Without `bench` it only tries the path, so that a bad one is known before minutes are spent. */
static bool write_chart(const struct bench *bench, const char *path, struct problem *problem)
{
    const bool existed = access(path, F_OK) == 0;
    FILE *out = fopen(path, bench ? "we" : "ae");
    if (out && bench)
        report_chart(bench, out);
    if (!out || fclose(out) != 0)
        return FAIL(problem, "cannot write %s: %s", path, strerror(errno));
    if (!bench && !existed)
        unlink(path);
    return true;
}

static bool run(struct bench *bench, const struct options *options, struct problem *problem)
{
    if ((options->chart && !write_chart(NULL, options->chart, problem)) ||
        !scratch_create(&bench->scratch, options->directory, options->size, problem))
        return false;
    const bool ran = run_rows(bench, options, problem);
    scratch_remove(&bench->scratch);
    if (!ran || (options->chart && !write_chart(bench, options->chart, problem)))
        return false;
    for (size_t i = 0; i < bench->result_count; i++) {
        const struct row_result *result = &bench->results[i];
        if (result->failed)
            return FAIL(problem, "%s failed: %s", result->row->name, result->problem.text);
    }
    return true;
}

enum status bench_command(int argc, char **argv)
{
    struct options options;
    const enum status status = options_parse(argc, argv, &options);
    if (status != STATUS_OK || options.answered)
        return status;

    struct problem problem = {"out of memory"};
    const size_t size = sizeof(struct bench) + row_count * sizeof(struct row_result);
    struct bench *bench = child_share(size);
    if (!bench || !child_init(&problem))
        return problem_report(&problem);
    const bool ok = run(bench, &options, &problem);
    child_unshare(bench, size);
    child_end_if_interrupted();
    return ok ? STATUS_OK : problem_report(&problem);
}

/* test-faults KIND [SCENARIO [NTH [HIP-FUNCTION]]]
 *
 * Fails each call of one kind in turn, until a run ends before its fault comes. Every run is a
 * fresh process, so that what the library does only once is covered too. */

#include <sys/mman.h>
#include <sys/wait.h>

#include <hipcpu.h>

#include "device/device.h"
#include "device/table.h"
#include "tests/faults/world.h"

#define EXIT_NO_FAULT 3

static const struct {
    const char *name;
    struct fault fault;
} kinds[] = {
    {"allocation", {.kind = CALL_ALLOCATION}},
    {"allocations", {.kind = CALL_ALLOCATION, .lasting = true}},
    {"thread", {.kind = CALL_THREAD}},
    {"threads", {.kind = CALL_THREAD, .lasting = true}},
    {"descriptors", {.kind = CALL_DESCRIPTOR, .lasting = true}},
    {"ring", {.kind = CALL_RING}},
    {"hip", {.kind = CALL_HIP}},
};

#define X(result, name, ...) #name,
static const char *const hip_functions[] = {HIP_REQUIRED(X) HIP_OPTIONAL(X)};
#undef X

/* The HIP functions that a run without a fault calls, in memory that it shares with the parent. */
static bool *called;
static unsigned runs, failures;
static bool came_in_close;

void close_driver(void)
{
    const bool came_before = injected();
    if (hipFileUseCount())
        CHECK_OK(hipFileDriverClose());
    came_in_close |= !came_before && injected();
    CHECK(hipFileUseCount() == 0);
}

static void run_scenario(const struct scenario *scenario, struct world *world)
{
    scenario->run(world);
    close_driver();
    world_check(world);
}

static bool fits(struct holdings now, struct holdings most)
{
    return now.allocations <= most.allocations && now.mapped_bytes <= most.mapped_bytes &&
           now.threads <= most.threads && now.descriptors <= most.descriptors &&
           now.hip_objects <= most.hip_objects;
}

static void check_for_leaks(const struct scenario *scenario, const struct fault *fault,
                            struct holdings most)
{
    /* A handle table keeps its page for good. Every scenario has files, and some have batches. */
    most.allocations += 1 + scenario->has_batch;
    /* So does the code of the copy kernel, where hiprtc builds it. */
    most.allocations += hipcpuCallCount("hipModuleLoadData") > 0;
    /* What HIP will not take back has to stay. The most is a copy stream's list, with a stream and
     * an event of each kind: a busy machine makes it try them all. */
    if (fault->kind == CALL_HIP && came_in_close) {
        most.hip_objects += 1 + 2 * PRIVATE_KINDS;
        most.allocations++;
        most.mapped_bytes += 64 * (long)KIB;
    }
    /* HIP tells the library of a graph's end from a thread of its own. */
    for (int waited = 0; !fits(count_holdings(), most) && waited < 10000; waited++)
        usleep(1000);
    const struct holdings now = count_holdings();
    if (fits(now, most))
        return;
    dprintf(STDERR_FILENO,
            "Leaked %ld allocations, %ld mapped bytes, %ld threads, %ld descriptors, %ld objects\n",
            now.allocations - most.allocations, now.mapped_bytes - most.mapped_bytes,
            now.threads - most.threads, now.descriptors - most.descriptors,
            now.hip_objects - most.hip_objects);
    _exit(1);
}

static void note_calls(void)
{
    for (size_t i = 0; i < COUNT_OF(hip_functions); i++)
        called[i] = hipcpuCallCount(hip_functions[i]) > 0;
}

static _Noreturn void run_in_child(const struct scenario *scenario, const struct fault *fault)
{
    struct world world;
    alarm(HANG_SECONDS);
    if (scenario->variable)
        setenv(scenario->variable, scenario->value, 1);
    const struct holdings before = count_holdings();
    world_create(&world);
    world_reset(&world);
    inject(fault);
    run_scenario(scenario, &world);
    const bool came = stop_injecting();

    world_reset(&world);
    run_scenario(scenario, &world);
    world_destroy(&world);
    if (fault->nth == ULONG_MAX)
        note_calls();
    check_for_leaks(scenario, fault, before);
    _exit(came ? 0 : EXIT_NO_FAULT);
}

/* Returns whether a later call is worth trying. */
static bool run(const char *kind, const struct scenario *scenario, const struct fault *fault)
{
    const pid_t child = fork();
    if (child == 0)
        run_in_child(scenario, fault);
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    runs += status == 0;
    if (status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NO_FAULT))
        return status == 0;
    dprintf(STDERR_FILENO, "%s: test-faults %s %s %lu %s\n",
            WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "Failed", kind, scenario->name,
            fault->nth, fault->function ? fault->function : "");
    failures++;
    return false;
}

static void sweep(const char *kind, const struct scenario *scenario, struct fault fault)
{
    const size_t functions = fault.kind == CALL_HIP ? COUNT_OF(hip_functions) : 1;
    for (size_t i = 0; i < functions; i++) {
        if (fault.kind == CALL_HIP && !called[i])
            continue;
        fault.function = fault.kind == CALL_HIP ? hip_functions[i] : NULL;
        for (fault.nth = 1; run(kind, scenario, &fault);)
            fault.nth++;
    }
}

int main(int argc, char **argv)
{
    size_t kind = 0;
    while (argc > 1 && kind < COUNT_OF(kinds) && strcmp(kinds[kind].name, argv[1]) != 0)
        kind++;
    CHECK(argc > 1 && kind < COUNT_OF(kinds));
    called = mmap(NULL, COUNT_OF(hip_functions), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                  -1, 0);
    CHECK(called != MAP_FAILED);
    setenv("HIPFILE_STAGING_KB", "64", 0);
    setenv("HIPFILE_INLINE_KB", "4", 0);
    setenv("HIPFILE_CHUNK_KB", "16", 0);

    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        if (argc > 2 && strcmp(argv[2], scenario->name) != 0)
            continue;
        struct fault fault = kinds[kind].fault;
        run(argv[1], scenario, &(struct fault){.nth = ULONG_MAX});
        if (argc > 3) {
            fault.nth = strtoul(argv[3], NULL, 10);
            fault.function = argv[4];
            run(argv[1], scenario, &fault);
        } else {
            sweep(argv[1], scenario, fault);
        }
    }
    printf("%u faults survived, %u not\n", runs, failures);
    return failures || !runs;
}

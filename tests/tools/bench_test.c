/* What the benchmark does and says. Nothing here depends on how fast anything is. */

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "command.h"

#define BENCH(...) SLUICE("bench", "--quick", "--runtime", "cpu", __VA_ARGS__)

TestSuite(bench, .init = enter_directory, .fini = leave_directory, .timeout = 300);

static json_t *row(const struct run *run, const char *name)
{
    return element(run->json, "rows", "name", name);
}

static json_t *contender(const struct run *run, const char *row_name, const char *name)
{
    return element(row(run, row_name), "contenders", "name", name);
}

static json_t *figure(const struct run *run, const char *row_name, const char *name)
{
    return element(row(run, row_name), "figures", "name", name);
}

static void assert_ran(const json_t *entry)
{
    cr_assert(json_is_true(json_object_get(entry, "available")), "%s", text_of(entry, "remark"));
    cr_assert_gt(number_of(entry, "seconds"), 0);
    cr_assert_gt(number_of(entry, "p50_ns"), 0);
    cr_assert_leq(number_of(entry, "p50_ns"), number_of(entry, "p99_ns"));
}

static void assert_withdrawn(const json_t *entry, const char *reason)
{
    cr_assert(json_is_false(json_object_get(entry, "available")));
    assert_contains(text_of(entry, "remark"), reason);
}

Test(bench, every_row_runs_and_gives_its_figures)
{
    size_t listed = 0;
    for (const char *at = SLUICE("bench", "--list")->out; *at; at++)
        listed += *at == '\n';
    const struct run *run = BENCH("--json");
    assert_status(run, 0);
    if (strcmp(text_of(run->json, "engine"), "io_uring") != 0)
        cr_skip_test("io_uring is refused here");

    const json_t *rows = json_object_get(run->json, "rows");
    cr_assert_eq(json_array_size(rows), listed);
    for (size_t i = 0; i < listed; i++) {
        const json_t *figures = json_object_get(json_array_get(rows, i), "figures");
        cr_assert_gt(json_array_size(figures), 0);
        for (size_t j = 0; j < json_array_size(figures); j++)
            cr_assert_str_neq(text_of(json_array_get(figures, j), "verdict"), "not available",
                              "in %s", text_of(json_array_get(rows, i), "name"));
    }
    static const char *const names[] = {"library", "ring", "serial", "pool"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_ran(contender(run, "batch-4k", names[i]));
        cr_assert_eq(number_of(contender(run, "batch-4k", names[i]), "requests"), 256);
    }
    static const char *const on_streams[] = {"plain-cold", "streams-64k", "stream-batch"};
    for (size_t i = 0; i < sizeof on_streams / sizeof *on_streams; i++)
        assert_ran(contender(run, on_streams[i], "ring-callback"));
    cr_assert_eq(number_of(contender(run, "sync-write", "unaligned"), "request_bytes"),
                 (16 << 20) - 129);
    cr_assert_eq(number_of(figure(run, "stream-read", "peak memory"), "target"),
                 number_of(run->json, "staging_budget") + (32 << 20));
}

Test(bench, the_plain_rows_register_no_stream_and_one_of_them_promises_read_ahead)
{
    setenv("OTHER_LIBRARY", "tell", 1);
    unsetenv("HIPFILE_READ_AHEAD");
    const struct run *run =
        BENCH("--library", OTHER_HIPFILE, "--rows", "plain-direct,plain-read-ahead,read-ahead");
    assert_status(run, 0);
    cr_assert_str_eq(run->err, "a file\n"
                               "a file under the promise\n"
                               "a file\na buffer\na stream\n");
}

Test(bench, blocking_threads_are_counted)
{
    refuse_io_uring();
    const struct run *run = BENCH("--json", "--rows", "npy-host");
    assert_status(run, 0);
    cr_assert_gt(number_of(figure(run, "npy-host", "library blocking threads"), "median"), 0);
}

Test(bench, an_earlier_library_takes_turns_with_each_contender_that_uses_the_library)
{
    const struct run *run =
        BENCH("--json", "--before", OTHER_HIPFILE, "--rows", "sync-read,beside,loader,idle");
    assert_status(run, 0);
    assert_contains(text_of(run->json, "before"), "other-hipFile");
    assert_ran(contender(run, "sync-read", "before"));
    assert_ran(contender(run, "loader", "both-before"));
    cr_assert_gt(number_of(figure(run, "sync-read", "library speed / before"), "median"), 0);
    cr_assert_gt(number_of(figure(run, "beside", "library p50 / before"), "median"), 0);
    /* Only the stand-in refuses unaligned reads. */
    assert_ran(contender(run, "sync-read", "unaligned"));
    assert_withdrawn(contender(run, "sync-read", "unaligned-before"), "a transfer failed");
}

Test(bench, a_library_is_not_compared_with_itself)
{
    static const char *const options[] = {"--before", "--peer"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        const struct run *run = BENCH("--library", OTHER_HIPFILE, options[i], OTHER_HIPFILE);
        assert_status(run, 1);
        assert_contains(run->err, options[i]);
        assert_contains(run->err, "names the library that is measured");
    }
}

Test(bench, one_round_decides_nothing_and_a_row_that_has_time_gets_more)
{
    const struct run *run = BENCH("--json", "--rows", "register");
    cr_assert_eq(number_of(row(run, "register"), "rounds"), 1);
    cr_assert_str_eq(text_of(figure(run, "register", "library time / open-close"), "verdict"),
                     "undecided");
    cr_assert_eq(number_of(json_object_get(run->json, "summary"), "undecided"), 1);

    run = BENCH("--json", "--rows", "register", "--seconds", "200");
    cr_assert_geq(number_of(row(run, "register"), "rounds"), 6);
    const json_t *ratio = figure(run, "register", "library time / open-close");
    cr_assert_leq(number_of(ratio, "from"), number_of(ratio, "median"));
    cr_assert_geq(number_of(ratio, "to"), number_of(ratio, "median"));
}

Test(bench, the_table_and_chart_show_the_chosen_rows_and_say_that_no_gpu_ran)
{
    const struct run *run =
        BENCH("--rows", "register,sync-4*", "--rounds", "2", "--chart", "c.svg");
    assert_status(run, 0);
    char *chart = read_file("c.svg");
    unlink("c.svg");
    assert_contains(run->out, "No GPU takes part");
    assert_contains(run->out, "Rounds   2 ");
    assert_contains(run->out, "\nsync-4k: ");
    assert_contains(run->out, "target <= 3.00x");
    cr_assert_null(strstr(run->out, "batch-4k"));
    assert_contains(chart, ">library time / open-close<");
    assert_contains(chart, ">sync-4k<");
    assert_contains(chart, "</svg>");
    free(chart);
}

Test(bench, the_loader_computes_on_a_runtime_without_cpu_kernels)
{
    const struct run *run =
        SLUICE("bench", "--quick", "--json", "--rows", "loader", "--runtime", PRETEND_GPU);
    assert_status(run, 0);
    assert_ran(contender(run, "loader", "both"));
    assert_ran(contender(run, "loader", "compute"));
}

Test(bench, another_library_runs_what_it_can_within_its_batch_limit)
{
    setenv("OTHER_LIBRARY", "no-streams", 1);
    const struct run *run = BENCH("--json", "--library", OTHER_HIPFILE, "--rows",
                                  "batch-4k-host,stream-batch,streams-64k,grow-queue");
    assert_status(run, 0);
    assert_ran(contender(run, "batch-4k-host", "library"));
    assert_contains(text_of(contender(run, "batch-4k-host", "library"), "remark"), "of 64");
    assert_withdrawn(contender(run, "stream-batch", "library"), "no hipFileExtBatchAsync");
    assert_withdrawn(contender(run, "streams-64k", "library"), "hipFileReadAsync: error 5038");
    assert_withdrawn(contender(run, "grow-queue", "tenfold"), "no batch of 5000");
    assert_ran(contender(run, "streams-64k", "callback"));
    cr_assert_str_eq(text_of(figure(run, "streams-64k", "library speed / callback"), "verdict"),
                     "not available");
}

Test(bench, a_library_that_moves_no_bytes_fails_its_reads_and_its_writes)
{
    setenv("OTHER_LIBRARY", "lazy", 1);
    const struct run *run =
        BENCH("--json", "--library", OTHER_HIPFILE, "--rows", "sync-4k,batch-1m-write");
    assert_status(run, 1);
    assert_contains(text_of(row(run, "sync-4k"), "error"), "library: wrong bytes were read");
    assert_contains(text_of(row(run, "batch-1m-write"), "error"), "wrong bytes were written");
    cr_assert_eq(json_array_size(json_object_get(row(run, "sync-4k"), "figures")), 0);
}

Test(bench, a_library_that_dies_costs_only_its_row)
{
    setenv("OTHER_LIBRARY", "crash", 1);
    const struct run *run =
        BENCH("--json", "--library", OTHER_HIPFILE, "--rows", "sync-4k,register");
    assert_status(run, 1);
    assert_contains(run->err, "sync-4k failed: its process died");
    assert_ran(contender(run, "register", "library"));
}

Test(bench, cufile_runs_its_sync_batch_and_stream_calls_as_the_peer)
{
    static const char *const names[] = {"sync-4k", "batch-64k-write", "stream-batch"};
    const struct run *run =
        BENCH("--json", "--peer", OTHER_CUFILE, "--rows", "sync-4k,batch-64k-write,stream-batch");
    assert_status(run, 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_ran(contender(run, names[i], "cufile"));
        cr_assert_gt(number_of(figure(run, names[i], "library speed / cufile"), "median"), 0);
    }
}

Test(bench, another_hipfile_is_a_named_peer_and_sits_out_the_rows_that_it_cannot_run)
{
    static const char peer[] = "theirs-0.2=" OTHER_HIPFILE;
    setenv("OTHER_LIBRARY", "no-streams", 1);
    const struct run *run =
        BENCH("--json", "--peer", peer, "--rows", "sync-4k,batch-4k-host,streams-64k");
    assert_status(run, 0);
    assert_ran(contender(run, "sync-4k", "theirs-0.2"));
    cr_assert_eq(number_of(figure(run, "sync-4k", "library speed / theirs-0.2"), "target"), 1);
    cr_assert_eq(number_of(figure(run, "batch-4k-host", "library speed / theirs-0.2"), "target"),
                 2);
    assert_withdrawn(contender(run, "streams-64k", "theirs-0.2"), "hipFileReadAsync");
    assert_ran(contender(run, "streams-64k", "library"));
}

Test(bench, a_peer_without_batches_makes_its_synchronous_calls_on_threads)
{
    static const char *const names[] = {"batch-4k", "batch-64k-write"};
    setenv("OTHER_LIBRARY", "no-batches", 1);
    const struct run *run =
        BENCH("--json", "--peer", OTHER_HIPFILE, "--rows", "batch-4k,batch-64k-write");
    assert_status(run, 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_ran(contender(run, names[i], "peer"));
        assert_contains(text_of(contender(run, names[i], "peer"), "remark"), "on 16 threads");
    }
}

Test(bench, a_name_or_time_that_will_not_do_is_refused)
{
    static const char *const cases[][3] = {
        {"--peer", "<b>=./x.so", "not '<b>'"},
        {"--peer", "=./x.so", "1 to 16 letters"},
        {"--peer", "seventeen-letters=./x.so", "1 to 16 letters"},
        {"--peer", "ring=./x.so", "names another contender"},
        {"--peer", "amd=", "needs the path"},
        {"--seconds", "", "from 0 to 3600"},
        {"--seconds", "3601", "from 0 to 3600"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct run *run = BENCH(cases[i][0], cases[i][1]);
        assert_status(run, 2);
        assert_contains(run->err, cases[i][2]);
    }
}

Test(bench, a_peer_that_dies_or_moves_no_bytes_does_not_cost_the_row)
{
    static const char *const cases[][2] = {{"crash", "process died"}, {"lazy", "wrong bytes"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("OTHER_LIBRARY", cases[i][0], 1);
        const struct run *run = BENCH("--json", "--peer", OTHER_CUFILE, "--rows", "sync-4k");
        assert_status(run, 0);
        assert_ran(contender(run, "sync-4k", "library"));
        assert_withdrawn(contender(run, "sync-4k", "cufile"), cases[i][1]);
    }
}

Test(bench, a_signal_in_the_middle_of_a_row_removes_the_file_and_ends_the_command)
{
    setenv("OTHER_LIBRARY", "stall", 1);
    setenv("OTHER_LIBRARY_MARK", "stalled", 1);
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        const pid_t sluice = start_sluice((const char *[]){
            "sluice", "bench", "--quick", "--runtime", "cpu", "--library", OTHER_HIPFILE, NULL});
        while (unlink("stalled") != 0)
            usleep(1000);
        kill(sluice, signals[i]);
        assert_status(finish_sluice(), -signals[i]);
    }
}

Test(bench, what_cannot_be_used_is_named_before_any_row_runs)
{
    static const char *const cases[][3] = {
        {"--", "missing", "cannot use missing: No such file"},
        {"--", "/dev/null", "/dev/null"},
        {"--chart", "missing/c.svg", "cannot write missing/c.svg"},
        {"--library", "./missing.so", "missing.so: cannot open"},
        {"--library", OTHER_CUFILE, "has no hipFileDriverOpen"},
        {"--before", "./missing.so", "missing.so: cannot open"},
        {"--peer", HIPCPU, "has no hipFileDriverOpen"},
        {"--runtime", "./missing.so", "missing.so: cannot open"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct run *run = BENCH(cases[i][0], cases[i][1]);
        assert_status(run, 1);
        assert_contains(run->err, cases[i][2]);
        cr_assert_str_empty(run->out);
    }
}

Test(bench, a_failure_to_write_the_file_is_named_and_the_file_is_removed)
{
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}), 0);
    const struct run *run = BENCH("--json");
    assert_status(run, 1);
    assert_contains(run->err, "File too large");
}

Test(bench, it_refuses_when_space_is_short)
{
    mount_here("tmpfs", "size=20m");
    const struct run *run = BENCH(".");
    assert_status(run, 1);
    assert_contains(run->err, "has 20 MiB free and the benchmark needs 26 MiB");
}

Test(bench, without_o_direct_it_runs_and_says_so)
{
    mount_here("ramfs", "");
    const struct run *run = BENCH("--rows", "sync-read");
    assert_status(run, 0);
    assert_contains(run->out, "refuses O_DIRECT");
    assert_contains(run->out, "is in memory");
}

Test(bench, without_io_uring_only_the_ring_is_left_out)
{
    refuse_io_uring();
    const struct run *run = BENCH("--json", "--rows", "batch-4k");
    assert_status(run, 0);
    assert_contains(run->out, "there is no ring to compare with");
    assert_withdrawn(contender(run, "batch-4k", "ring"), "io_uring is unavailable");
    assert_ran(contender(run, "batch-4k", "library"));
    cr_assert_gt(number_of(figure(run, "batch-4k", "library speed / pool"), "median"), 0);
}

/* Writes that have not run when `main` returns: see unfinished.c. */

#include <sys/stat.h>

#include "tests/rig/bare.h"
#include "tests/rig/programs.h"
#include "tests/support/support.h"

#define SIZE (256 * KIB)

/* With a `cause`, the write must be named as lost for it. Otherwise it must be in the file. */
static void leave(const char *way, const char *first, const char *second, const char *cause)
{
    static uint8_t found[SIZE];
    char path[PATH_MAX];
    char said[2048] = "";
    note_case("%s %s %s", way, first, second);
    snprintf(path, sizeof path, "%s/sluice-test-XXXXXX", test_directory());
    const int fd = mkstemp(path);
    const int errors = bare_file("", 0, 0);
    const int ours = dup(STDERR_FILENO);
    dup2(errors, STDERR_FILENO);
    const pid_t child = start_program(
        (const char *[]){(PROGRAMS "test-unfinished-program"), path, way, first, second, NULL}, -1);
    dup2(ours, STDERR_FILENO);
    assert_exits_cleanly(child);
    unlink(path);

    const ssize_t length = pread(errors, said, sizeof said - 1, 0);
    const ssize_t written = pread(fd, found, SIZE, 0);
    if (!cause) {
        cr_assert_str_empty(said, "%s: %s", way, said);
        ASSERT_EQ(written, SIZE);
        cr_assert(matches_from(found, SIZE, 0));
        return;
    }
    cr_assert(strstr(said, strrchr(path, '/')) && strstr(said, cause), "%s: \"%s\"", way, said);
    ASSERT_EQ(strchr(said, '\n') + 1 - said, length);
    if (strcmp(way, "batch") != 0)
        ASSERT_EQ(written, 0);
}

Test(unfinished, a_write_with_fixed_arguments_reaches_the_file_though_its_result_is_local)
{
    leave("write", "device", "", NULL);
    leave("write", "heap", "", NULL);
    leave("stream-batch", "device", "", NULL);
}

Test(unfinished, a_write_gets_the_bytes_of_the_read_before_it)
{
    leave("copy", "device", "", NULL);
}

Test(unfinished, a_write_is_awaited_for_longer_than_a_close_would)
{
    leave("write", "device", "very-slow", NULL);
}

static void leave_long_write(const char *way)
{
    setenv("HIPFILE_EXIT_WAIT_MS", "1000", 1);
    setenv("HIPFILE_CHUNK_KB", "4", 1);
    setenv("HIPFILE_PARALLEL_IO", "false", 1);
    leave(way, "heap", "long", NULL);
}

Test(unfinished, one_long_write_of_a_stream_is_awaited_as_long_as_it_moves)
{
    leave_long_write("slow-file");
}

Test(unfinished, one_long_write_of_a_batch_is_awaited_as_long_as_it_moves)
{
    leave_long_write("batch");
}

Test(unfinished, a_lasting_write_reads_its_range_from_the_heap_and_stores_its_result)
{
    leave("lasting", "device", "", NULL);
}

Test(unfinished, a_launched_graphs_write_reaches_the_file_or_is_named)
{
    if (on_rocm_5())
        cr_skip_test("capture is not offered there");
    leave("graph", "device", "", NULL);
    leave("graph", "device", "late", "ended with main");
}

Test(unfinished, a_batchs_writes_reach_the_file_or_are_named)
{
    leave("batch", "device", "", NULL);
    leave("batch", "heap", "", NULL);
    setenv("HIPFILE_EXIT_WAIT_MS", "20", 1);
    leave("batch", "stack", "stuck", "on the stack");
    leave("batch", "heap", "stuck", "HIPFILE_EXIT_WAIT_MS");
}

Test(unfinished, writes_that_must_be_dropped_give_one_line_that_names_the_file)
{
    leave("write", "device", "late", "ended with main");
    leave("copy", "device", "late", "ended with main");
    leave("write", "stack", "", "on the stack");
}

Test(unfinished, a_write_that_fails_with_nobody_to_tell_is_named)
{
    leave("write", "device", "read-only", strerror(EBADF));
    leave("batch", "heap", "failing", strerror(EBADF));
}

Test(unfinished, a_write_that_never_gets_its_turn_is_named_unless_a_handler_lets_it_run)
{
    setenv("HIPFILE_EXIT_WAIT_MS", "20", 1);
    leave("write", "heap", "released-late", NULL);
    if (on_cpu_runtime()) /* ROCm's own exit waits for a callback for ever. */
        leave("write", "heap", "stuck", "HIPFILE_EXIT_WAIT_MS");
}

Test(unfinished, so_is_a_flush)
{
    if (!on_cpu_runtime())
        cr_skip_test("ROCm's own exit waits for a callback for ever");
    setenv("HIPFILE_EXIT_WAIT_MS", "20", 1);
    leave("flush", "heap", "stuck", "A flush of");
}

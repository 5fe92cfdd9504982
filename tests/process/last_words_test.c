/* Each scene is a program of its own: see last_words.c. */

#include "tests/rig/bare.h"
#include "tests/rig/programs.h"
#include "tests/support/support.h"

static void play(const char *scene, const char *first, const char *second, const char *third)
{
    note_case("%s %s %s %s", scene, first, second, third);
    assert_exits_cleanly(start_program(
        (const char *[]){(PROGRAMS "test-last-words-program"), scene, first, second, third, NULL},
        -1));
}

static void write_every_way(const char *when)
{
    static const char *const ways[] = {"operation", "batch", "graph"};
    const size_t usable = COUNT_OF(ways) - on_rocm_5(); /* Capture is not offered there. */
    for (int gates = 1; gates >= 0; gates--) {
        setenv("HIPFILE_BYPASS_WAIT_VALUES", gates ? "false" : "true", 1);
        for (size_t i = 0; i < 2 * usable; i++)
            play("write", when, ways[i / 2], i % 2 ? "host" : "device");
    }
}

Test(last_words, a_handler_can_wait_for_a_write_that_is_under_way)
{
    write_every_way("running");
}

Test(last_words, a_handler_can_wait_for_a_write_whose_turn_has_not_come)
{
    setenv("HIPFILE_EXIT_WAIT_MS", "50", 1);
    play("write", "blocked", "batch", "device");
    play("write", "blocked", on_rocm_5() ? "operation" : "graph", "host");
}

Test(last_words, a_handler_can_enqueue_a_write_and_wait_for_it)
{
    write_every_way("enqueued-by-handler");
}

Test(last_words, so_can_a_destructor_wait_for_one)
{
    play("write", "destructor", "running", "host");
    setenv("HIPFILE_EXIT_WAIT_MS", "50", 1);
    play("write", "destructor", "blocked", "device");
}

Test(last_words, exit_drops_a_write_that_follows_a_read_which_it_dropped)
{
    play("doomed-write", "after-a-read", "device", "");
}

Test(last_words, exit_drops_a_write_from_the_stack)
{
    play("doomed-write", "from-the-stack", "", "");
}

Test(last_words, exit_cancels_batches)
{
    play("batch", "device", "", "");
}

Test(last_words, a_close_after_exit_has_begun_does_not_call_hip)
{
    play("close", "device", "", "");
}

Test(last_words, exit_cancels_what_another_threads_close_is_waiting_for)
{
    play("exit-during-close", "device", "", "");
    play("exit-during-close", "host", "", "");
}

Test(last_words, exit_cancels_while_another_threads_close_waits_for_a_call)
{
    play("exit-during-close", "device", "behind-a-call", "");
}

Test(last_words, a_process_ends_when_main_closes_and_then_calls_pthread_exit)
{
    if (SANITIZED)
        cr_skip_test("a sanitizer needs the main thread, or has one of its own");
    play("pthread-exit", "", "", "");
}

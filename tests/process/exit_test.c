/* Each ending is a program of its own: see endings.c and unload.c. */

#include "tests/rig/programs.h"
#include "tests/support/support.h"

static void end(const char *what, const char *how)
{
    assert_exits_cleanly(
        start_program((const char *[]){(PROGRAMS "test-endings"), what, how, NULL}, -1));
}

static void end_with_and_without_gates(const char *what, const char *how)
{
    end(what, how);
    setenv("HIPFILE_BYPASS_WAIT_VALUES", "true", 1);
    end(what, how);
}

Test(exit, is_clean_with_io_in_flight)
{
    end_with_and_without_gates("busy", "exit");
}

Test(exit, does_not_wait_for_a_blocked_stream)
{
    end_with_and_without_gates("blocked", "exit");
}

Test(exit, is_clean_while_another_thread_is_in_a_call)
{
    end("busy", "exit-under-a-reader");
}

Test(exit, lets_a_later_handler_close_the_driver)
{
    end_with_and_without_gates("busy", "close-at-exit");
}

Test(exit, lets_a_later_handler_close_the_driver_with_a_stream_still_blocked)
{
    end("blocked", "close-at-exit");
}

Test(exit, stops_the_freeing_that_a_close_left_to_a_thread)
{
    setenv("HIPFILE_EXIT_WAIT_MS", "100", 1);
    end("blocked", "close-then-unblock-at-exit");
}

Test(exit, lets_a_later_handler_drain_a_busy_stream)
{
    end_with_and_without_gates("busy", "drain-at-exit");
}

Test(exit, drops_operations_whose_turn_has_not_come_without_touching_their_memory)
{
    end_with_and_without_gates("blocked", "drain-at-exit");
}

Test(exit, drops_a_queued_graph_launch_without_touching_its_memory)
{
    ASSERT_OK(hipFileDriverOpen());
    if (!library_info().graphs)
        cr_skip_test("this HIP runtime cannot capture host calls");
    end("graph", "drain-at-exit");
}

Test(exit, is_clean_when_the_device_is_reset_before_the_last_close)
{
    if (!on_cpu_runtime())
        cr_skip_test("a GPU's runtime frees streams under the threads that are using them");
    end_with_and_without_gates("busy", "reset-then-close");
}

Test(exit, is_clean_when_the_device_is_reset_after_the_last_close)
{
    end_with_and_without_gates("busy", "close-then-reset");
}

Test(exit, a_stream_operation_completes_after_dlclose_and_the_library_loads_again)
{
    assert_exits_cleanly(start_program((const char *[]){PROGRAMS "test-unload", NULL}, -1));
}

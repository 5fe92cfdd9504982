#include "tests/rig/programs.h"

#include <spawn.h>
#include <sys/wait.h>

#include "tests/support/support.h"

pid_t start_program(const char *const *arguments, int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = -1;
    const int error =
        posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -1 : child;
}

void assert_exits_cleanly(pid_t child)
{
    int status = 0;
    cr_assert_gt(child, 0, "the process did not start");
    ASSERT_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    cr_assert(WIFEXITED(status), "the process ended with: %s", strsignal(WTERMSIG(status)));
    ASSERT_EQ(WEXITSTATUS(status), 0);
}

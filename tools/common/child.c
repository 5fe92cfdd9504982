#include "tools/common/child.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STALL_SECONDS 120

static struct {
    _Atomic uint64_t progress_ns;
    struct problem problem;
} * mailbox;

static sigset_t held, users_mask;
static int interruption;

void *child_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void child_unshare(void *memory, size_t size)
{
    munmap(memory, size);
}

bool child_init(struct problem *problem)
{
    mailbox = child_share(sizeof *mailbox);
    if (!mailbox)
        return FAIL(problem, "out of memory");

    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        /* What nohup has ignored stays ignored. */
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, endings[i]);
    }
    sigaddset(&held, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &held, &users_mask);
    return true;
}

void child_progress(void)
{
    atomic_store(&mailbox->progress_ns, now_ns());
}

static void await_signal(time_t seconds)
{
    const int number = sigtimedwait(&held, NULL, &(struct timespec){.tv_sec = seconds});
    if (number > 0 && number != SIGCHLD)
        interruption = number;
    /* Time spent suspended by the shell is no stall. */
    if (number < 0 && errno == EINTR)
        child_progress();
}

bool child_interrupted(void)
{
    await_signal(0);
    return interruption != 0;
}

void child_end_if_interrupted(void)
{
    if (interruption)
        raise(interruption);
    sigprocmask(SIG_SETMASK, &users_mask, NULL);
}

static bool stalled(void)
{
    const uint64_t last = atomic_load(&mailbox->progress_ns);
    return now_ns() - last > STALL_SECONDS * NS_PER_SECOND;
}

static bool await_child(pid_t child, struct problem *problem)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        await_signal(1);
        if (interruption || stalled()) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return interruption ? FAIL(problem, "interrupted")
                                : FAIL(problem, "no progress for %d seconds", STALL_SECONDS);
        }
    }
    if (WIFSIGNALED(status))
        return FAIL(problem, "its process died: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0)
        return true;
    if (mailbox->problem.text[0])
        return FAIL(problem, "%s", mailbox->problem.text);
    return FAIL(problem, "its process exited with status %d", WEXITSTATUS(status));
}

bool child_run(bool (*work)(void *argument, struct problem *problem), void *argument,
               struct problem *problem)
{
    if (child_interrupted())
        return FAIL(problem, "interrupted");
    mailbox->problem.text[0] = '\0';
    child_progress();
    fflush(NULL);

    const pid_t child = fork();
    if (child < 0)
        return FAIL(problem, "cannot start a process: %s", strerror(errno));
    if (child > 0)
        return await_child(child, problem);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &users_mask, NULL);
    /* What a loaded library prints must not end up in the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    exit(work(argument, &mailbox->problem) ? STATUS_OK : STATUS_FAILED);
}

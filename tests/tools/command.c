#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOT_ALLOWED 77

static char directory[PATH_MAX];
static struct run last;
static pid_t child;
static int outputs[2];
static bool without_io_uring;
static const char *mount_type, *mount_options;

static void forget_run(void)
{
    free(last.out);
    free(last.err);
    json_decref(last.json);
    last = (struct run){0};
}

void enter_directory(void)
{
    const char *parent = getenv("SLUICE_TEST_DIR");
    snprintf(directory, sizeof directory, "%s/sluice-test.XXXXXX", parent ? parent : "/var/tmp");
    cr_assert(mkdtemp(directory) && chdir(directory) == 0, "%s: %s", directory, strerror(errno));
}

void leave_directory(void)
{
    forget_run();
    rmdir(directory);
}

void refuse_io_uring(void)
{
    without_io_uring = true;
}

void mount_here(const char *type, const char *options)
{
    mount_type = type;
    mount_options = options;
}

static bool change_world(void)
{
    if (mount_type && (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
                       mount("none", directory, mount_type, 0, mount_options) || chdir(directory)))
        return false;
    if (!without_io_uring)
        return true;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    return filter &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0) == 0 &&
           seccomp_load(filter) == 0;
}

pid_t start_sluice(const char *const *arguments)
{
    forget_run();
    outputs[0] = memfd_create("out", MFD_CLOEXEC);
    outputs[1] = memfd_create("err", MFD_CLOEXEC);
    child = fork();
    cr_assert(child >= 0);
    if (child > 0)
        return child;

    dup2(outputs[0], STDOUT_FILENO);
    dup2(outputs[1], STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* Whatever runs the tests may have ignored these. */
    signal(SIGXFSZ, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    if (!change_world())
        _exit(NOT_ALLOWED);
    execv(SLUICE_COMMAND, (char *const *)arguments);
    _exit(127);
}

static char *read_and_close(int fd)
{
    const off_t size = lseek(fd, 0, SEEK_END);
    char *text = size < 0 ? NULL : calloc(1, (size_t)size + 1);
    if (!text || pread(fd, text, (size_t)size, 0) != size)
        abort();
    close(fd);
    return text;
}

char *read_file(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0, "%s: %s", path, strerror(errno));
    return read_and_close(fd);
}

const struct run *finish_sluice(void)
{
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    last.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    last.out = read_and_close(outputs[0]);
    last.err = read_and_close(outputs[1]);
    last.json = json_loads(last.out, JSON_REJECT_DUPLICATES, NULL);
    if (last.status == NOT_ALLOWED)
        cr_skip_test("mounts or seccomp filters are not allowed here");
    cr_assert_null(strstr(last.err, "Sanitizer"), "%.3000s", last.err);
    glob_t left;
    cr_assert_eq(glob("*sluice-*", GLOB_PERIOD, NULL, &left), GLOB_NOMATCH, "it left %s behind",
                 left.gl_pathv[0]);
    return &last;
}

void assert_status(const struct run *run, int status)
{
    cr_assert_eq(run->status, status, "status %d, not %d\n%.1000s\n%.2000s", run->status, status,
                 run->err, run->out);
}

void assert_contains(const char *text, const char *part)
{
    cr_assert(strstr(text, part), "no \"%s\" in: %.2000s", part, text);
}

const char *text_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    cr_assert(json_is_string(value) || json_is_null(value), "%s is no text", key);
    return json_is_string(value) ? json_string_value(value) : "";
}

double number_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    cr_assert(json_is_number(value), "%s is no number", key);
    return json_number_value(value);
}

json_t *element(const json_t *object, const char *array, const char *key, const char *value)
{
    const json_t *all = json_object_get(object, array);
    for (size_t i = 0; i < json_array_size(all); i++) {
        if (strcmp(text_of(json_array_get(all, i), key), value) == 0)
            return json_array_get(all, i);
    }
    cr_assert_fail("none of the %s has the %s \"%s\"", array, key, value);
    return NULL;
}

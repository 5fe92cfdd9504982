/* Containers, old kernels and tight limits. */

#include <dlfcn.h>
#include <grp.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <liburing.h>
#include <seccomp.h>

#include "tests/places/same_bytes.h"
#include "tests/rig/bare.h"
#include "tests/rig/mounts.h"

#define NOBODY 65534

TestSuite(sandboxes, .timeout = 120);

static void refuse(int system_call, int error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    ASSERT_EQ(seccomp_rule_add(filter, SCMP_ACT_ERRNO((unsigned)error), system_call, 0), 0);
    const int status = seccomp_load(filter);
    seccomp_release(filter);
    if (status)
        cr_skip_test("cannot load a seccomp filter: %s", strerror(-status));
}

static void need_io_uring(void)
{
    struct io_uring ring;
    const int status = io_uring_queue_init(2, &ring, 0);
    if (status)
        cr_skip_test("io_uring is refused here: %s", strerror(-status));
    io_uring_queue_exit(&ring);
}

Test(sandboxes, threads_take_over_where_seccomp_refuses_io_uring)
{
    refuse(SCMP_SYS(io_uring_setup), EPERM);
    const hipFileExtInfo_t info = assert_same_bytes_here();
    cr_assert_str_eq(info.engine, "threads");
    ASSERT_EQ(info.engine_errno, EPERM);
}

Test(sandboxes, threads_take_over_where_a_ring_can_be_made_but_not_entered)
{
    refuse(SCMP_SYS(io_uring_enter), ENOSYS);
    cr_assert_str_eq(assert_same_bytes_here().engine, "threads");
}

Test(sandboxes, the_bytes_are_the_same_without_io_uring_register_and_statx)
{
    refuse(SCMP_SYS(io_uring_register), EPERM);
    refuse(SCMP_SYS(statx), ENOSYS);
    assert_same_bytes_here();
}

static unsigned known_ring_flags = UINT_MAX;
static atomic_uint rings_refused;

/* Stands in front of liburing's, since seccomp cannot look into the parameters. */
int io_uring_queue_init_params(unsigned entries, struct io_uring *ring, struct io_uring_params *p)
{
    if (p->flags & ~known_ring_flags) {
        rings_refused++;
        return -EINVAL;
    }
    int (*real)(unsigned, struct io_uring *, struct io_uring_params *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "io_uring_queue_init_params");
    return real(entries, ring, p);
}

Test(sandboxes, a_kernel_that_rejects_the_newer_ring_flags_still_gets_rings)
{
    need_io_uring();
    known_ring_flags = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP; /* Linux 5.6 */
    cr_assert_str_eq(assert_same_bytes_here().engine, "io_uring");
    cr_assert_gt(rings_refused, 0);
}

Test(sandboxes, the_bytes_are_the_same_without_proc)
{
    if (SANITIZED)
        cr_skip_test("the sanitizers need /proc");
    enter_private_namespace();
    ASSERT_EQ(mount("tmpfs", "/proc", "tmpfs", MS_RDONLY, NULL), 0);
    ASSERT_EQ(access("/proc/self", F_OK), -1);
    assert_same_bytes_here();
}

static void become_ordinary_user(void)
{
    if (geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        cr_skip_test("cannot give up root: %s", strerror(errno));
    prctl(PR_SET_DUMPABLE, 1);
    if (access(test_directory(), W_OK))
        cr_skip_test("an ordinary user cannot write to %s", test_directory());
}

Test(sandboxes, an_ordinary_user_with_64_kib_of_lockable_memory_gets_the_same_bytes)
{
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 * KIB, 64 * KIB}), 0);
    become_ordinary_user();
    assert_same_bytes_here();
}

static void unaligned_io_works(struct test_file *file, enum test_memory memory)
{
    struct test_buffer buffer = test_buffer_create(memory, 64 * KIB);
    for (unsigned path = 0; path < PATH_COUNT; path++) {
        write_and_check(path, file, &buffer, 30001, 777 + 20000 * path, path);
        read_and_check(path, file, &buffer, 40001, 555 + 20000 * path, 3);
    }
    test_buffer_destroy(&buffer);
}

Test(sandboxes, a_direct_descriptor_works_unaligned_when_its_file_may_not_be_opened_again)
{
    struct test_file file = test_file_unregistered(10000, O_RDWR | O_DIRECT);
    ASSERT_EQ(fchmod(file.fd, 0), 0);
    become_ordinary_user();
    ASSERT_OK(register_fd(&file.handle, file.fd));
    unaligned_io_works(&file, IN_HOST);
    unaligned_io_works(&file, IN_DEVICE);
    cr_assert(fcntl(file.fd, F_GETFL) & O_DIRECT);
    test_file_destroy(&file);
}

/* Leaves room for exactly `count` more. */
static void limit_descriptors(int count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int fd = 0;
    while (fcntl(fd, F_GETFD) >= 0 || count-- > 0)
        fd++;
    limit.rlim_cur = (rlim_t)fd;
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

Test(sandboxes, two_dozen_descriptors_are_enough)
{
    limit_descriptors(24);
    assert_same_bytes_on(NULL, 1);
}

Test(sandboxes, registering_fails_cleanly_without_descriptors_and_works_with_any_that_it_accepts)
{
    struct test_file file = test_file_unregistered(10000, O_RDWR | O_DIRECT);
    struct test_buffer warm = test_buffer_create(IN_DEVICE, 1);
    unsigned refusals = 0;
    for (int room = 0; room < 8; room++) {
        limit_descriptors(room);
        const hipFileError_t error = register_fd(&file.handle, file.fd);
        if (error.err) {
            ASSERT_CODE(error, hipFileGetNewFDFailed);
            refusals++;
        } else {
            unaligned_io_works(&file, IN_HOST);
        }
        ASSERT_OK(hipFileDriverClose());
    }
    cr_assert(refusals >= 1 && refusals <= 2, "%u refusals", refusals);
    limit_descriptors(100);
    test_buffer_destroy(&warm);
    test_file_destroy(&file);
}

/* Threads that come and go, signals, and exec. */

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/process/traffic.h"

#define MOST_DESCRIPTORS 256

static bool start_and_leave(unsigned index, void *traffic)
{
    (void)index;
    return traffic_start(traffic);
}

Test(threads, io_completes_after_the_thread_that_submitted_it_has_exited)
{
    struct traffic traffic = traffic_create();
    for (int i = 0; i < 3; i++) {
        struct blocker blocker;
        block_stream(&blocker, traffic.stream);
        ASSERT_EQ(failures_on_threads(1, start_and_leave, &traffic), 0);
        blocker_release(&blocker);
        traffic_finish(&traffic);
        blocker_destroy(&blocker);
    }
    traffic_destroy(&traffic);
}

static atomic_uint signals_seen;
static atomic_bool storm_over;

static void on_signal(int number)
{
    (void)number;
    signals_seen++;
}

static void *storm(void *target)
{
    while (!storm_over) {
        pthread_kill(*(pthread_t *)target, SIGUSR1);
        usleep(20);
    }
    return NULL;
}

static void wait_is_not_cut_short(void)
{
    struct fake_file *stalled = fake_file_create(1);
    hipFileBatchHandle_t batch = test_batch_create(1);
    char byte = 0;
    hipFileIOParams_t request = read_request(fake_file_handle(stalled), &byte, 1, 0, 0);
    hipFileIOEvents_t event;
    unsigned count = 1;
    fake_file_stall(stalled);
    ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    const uint64_t start = now_ns();
    ASSERT_OK(hipFileBatchIOGetStatus(batch, 1, &count, &event, &(struct timespec){0, 20000000}));
    cr_assert_geq(now_ns() - start, 20 * NS_PER_MS);
    fake_file_resume(stalled);
    collect_events(batch, 1, &event);
    hipFileBatchIODestroy(batch);
    fake_file_destroy(stalled);
}

Test(threads, signals_neither_fail_a_call_nor_end_a_wait)
{
    /* Without SA_RESTART, so that system calls give EINTR. */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_t self = pthread_self();
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, storm, &self), 0);
    do {
        struct test_file file = test_file_create(0, O_RDWR | O_DIRECT);
        for (unsigned i = 0; i < 2 * PATH_COUNT; i++) {
            struct test_buffer buffer =
                test_buffer_create(i % 2 ? IN_HOST : IN_DEVICE, 3 * MIB / 2);
            write_and_check(i / 2, &file, &buffer, buffer.size - 9, 7, 1);
            read_and_check(i / 2, &file, &buffer, buffer.size - 9, 5, 3);
            test_buffer_destroy(&buffer);
        }
        wait_is_not_cut_short();
        ASSERT_OK(hipFileDriverClose());
        test_file_destroy(&file);
    } while (signals_seen < 50);
    storm_over = true;
    pthread_join(thread, NULL);
}

/* Starts each kind of thread, and opens each kind of descriptor, that the library has. */
static void use_everything(struct traffic *traffic)
{
    int fd = -1;
    ASSERT_OK(hipFileExtBatchEventFd(traffic->batch, &fd));
    cr_assert(traffic_start(traffic));
    traffic_finish(traffic);
    write_and_check(VIA_BATCH, &traffic->file, &traffic->for_stream, 5000, 1, 0);
}

/* 0 for a thread that is not the library's. */
static uint64_t blocked_signals(const char *status_path)
{
    char text[4096] = "";
    const int fd = open(status_path, O_RDONLY | O_CLOEXEC);
    const bool ours = read(fd, text, sizeof text - 1) > 0 && strstr(text, "Name:\tsluice-");
    close(fd);
    const char *mask = strstr(text, "SigBlk:");
    return ours && mask ? strtoull(mask + strlen("SigBlk:"), NULL, 16) | UINT64_C(1) << 63 : 0;
}

Test(threads, signals_cannot_land_on_the_librarys_threads)
{
    static const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,  SIGALRM, SIGCHLD,
                                  SIGPIPE, SIGUSR1, SIGPROF, SIGXFSZ, SIGIO};
    struct traffic traffic = traffic_create();
    use_everything(&traffic);
    glob_t found;
    unsigned ours = 0;
    ASSERT_EQ(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const uint64_t mask = blocked_signals(found.gl_pathv[i]);
        ours += mask != 0;
        for (size_t n = 0; mask && n < COUNT_OF(numbers); n++)
            cr_assert(mask >> (numbers[n] - 1) & 1, "%s is not blocked", strsignal(numbers[n]));
    }
    globfree(&found);
    cr_assert_geq(ours, 2);
    traffic_destroy(&traffic);
}

Test(threads, every_descriptor_of_the_library_is_closed_on_exec)
{
    bool was_open[MOST_DESCRIPTORS];
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    setenv("HIPFILE_LOG_LEVEL", "info", 1);
    setenv("HIPFILE_LOG_FILE", "/dev/null", 1);
    struct traffic traffic = traffic_create();
    use_everything(&traffic);
    unsigned opened = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        const int flags = fcntl(fd, F_GETFD);
        opened += !was_open[fd] && flags >= 0;
        cr_assert(was_open[fd] || flags < 0 || (flags & FD_CLOEXEC), "%d survives exec", fd);
    }
    cr_assert_geq(opened, 5);
    traffic_destroy(&traffic);
}

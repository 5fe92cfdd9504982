/* test-last-words-program SCENE [OPTION...]: a process that still has use for its I/O as it ends.
 *
 * SCENE is in `scenes` below. The options are words that the scenes ask for. */

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "tests/rig/bare.h"

#define SIZE MIB
#define UNSET (-77777)

struct arguments {
    size_t size;
    hoff_t offset;
    ssize_t result;
};

static char **options;
static int fd;
static hipFileHandle_t handle;
static hipStream_t stream;
static uint8_t bytes[SIZE];
static void *buffer = bytes;
static uint32_t *blocker;
static void (*in_destructor)(void);

static bool has(const char *word)
{
    for (char **option = options; *option; option++)
        if (!strcmp(*option, word))
            return true;
    return false;
}

__attribute__((destructor)) static void destruct(void)
{
    if (in_destructor)
        in_destructor();
}

/* As a framework does, it starts HIP and sets its handler before it first calls the library. */
static void start_hip(void (*last_words)(void))
{
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    if (has("device")) {
        CHECK_HIP(hipMalloc(&buffer, SIZE));
        CHECK_HIP(hipMemcpy(buffer, bytes, SIZE, hipMemcpyHostToDevice));
    }
    if (has("destructor"))
        in_destructor = last_words;
    else
        CHECK(atexit(last_words) == 0);
}

static void open_file(void)
{
    fd = bare_file(bytes, 0, O_DIRECT);
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = fd};
    CHECK_OK(hipFileHandleRegister(&handle, &description));
}

static void block(void)
{
    CHECK_OK(hipFileStreamRegister(stream, 0));
    CHECK_HIP(hipExtMallocWithFlags((void **)&blocker, 8, hipMallocSignalMemory));
    __atomic_store_n(blocker, 0, __ATOMIC_RELEASE);
    CHECK_HIP(hipStreamWaitValue32(stream, blocker, 1, hipStreamWaitValueGte, UINT32_MAX));
}

static void drain(void)
{
    if (blocker)
        __atomic_store_n(blocker, 1, __ATOMIC_RELEASE);
    CHECK_HIP(hipStreamSynchronize(stream));
}

static void check_file(void)
{
    static _Alignas(4096) uint8_t found[SIZE];
    CHECK(pread(fd, found, SIZE, 0) == SIZE && matches_from(found, SIZE, 0));
}

/* ---- A handler waits for a write whose arguments are static ---- */

static struct arguments lasting = {SIZE, 0, UNSET};
static hipFileIOEvents_t event;
static ssize_t flushed = UNSET;

static void enqueue_write(void)
{
    hipGraph_t graph = NULL;
    static hipGraphExec_t exec;
    const hipFileIOParams_t request = {
        hipFileBatch, {{buffer, 0, 0, SIZE}}, handle, hipFileBatchWrite, NULL};
    if (has("graph"))
        CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK_OK(has("batch") ? hipFileExtBatchAsync(1, &request, &event, 0, stream)
                          : hipFileWriteAsync(handle, buffer, &lasting.size, &lasting.offset,
                                              &lasting.offset, &lasting.result, stream));
    CHECK_OK(hipFileExtSyncAsync(handle, &flushed, stream));
    if (has("graph")) {
        CHECK_HIP(hipStreamEndCapture(stream, &graph));
        CHECK_HIP(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
        CHECK_HIP(hipGraphDestroy(graph));
        CHECK_HIP(hipGraphLaunch(exec, stream));
    }
}

static void finish_write(void)
{
    if (has("enqueued-by-handler"))
        enqueue_write();
    drain();
    CHECK((has("batch") ? (ssize_t)event.ret : lasting.result) == SIZE && flushed == 0);
    check_file();
}

static void leave_a_write(void)
{
    start_hip(finish_write);
    open_file();
    if (has("blocked"))
        block();
    if (!has("enqueued-by-handler"))
        enqueue_write();
}

/* ---- A write with static arguments depends on what goes with `main` ---- */

static void check_nothing_was_written(void)
{
    drain();
    CHECK(lasting.result == -hipFileDriverClosing && lseek(fd, 0, SEEK_END) == 0);
}

static void leave_a_doomed_write(void)
{
    /* Far enough down the stack that exit leaves them as they are. */
    struct arguments dying[2 * SIZE / sizeof(struct arguments)];
    dying[0] = (struct arguments){SIZE, 0, UNSET};
    start_hip(check_nothing_was_written);
    open_file();
    block();
    if (has("from-the-stack"))
        buffer = dying;
    else
        CHECK_OK(hipFileReadAsync(handle, buffer, &dying->size, &dying->offset, &dying->offset,
                                  &dying->result, stream));
    enqueue_write();
    buffer = NULL;
}

/* ---- A handler closes the driver, when HIP may be gone ---- */

/* Only libhipcpu has it. */
unsigned long hipcpuCallCount(const char *function) __attribute__((weak));

static void close_without_hip(void)
{
    const unsigned long before = hipcpuCallCount ? hipcpuCallCount(NULL) : 0;
    CHECK_OK(hipFileDriverClose());
    CHECK(!hipcpuCallCount || hipcpuCallCount(NULL) == before);
}

static void leave_the_driver_open(void)
{
    start_hip(close_without_hip);
    open_file();
    enqueue_write();
    drain();
}

/* ---- Exit while another thread is in the last Close ---- */

static atomic_uint calls;
static sem_t stalled;

/* Only the first byte is slow. */
static ssize_t count_read(void *file, char *to, size_t size, hoff_t offset, hipFileRDMAInfo_t *rdma)
{
    (void)file, (void)rdma;
    if (!offset) {
        sem_post(&stalled);
        for (;;)
            pause();
    }
    calls++;
    memset(to, 1, size);
    return (ssize_t)size;
}

static void open_slow_file(void)
{
    static const hipFileFSOps_t operations = {.read = count_read};
    sem_init(&stalled, 0, 0);
    hipFileDescr_t description = {.type = hipFileHandleTypeUserspaceFS,
                                  .handle.fd = bare_file(bytes, 0, 0),
                                  .fs_ops = &operations};
    CHECK_OK(hipFileHandleRegister(&handle, &description));
}

static void *read_for_ever(void *unused)
{
    char byte;
    (void)hipFileRead(handle, &byte, 1, 0, 0);
    return unused;
}

static void *close_driver(void *unused)
{
    (void)hipFileDriverClose();
    return unused;
}

static void start_thread(void *(*body)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    pthread_detach(thread);
}

static void check_read_was_dropped(void)
{
    drain();
    CHECK(calls == 0);
}

static void exit_during_close(void)
{
    /* Far enough down the stack that exit leaves them as they are. */
    struct arguments dying[8192];
    dying[0] = (struct arguments){100, 1, UNSET};
    start_hip(check_read_was_dropped);
    open_slow_file();
    block();
    CHECK_OK(hipFileReadAsync(handle, buffer, &dying->size, &dying->offset, &dying->offset,
                              &dying->result, stream));
    if (has("behind-a-call")) {
        start_thread(read_for_ever);
        sem_wait(&stalled);
    }
    start_thread(close_driver);
    while (hipFileBufDeregister(&stream).err != hipFileDriverClosing)
        usleep(100);
}

/* ---- Exit with a batch under way ---- */

static hipFileBatchHandle_t stalled_batch;

static void check_batch_was_cancelled(void)
{
    unsigned count = 1;
    CHECK_OK(hipFileBatchIOGetStatus(stalled_batch, 0, &count, &event, NULL));
    CHECK(count == 1 && event.status == hipFileCanceled);
}

static void leave_a_batch(void)
{
    start_hip(check_batch_was_cancelled);
    open_slow_file();
    hipFileIOParams_t request = {hipFileBatch, {{buffer, 0, 0, 100}}, handle, hipFileBatchRead, 0};
    CHECK_OK(hipFileBatchIOSetUp(&stalled_batch, 1));
    CHECK_OK(hipFileBatchIOSubmit(stalled_batch, 1, &request, 0));
    sem_wait(&stalled);
}

/* ---- main calls pthread_exit. HIP has no threads, which would keep the process too. ---- */

static void end_main_thread(void)
{
    CHECK(atexit(check_file) == 0);
    open_file();
    hipFileBatchHandle_t batch = NULL;
    hipFileIOParams_t request = {hipFileBatch, {{bytes, 0, 0, SIZE}}, handle, hipFileBatchWrite, 0};
    unsigned count = 1;
    CHECK_OK(hipFileBatchIOSetUp(&batch, 1));
    CHECK_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    CHECK_OK(hipFileBatchIOGetStatus(batch, 1, &count, &event, NULL));
    CHECK_OK(hipFileDriverClose());
    pthread_exit(NULL);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {
    {"write", leave_a_write},
    {"doomed-write", leave_a_doomed_write},
    {"close", leave_the_driver_open},
    {"batch", leave_a_batch},
    {"exit-during-close", exit_during_close},
    {"pthread-exit", end_main_thread},
};

int main(int argc, char **argv)
{
    /* Not an alarm, which the library's threads would block. */
    timer_t timer;
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK(timer_create(CLOCK_MONOTONIC, &end, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = HANG_SECONDS}, NULL);
    CHECK(argc >= 2);
    options = argv + 2;
    fill_from(bytes, SIZE, 0);
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].run();
            return 0;
        }
    }
    return 2;
}

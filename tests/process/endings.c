/* test-endings WHAT HOW: starts I/O and ends the process without waiting for it.
 *
 * WHAT is `busy`, `blocked` to hold the stream up first, or `graph` to queue a launch behind that
 * too. HOW is in `endings` below. */

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "tests/rig/bare.h"

/* Only libhipcpu has it. */
unsigned long hipcpuCallCount(const char *function) __attribute__((weak));

#define COUNT 32
#define SIZE (64 * KIB + 1)

static struct {
    size_t size;
    hoff_t offset;
    ssize_t result;
} * operations;

static hipFileHandle_t handle;
static hipStream_t stream;
static uint8_t *host;
static void *device;
static uint32_t *blocker;
static void (*last_words)(void);

static void set_up(void)
{
    operations = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    host = calloc(COUNT, SIZE);
    CHECK(host && operations != MAP_FAILED);
    CHECK_HIP(hipMalloc(&device, COUNT * SIZE));
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD,
                                  .handle.fd = bare_file(host, COUNT * SIZE, O_DIRECT)};
    CHECK_OK(hipFileHandleRegister(&handle, &description));
}

static void block(void)
{
    if (hipExtMallocWithFlags((void **)&blocker, 8, hipMallocSignalMemory))
        return;
    __atomic_store_n(blocker, 0, __ATOMIC_RELEASE);
    CHECK_HIP(hipStreamWaitValue32(stream, blocker, 1, hipStreamWaitValueGte, UINT32_MAX));
}

static void start_io(void)
{
    hipFileBatchHandle_t batch = NULL;
    CHECK_OK(hipFileBatchIOSetUp(&batch, COUNT));
    for (size_t i = 0; i < COUNT; i++) {
        const hoff_t at = (hoff_t)(i * SIZE);
        void *base = i & 1 ? host : device;
        hipFileIOParams_t request = {hipFileBatch,
                                     {{base, at, at, SIZE}},
                                     handle,
                                     i & 2 ? hipFileBatchWrite : hipFileBatchRead,
                                     NULL};
        operations[i].size = SIZE;
        operations[i].offset = at;
        if (i & 4)
            CHECK_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
        else
            CHECK_OK((i & 2 ? hipFileWriteAsync : hipFileReadAsync)(
                handle, base, &operations[i].size, &operations[i].offset, &operations[i].offset,
                &operations[i].result, stream));
    }
}

static void launch_graph(void)
{
    hipGraph_t graph = NULL;
    hipGraphExec_t exec = NULL;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK_OK(hipFileReadAsync(handle, device, &operations->size, &operations->offset,
                              &operations->offset, &operations->result, stream));
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    CHECK_HIP(hipGraphLaunch(exec, stream));
}

static void close_driver(void)
{
    CHECK_OK(hipFileDriverClose());
}

/* As a framework's destructor does. The memory of operations that never had their turn is gone. */
static void drain_stream(void)
{
    if (blocker) {
        CHECK(mprotect(operations, 4096, PROT_NONE) == 0);
        __atomic_store_n(blocker, 1, __ATOMIC_RELEASE);
    }
    CHECK_HIP(hipStreamSynchronize(stream));
}

static void say_last_words(void)
{
    if (last_words)
        last_words();
}

static void just_exit(void)
{
}

static void close_at_exit(void)
{
    last_words = close_driver;
}

static void drain_at_exit(void)
{
    last_words = drain_stream;
}

/* HIP's own exit handlers have run by now. */
static void unblock_and_watch_hip(void)
{
    if (!blocker || !hipcpuCallCount)
        return;
    const unsigned long calls = hipcpuCallCount(NULL);
    __atomic_store_n(blocker, 1, __ATOMIC_RELEASE);
    usleep(200000);
    CHECK(hipcpuCallCount(NULL) == calls);
}

static void close_then_unblock_at_exit(void)
{
    close_driver();
    last_words = unblock_and_watch_hip;
}

static void reset_device_then_close(void)
{
    CHECK_HIP(hipDeviceReset());
    close_driver();
}

static void close_then_reset_device(void)
{
    close_driver();
    CHECK_HIP(hipDeviceReset());
}

static void *read_until_refused(void *started)
{
    static uint8_t bytes[4 * MIB];
    while (hipFileRead(handle, bytes, sizeof bytes, 0, 0) > 0)
        sem_post(started);
    return NULL;
}

static void exit_under_a_reader(void)
{
    static sem_t started;
    pthread_t thread;
    sem_init(&started, 0, 0);
    CHECK(pthread_create(&thread, NULL, read_until_refused, &started) == 0);
    pthread_detach(thread);
    sem_wait(&started);
}

static const struct {
    const char *name;
    void (*run)(void);
} endings[] = {
    {"exit", just_exit},
    {"close-at-exit", close_at_exit},
    {"drain-at-exit", drain_at_exit},
    {"close-then-unblock-at-exit", close_then_unblock_at_exit},
    {"reset-then-close", reset_device_then_close},
    {"close-then-reset", close_then_reset_device},
    {"exit-under-a-reader", exit_under_a_reader},
};

int main(int argc, char **argv)
{
    alarm(HANG_SECONDS);
    CHECK(argc == 3);
    /* First in, so it runs after whatever HIP and the library do at exit. */
    atexit(say_last_words);
    set_up();
    if (strcmp(argv[1], "busy") != 0)
        block();
    start_io();
    if (!strcmp(argv[1], "graph"))
        launch_graph();
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (!strcmp(argv[2], endings[i].name)) {
            endings[i].run();
            return 0;
        }
    }
    return 2;
}

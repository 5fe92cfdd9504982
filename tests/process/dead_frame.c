/* test-dead-frame DRAINER WHAT: returns from main with stream operations queued whose arguments
 * lie in its frame, and has the stream drained before the library's atexit handler can run.
 *
 * DRAINER is `per-thread`, for the destructor of hipStreamPerThread, or `handler`, for an atexit
 * handler like the one that unregisters a later library's kernels. WHAT is `plain`, `graph`, or
 * `worker`, where main itself never calls the library. */

#include <pthread.h>

#include "tests/rig/bare.h"

#define SIZE (16 * KIB)
#define LENGTH 64
#define UNSET (-77777)

/* What runs the destructors of C++'s thread_local objects, in `exit` too. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);

struct arguments {
    hipFileIOParams_t requests[2];
    ssize_t results[3];
};

static struct arguments *volatile arguments;
static uint8_t original[SIZE];
static uint8_t *host;
static int fd;
static hipFileHandle_t handle;
static hipStream_t stream;
static void *device;
static uint32_t *blocker;

static void enqueue(void)
{
    struct arguments *a = arguments;
    a->requests[0] = (hipFileIOParams_t){
        hipFileBatch, {{device, 0, 0, LENGTH}}, handle, hipFileBatchWrite, NULL};
    a->requests[1] =
        (hipFileIOParams_t){hipFileBatch, {{host, 0, 0, LENGTH}}, handle, hipFileBatchRead, NULL};
    for (size_t i = 0; i < COUNT_OF(a->requests); i++)
        CHECK_OK(
            hipFileExtTransferAsync(&a->requests[i], &a->results[i], HIPFILE_EXT_LATE, stream));
    CHECK_OK(hipFileExtSyncAsync(handle, &a->results[2], stream));
}

static void *start_io(void *in_graph)
{
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = fd};
    hipFileExtInfo_t info;
    CHECK_OK(hipFileHandleRegister(&handle, &description));
    CHECK_OK(hipFileExtGetInfo(&info, sizeof info));
    CHECK_HIP(hipStreamWaitValue32(stream, blocker, 1, hipStreamWaitValueGte, UINT32_MAX));
    if (!in_graph || !info.graphs) {
        enqueue();
        return NULL;
    }
    hipGraph_t graph = NULL;
    hipGraphExec_t exec = NULL;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    enqueue();
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    CHECK_HIP(hipGraphLaunch(exec, stream));
    return NULL;
}

/* The frame now holds something else, which happens to be valid. */
static void reuse_frame_and_release(void *unused)
{
    (void)unused;
    arguments->requests[0].u.batch.file_offset = SIZE / 2;
    __atomic_store_n(blocker, 1, __ATOMIC_RELEASE);
}

static void drain(void)
{
    reuse_frame_and_release(NULL);
    CHECK_HIP(hipStreamSynchronize(stream));
}

static void check_that_nothing_happened(void)
{
    static uint8_t now[SIZE];
    CHECK(pread(fd, now, SIZE, 0) == SIZE && matches_from(now, SIZE, 0));
    for (size_t i = 0; i < LENGTH; i++)
        CHECK(host[i] == 0);
    for (size_t i = 0; i < COUNT_OF(arguments->results); i++)
        CHECK(arguments->results[i] == UNSET);
}

int main(int argc, char **argv)
{
    /* The exit handlers' own frames do not reach the far end of it. */
    struct arguments frame[512 * KIB / sizeof(struct arguments)];
    frame[0] = (struct arguments){.results = {UNSET, UNSET, UNSET}};
    arguments = frame;

    alarm(HANG_SECONDS);
    CHECK(argc == 3);
    const bool per_thread = !strcmp(argv[1], "per-thread");
    fill_from(original, SIZE, 0);
    fd = bare_file(original, SIZE, 0);
    CHECK((host = calloc(1, SIZE)));
    CHECK_HIP(hipMalloc(&device, SIZE));
    CHECK_HIP(hipMemset(device, 0, SIZE));
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_HIP(hipExtMallocWithFlags((void **)&blocker, sizeof(uint64_t), hipMallocSignalMemory));
    __atomic_store_n(blocker, 0, __ATOMIC_RELEASE);
    atexit(check_that_nothing_happened);

    if (per_thread) {
        stream = hipStreamPerThread;
        /* It runs just before the runtime's, which the first HIP call registered. */
        __cxa_thread_atexit_impl(reuse_frame_and_release, NULL, &stream);
    } else {
        CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    }

    pthread_t worker;
    if (!strcmp(argv[2], "worker"))
        CHECK(!pthread_create(&worker, NULL, start_io, NULL) && !pthread_join(worker, NULL));
    else
        start_io(strcmp(argv[2], "graph") ? NULL : argv);
    if (!per_thread)
        atexit(drain);
    return 0; // NOLINT(clang-analyzer-core.StackAddressEscape): that is the test.
}

/* test-unfinished-program PATH WAY [OPTION...]: returns from `main` with a write to PATH that has
 * not run yet, and whose result would go to `main`'s frame.
 *
 * WAY is in `ways` below. The options are words that the functions ask for. */

#include <semaphore.h>

#include "tests/rig/bare.h"

#define SIZE (256 * KIB)
#define PIECES 64
#define UNSET (-77777)

struct frame {
    size_t size;
    hoff_t offset;
    ssize_t result;
    hipFileIOEvents_t event;
    uint8_t bytes[SIZE];
};

static char **options;
static hipFileHandle_t output;
static hipStream_t stream;
static void *buffer;
static struct frame *volatile frame;
static sem_t exiting;

static bool has(const char *word)
{
    for (char **option = options; *option; option++)
        if (!strcmp(*option, word))
            return true;
    return false;
}

static hipFileHandle_t handle_of(int fd)
{
    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = fd};
    CHECK_OK(hipFileHandleRegister(&handle, &description));
    return handle;
}

/* Earlier work that outlasts `main`. */
static void dawdle(hipStream_t on, hipError_t status, void *unused)
{
    (void)on, (void)status, (void)unused;
    sem_wait(&exiting);
    usleep(has("very-slow") ? 2300000 : 20000);
}

static void let_it_end(void)
{
    sem_post(&exiting);
}

static void drain(void)
{
    let_it_end();
    CHECK_HIP(hipStreamSynchronize(stream));
}

static void check_frame_was_left_alone(void)
{
    CHECK(frame->result == UNSET && frame->event.status == hipFileWaiting);
}

static hipFileIOParams_t write_of(size_t offset, size_t size)
{
    return (hipFileIOParams_t){hipFileBatch,
                               {{buffer, (hoff_t)offset, (hoff_t)offset, size}},
                               output,
                               hipFileBatchWrite,
                               NULL};
}

static void write_async(void)
{
    CHECK_OK(hipFileWriteAsync(output, buffer, &frame->size, &frame->offset, &frame->offset,
                               &frame->result, stream));
}

static int output_fd;

static void write_twice(void)
{
    write_async();
    output = handle_of(dup(output_fd));
    write_async();
}

static void copy_a_file(void)
{
    hipFileHandle_t input = handle_of(bare_file(frame->bytes, SIZE, 0));
    CHECK_HIP(hipMemsetAsync(buffer, 0, SIZE, stream));
    CHECK_OK(hipFileReadAsync(input, buffer, &frame->size, &frame->offset, &frame->offset,
                              &frame->result, stream));
    write_async();
}

static void flush_async(void)
{
    CHECK_OK(hipFileExtSyncAsync(output, &frame->result, stream));
}

static void write_stream_batch(void)
{
    const hipFileIOParams_t request = write_of(0, SIZE);
    CHECK_OK(hipFileExtBatchAsync(1, &request, &frame->event, 0, stream));
}

static void launch_graph(void)
{
    hipGraph_t graph = NULL;
    hipGraphExec_t exec = NULL;
    hipStream_t held = stream;
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    CHECK_OK(hipFileStreamRegister(stream, has("late") ? 0 : 7));
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    write_async();
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    CHECK_HIP(hipGraphLaunch(exec, stream = held));
}

static struct {
    hipFileIOParams_t request;
    ssize_t result;
} * kept;

static void check_kept_result(void)
{
    CHECK(!kept || kept->result == SIZE);
}

static void write_lasting(void)
{
    CHECK((kept = calloc(1, sizeof *kept)));
    kept->request = write_of(0, SIZE);
    CHECK_OK(hipFileExtTransferAsync(&kept->request, &kept->result,
                                     HIPFILE_EXT_LATE | HIPFILE_EXT_LASTING, stream));
}

static ssize_t write_slowly(void *file, const char *from, size_t size, hoff_t offset,
                            hipFileRDMAInfo_t *rdma)
{
    (void)file, (void)rdma;
    sem_wait(&exiting);
    sem_post(&exiting);
    usleep(has("long") ? 25000 : 5000);
    return pwrite(has("failing") ? -1 : output_fd, from, size, offset);
}

static void slow_the_output(void)
{
    static const hipFileFSOps_t operations = {.write = write_slowly};
    hipFileDescr_t description = {
        .type = hipFileHandleTypeUserspaceFS, .handle.fd = dup(output_fd), .fs_ops = &operations};
    /* The first copy sets an exit handler, which has to come before let_it_end. */
    CHECK(hipFileWrite(output, buffer, 1, 0, 0) == 1);
    CHECK_OK(hipFileHandleRegister(&output, &description));
}

static void write_to_slow_file(void)
{
    slow_the_output();
    sem_post(&exiting); /* For `dawdle`. */
    write_async();
}

/* One long piece, or more than the threads that serve one file, so that some have not begun. */
static void submit_batch(void)
{
    const size_t piece = has("long") ? SIZE : SIZE / PIECES;
    hipFileBatchHandle_t batch = NULL;
    slow_the_output();
    CHECK_OK(hipFileBatchIOSetUp(&batch, PIECES));
    for (size_t at = 0; at < SIZE; at += piece) {
        hipFileIOParams_t request = write_of(at, piece);
        CHECK_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    }
}

static const struct {
    const char *name;
    void (*enqueue)(void);
} ways[] = {
    {"write", write_twice},
    {"copy", copy_a_file},
    {"stream-batch", write_stream_batch},
    {"graph", launch_graph},
    {"lasting", write_lasting},
    {"batch", submit_batch},
    {"slow-file", write_to_slow_file},
    {"flush", flush_async},
};

static void choose_buffer(void)
{
    static uint8_t bytes[SIZE];
    fill_from(bytes, SIZE, 0);
    memcpy(frame->bytes, bytes, SIZE);
    if (has("stack")) {
        buffer = frame->bytes;
    } else if (has("heap")) {
        CHECK((buffer = malloc(SIZE)));
        memcpy(buffer, bytes, SIZE);
    } else {
        CHECK_HIP(hipMalloc(&buffer, SIZE));
        CHECK_HIP(hipMemcpy(buffer, bytes, SIZE, hipMemcpyHostToDevice));
    }
}

int main(int argc, char **argv)
{
    /* The exit handlers' own frames do not reach the far end of it. */
    struct frame frames[3];
    frames[0] = (struct frame){.size = SIZE, .result = UNSET, .event.status = hipFileWaiting};
    frame = frames;

    alarm(HANG_SECONDS);
    CHECK(argc >= 3 && !sem_init(&exiting, 0, 0));
    options = argv + 3;
    choose_buffer();
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    /* These run after the library's handler. */
    CHECK(!atexit(check_frame_was_left_alone) && !atexit(check_kept_result));
    if (has("released-late"))
        CHECK(!atexit(drain));
    output = handle_of(output_fd = open(argv[1], has("read-only") ? O_RDONLY : O_WRONLY));
    CHECK_OK(hipFileStreamRegister(stream, has("late") ? 0 : 7));
    if (strcmp(argv[2], "batch") != 0)
        CHECK_HIP(hipStreamAddCallback(stream, dawdle, NULL, 0));
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (!strcmp(argv[2], ways[i].name))
            ways[i].enqueue();
    if (!has("released-late") && !has("stuck"))
        CHECK(!atexit(let_it_end));
    return 0; // NOLINT(clang-analyzer-core.StackAddressEscape): that is the test.
}

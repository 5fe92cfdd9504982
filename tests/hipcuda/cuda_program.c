/* A CUDA program, which has the driver and no HIP runtime, calls the library. */

#include <pthread.h>

#include "tests/hipcuda/cuda_code.h"
#include "tests/rig/bare.h"

#define SIZE (64 * KIB)

static uint8_t bytes[SIZE];
static hipFileHandle_t handle;
static CUstream stream;

static void open_file(void)
{
    fill_from(bytes, SIZE, 0);
    hipFileDescr_t file = {.type = hipFileHandleTypeOpaqueFD,
                           .handle.fd = bare_file(bytes, SIZE, 0)};
    CHECK_OK(hipFileHandleRegister(&handle, &file));
    memset(bytes, 0, SIZE);
}

TestSuite(cuda_program, .init = open_file);

static bool has_libhipcuda(void)
{
    return dlopen(HIPCUDA, RTLD_LAZY | RTLD_NOLOAD);
}

static void start_cuda(int device)
{
    load_driver(MOCK_DRIVER);
    OK(cuda.cuInit(0));
    cuda_set_device(device);
    OK(cuda.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
}

static void *allocate(void)
{
    CUdeviceptr memory = 0;
    OK(cuda.cuMemAlloc(&memory, SIZE));
    return (void *)(uintptr_t)memory;
}

static void check_device(const void *memory)
{
    memset(bytes, 0, SIZE);
    OK(cuda.cuMemcpyAsync(address_of(bytes), address_of(memory), SIZE, stream));
    OK(cuda.cuStreamSynchronize(stream));
    cr_assert(matches_from(bytes, SIZE, 0));
}

static void read_on_stream(void *memory)
{
    size_t size = SIZE;
    hoff_t zero = 0;
    ssize_t result = 0;
    CHECK_OK(hipFileStreamRegister((hipStream_t)stream, 0));
    CHECK_OK(hipFileReadAsync(handle, memory, &size, &zero, &zero, &result, (hipStream_t)stream));
    CHECK_OK(hipFileStreamDeregister((hipStream_t)stream));
    CHECK(result == SIZE);
}

Test(cuda_program, host_io_leaves_the_driver_alone_and_device_io_works_once_it_is_started)
{
    CUcontext context;
    cr_assert_eq(hipFileRead(handle, bytes, SIZE, 0, 0), SIZE);
    load_driver(MOCK_DRIVER);
    cr_assert_eq(hipFileRead(handle, bytes, SIZE, 0, 0), SIZE);
    cr_assert(cuda.cuCtxGetCurrent(&context) == CUDA_ERROR_NOT_INITIALIZED && !has_libhipcuda());

    start_cuda(0);
    void *memory = allocate();
    cr_assert_eq(hipFileRead(handle, memory, SIZE, 0, 0), SIZE);
    check_device(memory);
}

Test(cuda_program, a_host_buffer_is_read_on_a_cuda_stream)
{
    start_cuda(0);
    read_on_stream(bytes);
    cr_assert(matches_from(bytes, SIZE, 0));
}

Test(cuda_program, a_call_that_needs_a_device_starts_the_driver)
{
    hipFileExtInfo_t info;
    load_driver(MOCK_DRIVER);
    CHECK_OK(hipFileExtGetInfo(&info, sizeof info));
    cr_assert(!info.runtime_error && info.copy_kernel && strstr(info.runtime, "libhipcuda"));
}

static void *do_everything(void *memory)
{
    hipFileBatchHandle_t batch = NULL;
    hipFileIOParams_t request = {hipFileBatch, {{memory, 0, 0, SIZE}}, handle, hipFileBatchRead, 0};
    hipFileIOEvents_t event;
    read_on_stream(bytes);
    read_on_stream(memory);
    CHECK(hipFileRead(handle, memory, SIZE, 0, 0) == SIZE);
    CHECK_OK(hipFileBatchIOSetUp(&batch, 1));
    CHECK_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    CHECK_OK(hipFileBatchIOGetStatus(batch, 1, &(unsigned){1}, &event, NULL));
    CHECK_OK(hipFileDriverClose());
    CUcontext context = NULL;
    CHECK(event.ret == SIZE && !cuda.cuCtxGetCurrent(&context) && !context);
    return NULL;
}

Test(cuda_program, a_thread_with_no_context_starts_none_on_gpu_0_for_work_on_gpu_1)
{
    pthread_t thread;
    start_cuda(1);
    void *memory = allocate();
    OK(pthread_create(&thread, NULL, do_everything, memory));
    OK(pthread_join(thread, NULL));
    check_device(memory);
    cr_assert(!has_context(0));
}

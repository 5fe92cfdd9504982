/* libhipcuda, and the device layer on top of it, against the mock driver. The tests call the driver
 * themselves where they stand for CUDA code. */

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/util.h"
#include "device/device.h"
#include "tests/hipcuda/cuda_code.h"
#include "tools/common/hip.h"

static void load_mock(void)
{
    load_driver(MOCK_DRIVER);
}

TestSuite(hipcuda, .init = load_mock);

static hipError_t describe(hipStream_t which, struct stream_info *info)
{
    struct device_scope inner;
    const hipError_t error = device_enter_stream(&inner, which, info);
    if (!error)
        device_leave(&inner);
    return error;
}

Test(driver, every_call_is_in_the_toolkits_stub_of_the_real_driver)
{
    void *stub = dlopen(STUB_DRIVER, RTLD_NOW);
    if (!stub)
        cr_skip_test("the toolkit has no stub of libcuda");
#define X(name, suffix, ...) cr_assert(dlsym(stub, #name #suffix), #name);
    ALL_DRIVER_CALLS(X)
#undef X
    int count = -1;
    cr_assert_eq(hipGetDeviceCount(&count), hipErrorInsufficientDriver);
}

Test(driver, with_none_installed_the_error_says_so_and_memory_is_the_hosts)
{
    if (dlopen("libcuda.so.1", RTLD_LAZY))
        cr_skip_test("this machine has an NVIDIA driver");
    struct device_scope scope;
    cr_assert_eq(device_enter(&scope, 0), hipErrorInsufficientDriver);
    cr_assert(strstr(hipGetErrorString(hipErrorInsufficientDriver), "no NVIDIA driver"));
    struct memory_info info = {0};
    OK(device_classify(&info, &info));
    cr_assert_eq(info.kind, MEMORY_HOST);
}

Test(hipcuda, it_has_every_call_that_the_command_looks_up)
{
#define X(name, required)                                                                          \
    cr_assert(dlsym(RTLD_DEFAULT, "hip" #name) || strncmp(#name, "cpu", 3) == 0, "hip" #name);
    HIP_CALLS(X)
#undef X
}

Test(hipcuda, a_driver_with_no_gpu_gives_no_device)
{
    setenv("MOCK_CUDA_INIT", "100", 1);
    void *memory = NULL;
    cr_assert_eq(hipMalloc(&memory, 1), hipErrorNoDevice);
}

Test(hipcuda, the_last_error_stays_until_it_is_read)
{
    cr_assert_eq(hipSetDevice(2), hipErrorInvalidDevice);
    OK(hipSetDevice(1));
    cr_assert_str_eq(hipGetErrorName(hipPeekAtLastError()), "hipErrorInvalidDevice");
    cr_assert_eq(hipGetLastError(), hipErrorInvalidDevice);
    OK(hipGetLastError());
}

Test(hipcuda, hip_and_cuda_code_share_the_current_device)
{
    int device = -1;
    cuda_set_device(1);
    OK(hipGetDevice(&device));
    cr_assert_eq(device, 1);
    cuda_set_device(0);
    OK(hipSetDevice(1));
    OK(cuda.cuCtxGetDevice(&device));
    cr_assert_eq(device, 1);
}

Test(hipcuda, work_on_another_device_starts_no_context_on_device_0)
{
    struct memory_info info = {0};
    OK(device_classify(&info, &info));
    struct device_scope scope;
    hipStream_t stream = NULL;
    OK(device_enter(&scope, 1));
    OK(device_stream_create(&stream, PRIVATE_HIGH));
    device_leave(&scope);
    cr_assert(has_context(1) && !has_context(0));
}

Test(hipcuda, memory_and_streams_made_by_cuda_code_are_recognised)
{
    CUdeviceptr memory = 0;
    CUstream stream = NULL;
    cuda_set_device(1);
    OK(cuda.cuMemAlloc(&memory, 1000));
    OK(cuda.cuStreamCreateWithPriority(&stream, 0, 0));
    cuda_set_device(0);

    struct memory_info info = {0};
    OK(device_classify((void *)(uintptr_t)(memory + 10), &info));
    cr_assert(info.kind == MEMORY_DEVICE && info.device == 1 && info.room == 990);
    struct device_scope scope;
    struct stream_info about;
    OK(device_enter(&scope, DEVICE_CURRENT));
    OK(describe((hipStream_t)stream, &about));
    cr_assert(about.device == 1 && about.has_id && !about.capturing);
    OK(describe(NULL, &about));
    cr_assert_eq(about.device, 0);
    device_leave(&scope);
}

static void check_and_free(void *memory, enum memory_kind kind)
{
    struct memory_info info = {0};
    OK(device_classify(memory, &info));
    cr_assert_eq(info.kind, kind);
    OK(hipFree(memory));
}

Test(hipcuda, each_kind_of_memory_is_told_apart_and_freed)
{
    void *memory = &memory;
    OK(hipMalloc(&memory, 0));
    check_and_free(memory, MEMORY_HOST);
    OK(hipMalloc(&memory, 64));
    check_and_free(memory, MEMORY_DEVICE);
    OK(hipMallocManaged(&memory, 64, hipMemAttachGlobal));
    check_and_free(memory, MEMORY_MANAGED);
    OK(hipHostMalloc(&memory, 64, 0));
    check_and_free(memory, MEMORY_PINNED);
    OK(hipExtMallocWithFlags(&memory, 8, hipMallocSignalMemory));
    check_and_free(memory, MEMORY_PINNED);
    OK(hipGetLastError());
}

Test(hipcuda, rows_are_copied_to_within_and_from_a_device)
{
    char *memory = NULL;
    char text[] = "..........";
    OK(hipMalloc((void **)&memory, 200));
    OK(hipMemcpy2D(memory, 7, "ab-cd-ef", 3, 2, 3, hipMemcpyHostToDevice));
    OK(hipMemcpy2DAsync(memory + 100, 11, memory, 7, 2, 3, hipMemcpyDefault, NULL));
    OK(hipMemcpy2D(text, 4, memory + 100, 11, 2, 3, hipMemcpyDeviceToHost));
    cr_assert_str_eq(text, "ab..cd..ef");
    cr_assert_eq(hipMemcpy2D(text, 1, memory, 7, 2, 3, hipMemcpyDefault),
                 hipErrorInvalidPitchValue);
    OK(hipFree(memory));
}

Test(hipcuda, properties_name_the_architecture)
{
    hipDeviceProp_t properties;
    OK(hipGetDeviceProperties(&properties, 1));
    cr_assert(properties.name[0] && properties.totalGlobalMem > 0);
    cr_assert_str_eq(properties.gcnArchName, "sm_91");
}

/* The list is filled in only while the stream is parked in front of the launch. */
static void copy_behind_a_gate(void)
{
    struct {
        struct copy_list list;
        char text[64];
    } *pinned = NULL;
    char *memory = NULL;
    struct device_scope scope;
    struct gate gate;
    OK(hipHostMalloc((void **)&pinned, sizeof *pinned, 0));
    OK(hipMalloc((void **)&memory, 64));
    OK(hipMemset(memory, '.', 64));

    OK(device_enter(&scope, 0));
    cr_assert(device_has_wait_values());
    OK(device_copy_prepare());
    OK(device_gate_create(&gate));
    OK(device_enqueue_gate(NULL, &gate, 1));
    OK(device_enqueue_copies(NULL, (uintptr_t)&pinned->list, 0, 64));
    cr_assert_eq(hipStreamQuery(NULL), hipErrorNotReady);
    snprintf(pinned->text, sizeof pinned->text, "these forty-one bytes go through the grid");
    pinned->list = (struct copy_list){
        .count = 1, .copies = {{(uintptr_t)memory + 3, (uintptr_t)pinned->text, 41}}};
    atomic_store(gate.word, 1);

    char seen[48] = "";
    OK(hipMemcpy(seen, memory, 47, hipMemcpyDeviceToHost));
    cr_assert_str_eq(seen, "...these forty-one bytes go through the grid...");
    OK(device_gate_destroy(&gate));
    device_leave(&scope);
}

Test(hipcuda, the_copy_kernel_runs_behind_a_gate_before_and_after_a_reset)
{
    copy_behind_a_gate();
    OK(hipDeviceReset());
    copy_behind_a_gate();
}

Test(hipcuda, a_driver_too_old_for_the_kernel_has_none)
{
    setenv("MOCK_CUDA_LOAD", "222", 1);
    struct device_scope scope;
    OK(device_enter(&scope, 0));
    cr_assert_eq(device_copy_prepare(), hipErrorNotSupported);
    device_leave(&scope);
}

struct counted {
    struct host_call call;
    atomic_uint count;
};

static void count_call(struct host_call *call)
{
    atomic_fetch_add(&CONTAINER_OF(call, struct counted, call)->count, 1);
}

Test(hipcuda, a_captured_call_runs_at_each_launch_and_is_released_with_the_last_instance)
{
    static struct counted ran = {.call = {count_call}};
    static struct counted released = {.call = {count_call}};
    hipStream_t stream = NULL;
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));

    struct device_scope scope;
    struct stream_info about;
    OK(device_enter(&scope, DEVICE_CURRENT));
    OK(describe(stream, &about));
    cr_assert(about.capturing && !device_graph_obstacle());
    OK(device_enqueue_call(stream, &ran.call));
    OK(device_graph_on_release(about.graph, &released.call));
    device_leave(&scope);

    hipGraph_t graph = NULL;
    hipGraphExec_t instance = NULL;
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&instance, graph, NULL, NULL, 0));
    OK(hipGraphDestroy(graph));
    OK(hipGraphLaunch(instance, stream));
    OK(hipGraphLaunch(instance, stream));
    OK(hipStreamSynchronize(stream));
    cr_assert(ran.count == 2 && released.count == 0);
    OK(hipGraphExecDestroy(instance));
    while (released.count == 0)
        sched_yield();
}

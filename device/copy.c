/* Getting the copy kernel onto a device, and launching it. */

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/log.h"
#include "base/util.h"
#include "device/compiler.h"
#include "device/scope.h"

#define BLOCK_THREADS 256
/* One word for each thread. */
#define BLOCK_BYTES (4 * KIB)
/* Enough to fill the bus, and one for each entry of a full list. */
#define MOST_BLOCKS COPY_LIST_MAX

/* Where gcnArchName lies in hipDeviceProp_t. Each symbol keeps its layout in every release. */
#define TARGET_OFFSET 396
#define TARGET_OFFSET_R0600 1160
#define TARGET_SIZE 256

/* ROCm's modules belong to the process and outlive hipDeviceReset, and a graph may launch one at
 * any time, so they are never unloaded. */
struct kernel {
    _Atomic enum answer loaded; /* Once YES, `function` is constant. */
    hipFunction_t function;

    /* Under `building`. The code is kept, since a module may go on reading it. */
    char target[TARGET_SIZE];
    char *code;
};

static struct kernel kernels[DEVICE_MAX];

/* Held while compiling, which is too long for fork to wait. */
static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

static void reset_in_child(void)
{
    building = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void guard_fork(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static hipError_t read_target(int device, char target[TARGET_SIZE])
{
    _Alignas(16) char properties[4 * KIB] = {0};
    const bool newer = hip.hipGetDevicePropertiesR0600 != NULL;
    const hipError_t error = checked(newer ? hip.hipGetDevicePropertiesR0600(properties, device)
                                           : hip.hipGetDeviceProperties(properties, device));
    memcpy(target, properties + (newer ? TARGET_OFFSET_R0600 : TARGET_OFFSET), TARGET_SIZE);
    target[TARGET_SIZE - 1] = '\0';
    return error;
}

static hipError_t build_for(int device)
{
    struct kernel *kernel = &kernels[device];
    const hipError_t error = kernel->code ? hipSuccess : read_target(device, kernel->target);
    if (error != hipSuccess)
        return error;
    /* A machine's GPUs are usually alike. */
    for (size_t i = 0; !kernel->code && i < DEVICE_MAX; i++)
        if (strcmp(kernels[i].target, kernel->target) == 0)
            kernel->code = kernels[i].code;
    char *code = kernel->code;
    size_t size = 0;
    const hipError_t built = code ? hipSuccess : compile_copy_kernel(kernel->target, &code, &size);
    kernel->code = code;
    return built;
}

static hipError_t load_on(int device)
{
    if (!hip.hipModuleLoadData || !hip.hipModuleGetFunction || !hip.hipModuleUnload ||
        !hip.hipModuleLaunchKernel ||
        (!hip.hipGetDeviceProperties && !hip.hipGetDevicePropertiesR0600))
        return hipErrorNotSupported;
    hipError_t error = build_for(device);
    if (error != hipSuccess)
        return error;

    hipModule_t module = NULL;
    error = checked(hip.hipModuleLoadData(&module, kernels[device].code));
    if (error == hipSuccess) {
        error = checked(hip.hipModuleGetFunction(&kernels[device].function, module, "sluice_copy"));
        if (error != hipSuccess)
            (void)hip.hipModuleUnload(module);
    }
    if (error != hipErrorNoBinaryForGpu && error != hipErrorInvalidImage &&
        error != hipErrorInvalidKernelFile && error != hipErrorSharedObjectInitFailed)
        return error;
    log_write(LOG_WARN, "device %d refused the copy kernel built for %s: %s", device,
              kernels[device].target, device_error_text(error));
    return hipErrorNotSupported;
}

static hipError_t load_once(int device)
{
    struct kernel *kernel = &kernels[device];
    hipError_t error = hipSuccess;
    pthread_mutex_lock(&building);
    if (atomic_load(&kernel->loaded) == UNKNOWN) {
        error = load_on(device);
        if (error == hipSuccess || error == hipErrorNotSupported)
            atomic_store(&kernel->loaded, error == hipSuccess ? YES : NO);
    }
    pthread_mutex_unlock(&building);
    return error;
}

static hipError_t find_function(hipFunction_t *function)
{
    /* CUDA unloads code when a device is reset, so libhipcuda is asked each time. */
    if (hip.hipcudaCopyKernel)
        return checked(hip.hipcudaCopyKernel(function));
    int device = 0;
    hipError_t error = scope_device(&device);
    if (error == hipSuccess && atomic_load(&kernels[device].loaded) == UNKNOWN)
        error = load_once(device);
    if (error != hipSuccess)
        return error;
    *function = kernels[device].function;
    return atomic_load(&kernels[device].loaded) == YES ? hipSuccess : hipErrorNotSupported;
}

static bool has_host_kernel(void)
{
    return hip.hipcpuResolve && (!hip.hipcpuHasCopyKernel || hip.hipcpuHasCopyKernel());
}

static void copy_on_host(const void *arguments)
{
    const struct copy_list *list = hip.hipcpuResolve(*(const uint64_t *)arguments);
    for (uint64_t i = 0; i < list->count; i++) {
        const struct copy *copy = &list->copies[i];
        if (copy->size > 0)
            memcpy(hip.hipcpuResolve(copy->to), hip.hipcpuResolve(copy->from), copy->size);
    }
}

hipError_t device_copy_prepare(void)
{
    if (hip.hipcpuLaunch)
        return has_host_kernel() ? hipSuccess : hipErrorNotSupported;
    hipFunction_t function = NULL;
    return find_function(&function);
}

hipError_t device_enqueue_copies(hipStream_t stream, uint64_t list, size_t most_bytes)
{
    if (hip.hipcpuLaunch) {
        if (!has_host_kernel())
            return hipErrorNotSupported;
        return checked(hip.hipcpuLaunch(copy_on_host, &list, sizeof list, stream));
    }
    hipFunction_t function = NULL;
    const hipError_t error = find_function(&function);
    if (error != hipSuccess)
        return error;
    const unsigned blocks = (unsigned)min_size(most_bytes / BLOCK_BYTES + 1, MOST_BLOCKS);
    void *arguments[] = {&list};
    return checked(hip.hipModuleLaunchKernel(function, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream,
                                             arguments, NULL));
}

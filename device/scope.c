/* Starting the runtime, and entering and leaving it without a trace on the user's thread. */

#include "device/scope.h"

#include <ctype.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define NO_CAPTURE_MODE (-1)

/* Threads that race to start the runtime store the same values. The count goes out last. */
static atomic_int version;
static atomic_int device_count;
static atomic_bool no_capture_modes;
/* Set in a child, before it has other threads. */
static bool started_by_parent;

static _Thread_local bool last_error_changed;
static _Thread_local struct {
    bool on;
    bool saved; /* HIP has been called since, and `users` is what it had before. */
    hipError_t users;
} held;

static _Thread_local bool is_detached;
static atomic_uint detached_scopes;
static atomic_bool detached_stopped;

hipError_t checked(hipError_t error)
{
    if (error != hipSuccess)
        last_error_changed = true;
    return error;
}

hipError_t last_error_save(void)
{
    if (!held.on)
        return hip.hipPeekAtLastError();
    if (!held.saved)
        held.users = hip.hipPeekAtLastError();
    held.saved = true;
    return held.users;
}

/* HIP cannot be told its last error, but two errors can be provoked harmlessly. */
static void raise_again(hipError_t error)
{
    if (error == hipErrorInvalidValue)
        (void)hip.hipGetDevice(NULL);
    else if (error == hipErrorInvalidDevice)
        (void)hip.hipSetDevice(-1);
}

void last_error_restore(hipError_t saved)
{
    if (held.on)
        return;
    /* Before ROCm 7 a call that succeeds changes it too, but only to hipSuccess. */
    if (saved == hipSuccess && last_error_changed)
        (void)hip.hipGetLastError();
    else if (saved != hipSuccess && hip.hipPeekAtLastError() != saved)
        raise_again(saved);
    /* An outer scope may have saved hipSuccess, and still has to clear what this one found. */
    last_error_changed = saved != hipSuccess;
}

hipError_t device_peek_last_error(void)
{
    return !started_by_parent && table_bind_loaded() ? hip.hipPeekAtLastError() : hipSuccess;
}

void device_hold_last_error(void)
{
    held.on = true;
    held.saved = false;
}

void device_release_last_error(bool keep_ours)
{
    held.on = false;
    if (held.saved && !keep_ours)
        last_error_restore(held.users);
}

hipError_t runtime_start(void)
{
    if (atomic_load_explicit(&device_count, memory_order_acquire) > 0)
        return hipSuccess;
    int number = 0;
    const hipError_t version_error = checked(hip.hipRuntimeGetVersion(&number));
    if (version_error == hipSuccess)
        atomic_store(&version, number);

    int count = 0;
    const hipError_t error = checked(hip.hipGetDeviceCount(&count));
    if (error != hipSuccess)
        return error;
    if (count <= 0)
        return hipErrorNoDevice;
    if (version_error == hipSuccess)
        atomic_store(&device_count, count);
    return version_error;
}

bool means_no_device(hipError_t error)
{
    return error == hipErrorNoDevice || error == hipErrorInsufficientDriver ||
           error == hipErrorNotInitialized || error == hipErrorInvalidDevice;
}

bool runtime_is_parents(void)
{
    return started_by_parent;
}

int runtime_version(void)
{
    return atomic_load_explicit(&version, memory_order_relaxed);
}

int runtime_device_count(void)
{
    return atomic_load_explicit(&device_count, memory_order_relaxed);
}

hipError_t scope_device(int *device)
{
    *device = 0;
    return runtime_device_count() == 1 ? hipSuccess : checked(hip.hipGetDevice(device));
}

static hipError_t relax_capture_mode(struct device_scope *scope)
{
    if (!hip.hipThreadExchangeStreamCaptureMode ||
        atomic_load_explicit(&no_capture_modes, memory_order_relaxed))
        return hipSuccess;
    int mode = hipStreamCaptureModeRelaxed;
    const hipError_t error = checked(hip.hipThreadExchangeStreamCaptureMode(&mode));
    if (error == hipErrorNotSupported) {
        atomic_store(&no_capture_modes, true);
        return hipSuccess;
    }
    if (error == hipSuccess && mode != hipStreamCaptureModeRelaxed)
        scope->users_capture_mode = mode;
    return error;
}

hipError_t scope_switch(struct device_scope *scope, int device)
{
    if (device < 0 || device >= runtime_device_count() || device >= DEVICE_MAX)
        return hipErrorInvalidDevice;
    const hipError_t error =
        device == scope->device ? hipSuccess : checked(hip.hipSetDevice(device));
    if (error == hipSuccess)
        scope->device = device;
    return error;
}

void device_mark_detached(void)
{
    is_detached = true;
}

void device_stop_detached(uint64_t deadline)
{
    if (atomic_exchange(&detached_stopped, true))
        return;
    while (detached_scopes && now_ns() < deadline)
        (void)usleep(200);
}

static void admit_detached(void)
{
    detached_scopes++;
    if (!detached_stopped)
        return;
    detached_scopes--;
    for (;;)
        (void)pause();
}

void device_before_fork(void)
{
    table_lock();
    library_lock();
}

void device_after_fork(bool in_child)
{
    library_unlock();
    table_unlock();
    if (in_child) {
        detached_scopes = 0;
        /* Only libhipcpu starts afresh. */
        started_by_parent = runtime_device_count() > 0 && !hip.hipcpuLaunch;
        copy_kernel_forked();
    }
}

hipError_t device_enter(struct device_scope *scope, int device)
{
    hipError_t error = started_by_parent ? hipErrorNotInitialized : table_bind();
    if (error != hipSuccess)
        return error;
    if (is_detached)
        admit_detached();
    *scope = (struct device_scope){.users_error = last_error_save(),
                                   .users_capture_mode = NO_CAPTURE_MODE};
    error = runtime_start();
    if (error == hipSuccess)
        error = scope_device(&scope->users_device);
    scope->device = scope->users_device;
    if (error == hipSuccess)
        error = scope_switch(scope, device == DEVICE_CURRENT ? scope->device : device);
    if (error == hipSuccess)
        error = relax_capture_mode(scope);
    if (error != hipSuccess)
        device_leave(scope);
    return error;
}

/* Leaving has nobody to report to, and a thread left on the wrong device would go on to compute
 * there, so each step gets a second try. */
void device_leave(const struct device_scope *scope)
{
    int mode = scope->users_capture_mode;
    if (mode != NO_CAPTURE_MODE &&
        checked(hip.hipThreadExchangeStreamCaptureMode(&mode)) != hipSuccess)
        (void)hip.hipThreadExchangeStreamCaptureMode(&mode);
    if (scope->device != scope->users_device &&
        checked(hip.hipSetDevice(scope->users_device)) != hipSuccess)
        (void)hip.hipSetDevice(scope->users_device);
    last_error_restore(scope->users_error);
    if (is_detached)
        detached_scopes--;
}

const char *device_error_text(hipError_t error)
{
    const char *cause = table_failure(error);
    if (cause)
        return cause;
    if (error == hipErrorNotInitialized && started_by_parent)
        return "the HIP runtime was started before a fork, and does not work in the child";
    if (error == hipErrorNoDevice)
        return "the HIP runtime found no device (hipErrorNoDevice)";
    if (error == hipErrorInsufficientDriver)
        return "the GPU driver is missing or too old (hipErrorInsufficientDriver)";
    return table_bind_loaded() ? hip.hipGetErrorName(error) : "HIP error, with no runtime loaded";
}

const char *device_runtime_path(void)
{
    return table_is_bound() ? hip.library.path : "none";
}

hipError_t device_describe_runtime(struct device_runtime *runtime)
{
    hipError_t error = table_bind();
    if (error != hipSuccess) {
        *runtime = table_passed_over() ? *table_passed_over() : (struct device_runtime){.path = ""};
        return error;
    }
    const hipError_t saved = last_error_save();
    error = runtime_start();
    last_error_restore(saved);
    *runtime = (struct device_runtime){hip.library.path, runtime_version(), runtime_device_count()};
    return error;
}

/* Some ROCm releases index their devices without a check. The last error must be saved. */
static bool device_exists(int device)
{
    return runtime_start() == hipSuccess && device >= 0 && device < runtime_device_count();
}

void device_uuid(int device, char uuid[16])
{
    memset(uuid, 0, 16);
    if (started_by_parent || !table_bind_loaded() || !hip.hipDeviceGetUuid)
        return;
    const hipError_t saved = last_error_save();
    if (device_exists(device) && checked(hip.hipDeviceGetUuid(uuid, device)) != hipSuccess)
        memset(uuid, 0, 16);
    last_error_restore(saved);
}

bool device_pci_address(int device, char *text, size_t size)
{
    text[0] = '\0';
    if (!table_bind_loaded() || !hip.hipDeviceGetPCIBusId)
        return false;
    const hipError_t saved = last_error_save();
    if (device_exists(device) &&
        checked(hip.hipDeviceGetPCIBusId(text, (int)size, device)) != hipSuccess)
        text[0] = '\0';
    last_error_restore(saved);
    /* CUDA answers in capitals. */
    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text[0];
}

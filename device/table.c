#include "device/table.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/util.h"
#include "device/nvidia.h"

/* Every runtime defines it, and shims that wrap a few calls seldom do. */
#define MARKER "hipRuntimeGetVersion"

#define NONE_FOUND hipErrorSharedObjectInitFailed
#define UNUSABLE hipErrorSharedObjectSymbolNotFound

struct hip_table hip;

/* Threads search without a lock, because dlopen runs constructors that may call us. The first to
 * finish publishes under this one. */
static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool bound;
static atomic_bool refused; /* Once set, `refusal` is constant. */
static char refusal[PATH_MAX + 128];

/* Constant once its handle is set. */
static struct device_runtime passed_over;
static hipError_t passed_over_error;
static void *_Atomic passed_over_handle;

/* The last library_generation that had no runtime to bind, and whether it had an unusable one. */
static _Atomic uint64_t searched;
static atomic_bool searched_unusable;

void table_lock(void)
{
    pthread_mutex_lock(&publishing);
}

void table_unlock(void)
{
    pthread_mutex_unlock(&publishing);
}

struct entry {
    const char *name;
    size_t offset;
};

#define X(result, name, ...) {#name, offsetof(struct hip_table, name)},
static const struct entry required[] = {HIP_REQUIRED(X)};
static const struct entry optional[] = {HIP_OPTIONAL(X)};
#undef X

/* Returns the name of an entry that is missing, or NULL. */
static const char *resolve(struct hip_table *table, const struct entry *entries, size_t count)
{
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        const void *address = library_symbol(&table->library, entries[i].name);
        memcpy((char *)table + entries[i].offset, &address, sizeof address);
        if (!address && !missing)
            missing = entries[i].name;
    }
    return missing;
}

/* Returns why the runtime is passed over, or hipSuccess. */
static hipError_t try_for_device(const struct hip_table *table)
{
    struct device_runtime runtime = {.path = table->library.path};
    (void)table->hipRuntimeGetVersion(&runtime.version);
    hipError_t error = table->hipGetDeviceCount(&runtime.device_count);
    if (!error && runtime.device_count <= 0)
        error = hipErrorNoDevice;
    if (error != hipErrorNoDevice && error != hipErrorInsufficientDriver)
        return hipSuccess;
    table_lock();
    if (!passed_over_handle) {
        passed_over = (struct device_runtime){runtime.path, runtime.version, 0};
        passed_over_error = error;
        passed_over_handle = table->library.handle;
    }
    table_unlock();
    return error;
}

const struct device_runtime *table_passed_over(void)
{
    return passed_over_handle ? &passed_over : NULL;
}

static hipError_t publish(struct hip_table *table, bool needs_device)
{
    const char *missing = resolve(table, required, COUNT_OF(required));
    resolve(table, optional, COUNT_OF(optional));
    /* The one in front of it may be this library's own, which calls this one. */
    table->hipPeekAtLastError = dlsym(table->library.handle, "hipPeekAtLastError");
    const hipError_t error = needs_device && !missing ? try_for_device(table) : hipSuccess;
    if (error)
        return error;

    table_lock();
    if (missing && !atomic_load(&refused)) {
        snprintf(refusal, sizeof refusal, "the HIP runtime %s lacks %s; ROCm 5 or later is needed",
                 table->library.path, missing);
        atomic_store(&refused, true);
    } else if (!missing && !atomic_load(&bound)) {
        hip = *table;
        atomic_store(&bound, true);
    }
    table_unlock();

    if (missing) {
        log_write(LOG_ERROR, "%s", refusal);
        return UNUSABLE;
    }
    log_write(LOG_INFO, "HIP runtime: %s", hip.library.path);
    return hipSuccess;
}

/* With no root or directory, the dynamic loader does the search. */
static bool load_from(struct library *library, const char *root, const char *directory)
{
    static const char *const suffixes[] = {".7", ".6", ".5", ""};
    bool loaded = false;
    for (size_t i = 0; !loaded && i < COUNT_OF(suffixes); i++) {
        char *name; /* Not on the stack, which may be small. */
        if (asprintf(&name, "%s%slibamdhip64.so%s", root, directory, suffixes[i]) < 0)
            return false;
        loaded = library_load(library, name, MARKER);
        free(name);
    }
    return loaded;
}

static bool load_installed(struct library *library)
{
    const char *root = secure_getenv("ROCM_PATH");
    if (root && root[0] &&
        (load_from(library, root, "/lib/") || load_from(library, root, "/lib64/")))
        return true;
    return load_from(library, "", "") || load_from(library, "/opt/rocm", "/lib/");
}

static hipError_t bind_nvidia(void)
{
    struct hip_table table = {0};
    return nvidia_load_runtime(&table.library, MARKER) ? publish(&table, false) : NONE_FOUND;
}

static hipError_t search(void)
{
    const uint64_t generation = library_generation();
    if (generation == atomic_load(&searched))
        return atomic_load(&searched_unusable) ? UNUSABLE : NONE_FOUND;

    struct hip_table table = {0};
    const hipError_t error = library_find(&table.library, MARKER, passed_over_handle)
                                 ? publish(&table, false)
                                 : NONE_FOUND;
    if (error == NONE_FOUND)
        (void)nvidia_look();
    if (error == UNUSABLE)
        atomic_store(&searched_unusable, true);
    if (error == UNUSABLE || error == NONE_FOUND)
        atomic_store(&searched, generation);
    return error;
}

static hipError_t bind_loaded(void)
{
    if (atomic_load_explicit(&bound, memory_order_acquire))
        return hipSuccess;
    const hipError_t error = search();
    return error == NONE_FOUND && nvidia_is_started() ? bind_nvidia() : error;
}

static hipError_t bind_installed(void)
{
    if (passed_over_handle)
        return passed_over_error;
    struct hip_table table = {0};
    return load_installed(&table.library) ? publish(&table, true) : NONE_FOUND;
}

bool table_is_bound(void)
{
    return bound;
}

bool table_bind_loaded(void)
{
    return bind_loaded() == hipSuccess;
}

hipError_t table_bind(void)
{
    hipError_t error = bind_loaded();
    if (error != NONE_FOUND)
        return error;
    /* A program that has loaded NVIDIA's driver means that GPU. */
    if (nvidia_look() && nvidia_start())
        return bind_nvidia();
    error = bind_installed();
    return error && nvidia_start() && !bind_nvidia() ? hipSuccess : error;
}

const char *table_failure(hipError_t error)
{
    if (atomic_load(&bound))
        return NULL;
    if (error == NONE_FOUND)
        return "no HIP runtime: the process has none, and libamdhip64 could not be loaded from "
               "ROCM_PATH, the library path or /opt/rocm; nor is there an NVIDIA driver, with "
               "libhipcuda.so beside this library";
    return error == UNUSABLE && atomic_load(&refused) ? refusal : NULL;
}

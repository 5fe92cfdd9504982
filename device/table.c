#include "device/table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/util.h"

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

/* The last library_generation that had no runtime to bind, and whether it had an unusable one. */
static _Atomic uint64_t searched;
static atomic_bool searched_unusable;

static void begin_publishing(void)
{
    pthread_mutex_lock(&publishing);
}

static void end_publishing(void)
{
    pthread_mutex_unlock(&publishing);
}

__attribute__((constructor)) static void guard_fork(void)
{
    pthread_atfork(begin_publishing, end_publishing, end_publishing);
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

static hipError_t publish(struct hip_table *table)
{
    const char *missing = resolve(table, required, COUNT_OF(required));
    resolve(table, optional, COUNT_OF(optional));

    begin_publishing();
    if (missing && !atomic_load(&refused)) {
        snprintf(refusal, sizeof refusal, "the HIP runtime %s lacks %s; ROCm 5 or later is needed",
                 table->library.path, missing);
        atomic_store(&refused, true);
    } else if (!missing && !atomic_load(&bound)) {
        hip = *table;
        atomic_store(&bound, true);
    }
    end_publishing();

    if (missing) {
        log_write(LOG_ERROR, "%s", refusal);
        return UNUSABLE;
    }
    log_write(LOG_INFO, "HIP runtime: %s", hip.library.path);
    return hipSuccess;
}

static bool find_loaded(struct library *library)
{
    return library_find(library, MARKER);
}

/* With no root or directory, the dynamic loader does the search. */
static bool load_from(struct library *library, const char *root, const char *directory)
{
    static const char *const suffixes[] = {".7", ".6", ".5", ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char name[PATH_MAX];
        const int length =
            snprintf(name, sizeof name, "%s%slibamdhip64.so%s", root, directory, suffixes[i]);
        if ((size_t)length < sizeof name && library_load(library, name, MARKER))
            return true;
    }
    return false;
}

static bool load_installed(struct library *library)
{
    const char *root = secure_getenv("ROCM_PATH");
    if (root && root[0] &&
        (load_from(library, root, "/lib/") || load_from(library, root, "/lib64/")))
        return true;
    return load_from(library, "", "") || load_from(library, "/opt/rocm", "/lib/");
}

static hipError_t bind_with(bool (*find)(struct library *))
{
    /* On the stack: a failure here would pass for "no runtime", and device memory for the host's.
     */
    struct hip_table table = {0};
    return find(&table.library) ? publish(&table) : NONE_FOUND;
}

static hipError_t bind_loaded(void)
{
    if (atomic_load_explicit(&bound, memory_order_acquire))
        return hipSuccess;
    const uint64_t generation = library_generation();
    if (generation == atomic_load(&searched))
        return atomic_load(&searched_unusable) ? UNUSABLE : NONE_FOUND;

    const hipError_t error = bind_with(find_loaded);
    if (error == UNUSABLE)
        atomic_store(&searched_unusable, true);
    if (error == UNUSABLE || error == NONE_FOUND)
        atomic_store(&searched, generation);
    return error;
}

bool table_bind_loaded(void)
{
    return bind_loaded() == hipSuccess;
}

hipError_t table_bind(void)
{
    const hipError_t error = bind_loaded();
    return error == NONE_FOUND ? bind_with(load_installed) : error;
}

const char *table_failure(hipError_t error)
{
    if (atomic_load(&bound))
        return NULL;
    if (error == NONE_FOUND)
        return "no HIP runtime: the process has none, and libamdhip64 could not be loaded from "
               "ROCM_PATH, the library path or /opt/rocm";
    return error == UNUSABLE && atomic_load(&refused) ? refusal : NULL;
}

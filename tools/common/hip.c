#include "tools/common/hip.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/child.h"
#include "tools/common/symbols.h"

#define LANDMARK "hipGetDeviceCount"

struct hip hip;

bool hip_succeeded(hipError_t error, const char *call, struct problem *problem)
{
    return error == hipSuccess || FAIL(problem, "%s gave %s", call, hip.GetErrorName(error));
}

bool hip_load(const char *path, struct problem *problem)
{
    static const struct symbol symbols[] = {
#define SYMBOL(name, required) {#name, offsetof(struct hip, name), required},
        HIP_CALLS(SYMBOL)
#undef SYMBOL
    };
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!handle)
        return FAIL(problem, "%s", dlerror());
    if (!symbols_bind(handle, "hip", symbols, COUNT_OF(symbols), &hip, problem))
        return FAIL(problem, "%s is not a HIP runtime: %s", path, problem->text);
    if (dlsym(RTLD_DEFAULT, LANDMARK) != dlsym(handle, LANDMARK))
        return FAIL(problem, "another HIP runtime is preloaded; unset LD_PRELOAD");

    int devices = 0;
    if (!HIP(problem, GetDeviceCount, &devices))
        return FAIL(problem, "%s finds no device: %s", path, problem->text);
    return devices > 0 ? HIP(problem, SetDevice, 0) : FAIL(problem, "%s finds no device", path);
}

/* Leaves the name of the first that loads in `path`. */
static bool find_amd(char path[PATH_MAX], struct problem *problem)
{
    static const char *const endings[] = {"", ".7", ".6", ".5"};
    const char *rocm = getenv("ROCM_PATH");
    char chosen[PATH_MAX];
    const char *const places[] = {rocm ? TEXT_SET(chosen, "%s/lib/", rocm) : "", "",
                                  "/opt/rocm/lib/"};
    for (size_t place = 0; place < COUNT_OF(places); place++) {
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            text_set(path, PATH_MAX, "%slibamdhip64.so%s", places[place], endings[i]);
            if (dlopen(path, RTLD_NOW | RTLD_GLOBAL))
                return true;
        }
    }
    return FAIL(problem, "no libamdhip64 loads from ROCM_PATH, the library path or /opt/rocm");
}

static const char *kind_of(const char *path)
{
    if (hip.cpuLaunch)
        return "cpu";
    if (strstr(basename(path), "hipcuda"))
        return "cuda";
    return strstr(basename(path), "amdhip") ? "amd" : "other";
}

struct attempt {
    const char *wish;
    struct runtime found;
};

static bool probe(void *argument, struct problem *problem)
{
    struct attempt *attempt = argument;
    char path[PATH_MAX];
    if (strchr(attempt->wish, '/'))
        TEXT_SET(path, "%s", attempt->wish);
    else if (strcmp(attempt->wish, "cpu") == 0)
        symbols_own_library("libhipcpu.so", path);
    else if (strcmp(attempt->wish, "cuda") == 0)
        symbols_own_library("libhipcuda.so", path);
    else if (!find_amd(path, problem))
        return false;
    if (!hip_load(path, problem))
        return false;

    struct runtime *found = &attempt->found;
    if (!strchr(path, '/') || !realpath(path, found->path))
        symbols_origin(RTLD_DEFAULT, LANDMARK, found->path);
    found->kind = kind_of(found->path);
    found->gpu = !hip.cpuLaunch;
    if (!hip.DeviceGetName || hip.DeviceGetName(found->device, sizeof found->device, 0))
        TEXT_SET(found->device, "unnamed device");
    return HIP(problem, RuntimeGetVersion, &found->version) &&
           HIP(problem, GetDeviceCount, &found->devices);
}

static bool try_runtime(const char *wish, const char *why, struct runtime *runtime,
                        struct problem *problem)
{
    struct attempt *attempt = child_share(sizeof *attempt);
    if (!attempt)
        return FAIL(problem, "out of memory");
    attempt->wish = wish;
    const bool usable = child_run(probe, attempt, problem);
    *runtime = attempt->found;
    TEXT_SET(runtime->why, "%s", why);
    child_unshare(attempt, sizeof *attempt);
    return usable;
}

enum status runtime_check_wish(const char *command, const char *wish)
{
    if (strchr(wish, '/') || strcmp(wish, "auto") == 0 || strcmp(wish, "amd") == 0 ||
        strcmp(wish, "cuda") == 0 || strcmp(wish, "cpu") == 0)
        return STATUS_OK;
    return usage_error(command, "--runtime takes auto, amd, cuda, cpu or a path with a /, not '%s'",
                       wish);
}

bool runtime_choose(const char *wish, struct runtime *runtime, struct problem *problem)
{
    if (strcmp(wish, "auto") != 0)
        return try_runtime(wish, "chosen with --runtime", runtime, problem);

    char preloaded[PATH_MAX];
    symbols_origin(RTLD_DEFAULT, LANDMARK, preloaded);
    if (preloaded[0])
        return try_runtime(preloaded, "it is preloaded", runtime, problem);

    struct problem amd, cuda;
    if (try_runtime("amd", "it has a GPU", runtime, &amd) ||
        try_runtime("cuda", "it has a GPU", runtime, &cuda))
        return true;
    char why[sizeof runtime->why];
    TEXT_SET(why, "no GPU was found (amd: %s; cuda: %s)", amd.text, cuda.text);
    return try_runtime("cpu", why, runtime, problem) ||
           FAIL(problem, "%s, and the CPU runtime failed: %s", why, problem->text);
}

json_t *runtime_as_json(const struct runtime *runtime)
{
    return json_pack("{ss sb so si si so so}", "kind", runtime->kind, "gpu", runtime->gpu, "path",
                     json_from_text(runtime->path), "version", runtime->version, "devices",
                     runtime->devices, "device", json_from_text(runtime->device), "why",
                     json_from_text(runtime->why));
}

/* Choosing a HIP runtime, and calling it. The command links none, so that one installed binary
 * uses whichever GPU the machine has. */

#pragma once

#include <limits.h>

#include <hipcpu.h>

#include "tools/common/json.h"
#include "tools/common/problem.h"

struct runtime {
    const char *kind; /* "amd", "cuda", "cpu" or "other". */
    bool gpu;         /* False for libhipcpu, however it was named. */
    char path[PATH_MAX];
    int version;
    int devices;
    char device[256]; /* The first one's name. */
    char why[1536];   /* How it came to be chosen. */
};

#define RUNTIME_OPTION_HELP                                                                        \
    "  --runtime WHICH  auto (the default), amd, cuda, cpu or the path of a HIP runtime;\n"        \
    "                   auto takes the first of amd, cuda and cpu that has a device\n"

/* Complains if `wish` is no value for --runtime. */
enum status runtime_check_wish(const char *command, const char *wish);
/* Tries each candidate in a child process, and loads none into this one. */
bool runtime_choose(const char *wish, struct runtime *runtime, struct problem *problem);
json_t *runtime_as_json(const struct runtime *runtime);

/* Each call, and whether it is required. */
#define HIP_CALLS(X)                                                                               \
    X(GetDeviceCount, true)                                                                        \
    X(SetDevice, true)                                                                             \
    X(RuntimeGetVersion, true)                                                                     \
    X(GetErrorName, true)                                                                          \
    X(DeviceGetName, false)                                                                        \
    X(DeviceSynchronize, true)                                                                     \
    X(Malloc, true)                                                                                \
    X(Free, true)                                                                                  \
    X(HostRegister, true)                                                                          \
    X(HostUnregister, true)                                                                        \
    X(Memcpy, true)                                                                                \
    X(MemcpyAsync, true)                                                                           \
    X(Memset, true)                                                                                \
    X(StreamCreateWithFlags, true)                                                                 \
    X(StreamDestroy, true)                                                                         \
    X(StreamSynchronize, true)                                                                     \
    X(StreamWaitEvent, true)                                                                       \
    X(StreamAddCallback, true)                                                                     \
    X(EventCreateWithFlags, true)                                                                  \
    X(EventRecord, true)                                                                           \
    X(EventDestroy, true)                                                                          \
    X(cpuLaunch, false)

struct hip {
#define FIELD(name, required) __typeof__(hip##name) *(name);
    HIP_CALLS(FIELD)
#undef FIELD
};

/* Valid after hip_load. */
extern struct hip hip;

/* Makes the runtime at `path` the process's own, so that hipFile libraries bind to it too. */
bool hip_load(const char *path, struct problem *problem);

bool hip_succeeded(hipError_t error, const char *call, struct problem *problem);
#define HIP(problem, call, ...) hip_succeeded(hip.call(__VA_ARGS__), "hip" #call, problem)

/* What holds for every file here: the runtime, the I/O engine and the limits. */

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "tools/check/findings.h"

#define FEW_DESCRIPTORS 1024

static const char gpu_fix[] =
    "On AMD, install ROCm or set ROCM_PATH, and get access to /dev/kfd and /dev/dri (the render "
    "group; docker --device). On NVIDIA, install the driver, for CUDA 12.0 or later.";

void check_runtime(struct checkup *checkup, const char *wish)
{
    struct problem problem;
    const struct runtime *runtime = &checkup->runtime;
    checkup->has_runtime = runtime_choose(wish, &checkup->runtime, &problem);
    if (!checkup->has_runtime) {
        found(checkup, "runtime", LEVEL_FAILED, gpu_fix, "%s", problem.text);
        return;
    }
    const int major = runtime->version / 10000000, minor = runtime->version / 100000 % 100;
    if (runtime->gpu)
        found(checkup, "runtime", LEVEL_OK, NULL, "%s, HIP %d.%d: %s", runtime->path, major, minor,
              runtime->why);
    else
        found(checkup, "runtime", LEVEL_NO_GPU, gpu_fix,
              "%s, which runs HIP on the CPU and is no GPU: %s", runtime->path, runtime->why);
    found(checkup, "devices", runtime->gpu ? LEVEL_OK : LEVEL_NOTE, NULL, "%d%s; the first is %s",
          runtime->devices, runtime->gpu ? "" : ", simulated", runtime->device);
}

static bool switched_on(const struct library *library, hipFileBoolConfigParameter_t parameter)
{
    bool value = false;
    struct problem ignored;
    return CALL(library, &ignored, GetParameterBool, parameter, &value) && value;
}

static void check_streams(struct checkup *checkup, const struct library *library,
                          const hipFileExtInfo_t *info)
{
    if (switched_on(library, hipFileParamStreamMemopsBypass))
        found(checkup, "wait-values", LEVEL_SLOW, "Unset HIPFILE_BYPASS_WAIT_VALUES.",
              "switched off, so stream I/O blocks the process's one callback thread");
    else if (info->wait_values)
        found(checkup, "wait-values", LEVEL_OK, NULL, "streams wait for I/O without a thread");
    else
        found(checkup, "wait-values", LEVEL_SLOW,
              "Use a runtime and device that have hipStreamWaitValue32.",
              "missing, so stream I/O blocks the process's one callback thread");

    if (info->copy_kernel)
        found(checkup, "copy-kernel", LEVEL_OK, NULL, "loaded");
    else
        found(checkup, "copy-kernel", LEVEL_SLOW,
              "Install the runtime's hiprtc and comgr libraries and its device libraries. "
              "HIPFILE_LOG_LEVEL=debug shows why the kernel did not build.",
              "missing, so stream calls on device memory wait for the stream and for their I/O");

    if (info->graphs)
        found(checkup, "graphs", LEVEL_OK, NULL, "stream I/O can be captured");
    else
        found(checkup, "graphs", LEVEL_NOTE, "Use ROCm 6.2 or later.",
              "stream I/O cannot be captured in a graph");
}

static void check_engine(struct checkup *checkup, const hipFileExtInfo_t *info)
{
    if (strcmp(info->engine, "io_uring") == 0)
        found(checkup, "io_uring", LEVEL_OK, NULL, "in use, on %u worker threads", info->workers);
    else if (info->engine_errno == 0)
        found(checkup, "io_uring", LEVEL_SLOW, "Unset HIPFILE_PREFER_IO_URING.",
              "switched off, so blocking threads do the I/O");
    else
        found(checkup, "io_uring", LEVEL_SLOW,
              info->engine_errno == ENOMEM
                  ? "Raise `ulimit -l`: before Linux 5.12, rings count against it."
                  : "Use Linux 5.6 or later with `sysctl kernel.io_uring_disabled=0`. In a "
                    "container, use a seccomp profile that allows the three io_uring calls.",
              "refused (%s), so blocking threads do the I/O", strerror(info->engine_errno));
}

static size_t parameter(const struct library *library, hipFileSizeTConfigParameter_t which)
{
    size_t value = 0;
    struct problem ignored;
    return CALL(library, &ignored, GetParameterSizeT, which, &value) ? value : 0;
}

static const char *limit_text(rlim_t limit, size_t unit, const char *name, char text[32])
{
    return limit == RLIM_INFINITY ? "unlimited"
                                  : text_set(text, 32, "%zu%s", (size_t)limit / unit, name);
}

static void check_limits(struct checkup *checkup, const struct library *library,
                         const hipFileExtInfo_t *info)
{
    found(checkup, "limits", LEVEL_OK, NULL,
          "%zu KiB of staging; batches of %zu; chunks of %zu KiB, %zu in flight for a transfer "
          "and %zu for a file",
          (size_t)info->staging_budget / KIB, parameter(library, hipFileParamPropertiesIOBatchsize),
          parameter(library, hipFileParamPropertiesMaxDirectIOSizeKB),
          parameter(library, hipFileParamExecutionMaxRequestParallelism),
          parameter(library, hipFileParamExecutionMaxIOQueueDepth));

    char text[32];
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        const bool few = limit.rlim_cur <= FEW_DESCRIPTORS;
        found(checkup, "descriptors", few ? LEVEL_NOTE : LEVEL_OK,
              few ? "Raise `ulimit -n` to keep more than a few hundred files registered." : NULL,
              "%s; a registered file takes up to two beside your own",
              limit_text(limit.rlim_cur, 1, "", text));
    }
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        const bool low = limit.rlim_cur < info->staging_budget;
        found(checkup, "locked-memory", low ? LEVEL_NOTE : LEVEL_OK,
              low ? "If pinning fails, raise `ulimit -l` (docker --ulimit memlock=-1) or lower "
                    "HIPFILE_STAGING_KB."
                  : NULL,
              "%s%s", limit_text(limit.rlim_cur, KIB, " KiB", text),
              low ? ", less than staging; it matters only where the GPU driver counts pinned "
                    "memory against it"
                  : "");
    }
}

void check_machine(struct checkup *checkup, const struct library *library,
                   const hipFileExtInfo_t *info)
{
    if (checkup->has_runtime)
        check_streams(checkup, library, info);
    check_engine(checkup, info);
    check_limits(checkup, library, info);
}

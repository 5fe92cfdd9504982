/* hipFileExtGetInfo: what will run on this machine. */

#include <stdio.h>
#include <string.h>

#include "device/device.h"
#include "runtime/calls.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/settings/settings.h"
#include "runtime/staging/staging.h"
#include "sched/sched.h"

static void describe_device(hipFileExtInfo_t *info)
{
    struct device_runtime runtime = {0};
    struct device_scope scope;
    hipError_t error = device_describe_runtime(&runtime);
    info->runtime_path = runtime.path ? runtime.path : "";
    const size_t size = strlen(info->runtime_path) + 1;
    const size_t kept = min_size(size, sizeof info->runtime);
    memcpy(info->runtime, info->runtime_path + size - kept, kept);
    info->runtime_version = runtime.version;
    info->device_count = runtime.device_count;
    if (!error)
        error = device_enter(&scope, DEVICE_CURRENT);
    info->runtime_error = error;
    if (error) {
        fail_hip(error, "There is no device to use");
        return;
    }
    info->wait_values = device_has_wait_values() && !setting(SETTING_BYPASS_WAIT_VALUES);
    info->copy_kernel = !device_copy_prepare();
    info->graphs = !device_graph_obstacle();
    info->direct_path = device_has_peer_to_peer();
    device_leave(&scope);
}

static void describe_engine(struct driver *driver, hipFileExtInfo_t *info)
{
    info->workers = sched_rings(driver->sched);
    info->engine_errno = sched_refusal(driver->sched);
    (void)snprintf(info->engine, sizeof info->engine, "%s", info->workers ? "io_uring" : "threads");

    (void)driver_reclaim_staging(driver);
    const struct staging_use use = staging_use(driver->staging);
    info->staging_budget = use.budget;
    info->staging_held = use.mapped;
    info->staging_in_use = use.borrowed;
}

int info_get(hipFileExtInfo_t *info, size_t size)
{
    if (!info)
        return fail(hipFileInvalidValue, "The place for the description is NULL");
    struct driver *driver = driver_enter();
    if (!driver)
        return fail(hipFileDriverNotInitialized, "The driver must be open to be described");
    const int status = driver_start_io(driver);
    if (!status) {
        hipFileExtInfo_t known = {0};
        describe_engine(driver, &known);
        describe_device(&known);
        memset(info, 0, size);
        memcpy(info, &known, min_size(size, sizeof known));
    }
    driver_leave();
    return status;
}

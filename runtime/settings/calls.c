#include "runtime/settings/calls.h"

#include <string.h>

#include "device/device.h"
#include "runtime/driver/error.h"
#include "runtime/settings/table.h"

/* Returns the parameter's row, or a failure: it is unknown, or the call lacks a pointer. */
static int find(enum setting_kind kind, int parameter, bool has_pointer)
{
    static const char *const kinds[] = {
        [KIND_SIZE] = "size", [KIND_BOOL] = "bool", [KIND_TEXT] = "string"};
    for (int row = 0; row < ROW_COUNT; row++) {
        const struct setting_row *const at = &setting_rows[row];
        if (at->kind != kind || !at->parameter_name || at->parameter != parameter)
            continue;
        if (!has_pointer)
            return fail(hipFileInvalidValue, "A pointer given for %s is NULL", at->parameter_name);
        return row;
    }
    return fail(hipFileInvalidValue, "There is no %s parameter %d", kinds[kind], parameter);
}

static size_t get_number(int row)
{
    const enum setting which = (enum setting)row;
    settings_lock();
    const size_t value = settings_are_open() ? setting(which) : setting_staged(which);
    settings_unlock();
    return value;
}

int settings_get_size(hipFileSizeTConfigParameter_t parameter, size_t *value)
{
    const int row = find(KIND_SIZE, (int)parameter, value);
    if (row < 0 || !value)
        return row;
    *value = get_number(row);
    return 0;
}

int settings_get_bool(hipFileBoolConfigParameter_t parameter, bool *value)
{
    const int row = find(KIND_BOOL, (int)parameter, value);
    if (row < 0 || !value)
        return row;
    *value = get_number(row);
    return 0;
}

int settings_get_text(hipFileStringConfigParameter_t parameter, char *value, int room)
{
    const int row = find(KIND_TEXT, (int)parameter, value);
    if (row < 0 || !value)
        return row;
    settings_lock();
    const char *const text = text_value((unsigned)row);
    const size_t size = strlen(text) + 1;
    const bool fits = room > 0 && size <= (size_t)room;
    if (fits)
        memcpy(value, text, size);
    settings_unlock();
    return fits ? 0
                : fail(hipFileInvalidValue, "%s needs %zu bytes, and len is only %d",
                       setting_rows[row].parameter_name, size, room);
}

int settings_get_range(hipFileSizeTConfigParameter_t parameter, size_t *min, size_t *max)
{
    const int row = find(KIND_SIZE, (int)parameter, min && max);
    if (row < 0 || !min || !max)
        return row;
    *min = setting_rows[row].min;
    *max = setting_rows[row].max;
    return 0;
}

static int set_number(enum setting_kind kind, int parameter, size_t value)
{
    const int row = find(kind, parameter, true);
    if (row < 0)
        return row;
    const char *const name = setting_rows[row].parameter_name;
    settings_lock();
    int status = settings_need_closed(name);
    if (!status)
        status = setting_check((enum setting)row, value, hipFileInvalidValue, name);
    if (!status)
        setting_choose((enum setting)row, value);
    settings_unlock();
    return status;
}

int settings_set_size(hipFileSizeTConfigParameter_t parameter, size_t value)
{
    return set_number(KIND_SIZE, (int)parameter, value);
}

int settings_set_bool(hipFileBoolConfigParameter_t parameter, bool value)
{
    return set_number(KIND_BOOL, (int)parameter, value);
}

int settings_set_text(hipFileStringConfigParameter_t parameter, const char *value)
{
    const int row = find(KIND_TEXT, (int)parameter, value);
    if (row < 0)
        return row;
    settings_lock();
    int status = settings_need_closed(setting_rows[row].parameter_name);
    if (!status)
        status = text_choose((unsigned)row, value);
    settings_unlock();
    return status;
}

/* ---- The calls that work while the driver is open ---- */

static int set_now(enum setting which, size_t value, int code, const char *name)
{
    const int status = setting_check(which, value, code, name);
    if (status)
        return status;
    settings_lock();
    setting_choose(which, value);
    settings_unlock();
    return 0;
}

static int set_limit(enum setting which, size_t kib, const char *name)
{
    return set_now(which, kib, hipFileDriverUnsupportedLimit, name);
}

int settings_set_poll(bool poll, size_t threshold_kib)
{
    const int status = set_limit(SETTING_POLL_KIB, threshold_kib, "The poll threshold in KiB");
    return status ? status : set_limit(SETTING_POLL, poll, "The poll mode");
}

int settings_set_chunk(size_t kib)
{
    return set_limit(SETTING_CHUNK_KIB, kib, "The largest direct I/O size in KiB");
}

int settings_set_staging(size_t kib)
{
    return set_limit(SETTING_STAGING_KIB, kib, "The cache size in KiB");
}

int settings_set_pinned(size_t kib)
{
    return set_limit(SETTING_PINNED_KIB, kib, "The pinned memory limit in KiB");
}

int settings_get_stats_level(int *level)
{
    if (!level)
        return fail(hipFileInvalidValue, "The pointer for the statistics level is NULL");
    *level = (int)setting(SETTING_STATS_LEVEL);
    return 0;
}

int settings_set_stats_level(int level)
{
    if (level < 0)
        return fail(hipFileInvalidValue, "The statistics level cannot be negative, as %d is",
                    level);
    return set_now(SETTING_STATS_LEVEL, (size_t)level, hipFileInvalidValue, "The statistics level");
}

static unsigned bit_if(bool condition, unsigned position)
{
    return condition ? 1u << position : 0;
}

int settings_get_properties(hipFileDriverProps_t *properties)
{
    if (!properties)
        return fail(hipFileInvalidValue, "The pointer for the properties is NULL");
    struct pool_shape pools[HIPFILE_EXT_MAX_STAGING_POOLS];
    const unsigned pool_count = settings_pools(pools);
    const bool direct = !setting(SETTING_FORCE_COMPAT) && device_has_peer_to_peer();

    memset(properties, 0, sizeof *properties);
    properties->nvfs.major_version = HIPFILE_VERSION_MAJOR;
    properties->nvfs.minor_version = HIPFILE_VERSION_MINOR;
    properties->nvfs.poll_thresh_size = setting(SETTING_POLL_KIB);
    properties->nvfs.max_direct_io_size = setting(SETTING_CHUNK_KIB);
    properties->nvfs.driver_status_flags = bit_if(direct, hipFileNVMeSupported);
    properties->nvfs.driver_control_flags =
        bit_if(setting(SETTING_POLL), hipFileUsePollMode) |
        bit_if(setting(SETTING_ALLOW_COMPAT), hipFileAllowCompatMode);
    properties->feature_flags = 1u << hipFileBatchIOSupported | 1u << hipFileStreamsSupported |
                                bit_if(setting(SETTING_PARALLEL_IO), hipFileParallelIOSupported) |
                                bit_if(direct, hipFileP2PSupported);
    properties->max_device_cache_size = setting(SETTING_STAGING_KIB);
    properties->per_buffer_cache_size = pools[pool_count - 1].size / KIB;
    properties->max_device_pinned_mem_size = setting(SETTING_PINNED_KIB);
    properties->max_batch_io_count = (unsigned)setting(SETTING_BATCH_SIZE);
    properties->max_batch_io_timeout_msecs = (unsigned)setting(SETTING_BATCH_TIMEOUT_MS);
    return 0;
}

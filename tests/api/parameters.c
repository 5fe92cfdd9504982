/* Getting and setting: through the API, the environment, the DriverSet calls and the pools. */

#include <limits.h>

#include "tests/api/asserts.h"

#define DEPTH hipFileParamExecutionMaxIOQueueDepth
#define CHUNK hipFileParamPropertiesMaxDirectIOSizeKB
#define BUDGET hipFileParamPropertiesMaxDeviceCacheSizeKB
#define POLL hipFileParamPropertiesUsePollMode

static const char *text_parameter(hipFileStringConfigParameter_t parameter)
{
    static char value[PATH_MAX];
    strcpy(value, "unset"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    ASSERT_OK(hipFileGetParameterString(parameter, value, sizeof value));
    return value;
}

Test(parameters, a_value_is_staged_then_in_use_then_forgotten)
{
    ASSERT_EQ(size_parameter(DEPTH), 0);
    ASSERT_EQ(bool_parameter(hipFileParamPreferIOUring), false);
    cr_assert_str_eq(text_parameter(hipFileParamLoggingLevel), "");

    ASSERT_OK(hipFileSetParameterSizeT(DEPTH, 7));
    ASSERT_OK(hipFileSetParameterBool(POLL, true));
    ASSERT_OK(hipFileSetParameterString(hipFileParamLoggingLevel, "off"));
    for (int opens = 0; opens < 2; opens++) {
        ASSERT_EQ(size_parameter(DEPTH), 7);
        ASSERT_EQ(bool_parameter(POLL), true);
        cr_assert_str_eq(text_parameter(hipFileParamLoggingLevel), "off");
        ASSERT_OK(hipFileDriverOpen());
    }
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(size_parameter(DEPTH), 7);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(size_parameter(DEPTH), 0);
    cr_assert_str_eq(text_parameter(hipFileParamLoggingLevel), "");

    ASSERT_OK(hipFileDriverOpen());
    ASSERT_EQ(size_parameter(DEPTH), 128);
    ASSERT_EQ(bool_parameter(POLL), false);
    cr_assert_str_eq(text_parameter(hipFileParamLoggingLevel), "OFF");
}

Test(parameters, setting_one_needs_a_closed_driver)
{
    const size_t sizes[] = {64};
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_REFUSED(hipFileSetParameterSizeT(DEPTH, 7), hipFileDriverAlreadyOpen, "QueueDepth");
    ASSERT_CODE(hipFileSetParameterBool(POLL, true), hipFileDriverAlreadyOpen);
    ASSERT_CODE(hipFileSetParameterString(hipFileParamLogDir, "x"), hipFileDriverAlreadyOpen);
    ASSERT_CODE(hipFileSetParameterPosixPoolSlabArray(sizes, sizes, 1), hipFileDriverAlreadyOpen);
    ASSERT_EQ(size_parameter(DEPTH), 128);
}

Test(parameters, each_size_takes_its_reported_limits_and_nothing_past_them)
{
    for (unsigned i = 0; i <= hipFileParamPropertiesBatchIOTimeoutMs; i++) {
        note_case("parameter %u", i);
        size_t min = 0;
        size_t max = 0;
        ASSERT_OK(hipFileGetParameterMinMaxValue(i, &min, &max));
        ASSERT_OK(hipFileSetParameterSizeT(i, min));
        ASSERT_OK(hipFileSetParameterSizeT(i, max));
        if (min > 0)
            ASSERT_REFUSED(hipFileSetParameterSizeT(i, min - 1), hipFileInvalidValue,
                           "hipFileParam");
        if (max < SIZE_MAX)
            ASSERT_CODE(hipFileSetParameterSizeT(i, max + 1), hipFileInvalidValue);
        ASSERT_EQ(size_parameter(i), max);
    }
    ASSERT_REFUSED(hipFileSetParameterSizeT(CHUNK, 6), hipFileInvalidValue,
                   "hipFileParamPropertiesMaxDirectIOSizeKB must be a multiple of 4 from 4 to "
                   "16384, not 6");
}

Test(parameters, each_bool_is_kept_apart_from_the_others)
{
    for (unsigned chosen = 0; chosen <= hipFileParamStreamMemopsBypass; chosen++) {
        for (unsigned i = 0; i <= hipFileParamStreamMemopsBypass; i++)
            ASSERT_OK(hipFileSetParameterBool(i, i == chosen));
        ASSERT_OK(hipFileDriverOpen());
        for (unsigned i = 0; i <= hipFileParamStreamMemopsBypass; i++)
            ASSERT_EQ(bool_parameter(i), i == chosen);
        ASSERT_OK(hipFileDriverClose());
    }
}

Test(parameters, unknown_parameters_and_null_pointers_are_invalid)
{
    size_t size = 0;
    bool flag = false;
    char text[8];
    ASSERT_REFUSED(hipFileGetParameterSizeT(12, &size), hipFileInvalidValue, "size parameter 12");
    ASSERT_CODE(hipFileGetParameterBool(12, &flag), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetParameterString(3, text, sizeof text), hipFileInvalidValue);
    ASSERT_CODE(hipFileSetParameterSizeT(12, 1), hipFileInvalidValue);
    ASSERT_CODE(hipFileSetParameterBool(UINT_MAX, true), hipFileInvalidValue);
    ASSERT_CODE(hipFileSetParameterString(UINT_MAX, "x"), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetParameterMinMaxValue(12, &size, &size), hipFileInvalidValue);

    ASSERT_REFUSED(hipFileGetParameterSizeT(DEPTH, NULL), hipFileInvalidValue, "NULL");
    ASSERT_CODE(hipFileGetParameterBool(POLL, NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetParameterString(hipFileParamLogDir, NULL, 8), hipFileInvalidValue);
    ASSERT_CODE(hipFileSetParameterString(hipFileParamLogDir, NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetParameterMinMaxValue(DEPTH, &size, NULL), hipFileInvalidValue);
    ASSERT_CODE(hipFileGetParameterMinMaxValue(DEPTH, NULL, &size), hipFileInvalidValue);
    ASSERT_CODE(hipFileDriverGetProperties(NULL), hipFileInvalidValue);
}

Test(parameters, text_is_never_cut_short)
{
    char text[PATH_MAX + 1] = "";
    ASSERT_OK(hipFileSetParameterString(hipFileParamLogDir, "logs"));
    ASSERT_REFUSED(hipFileGetParameterString(hipFileParamLogDir, text, 4), hipFileInvalidValue,
                   "needs 5 bytes");
    ASSERT_CODE(hipFileGetParameterString(hipFileParamLogDir, text, -1), hipFileInvalidValue);
    ASSERT_OK(hipFileGetParameterString(hipFileParamLogDir, text, 5));
    cr_assert_str_eq(text, "logs");

    memset(text, 'x', PATH_MAX);
    ASSERT_REFUSED(hipFileSetParameterString(hipFileParamLogDir, text), hipFileInvalidValue,
                   "4095");
    ASSERT_REFUSED(hipFileSetParameterString(hipFileParamLoggingLevel, "loud"), hipFileInvalidValue,
                   "\"loud\"");
    cr_assert_str_eq(text_parameter(hipFileParamLogDir), "logs");
}

Test(environment, the_api_wins_over_a_variable_which_wins_over_the_default)
{
    setenv("HIPFILE_QUEUE_DEPTH", "not even read", 1);
    setenv("HIPFILE_CHUNK_KB", "64", 1);
    setenv("HIPFILE_PIECE_KB", "", 1);
    ASSERT_OK(hipFileSetParameterSizeT(DEPTH, 7));
    ASSERT_EQ(size_parameter(CHUNK), 0);
    ASSERT_OK(hipFileDriverOpen());
    setenv("HIPFILE_CHUNK_KB", "128", 1);
    ASSERT_EQ(size_parameter(DEPTH), 7);
    ASSERT_EQ(size_parameter(CHUNK), 64);
    ASSERT_EQ(size_parameter(hipFileParamPropertiesPerBufferCacheSizeKB), 1024);
}

Test(environment, truth_has_several_spellings_in_any_case)
{
    const char *const words[] = {"FALSE", "True", "0", "1", "oFF", "on", "no", "YES"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        setenv("HIPFILE_POLL", words[i], 1);
        setenv("HIPFILE_ALLOW_COMPAT_MODE", words[i], 1);
        ASSERT_OK(hipFileDriverOpen());
        ASSERT_EQ(bool_parameter(POLL), i % 2);
        ASSERT_EQ(bool_parameter(hipFileParamPropertiesAllowCompatMode), i % 2);
        ASSERT_OK(hipFileDriverClose());
    }
}

Test(environment, a_bad_value_keeps_the_driver_closed_and_is_named)
{
    const char *const cases[][2] = {
        {"HIPFILE_QUEUE_DEPTH", "0"},
        {"HIPFILE_THREADS", "65"},
        {"HIPFILE_CHUNK_KB", "6"},
        {"HIPFILE_STAGING_KB", "64M"},
        {"HIPFILE_PINNED_KB", "-1"},
        {"HIPFILE_INLINE_KB", "18446744073709551617"},
        {"HIPFILE_READ_AHEAD", "maybe"},
        {"HIPFILE_LOG_LEVEL", "loud"},
        {"HIPFILE_LOG_FILE", "/dev/null/log"},
        {"HIPFILE_LOG_DIR", "/dev/null"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv(cases[i][0], cases[i][1], 1);
        ASSERT_REFUSED(hipFileDriverOpen(), hipFileInvalidValue, cases[i][0]);
        ASSERT_MESSAGE(cases[i][1]);
        ASSERT_REFUSED(hipFileBufRegister(cases, 1, 0), hipFileInvalidValue, cases[i][0]);
        ASSERT_EQ(hipFileUseCount(), 0);
        unsetenv(cases[i][0]);
    }
    ASSERT_OK(hipFileDriverOpen());
}

Test(environment, amds_variables_fall_back_to_their_defaults_or_limits)
{
    setenv("HIPFILE_ALLOW_COMPAT_MODE", "maybe", 1);
    setenv("HIPFILE_FORCE_COMPAT_MODE", "maybe", 1);
    setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "maybe", 1);
    setenv("HIPFILE_STATS_LEVEL", "99", 1);
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_EQ(bool_parameter(hipFileParamPropertiesAllowCompatMode), true);
    ASSERT_EQ(bool_parameter(hipFileParamForceCompatMode), false);
    ASSERT_EQ(size_parameter(hipFileParamProfileStats), 3);
}

Test(properties, they_are_the_same_before_and_after_opening)
{
    setenv("HIPFILE_BATCH_TIMEOUT_MS", "250", 1);
    setenv("HIPFILE_STAGING_KB", "65536", 1);
    ASSERT_OK(hipFileSetParameterSizeT(hipFileParamPropertiesIOBatchsize, 99));
    ASSERT_OK(hipFileSetParameterBool(hipFileParamExecutionParallelIO, false));
    for (int opens = 0; opens < 2; opens++) {
        const hipFileDriverProps_t now = properties();
        ASSERT_EQ(now.nvfs.major_version, 0);
        ASSERT_EQ(now.nvfs.minor_version, 7);
        ASSERT_EQ(now.nvfs.poll_thresh_size, 4);
        ASSERT_EQ(now.nvfs.max_direct_io_size, 1024);
        ASSERT_EQ(now.nvfs.driver_control_flags, 1 << hipFileAllowCompatMode);
        ASSERT_EQ(now.feature_flags, 1 << hipFileBatchIOSupported | 1 << hipFileStreamsSupported);
        ASSERT_EQ(now.max_device_cache_size, 65536);
        ASSERT_EQ(now.per_buffer_cache_size, 1024);
        ASSERT_EQ(now.max_device_pinned_mem_size, 18014398509481980);
        ASSERT_EQ(now.max_batch_io_count, 99);
        ASSERT_EQ(now.max_batch_io_timeout_msecs, 250);
        ASSERT_OK(hipFileDriverOpen());
    }
}

Test(properties, the_driver_set_calls_change_them_closed_or_open_until_the_last_close)
{
    for (size_t kib = 64; kib <= 128; kib *= 2) {
        ASSERT_OK(hipFileDriverSetPollMode(true, kib));
        ASSERT_OK(hipFileDriverSetMaxDirectIOSize(2 * kib));
        ASSERT_OK(hipFileDriverSetMaxCacheSize(4 * kib));
        ASSERT_OK(hipFileDriverSetMaxPinnedMemSize(8 * kib));
        if (!hipFileUseCount())
            ASSERT_OK(hipFileDriverOpen());
        const hipFileDriverProps_t now = properties();
        cr_assert(now.nvfs.driver_control_flags & 1 << hipFileUsePollMode);
        ASSERT_EQ(now.nvfs.poll_thresh_size, kib);
        ASSERT_EQ(now.nvfs.max_direct_io_size, 2 * kib);
        ASSERT_EQ(now.max_device_cache_size, 4 * kib);
        ASSERT_EQ(now.per_buffer_cache_size, kib);
        ASSERT_EQ(now.max_device_pinned_mem_size, 8 * kib);
        ASSERT_EQ(size_parameter(CHUNK), 2 * kib);
    }
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(properties().nvfs.max_direct_io_size, 1024);
}

Test(properties, a_value_past_a_limit_changes_nothing)
{
    const hipFileOpError_t refused = hipFileDriverUnsupportedLimit;
    ASSERT_REFUSED(hipFileDriverSetPollMode(true, 1048577), refused, "1048577");
    ASSERT_REFUSED(hipFileDriverSetMaxDirectIOSize(16388), refused, "16384");
    ASSERT_CODE(hipFileDriverSetMaxDirectIOSize(5), refused);
    ASSERT_CODE(hipFileDriverSetMaxCacheSize(60), refused);
    ASSERT_CODE(hipFileDriverSetMaxPinnedMemSize(0), refused);
    ASSERT_EQ(properties().nvfs.driver_control_flags, 1 << hipFileAllowCompatMode);
    ASSERT_EQ(properties().nvfs.max_direct_io_size, 1024);
}

static void assert_pools(const size_t sizes[4], const size_t counts[4])
{
    size_t got_sizes[4] = {1, 1, 1, 1};
    size_t got_counts[4] = {1, 1, 1, 1};
    ASSERT_OK(hipFileGetParameterPosixPoolSlabArray(got_sizes, got_counts, 4));
    for (size_t i = 0; i < 4; i++) {
        note_case("pool %zu", i);
        ASSERT_EQ(got_sizes[i], sizes[i]);
        ASSERT_EQ(got_counts[i], counts[i]);
    }
}

Test(pools, by_default_they_split_the_budget)
{
    assert_pools((size_t[4]){16, 128, 1024}, (size_t[4]){512, 192, 96});
    ASSERT_OK(hipFileDriverSetMaxCacheSize(512));
    assert_pools((size_t[4]){16, 128}, (size_t[4]){2, 3});
    ASSERT_OK(hipFileDriverSetMaxCacheSize(64));
    assert_pools((size_t[4]){16}, (size_t[4]){4});
}

Test(pools, the_users_replace_the_budget_until_it_is_set_again)
{
    const size_t sizes[4] = {4, 2048};
    const size_t counts[4] = {10, 2};
    ASSERT_OK(hipFileSetParameterPosixPoolSlabArray(sizes, counts, 2));
    ASSERT_OK(hipFileDriverOpen());
    assert_pools(sizes, counts);
    ASSERT_EQ(size_parameter(BUDGET), 4136);
    ASSERT_EQ(properties().per_buffer_cache_size, 2048);
    ASSERT_OK(hipFileDriverSetMaxCacheSize(64));
    assert_pools((size_t[4]){16}, (size_t[4]){4});
}

static void assert_pools_refused(const size_t *sizes, const size_t *counts, int length,
                                 const char *why)
{
    ASSERT_REFUSED(hipFileSetParameterPosixPoolSlabArray(sizes, counts, length),
                   hipFileInvalidValue, why);
}

Test(pools, bad_ones_are_refused_with_the_reason)
{
    size_t fine[] = {64, 128};
    assert_pools_refused(NULL, fine, 2, "NULL");
    assert_pools_refused(fine, NULL, 2, "NULL");
    assert_pools_refused(fine, fine, 0, "1 to 8");
    assert_pools_refused(fine, fine, 9, "not 9");
    assert_pools_refused((size_t[]){64, 64}, fine, 2, "Staging pool 1: Sizes must ascend");
    assert_pools_refused((size_t[]){0, 64}, fine, 2, "Staging pool 0: The piece size");
    assert_pools_refused(fine, (size_t[]){1, 0}, 2, "Staging pool 1: The count");
    assert_pools_refused(fine, (size_t[]){SIZE_MAX / 64 + 2, 1}, 2, "Staging pool 0: The count");
    assert_pools_refused((size_t[]){4}, (size_t[]){2}, 1, "total");
    ASSERT_REFUSED(hipFileGetParameterPosixPoolSlabArray(fine, fine, 2), hipFileInvalidValue,
                   "3 staging pools");
    ASSERT_CODE(hipFileGetParameterPosixPoolSlabArray(fine, NULL, 8), hipFileInvalidValue);
}

Test(parameters, a_limit_just_above_the_reported_pinned_size_can_be_set)
{
    hipFileDriverProps_t before, after;
    ASSERT_OK(hipFileDriverGetProperties(&before));
    ASSERT_OK(hipFileDriverSetMaxPinnedMemSize(before.max_device_pinned_mem_size + 4));
    ASSERT_OK(hipFileDriverGetProperties(&after));
    ASSERT_EQ(after.max_device_pinned_mem_size, before.max_device_pinned_mem_size + 4);
    ASSERT_OK(hipFileBufRegister(&before, sizeof before, 0));
}

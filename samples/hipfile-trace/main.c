/* Makes the hipFile calls that need no GPU, so that a tracer or profiler has something to show:
 *
 *     HIPFILE_TRACE=calls.json hipfile-trace
 */

#include <inttypes.h>
#include <stdio.h>

#include <hipfile_ext.h>

#define CHECK(call) check(call, #call)

static void check(hipFileError_t error, const char *call)
{
    if (error.err == hipFileSuccess)
        return;
    fprintf(stderr, "hipfile-trace: %s failed: %s\n", call, hipFileExtLastErrorMessage());
    exit(EXIT_FAILURE);
}

/* Parameters are set while the driver is closed, and apply when it opens. */
static void set_parameters(void)
{
    CHECK(hipFileSetParameterSizeT(hipFileParamExecutionMaxIOQueueDepth, 64));
    CHECK(hipFileSetParameterBool(hipFileParamPropertiesAllowCompatMode, true));
    CHECK(hipFileSetParameterString(hipFileParamLoggingLevel, "WARN"));
}

static void print_parameters(void)
{
    size_t depth = 0;
    bool compat = false;
    char level[16];
    CHECK(hipFileGetParameterSizeT(hipFileParamExecutionMaxIOQueueDepth, &depth));
    CHECK(hipFileGetParameterBool(hipFileParamPropertiesAllowCompatMode, &compat));
    CHECK(hipFileGetParameterString(hipFileParamLoggingLevel, level, sizeof level));
    printf("queue depth: %zu\ncompat mode: %s\nlog level: %s\n", depth,
           compat ? "allowed" : "not allowed", level);
}

static void print_properties(void)
{
    hipFileDriverProps_t properties;
    CHECK(hipFileDriverGetProperties(&properties));
    printf("largest request: %" PRIu64 " KiB\n", properties.nvfs.max_direct_io_size);
    printf("staging budget: %" PRIu64 " KiB\n", properties.max_device_cache_size);
    printf("largest batch: %u\n", properties.max_batch_io_count);
}

int main(void)
{
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    CHECK(hipFileGetVersion(&major, &minor, &patch));
    printf("hipFILE version: %u.%u.%u\n", major, minor, patch);
    printf("error %d: %s\n", hipFileInvalidValue, hipFileGetOpErrorString(hipFileInvalidValue));

    set_parameters();
    CHECK(hipFileDriverOpen());
    printf("use count: %" PRId64 "\n", hipFileUseCount());
    print_parameters();
    print_properties();
    CHECK(hipFileDriverClose());
    return EXIT_SUCCESS;
}

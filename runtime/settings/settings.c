#include "runtime/settings/settings.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "runtime/driver/error.h"
#include "runtime/settings/machine.h"
#include "runtime/settings/table.h"

#define PARAMETER(name) "hipFileParam" #name, hipFileParam##name
#define NO_PARAMETER NULL, -1
#define SIZE(fallback, min, max, step) KIND_SIZE, fallback, min, max, step
#define BOOL(fallback) KIND_BOOL, fallback, 0, 1, 1
#define TEXT KIND_TEXT, 0, 0, 0, 0
#define OURS false
#define AMDS true
#define BY_MACHINE 0

// clang-format off
const struct setting_row setting_rows[ROW_COUNT] = {
    [SETTING_STATS_LEVEL]        = {"HIPFILE_STATS_LEVEL",              PARAMETER(ProfileStats),                       SIZE(3, 0, 3, 1),                 AMDS},
    [SETTING_QUEUE_DEPTH]        = {"HIPFILE_QUEUE_DEPTH",              PARAMETER(ExecutionMaxIOQueueDepth),           SIZE(128, 1, 4096, 1),            OURS},
    [SETTING_THREADS]            = {"HIPFILE_THREADS",                  PARAMETER(ExecutionMaxIOThreads),              SIZE(BY_MACHINE, 1, 64, 1),       OURS},
    [SETTING_INLINE_KIB]         = {"HIPFILE_INLINE_KB",                PARAMETER(ExecutionMinIOThresholdSizeKB),      SIZE(1024, 0, 1048576, 1),        OURS},
    [SETTING_PARALLELISM]        = {"HIPFILE_PARALLELISM",              PARAMETER(ExecutionMaxRequestParallelism),     SIZE(BY_MACHINE, 1, 64, 1),       OURS},
    [SETTING_CHUNK_KIB]          = {"HIPFILE_CHUNK_KB",                 PARAMETER(PropertiesMaxDirectIOSizeKB),        SIZE(1024, 4, 16384, 4),          OURS},
    [SETTING_STAGING_KIB]        = {"HIPFILE_STAGING_KB",               PARAMETER(PropertiesMaxDeviceCacheSizeKB),     SIZE(BY_MACHINE, 64, 67108864, 4), OURS},
    [SETTING_PIECE_KIB]          = {"HIPFILE_PIECE_KB",                 PARAMETER(PropertiesPerBufferCacheSizeKB),     SIZE(1024, 4, 16384, 4),          OURS},
    [SETTING_PINNED_KIB]         = {"HIPFILE_PINNED_KB",                PARAMETER(PropertiesMaxDevicePinnedMemSizeKB), SIZE(18014398509481980, 4, SIZE_MAX, 1), OURS},
    [SETTING_BATCH_SIZE]         = {"HIPFILE_BATCH_SIZE",               PARAMETER(PropertiesIOBatchsize),              SIZE(65536, 1, 65536, 1),         OURS},
    [SETTING_POLL_KIB]           = {"HIPFILE_POLL_KB",                  PARAMETER(PollthresholdSizeKB),                SIZE(4, 0, 1048576, 1),           OURS},
    [SETTING_BATCH_TIMEOUT_MS]   = {"HIPFILE_BATCH_TIMEOUT_MS",         PARAMETER(PropertiesBatchIOTimeoutMs),         SIZE(0, 0, UINT_MAX, 1),          OURS},
    [SETTING_POLL]               = {"HIPFILE_POLL",                     PARAMETER(PropertiesUsePollMode),              BOOL(false),                      OURS},
    [SETTING_ALLOW_COMPAT]       = {"HIPFILE_ALLOW_COMPAT_MODE",        PARAMETER(PropertiesAllowCompatMode),          BOOL(true),                       AMDS},
    [SETTING_FORCE_COMPAT]       = {"HIPFILE_FORCE_COMPAT_MODE",        PARAMETER(ForceCompatMode),                    BOOL(false),                      AMDS},
    [SETTING_AGGRESSIVE_CHECKS]  = {"HIPFILE_AGGRESSIVE_CHECKS",        PARAMETER(FsMiscApiCheckAggressive),           BOOL(false),                      OURS},
    [SETTING_PARALLEL_IO]        = {"HIPFILE_PARALLEL_IO",              PARAMETER(ExecutionParallelIO),                BOOL(true),                       OURS},
    [SETTING_NVTX]               = {"HIPFILE_NVTX",                     PARAMETER(ProfileNvtx),                        BOOL(false),                      OURS},
    [SETTING_SYSTEM_MEMORY]      = {"HIPFILE_ALLOW_SYSTEM_MEMORY",      PARAMETER(PropertiesAllowSystemMemory),        BOOL(true),                       OURS},
    [SETTING_P2PDMA]             = {"HIPFILE_P2PDMA",                   PARAMETER(UsePcip2pdma),                       BOOL(false),                      OURS},
    [SETTING_IO_URING]           = {"HIPFILE_PREFER_IO_URING",          PARAMETER(PreferIOUring),                      BOOL(true),                       OURS},
    [SETTING_FORCE_DIRECT]       = {"HIPFILE_FORCE_ODIRECT",            PARAMETER(ForceOdirectMode),                   BOOL(false),                      OURS},
    [SETTING_SKIP_TOPOLOGY]      = {"HIPFILE_SKIP_TOPOLOGY",            PARAMETER(SkipTopologyDetection),              BOOL(false),                      OURS},
    [SETTING_BYPASS_WAIT_VALUES] = {"HIPFILE_BYPASS_WAIT_VALUES",       PARAMETER(StreamMemopsBypass),                 BOOL(false),                      OURS},
    [SETTING_ANY_FILE_SYSTEM]    = {"HIPFILE_UNSUPPORTED_FILE_SYSTEMS", NO_PARAMETER,                                  BOOL(false),                      AMDS},
    [SETTING_READ_AHEAD]         = {"HIPFILE_READ_AHEAD",               NO_PARAMETER,                                  BOOL(false),                      OURS},
    [SETTING_EXIT_WAIT_MS]       = {"HIPFILE_EXIT_WAIT_MS",             NO_PARAMETER,                                  SIZE(30000, 0, UINT_MAX, 1),      OURS},
    [ROW_LOG_LEVEL]              = {"HIPFILE_LOG_LEVEL",                PARAMETER(LoggingLevel),                       TEXT,                             OURS},
    [ROW_LOG_FILE]               = {"HIPFILE_LOG_FILE",                 PARAMETER(EnvLogfilePath),                     TEXT,                             OURS},
    [ROW_LOG_DIR]                = {"HIPFILE_LOG_DIR",                  PARAMETER(LogDir),                             TEXT,                             OURS},
    [ROW_TRACE]                  = {"HIPFILE_TRACE",                    NO_PARAMETER,                                  TEXT,                             OURS},
};
// clang-format on

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Written under the lock, read by any thread. */
static atomic_bool is_open;
static atomic_uint version = 1;
static struct slot {
    atomic_size_t value;
    atomic_bool chosen;
} in_use[SETTING_COUNT], staged[SETTING_COUNT];

static size_t default_of(enum setting which)
{
    switch (which) {
    case SETTING_THREADS:
        return machine_threads(machine_here());
    case SETTING_PARALLELISM:
        return machine_parallelism(machine_here());
    case SETTING_STAGING_KIB:
        return machine_staging_kib(machine_here());
    default:
        return setting_rows[which].fallback;
    }
}

static bool allows(const struct setting_row *row, size_t value)
{
    return value >= row->min && value <= row->max && value % row->step == 0;
}

static const char *describe_range(const struct setting_row *row, char *text, size_t room)
{
    if (row->kind == KIND_BOOL)
        return "true or false (also 1 or 0, on or off, yes or no)";
    if (row->step == 1)
        snprintf(text, room, "a whole number from %zu to %zu", row->min, row->max);
    else
        snprintf(text, room, "a multiple of %zu from %zu to %zu", row->step, row->min, row->max);
    return text;
}

int setting_check(enum setting which, size_t value, int code, const char *name)
{
    char range[96];
    if (allows(&setting_rows[which], value))
        return 0;
    return fail(code, "%s must be %s, not %zu", name,
                describe_range(&setting_rows[which], range, sizeof range), value);
}

static bool parse_bool(const char *text, size_t *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "off", "on", "no", "yes"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* Digits only: strtoull would take "-1" for a huge number. */
static bool parse_size(const char *text, size_t *value)
{
    *value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text - '0', value))
            return false;
    }
    return *text == '\0';
}

static bool parse(const struct setting_row *row, const char *text, size_t *value)
{
    if (!(row->kind == KIND_BOOL ? parse_bool(text, value) : parse_size(text, value)))
        return false;
    if (row->tolerant)
        *value = min_size(*value, row->max);
    return allows(row, *value);
}

const char *setting_variable(unsigned row)
{
    const char *const text = secure_getenv(setting_rows[row].variable);
    return text && *text ? text : NULL;
}

struct resolved {
    size_t value;
    bool chosen;
    const char *bad_text; /* The variable's value, if that is why the default is given. */
};

static struct resolved resolve(enum setting which)
{
    if (atomic_load(&staged[which].chosen))
        return (struct resolved){atomic_load(&staged[which].value), true, NULL};
    const char *const text = setting_variable(which);
    size_t value = 0;
    if (text && parse(&setting_rows[which], text, &value))
        return (struct resolved){value, true, NULL};
    return (struct resolved){default_of(which), false, text};
}

size_t setting(enum setting which)
{
    if (atomic_load_explicit(&is_open, memory_order_acquire))
        return atomic_load_explicit(&in_use[which].value, memory_order_relaxed);
    return resolve(which).value;
}

bool setting_is_chosen(enum setting which)
{
    return atomic_load(&is_open) ? atomic_load(&in_use[which].chosen) : resolve(which).chosen;
}

size_t settings_stats_detail(void)
{
    const size_t level = setting(SETTING_STATS_LEVEL);
    const bool from_api =
        atomic_load_explicit(&staged[SETTING_STATS_LEVEL].chosen, memory_order_relaxed);
    return level && !from_api ? setting_rows[SETTING_STATS_LEVEL].max : level;
}

unsigned settings_version(void)
{
    return atomic_load_explicit(&version, memory_order_acquire);
}

static void fill(struct slot *slot, size_t value, bool chosen)
{
    atomic_store(&slot->value, value);
    atomic_store(&slot->chosen, chosen);
}

void setting_choose(enum setting which, size_t value)
{
    if (which == SETTING_STAGING_KIB || which == SETTING_PIECE_KIB)
        pools_forget();
    fill(&staged[which], value, true);
    fill(&in_use[which], value, true);
    atomic_fetch_add(&version, 1);
}

size_t setting_staged(enum setting which)
{
    return atomic_load(&staged[which].chosen) ? atomic_load(&staged[which].value) : 0;
}

static int open_one(enum setting which)
{
    const struct setting_row *const row = &setting_rows[which];
    const struct resolved found = resolve(which);
    if (found.bad_text) {
        char text[96];
        const char *const range = describe_range(row, text, sizeof text);
        if (!row->tolerant)
            return fail(hipFileInvalidValue, "%s must be %s, not \"%.100s\"", row->variable, range,
                        found.bad_text);
        log_write(LOG_WARN, "%s is ignored: it must be %s, not \"%.100s\"", row->variable, range,
                  found.bad_text);
    }
    log_write(found.chosen ? LOG_INFO : LOG_DEBUG, "%s is %zu", row->variable, found.value);
    fill(&in_use[which], found.value, found.chosen);
    return 0;
}

int settings_open(void)
{
    settings_lock();
    int status = texts_open();
    for (unsigned which = 0; which < SETTING_COUNT && !status; which++)
        status = open_one((enum setting)which);
    if (!status) {
        atomic_store(&is_open, true);
        atomic_fetch_add(&version, 1);
    }
    settings_unlock();
    return status;
}

void settings_close(void)
{
    settings_lock();
    atomic_store(&is_open, false);
    for (unsigned which = 0; which < SETTING_COUNT; which++)
        atomic_store(&staged[which].chosen, false);
    pools_forget();
    texts_forget();
    atomic_fetch_add(&version, 1);
    settings_unlock();
}

void settings_lock(void)
{
    pthread_mutex_lock(&lock);
}

void settings_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool settings_are_open(void)
{
    return atomic_load(&is_open);
}

int settings_need_closed(const char *name)
{
    if (!settings_are_open())
        return 0;
    return fail(hipFileDriverAlreadyOpen, "%s can be set only while the driver is closed", name);
}

/* What the parent set through the API stays staged for the child's own Open. */
void settings_forked(void)
{
    pthread_mutex_init(&lock, NULL);
    atomic_store(&is_open, false);
    atomic_fetch_add(&version, 1);
}

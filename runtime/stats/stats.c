#include "runtime/stats/stats.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/log.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/busy.h"
#include "runtime/stats/calls.h"
#include "runtime/stats/totals.h"

#define SHARDS 32
#define WORDS (sizeof(struct totals) / sizeof(uint64_t))

/* Threads take shards in turn, so they seldom share a cache line. Every access is atomic. */
union shard {
    alignas(CACHE_LINE) struct totals totals;
    uint64_t words[WORDS];
};

static union shard shards[SHARDS];
static atomic_uint shards_taken;
static _Thread_local struct totals *own_shard;

/* One for each flow of the totals, by its row here and its direction. */
enum {
    ALL = HIPFILE_MAX_GPUS,
    BATCHED,
    FLOWS
};
static struct busy busy[FLOWS][2];

static atomic_bool stopped;
static _Atomic uint64_t since;
static _Atomic uint64_t last_batch_bytes[2];
static _Atomic uint64_t registered_bytes[HIPFILE_MAX_GPUS];
static atomic_bool slow_logged[SLOW_REASON_COUNT];

static struct totals *shard(void)
{
    if (!own_shard)
        own_shard = &shards[atomic_fetch_add(&shards_taken, 1) % SHARDS].totals;
    return own_shard;
}

static size_t level(void)
{
    return atomic_load_explicit(&stopped, memory_order_relaxed) ? 0 : settings_stats_detail();
}

static void add(uint64_t *counter, uint64_t amount)
{
    if (amount)
        __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static void count(hipFileOpCounter_t *counter, bool ok, uint64_t amount)
{
    add(ok ? &counter->ok : &counter->err, amount);
}

static uint64_t time_since(uint64_t start)
{
    return start ? now_ns() - start : 0;
}

static bool is_counted(int device)
{
    return device >= 0 && device < HIPFILE_MAX_GPUS;
}

uint64_t stats_begin(void)
{
    return level() ? now_ns() : 0;
}

void stats_call(enum stats_call call, bool ok)
{
    if (level())
        count(&shard()->calls[call], ok, 1);
}

/* The bytes registered are a state and not a count, so they are kept whatever the level. */
void stats_buffer_registered(int device, size_t size, bool ok)
{
    if (!is_counted(device))
        return;
    if (ok)
        atomic_fetch_add(&registered_bytes[device], size);
    if (level() >= 3)
        count(&shard()->devices[device].registrations, ok, 1);
}

void stats_buffer_deregistered(int device, size_t size)
{
    if (!is_counted(device))
        return;
    atomic_fetch_sub(&registered_bytes[device], size);
    if (level() >= 3)
        add(&shard()->devices[device].deregistrations, 1);
}

static struct flow *flow_of(struct totals *totals, int row, bool write)
{
    return row == ALL       ? &totals->all[write]
           : row == BATCHED ? &totals->batched[write]
                            : &totals->devices[row].way[write].flow;
}

static void add_to_flow(int row, const struct stats_transfer *transfer, uint64_t ns)
{
    struct flow *const flow = flow_of(shard(), row, transfer->write);
    count(&flow->ops, transfer->result >= 0, 1);
    if (transfer->result < 0)
        return;
    add(&flow->bytes, (uint64_t)transfer->result);
    add(&flow->ns, ns);
    if (ns)
        busy_add(&busy[row][transfer->write], transfer->start, transfer->start + ns);
}

/* Below 4 KiB, then one for each power of two. */
static size_t bucket_of(uint64_t bytes)
{
    const uint64_t pages = bytes / (4 * KIB);
    return pages ? min_size((size_t)(64 - __builtin_clzll(pages)), STATS_BUCKETS - 1) : 0;
}

void stats_transfer(const struct stats_transfer *transfer)
{
    const size_t detail = level();
    if (!detail)
        return;
    struct totals *const totals = shard();
    const uint64_t ns = time_since(transfer->start);
    const bool ok = transfer->result >= 0;

    add_to_flow(ALL, transfer, ns);
    if (transfer->in_batch) {
        add_to_flow(BATCHED, transfer, ns);
        count(&totals->batched_staged, ok, transfer->staged);
    }
    if (detail >= 2 && ok)
        add(&totals->sizes[transfer->write][bucket_of((uint64_t)transfer->result)], 1);
    if (detail >= 3 && is_counted(transfer->device)) {
        struct device_flow *const way = &totals->devices[transfer->device].way[transfer->write];
        add_to_flow(transfer->device, transfer, ns);
        add(&way->direct, ok && transfer->direct);
        add(&way->staged, ok && transfer->staged);
        add(&way->unaligned, ok && transfer->unaligned);
    }
}

void stats_submit(const struct stats_submit *submit)
{
    if (!level())
        return;
    struct totals *const totals = shard();
    const bool ok = submit->ok;
    const unsigned staged = submit->requests - submit->direct;

    count(&totals->submits, ok, 1);
    count(&totals->submits_on_ring, ok, submit->on_ring && staged);
    count(&totals->submits_direct, ok, submit->direct && !staged);
    count(&totals->submits_mixed, ok, submit->direct && staged);
    count(&totals->enqueued, ok, submit->requests);
    count(&totals->enqueued_staged, ok, staged);
    if (ok) {
        add(&totals->submit_ns, time_since(submit->start));
        atomic_store_explicit(&last_batch_bytes[0], submit->read_bytes, memory_order_relaxed);
        atomic_store_explicit(&last_batch_bytes[1], submit->write_bytes, memory_order_relaxed);
    }
}

const char *stats_slow_text(enum slow_reason reason)
{
    static const char *const texts[SLOW_REASON_COUNT] = {
        [SLOW_NO_IO_URING] = "blocking threads did the I/O, because io_uring is refused or off",
        [SLOW_PAGE_CACHE] =
            "I/O went through the page cache, because the descriptor lacks O_DIRECT",
        [SLOW_DIRECT_IO_REFUSED] =
            "I/O went through the page cache, because the file system refused O_DIRECT",
        [SLOW_UNALIGNED] = "an unaligned size, offset or address needed a bounce buffer or the "
                           "page cache",
        [SLOW_NO_PEER_TO_PEER] = "device I/O was staged, because the HIP runtime, the file or the "
                                 "settings rule the peer-to-peer path out",
        [SLOW_PEER_TO_PEER_REFUSED] = "a chunk was staged after the GPU driver refused it",
        [SLOW_STAGING_SHORT] = "staging ran short; HIPFILE_STAGING_KB raises its budget",
        [SLOW_NO_WAIT_VALUES] = "a stream waited in a blocking callback, because wait-values are "
                                "missing, bypassed or being captured",
        [SLOW_IN_CALL] =
            "stream I/O ran inside the call, because no copy kernel reaches the buffer",
    };
    return texts[reason];
}

void stats_slow(enum slow_reason reason)
{
    if (level())
        add(&shard()->slow[reason], 1);
    if (log_enabled(LOG_INFO) &&
        !atomic_load_explicit(&slow_logged[reason], memory_order_relaxed) &&
        !atomic_exchange(&slow_logged[reason], true))
        log_write(LOG_INFO, "slower path: %s", stats_slow_text(reason));
}

/* Leaves the pages of unused shards untouched. */
static unsigned shards_in_use(void)
{
    return (unsigned)min_size(atomic_load(&shards_taken), SHARDS);
}

void stats_snapshot(struct snapshot *snapshot)
{
    union shard sum = {.words = {0}};
    const unsigned used = shards_in_use();
    for (unsigned i = 0; i < used; i++) {
        for (size_t word = 0; word < WORDS; word++)
            sum.words[word] += __atomic_load_n(&shards[i].words[word], __ATOMIC_RELAXED);
    }
    snapshot->totals = sum.totals;
    for (int i = 0; i < 2 * FLOWS; i++)
        flow_of(&snapshot->totals, i / 2, i % 2)->busy_ns = busy_ns(&busy[i / 2][i % 2]);
    for (size_t i = 0; i < COUNT_OF(last_batch_bytes); i++)
        snapshot->last_batch_bytes[i] = atomic_load(&last_batch_bytes[i]);
    for (size_t i = 0; i < COUNT_OF(registered_bytes); i++)
        snapshot->registered_bytes[i] = atomic_load(&registered_bytes[i]);
    snapshot->elapsed_ns = time_since(atomic_load(&since));
}

int stats_start(void)
{
    atomic_store(&stopped, false);
    return 0;
}

int stats_stop(void)
{
    atomic_store(&stopped, true);
    return 0;
}

int stats_reset(void)
{
    const unsigned used = shards_in_use();
    for (unsigned i = 0; i < used; i++) {
        for (size_t word = 0; word < WORDS; word++)
            __atomic_store_n(&shards[i].words[word], 0, __ATOMIC_RELAXED);
    }
    for (int i = 0; i < 2 * FLOWS; i++)
        busy_clear(&busy[i / 2][i % 2]);
    for (size_t i = 0; i < COUNT_OF(last_batch_bytes); i++)
        atomic_store(&last_batch_bytes[i], 0);
    atomic_store(&since, now_ns());
    return 0;
}

void stats_forked(void)
{
    for (int i = 0; i < 2 * FLOWS; i++)
        busy_forked(&busy[i / 2][i % 2]);
    stats_reset();
    for (size_t i = 0; i < COUNT_OF(registered_bytes); i++)
        atomic_store(&registered_bytes[i], 0);
    for (size_t i = 0; i < COUNT_OF(slow_logged); i++)
        atomic_store(&slow_logged[i], false);
}

void stats_start_clock(void)
{
    atomic_store(&since, now_ns());
}

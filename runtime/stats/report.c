/* Turns the counters into the public structs, and into the summary at exit. */

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "device/device.h"
#include "runtime/driver/error.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/calls.h"
#include "runtime/stats/totals.h"

enum {
    READ,
    WRITE
};

/* Rounded up, so that work which took any time shows some. */
static uint64_t microseconds(uint64_t ns)
{
    return (ns + 999) / 1000;
}

static uint64_t average_us(uint64_t ns, uint64_t count)
{
    return count ? microseconds(ns) / count : 0;
}

static uint64_t per_second(uint64_t amount, uint64_t ns)
{
    return ns ? (uint64_t)((long double)amount * 1000000 / microseconds(ns)) : 0;
}

static hipFileOpCounter_t both(hipFileOpCounter_t a, hipFileOpCounter_t b)
{
    return (hipFileOpCounter_t){a.ok + b.ok, a.err + b.err};
}

/* The public structs spell out each field for reads and for writes. */
#define FILL_FLOW(stats, way, flow)                                                                \
    do {                                                                                           \
        (stats)->way##_ops = (flow).ops;                                                           \
        (stats)->way##_bytes = (flow).bytes;                                                       \
        (stats)->way##_bw_bytes_per_sec = per_second((flow).bytes, (flow).busy_ns);                \
        (stats)->way##_lat_avg_us = average_us((flow).ns, (flow).ops.ok);                          \
        (stats)->way##_ops_per_sec = per_second((flow).ops.ok, (flow).busy_ns);                    \
        (stats)->way##_lat_sum_us = microseconds((flow).ns);                                       \
    } while (0)

#define FILL_DEVICE_FLOW(stats, way, from, elapsed_ns)                                             \
    do {                                                                                           \
        (stats)->way##_bytes = (from).flow.bytes;                                                  \
        (stats)->way##_bw_bytes_per_sec = per_second((from).flow.bytes, (from).flow.busy_ns);      \
        (stats)->way##_utilization =                                                               \
            min_size((from).flow.busy_ns / ((elapsed_ns) / 100 + 1), 100);                         \
        (stats)->way##_duration_us = microseconds((from).flow.ns);                                 \
        (stats)->n_total_##way##s = (from).flow.ops.ok;                                            \
        (stats)->n_nvfs_##way##s = (from).direct;                                                  \
        (stats)->n_posix_##way##s = (from).staged;                                                 \
        (stats)->n_unaligned_##way##s = (from).unaligned;                                          \
        (stats)->n_##way##s_err = (from).flow.ops.err;                                             \
    } while (0)

static void fill_batches(hipFileStatsLevel1_t *stats, const struct snapshot *snapshot)
{
    const struct totals *const totals = &snapshot->totals;
    const struct flow *const batched = totals->batched;
    const hipFileOpCounter_t done = both(batched[READ].ops, batched[WRITE].ops);
    const uint64_t ns = batched[READ].ns + batched[WRITE].ns;

    stats->batch_submit_ops = totals->submits;
    stats->batch_complete_ops = done;
    stats->batch_setup_ops = totals->calls[STATS_BATCH_SETUP];
    stats->batch_cancel_ops = totals->calls[STATS_BATCH_CANCEL];
    stats->batch_destroy_ops = totals->calls[STATS_BATCH_DESTROY];
    stats->batch_enqueued_ops = totals->enqueued;
    stats->batch_posix_enqueued_ops = totals->enqueued_staged;
    stats->batch_processed_ops = done;
    stats->batch_posix_processed_ops = totals->batched_staged;
    stats->batch_nvfs_submit_ops = totals->submits_direct;
    stats->batch_iouring_submit_ops = totals->submits_on_ring;
    stats->batch_mixed_io_submit_ops = totals->submits_mixed;
    stats->batch_total_submit_ops = totals->submits;

    stats->batch_read_bytes = batched[READ].bytes;
    stats->batch_write_bytes = batched[WRITE].bytes;
    stats->batch_read_bw_bytes = per_second(batched[READ].bytes, batched[READ].busy_ns);
    stats->batch_write_bw_bytes = per_second(batched[WRITE].bytes, batched[WRITE].busy_ns);
    stats->batch_submit_lat_avg_us = average_us(totals->submit_ns, totals->submits.ok);
    stats->batch_completion_lat_avg_us = average_us(ns, done.ok);
    stats->batch_submit_ops_per_sec = per_second(totals->submits.ok, totals->submit_ns);
    stats->batch_complete_ops_per_sec =
        per_second(done.ok, batched[READ].busy_ns + batched[WRITE].busy_ns);
    stats->batch_submit_lat_sum_us = microseconds(totals->submit_ns);
    stats->batch_completion_lat_sum_us = microseconds(ns);
    stats->last_batch_read_bytes = snapshot->last_batch_bytes[READ];
    stats->last_batch_write_bytes = snapshot->last_batch_bytes[WRITE];
}

static void fill_level1(hipFileStatsLevel1_t *stats, const struct snapshot *snapshot)
{
    const struct totals *const totals = &snapshot->totals;
    FILL_FLOW(stats, read, totals->all[READ]);
    FILL_FLOW(stats, write, totals->all[WRITE]);
    stats->hdl_register_ops = totals->calls[STATS_FILE_REGISTER];
    stats->hdl_deregister_ops = totals->calls[STATS_FILE_DEREGISTER];
    stats->buf_register_ops = totals->calls[STATS_BUFFER_REGISTER];
    stats->buf_deregister_ops = totals->calls[STATS_BUFFER_DEREGISTER];
    fill_batches(stats, snapshot);
}

static void fill_level2(hipFileStatsLevel2_t *stats, const struct snapshot *snapshot)
{
    fill_level1(&stats->basic, snapshot);
    memcpy(stats->read_size_kb_hist, snapshot->totals.sizes[READ], sizeof stats->read_size_kb_hist);
    memcpy(stats->write_size_kb_hist, snapshot->totals.sizes[WRITE],
           sizeof stats->write_size_kb_hist);
}

static bool is_used(const struct flow *flow)
{
    return flow->ops.ok || flow->ops.err;
}

/* Returns whether the device did I/O. */
static bool fill_device(hipFilePerGpuStats_t *stats, const struct snapshot *snapshot, int device)
{
    const struct device_totals *const totals = &snapshot->totals.devices[device];
    FILL_DEVICE_FLOW(stats, read, totals->way[READ], snapshot->elapsed_ns);
    FILL_DEVICE_FLOW(stats, write, totals->way[WRITE], snapshot->elapsed_ns);
    stats->n_mmap = totals->registrations.ok + totals->registrations.err;
    stats->n_mmap_ok = totals->registrations.ok;
    stats->n_mmap_err = totals->registrations.err;
    stats->n_mmap_free = totals->deregistrations;
    stats->reg_bytes = snapshot->registered_bytes[device];

    const bool did_io = is_used(&totals->way[READ].flow) || is_used(&totals->way[WRITE].flow);
    if (did_io || stats->n_mmap)
        device_uuid(device, stats->uuid);
    return did_io;
}

static int prepare(void *stats, size_t size, struct snapshot *snapshot)
{
    stats_snapshot(snapshot);
    if (!stats)
        return fail(hipFileInvalidValue, "The pointer for the statistics is NULL");
    memset(stats, 0, size);
    return 0;
}

int stats_get_level1(hipFileStatsLevel1_t *stats)
{
    struct snapshot snapshot;
    const int status = prepare(stats, sizeof *stats, &snapshot);
    if (stats)
        fill_level1(stats, &snapshot);
    return status;
}

int stats_get_level2(hipFileStatsLevel2_t *stats)
{
    struct snapshot snapshot;
    const int status = prepare(stats, sizeof *stats, &snapshot);
    if (stats)
        fill_level2(stats, &snapshot);
    return status;
}

int stats_get_level3(hipFileStatsLevel3_t *stats)
{
    struct snapshot snapshot;
    const int status = prepare(stats, sizeof *stats, &snapshot);
    if (!stats)
        return status;
    fill_level2(&stats->detailed, &snapshot);
    for (int device = 0; device < HIPFILE_MAX_GPUS; device++)
        stats->num_gpus += fill_device(&stats->per_gpu_stats[device], &snapshot, device);
    return 0;
}

/* ---- The summary ---- */

static void summarise_way(const struct totals *totals, int way)
{
    const char *const name = way == READ ? "reads" : "writes";
    const struct flow *const flow = &totals->all[way];
    log_summary("%s: %" PRIu64 " done (%" PRIu64 " in batches), %" PRIu64 " failed, %" PRIu64
                " bytes, %" PRIu64 " us each on average",
                name, flow->ops.ok, totals->batched[way].ops.ok, flow->ops.err, flow->bytes,
                average_us(flow->ns, flow->ops.ok));
    for (unsigned i = 0; i < STATS_BUCKETS; i++) {
        if (totals->sizes[way][i])
            log_summary("%s of %" PRIu64 " KiB to under %" PRIu64 " KiB: %" PRIu64, name,
                        i ? UINT64_C(2) << i : 0, UINT64_C(4) << i, totals->sizes[way][i]);
    }
    for (int device = 0; device < HIPFILE_MAX_GPUS; device++) {
        const struct device_flow *const on = &totals->devices[device].way[way];
        if (is_used(&on->flow))
            log_summary("%s on device %d: %" PRIu64 " direct, %" PRIu64 " staged, %" PRIu64
                        " unaligned, %" PRIu64 " bytes",
                        name, device, on->direct, on->staged, on->unaligned, on->flow.bytes);
    }
}

/* Someone who logs only errors gets it by asking for a statistics level. */
void stats_log_summary(void)
{
    if (!log_enabled(setting_is_chosen(SETTING_STATS_LEVEL) ? LOG_ERROR : LOG_INFO))
        return;
    struct snapshot snapshot;
    stats_snapshot(&snapshot);
    const struct totals *const totals = &snapshot.totals;
    if (!is_used(&totals->all[READ]) && !is_used(&totals->all[WRITE]))
        return;

    summarise_way(totals, READ);
    summarise_way(totals, WRITE);
    log_summary("registered: %" PRIu64 " files, %" PRIu64 " buffers; batches submitted: %" PRIu64,
                totals->calls[STATS_FILE_REGISTER].ok, totals->calls[STATS_BUFFER_REGISTER].ok,
                totals->submits.ok);
    for (unsigned reason = 0; reason < SLOW_REASON_COUNT; reason++) {
        if (totals->slow[reason])
            log_summary("slower path, %" PRIu64 " times: %s", totals->slow[reason],
                        stats_slow_text((enum slow_reason)reason));
    }
}

/* Everything that happens as the library is loaded, at the last Close, at exit and in a fork, in
 * the order in which it happens. */

#include <pthread.h>

#include "base/descriptor.h"
#include "base/forks.h"
#include "base/trace.h"
#include "batch/batch.h"
#include "batch/exit.h"
#include "device/device.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/exit.h"
#include "runtime/driver/patience.h"
#include "runtime/registry/buffer.h"
#include "runtime/registry/file.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/calls.h"
#include "runtime/topology/calls.h"
#include "sched/deferred_close.h"
#include "stream/capture.h"
#include "stream/exit.h"
#include "stream/registry.h"
#include "stream/shutdown.h"

static bool at_last_close(struct driver *driver)
{
    patience_renew();
    batch_finish_writes();
    batch_destroy_all();
    const bool streams_finished = streams_finish_or_cancel(driver);
    stream_deregister_all();
    buffer_deregister_all();
    file_deregister_all();
    return streams_finished;
}

static void at_exit(struct driver *driver, uint64_t deadline)
{
    batch_finish_writes();
    batch_cancel_all(deadline);
    streams_stop_at_exit(driver);
}

static void empty_registries(void)
{
    file_reset();
    buffer_reset();
    batch_reset();
    stream_registry_reset();
    capture_reset();
}

static void before_fork(void)
{
    topology_before_fork();
    device_before_fork();
    forks_note();
}

static void in_parent(void)
{
    forks_note();
    device_after_fork(false);
    topology_after_fork();
}

/* The child has none of the parent's threads, and any lock may be held. */
static void in_child(void)
{
    forks_note();
    device_after_fork(true);
    topology_after_fork();
    settings_forked();
    trace_forked();
    stats_forked();
    descriptor_close_inherited();
    deferred_close_forked();
    io_file_forked();
    driver_forked();
    empty_registries();
}

__attribute__((constructor)) static void at_load(void)
{
    static const struct driver_hooks hooks = {
        .close = at_last_close,
        .retire = streams_retire,
        .main_returned = streams_drop_unsafe,
        .exit = at_exit,
        .reclaim = streams_reclaim_staging,
    };
    driver_hooks = &hooks;
    stats_start_clock();
    empty_registries();
    exit_watch_main();
    pthread_atfork(before_fork, in_parent, in_child);
}

/* After every exit handler. */
__attribute__((destructor)) static void at_end(void)
{
    device_end();
    struct driver *driver = driver_hold_current();
    if (driver) {
        streams_name_unwritten(driver);
        driver_release(driver);
    }
    stats_log_summary();
    trace_end();
}

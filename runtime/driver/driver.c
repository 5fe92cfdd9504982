#include "runtime/driver/driver.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/task_pool.h"
#include "base/thread.h"
#include "device/device.h"
#include "runtime/calls.h"
#include "runtime/driver/error.h"
#include "runtime/driver/exit.h"
#include "runtime/settings/settings.h"
#include "runtime/staging/staging.h"
#include "runtime/topology/placement.h"
#include "runtime/transfer/copy_stream.h"
#include "runtime/transfer/pipeline.h"
#include "sched/pool.h"
#include "sched/sched.h"

#define OPEN (UINT64_C(1) << 63)

#define CACHED_OBJECTS 16384
/* One for each device of a large node. */
#define COPY_THREADS_MAX 16

const struct driver_hooks *driver_hooks;

/* Held across opening and closing, and never on the I/O path. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int64_t use_count;
/* libsluice's jobs, which keep the driver open though the count is zero. The lock is needed only to
 * go from or to none. */
static atomic_size_t work_count;

/* Written under this lock too, and only while no call is inside. */
static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static struct driver *current;

static alignas(CACHE_LINE) _Atomic uint64_t inside; /* OPEN, and the calls under way. */

struct driver *driver_enter(void)
{
    uint64_t seen = inside;
    while (seen & OPEN)
        if (atomic_compare_exchange_weak(&inside, &seen, seen + 1))
            return current;
    return NULL;
}

struct driver *driver_enter_or_await_close(void)
{
    struct driver *driver = driver_enter();
    if (driver)
        return driver;
    pthread_mutex_lock(&life_lock);
    driver = driver_enter();
    pthread_mutex_unlock(&life_lock);
    return driver;
}

void driver_leave(void)
{
    inside--;
}

void driver_hold(struct driver *driver)
{
    driver->holds++;
}

void driver_release(struct driver *driver)
{
    driver->holds--;
}

struct driver *driver_hold_current(void)
{
    pthread_mutex_lock(&current_lock);
    struct driver *driver = current;
    if (driver)
        driver_hold(driver);
    pthread_mutex_unlock(&current_lock);
    return driver;
}

static void set_current(struct driver *driver)
{
    pthread_mutex_lock(&current_lock);
    current = driver;
    pthread_mutex_unlock(&current_lock);
}

static void destroy(struct driver *driver)
{
    if (driver->copy_pool)
        task_pool_destroy(driver->copy_pool);
    if (driver->sched)
        sched_destroy(driver->sched);
    if (driver->copy_streams)
        copy_streams_destroy(driver->copy_streams);
    if (driver->staging)
        staging_destroy(driver->staging);
    freelist_destroy(&driver->chunks);
    freelist_destroy(&driver->file_queues);
    placement_destroy(driver->placement);
    mem_free(driver);
}

static struct driver *create(void)
{
    struct driver *driver = mem_alloc(sizeof *driver);
    if (!driver)
        return NULL;
    driver->placement = placement_create();
    const unsigned homes = placement_homes(driver->placement);
    const unsigned threads = (unsigned)setting(SETTING_THREADS);
    const struct sched_config config = {
        .workers = setting(SETTING_IO_URING) ? threads : 0,
        .threads = setting_is_chosen(SETTING_THREADS) ? threads : POOL_THREADS_MAX,
        .depth = (unsigned)setting(SETTING_QUEUE_DEPTH),
        /* Too few to go round are better left where the kernel puts them. */
        .homes = threads >= homes ? homes : 0,
        .home_cpus = placement_cpus(driver->placement),
    };
    freelist_init(&driver->chunks, sizeof(struct chunk), CACHED_OBJECTS);
    freelist_init(&driver->file_queues, sizeof(struct file_queue), CACHED_OBJECTS);
    driver->sched = sched_create(&config);
    driver->staging = staging_create(driver);
    driver->copy_streams = copy_streams_create();
    driver->copy_pool = task_pool_create("sluice-copy", COPY_THREADS_MAX);
    if (driver->sched && driver->staging && driver->copy_streams && driver->copy_pool)
        return driver;
    destroy(driver);
    return NULL;
}

/* life_lock held, and the count is zero. */
static int open_closed(void)
{
    if (work_count) {
        use_count = 1;
        return 0;
    }
    const int status = settings_open();
    if (status)
        return status;
    set_current(create());
    if (!current) {
        settings_close();
        return fail(ENOMEM, "There is no memory to open the driver");
    }
    exit_watch();
    use_count = 1;
    inside = OPEN;
    return 0;
}

int driver_open(void)
{
    int status = 0;
    pthread_mutex_lock(&life_lock);
    if (use_count)
        use_count++;
    else
        status = open_closed();
    pthread_mutex_unlock(&life_lock);
    return status;
}

int driver_enter_or_open(struct driver **driver)
{
    *driver = use_count ? driver_enter() : NULL;
    if (*driver)
        return 0;
    pthread_mutex_lock(&life_lock);
    const int status = use_count ? 0 : open_closed();
    *driver = driver_enter();
    pthread_mutex_unlock(&life_lock);
    return status;
}

static void retire(struct driver *driver)
{
    while (driver->holds)
        (void)usleep(200);
    driver_hooks->retire(driver);
    /* It may have left files to be closed. */
    while (driver->holds)
        (void)usleep(200);
    destroy(driver);
}

static void *retire_on_thread(void *driver)
{
    device_mark_detached();
    retire(driver);
    return NULL;
}

/* With no thread to be had. A hold outlasts its last event by a moment, or by a stalled read. */
static void retire_here(struct driver *driver, bool soon)
{
    const uint64_t deadline = now_ns() + DRIVER_GRACE_NS;
    while (soon && driver->holds && now_ns() < deadline)
        (void)usleep(100);
    if (soon && !driver->holds)
        retire(driver);
    else
        log_write(LOG_WARN, "No thread can wait for the busy device or file, so staging is kept");
}

/* Freeing pinned memory waits for the whole device, which the user may have parked. So a thread
 * does it, and Close waits for that thread only so long. */
static void retire_aside(struct driver *driver, bool soon)
{
    pthread_t thread;
    if (thread_start(&thread, "sluice-close", retire_on_thread, driver)) {
        retire_here(driver, soon);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += soon ? (time_t)(DRIVER_GRACE_NS / NS_PER_SECOND) : 0;
    if (pthread_timedjoin_np(thread, NULL, &deadline)) {
        log_write(LOG_WARN, "The device or a file is busy, so staging will be freed after Close");
        pthread_detach(thread);
    }
}

/* life_lock held. */
static void close_last(void)
{
    inside &= ~OPEN;
    while (inside)
        (void)usleep(100);
    struct driver *driver = current;
    const bool soon = driver_hooks->close(driver);
    /* At exit HIP may be gone already, and the kernel is about to free everything. */
    if (!exit_has_begun()) {
        set_current(NULL);
        retire_aside(driver, soon);
    }
    settings_close();
}

int driver_close(void)
{
    int status = 0;
    pthread_mutex_lock(&life_lock);
    if (!use_count)
        status = fail(hipFileDriverNotInitialized, "The driver cannot be closed: it is not open");
    else if (use_count == 1 && !work_count)
        close_last();
    use_count -= !status;
    pthread_mutex_unlock(&life_lock);
    return status;
}

static bool add_work_from(size_t least, int change)
{
    for (size_t seen = work_count; seen >= least;)
        if (atomic_compare_exchange_weak(&work_count, &seen, seen + (size_t)change))
            return true;
    return false;
}

int driver_begin_work(void)
{
    if (add_work_from(1, 1))
        return 0;
    pthread_mutex_lock(&life_lock);
    const int status = use_count || work_count ? 0 : open_closed();
    work_count += !status;
    pthread_mutex_unlock(&life_lock);
    return status;
}

void driver_end_work(void)
{
    if (add_work_from(2, -1))
        return;
    pthread_mutex_lock(&life_lock);
    if (!--work_count && !use_count)
        close_last();
    pthread_mutex_unlock(&life_lock);
}

struct driver *driver_at_work(void)
{
    return current;
}

int driver_start_copies(struct driver *driver)
{
    const int error = task_pool_start(driver->copy_pool);
    return error ? fail(-error, "No copy thread could be started: %s", error_text(-error)) : 0;
}

int64_t driver_use_count(void)
{
    return use_count;
}

int driver_start_io(struct driver *driver)
{
    const int error = sched_start(driver->sched);
    return error ? fail(-error, "No I/O thread could be started: %s", error_text(-error)) : 0;
}

bool driver_reclaim_staging(struct driver *driver)
{
    return driver_hooks->reclaim(driver);
}

void driver_forked(void)
{
    pthread_mutex_init(&life_lock, NULL);
    pthread_mutex_init(&current_lock, NULL);
    /* The parent's driver stays reachable, so that leak checkers pass over it. */
    static struct driver *volatile inherited;
    inherited = current ? current : inherited;
    current = NULL;
    use_count = 0;
    work_count = 0;
    inside = 0;
}

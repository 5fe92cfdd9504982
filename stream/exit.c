#include "stream/exit.h"

#include "runtime/driver/lost_writes.h"
#include "runtime/driver/patience.h"
#include "sched/sched.h"
#include "stream/capture.h"
#include "stream/shutdown.h"

#define NONE UINT64_MAX

/* Places among the operations of all streams. */
struct cut {
    uint64_t needed_below; /* One past the last that writes or flushes. */
    uint64_t first;        /* The first to be dropped. */
    const char *cause;     /* For that one, unless it has an obstacle of its own. */
};

static void find_last_write(struct lane *lane, void *context)
{
    struct cut *cut = context;
    struct op *op;
    TAILQ_FOREACH (op, &lane->ops, link) {
        op->at_exit = true;
        if (!op->dead && op->serial >= cut->needed_below && op_changes_files(op))
            cut->needed_below = op->serial + 1;
    }
}

/* A read that neither a write nor a handler can wait for would only delay the exit, and its buffer
 * may have been freed. */
static void find_first_unsafe(struct lane *lane, void *context)
{
    struct cut *cut = context;
    for (const struct op *op = TAILQ_FIRST(&lane->ops); op && op->serial < cut->first;
         op = TAILQ_NEXT(op, link))
        if (!op->dead && (op_exit_obstacle(op) ||
                          (op->serial >= cut->needed_below && !op_result_outlives_main(op))))
            cut->first = op->serial;
}

/* Its I/O would open a gate once HIP has freed it. */
static void find_first_stalled(struct lane *lane, void *context)
{
    struct cut *cut = context;
    const struct op *op = TAILQ_FIRST(&lane->ops);
    if (op && op->has_turn && op->in_flight && !op->dead && op->serial < cut->first)
        cut->first = op->serial;
}

static void drop_in_lane(struct lane *lane, void *context)
{
    const struct cut *cut = context;
    struct op *op;
    TAILQ_FOREACH (op, &lane->ops, link) {
        if (op->dead || op->serial < cut->first)
            continue;
        const char *obstacle = op_exit_obstacle(op);
        op->at_exit = true;
        op_name_unwritten(op, obstacle ? obstacle : cut->cause);
        lane_kill(lane, op, -hipFileDriverClosing);
    }
    lane_advance(lane);
}

/* Later ones may depend on the first, and would write bytes that it never read. */
static void drop(struct lane_table *table, struct cut *cut)
{
    if (cut->first == NONE)
        return;
    capture_refuse_launches();
    lane_table_visit(table, drop_in_lane, cut);
    sched_sweep(table->driver->sched);
}

void streams_drop_unsafe(struct driver *driver)
{
    if (!driver->lanes)
        return;
    struct cut cut = {capture_devices_that_write() ? NONE : 0, NONE, LOST_EARLIER};
    lane_table_visit(driver->lanes, find_last_write, &cut);
    lane_table_visit(driver->lanes, find_first_unsafe, &cut);
    drop(driver->lanes, &cut);
}

void streams_drop_all(struct lane_table *table)
{
    drop(table, &(struct cut){.cause = LOST_EARLIER});
}

/* Those that are still waiting for their turn stay, since a later handler may let them run. */
void streams_stop_at_exit(struct driver *driver)
{
    struct lane_table *table = driver->lanes;
    if (!table)
        return;
    streams_drop_unsafe(driver);
    device_finish(capture_devices_that_write(), patience_deadline(true));
    if (!streams_wait_while_moving(table, false)) {
        struct cut cut = {.first = NONE, .cause = LOST_PATIENCE};
        lane_table_visit(table, find_first_stalled, &cut);
        drop(table, &cut);
    }
    streams_await_io(table);
}

static void name_in_lane(struct lane *lane, void *unused)
{
    (void)unused;
    const struct op *op;
    TAILQ_FOREACH (op, &lane->ops, link)
        if (!op->dead)
            op_name_unwritten(op, LOST_PATIENCE);
}

void streams_name_unwritten(struct driver *driver)
{
    if (driver->lanes)
        lane_table_visit(driver->lanes, name_in_lane, NULL);
}

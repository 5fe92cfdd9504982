#include "stream/shutdown.h"

#include <unistd.h>

#include "runtime/driver/patience.h"
#include "sched/sched.h"
#include "stream/capture.h"

#define LOOK_EVERY_US 200

struct survey {
    bool queued;    /* Some operation is not over. */
    bool working;   /* Some operation has its turn and I/O in flight. */
    bool in_flight; /* Some has, dead or not. */
    uint64_t moves;
};

static void survey_lane(struct lane *lane, void *context)
{
    struct survey *found = context;
    const struct op *op = TAILQ_FIRST(&lane->ops);
    found->working |= op && op->has_turn && op->in_flight;
    while (op && op->dead)
        op = TAILQ_NEXT(op, link);
    found->queued |= op != NULL;
    found->in_flight |= lane->in_flight > 0;
    found->moves += lane->armed + lane->chunks_ended;
}

static struct survey survey(struct lane_table *table)
{
    struct survey found = {0};
    lane_table_visit(table, survey_lane, &found);
    return found;
}

static void find_write(struct lane *lane, void *context)
{
    bool *found = context;
    for (const struct op *op = TAILQ_FIRST(&lane->ops); op && !*found; op = TAILQ_NEXT(op, link))
        *found = !op->dead && op_changes_files(op);
}

static bool is_out_of_patience(struct lane_table *table)
{
    bool writes = false;
    if (now_ns() <= patience_deadline(false))
        return false;
    lane_table_visit(table, find_write, &writes);
    return now_ns() > patience_deadline(writes);
}

bool streams_wait_while_moving(struct lane_table *table, bool io_counts)
{
    uint64_t moves = survey(table).moves;
    for (struct survey now; (now = survey(table)).queued; (void)usleep(LOOK_EVERY_US)) {
        if ((io_counts && now.working) || now.moves != moves)
            patience_renew();
        else if (is_out_of_patience(table))
            return false;
        moves = now.moves;
    }
    return true;
}

void streams_await_io(struct lane_table *table)
{
    while (survey(table).in_flight && now_ns() < patience_deadline(false))
        (void)usleep(LOOK_EVERY_US);
}

static void cancel_waiting(struct lane *lane, void *spared)
{
    struct op *op;
    TAILQ_FOREACH (op, &lane->ops, link) {
        if (op->has_turn && op->in_flight)
            *(bool *)spared = true;
        else
            lane_kill(lane, op, -hipFileDriverClosing);
    }
    lane_advance(lane);
}

bool streams_finish_or_cancel(struct driver *driver)
{
    struct lane_table *table = driver->lanes;
    if (!table)
        return true;
    patience_renew();
    const bool finished = streams_wait_while_moving(table, true);
    capture_refuse_launches();
    for (bool spared = true; spared;) {
        spared = false;
        lane_table_visit(table, cancel_waiting, &spared);
        if (spared)
            (void)usleep(LOOK_EVERY_US);
    }
    sched_sweep(driver->sched);
    return finished;
}

void streams_retire(struct driver *driver)
{
    capture_retire(driver->lanes);
    if (driver->lanes)
        lane_table_destroy(driver->lanes);
}

bool streams_reclaim_staging(struct driver *driver)
{
    return driver->lanes && lane_table_reclaim(driver->lanes);
}

/* Steps on batches. A request enters the model when its event comes, since it may be canceled. */

#include <string.h>

#include "tests/model/state.h"

static struct lane *choose_batch(struct actor *actor)
{
    return &actor->lanes[random_below(&actor->random, BATCHES)];
}

static unsigned outstanding(const struct lane *lane)
{
    unsigned count = 0;
    for (unsigned i = 0; i < lane->count; i++)
        count += lane->ops[i].pending;
    return count;
}

static void take_event(struct actor *actor, struct lane *lane, const hipFileIOEvents_t *event)
{
    struct op *op = event->cookie;
    REQUIRE(actor, op >= lane->ops && op < lane->ops + lane->count && op->pending);
    op->pending = false;
    if (event->status == hipFileCanceled && lane->canceled) {
        oracle_adopt(actor, op);
        return;
    }
    if (event->status != hipFileComplete) {
        note_op(actor, "the wrong", lane, op);
        fail(actor, "The status is %d, with %zd.", event->status, (ssize_t)event->ret);
    }
    oracle_check(actor, op, (ssize_t)event->ret, oracle_apply(op));
}

static void collect(struct actor *actor, struct lane *lane, unsigned least, unsigned room)
{
    struct timespec no_time = {0, 0};
    unsigned count = room;
    const unsigned promised = (unsigned)min_size(least, outstanding(lane));
    REQUIRE_OK(actor, hipFileBatchIOGetStatus(lane->batch, least, &count, lane->events,
                                              least ? NULL : &no_time));
    REQUIRE(actor, count >= promised && count <= room);
    for (unsigned i = 0; i < count; i++)
        take_event(actor, lane, &lane->events[i]);
}

void batch_settle(struct actor *actor, struct lane *lane)
{
    if (lane->count)
        collect(actor, lane, LANE_OPS, LANE_OPS);
    lane->count = 0;
}

void batch_submit(struct actor *actor)
{
    struct lane *lane = choose_batch(actor);
    hipFileIOParams_t params[LANE_OPS];
    const size_t most = one_in(actor, 8) ? LANE_OPS : 6;
    const unsigned count =
        add_group(actor, lane, 1 + (unsigned)random_below(&actor->random, most), false, params);
    REQUIRE_OK(actor, hipFileBatchIOSubmit(lane->batch, count, params, 0));
    explicit_bzero(params, sizeof params);
}

void batch_poll(struct actor *actor)
{
    struct lane *lane = choose_batch(actor);
    const unsigned least = (unsigned)random_below(&actor->random, 3);
    note(actor, "lane %td poll for %u", lane - actor->lanes, least);
    collect(actor, lane, least, least + 1 + (unsigned)random_below(&actor->random, 8));
}

/* What a canceled write did to the length can be told only while no other lane changes it. */
static struct lane *busy_batch(struct actor *actor)
{
    settle_all(actor);
    batch_submit(actor);
    struct lane *lane = actor->lanes;
    while (!lane->count)
        lane++;
    if (one_in(actor, 2))
        collect(actor, lane, 1, 1);
    return lane;
}

void batch_cancel(struct actor *actor)
{
    struct lane *lane = busy_batch(actor);
    note(actor, "lane %td cancel", lane - actor->lanes);
    REQUIRE_OK(actor, hipFileBatchIOCancel(lane->batch));
    lane->canceled = true;
    batch_settle(actor, lane);
    lane->canceled = false;
    oracle_check_all(actor);
}

void batch_adopt(struct actor *actor, struct lane *lane)
{
    for (unsigned i = 0; i < lane->count; i++)
        if (lane->ops[i].pending)
            oracle_adopt(actor, &lane->ops[i]);
    lane->count = 0;
}

void batch_replace(struct actor *actor)
{
    struct lane *lane = busy_batch(actor);
    note(actor, "lane %td destroy", lane - actor->lanes);
    hipFileBatchIODestroy(lane->batch);
    batch_adopt(actor, lane);
    oracle_check_all(actor);
    REQUIRE_OK(actor, hipFileBatchIOSetUp(&lane->batch, LANE_OPS));
}

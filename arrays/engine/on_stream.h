/* A plan as work on a user's stream. A gate may wait only for file I/O, so the copies must be the
 * stream's own: every extent is a request of one stream batch, and one that needs a step is read
 * from, or written to, a generated file whose bytes that step makes or takes. */

#pragma once

#include "arrays/engine/core.h"
#include "arrays/plan/plan.h"

struct stream_work;

/* Whether each extent is one range of memory, and can be worked on a chunk at a time. */
bool plan_suits_stream(const struct plan *plan);

/* Takes over the plan. After a failure, `*made` may have requests on the stream all the same. */
int stream_work_enqueue(struct plan *plan, struct core_stream stream, struct stream_work **made);
bool stream_work_is_queued(const struct stream_work *work);
/* Once the stream has passed: frees the work, and gives its first failure. NULL is allowed. */
int stream_work_finish(struct stream_work *work, bool stream_failed);

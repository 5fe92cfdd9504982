/* Stream capture: recording commands into a graph, and the calls that a capture forbids.
 *
 * Call with the runtime lock held. A check that fails also invalidates the captures concerned. */

#pragma once

#include "command.h"

struct capture;
struct stream;

struct node_set {
    hipGraphNode_t *nodes;
    size_t count;
};

void node_set_free(struct node_set *set);

void captures_start(void);

/* NULL once that capture has ended. */
struct capture *capture_find(unsigned long long id);
/* Invalidates `capture`, if not NULL, and returns `error`. */
hipError_t capture_spoil(struct capture *capture, hipError_t error);

/* For a stream that is capturing. */
hipError_t capture_add(struct stream *stream, const struct command *commands, size_t count);
hipError_t capture_record(struct stream *stream, unsigned long long *id, struct node_set *nodes);

/* Has `stream` follow `nodes` of capture `id`, which draws it into that capture. */
hipError_t capture_join(struct stream *stream, unsigned long long id, const struct node_set *nodes);
/* For a stream that is going away. May release the lock. */
void capture_leave(struct stream *stream);

/* For what cannot be captured: fails if `stream` is capturing. */
hipError_t capture_refuse(const struct stream *stream);
/* Fails for the null stream while a blocking stream of its device is capturing. */
hipError_t capture_check_implicit(const struct stream *stream);
/* For allocations and waits: fails as the modes of the thread and of the captures decide. */
hipError_t capture_check_unsafe(void);
/* For hipMemcpy and hipMemset: fails during any capture in global mode. */
hipError_t capture_check_synchronous(void);
/* For waits on a whole device: fails while any of its streams is capturing. */
hipError_t capture_check_device(int device);

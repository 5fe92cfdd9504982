/* The ways of doing a job. */

#pragma once

#include "tools/bench/job.h"

/* Baselines. */
extern const struct method by_ring;     /* A bare liburing loop, plus memcpy for device memory. */
extern const struct method by_serial;   /* pread, then hipMemcpy from a reused pinned buffer. */
extern const struct method by_pool;     /* 16 threads of that. */
extern const struct method by_callback; /* pread in a host callback, then hipMemcpyAsync. */
extern const struct method by_ring_callback; /* One callback with a ring, and one copy, a group. */
extern const struct method by_opening;       /* open and close. */

/* Through a library. */
extern const struct method by_sync;
extern const struct method by_window;    /* An aligned read into device scratch, then a copy. */
extern const struct method by_sync_pool; /* 16 threads of synchronous calls. */
extern const struct method by_batch;
extern const struct method by_stream;
extern const struct method by_read_ahead;
extern const struct method by_stream_batch;
extern const struct method by_registering;

/* The loader: reads on one stream, kernels on another. */
extern const struct method by_loading_and_computing;
extern const struct method by_loading;
extern const struct method by_computing;

/* 0 if this process may use io_uring, or else an errno. */
int ring_refusal(void);

/* Setting up an io_uring as well as the kernel allows, and emptying its two queues. */

#pragma once

#include <liburing.h>

typedef void ring_handler(void *context, void *data, int result);

/* For the calling thread's use only. `capacity` is how many requests may be in flight. Returns 0 or
 * a negative errno. */
int ring_open(struct io_uring *ring, unsigned *capacity);
void ring_close(struct io_uring *ring);

void ring_reap(struct io_uring *ring, ring_handler *handler, void *context);
/* Withdraws the entries that the kernel has not taken, as if each had ended with `result`. */
void ring_take_back(struct io_uring *ring, ring_handler *handler, void *context, int result);

/* The time during which at least one transfer was in flight, from each one's start and end. */

#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/util.h"

#define BUSY_SPANS 16

struct busy {
    /* The latest stretch with no idle moment. Any thread may move its end on. */
    alignas(CACHE_LINE) _Atomic uint64_t start;
    _Atomic uint64_t end;

    /* Earlier ones, oldest first, since a long transfer that ends later may reach back over them.
     * The closest neighbours are joined to make room, and then include idle time. */
    pthread_mutex_t lock;
    unsigned count;
    struct busy_span {
        uint64_t start, end, ns;
    } spans[BUSY_SPANS];
};

/* Static storage starts out empty. `end` is about now. */
void busy_add(struct busy *busy, uint64_t start, uint64_t end);
uint64_t busy_ns(struct busy *busy);
void busy_clear(struct busy *busy);
void busy_forked(struct busy *busy);

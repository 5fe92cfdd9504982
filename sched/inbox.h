/* How requests reach a worker: any thread puts, and only the worker takes. */

#pragma once

#include <ck_ring.h>
#include <pthread.h>

#include "sched/request.h"

#define INBOX_SIZE 1024

struct inbox {
    /* Each entry is the head of a chain, so a whole submission costs one enqueue. */
    ck_ring_t ring;
    ck_ring_buffer_t entries[INBOX_SIZE];

    /* What did not fit. Putting must not wait, since the worker itself puts. */
    atomic_bool overflowed;
    pthread_mutex_t overflow_lock;
    struct io_list overflow;
};

void inbox_init(struct inbox *inbox);
/* Empties the list, which holds at least one request. */
void inbox_put(struct inbox *inbox, struct io_list *requests);
/* A chain that ends in NULL, or NULL. */
struct io_request *inbox_take(struct inbox *inbox);

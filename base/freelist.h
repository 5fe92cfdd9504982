/* Recycles objects of one size, so that warm I/O paths do not allocate. Any thread may use it. */

#pragma once

#include <pthread.h>
#include <stddef.h>

struct freelist {
    pthread_mutex_t lock;
    void *first;
    size_t size;
    size_t count;
    size_t limit; /* Objects given back past this go to the heap. */
};

void freelist_init(struct freelist *list, size_t size, size_t limit);
/* Frees what is cached. Every object must have been given back. */
void freelist_destroy(struct freelist *list);

/* The contents are undefined. NULL when memory is short. */
void *freelist_take(struct freelist *list);
void freelist_give(struct freelist *list, void *object);

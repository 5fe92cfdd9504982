#include "base/freelist.h"

#include <stdbool.h>

#include "base/alloc.h"

void freelist_init(struct freelist *list, size_t size, size_t limit)
{
    *list = (struct freelist){.lock = PTHREAD_MUTEX_INITIALIZER, .size = size, .limit = limit};
}

void freelist_destroy(struct freelist *list)
{
    while (list->first) {
        void *object = list->first;
        list->first = *(void **)object;
        mem_free(object);
    }
    pthread_mutex_destroy(&list->lock);
}

void *freelist_take(struct freelist *list)
{
    pthread_mutex_lock(&list->lock);
    void *object = list->first;
    if (object) {
        list->first = *(void **)object;
        list->count--;
    }
    pthread_mutex_unlock(&list->lock);
    return object ? object : mem_alloc_small(list->size);
}

void freelist_give(struct freelist *list, void *object)
{
    pthread_mutex_lock(&list->lock);
    const bool keep = list->count < list->limit;
    if (keep) {
        *(void **)object = list->first;
        list->first = object;
        list->count++;
    }
    pthread_mutex_unlock(&list->lock);
    if (!keep)
        mem_free(object);
}

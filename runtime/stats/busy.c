#include "runtime/stats/busy.h"

#include <stdbool.h>
#include <string.h>

static void join_closest(struct busy *busy)
{
    struct busy_span *const last = &busy->spans[--busy->count];
    struct busy_span *best = busy->spans;
    for (struct busy_span *span = best + 1; span < last; span++)
        if (span[1].start - span->end < best[1].start - best->end)
            best = span;
    *best = (struct busy_span){best->start, best[1].end, best->ns + best[1].ns};
    memmove(best + 1, best + 2, (size_t)(last - best - 1) * sizeof *best);
}

/* Forgets all after `time`. A joined span is taken to have been evenly busy. */
static void cut_at(struct busy *busy, uint64_t time)
{
    while (busy->count && busy->spans[busy->count - 1].start >= time)
        busy->count--;
    struct busy_span *span = busy->count ? &busy->spans[busy->count - 1] : NULL;
    if (span && span->end > time) {
        span->ns =
            (uint64_t)((long double)span->ns * (time - span->start) / (span->end - span->start));
        span->end = time;
    }
}

/* Returns false, with the stretch's end in `*seen`, if the transfer began after that. */
static bool extend(struct busy *busy, uint64_t start, uint64_t end, uint64_t *seen)
{
    while (start <= *seen)
        if (end <= *seen || atomic_compare_exchange_weak(&busy->end, seen, end))
            return true;
    return false;
}

void busy_add(struct busy *busy, uint64_t start, uint64_t end)
{
    uint64_t seen = busy->end;
    if (start >= busy->start && extend(busy, start, end, &seen))
        return;
    pthread_mutex_lock(&busy->lock);
    seen = busy->end;
    bool overlaps = extend(busy, start, end, &seen);
    while (!overlaps && !atomic_compare_exchange_strong(&busy->end, &seen, end))
        overlaps = extend(busy, start, end, &seen);
    if (!overlaps) {
        if (busy->count == BUSY_SPANS)
            join_closest(busy);
        busy->spans[busy->count++] = (struct busy_span){busy->start, seen, seen - busy->start};
    }
    if (!overlaps || start < busy->start) {
        cut_at(busy, start);
        atomic_store_explicit(&busy->start, start, memory_order_release);
    }
    pthread_mutex_unlock(&busy->lock);
}

uint64_t busy_ns(struct busy *busy)
{
    pthread_mutex_lock(&busy->lock);
    uint64_t ns = busy->end - busy->start;
    for (unsigned i = 0; i < busy->count; i++)
        ns += busy->spans[i].ns;
    pthread_mutex_unlock(&busy->lock);
    return ns;
}

void busy_clear(struct busy *busy)
{
    pthread_mutex_lock(&busy->lock);
    busy->count = 0;
    busy->start = busy->end;
    pthread_mutex_unlock(&busy->lock);
}

void busy_forked(struct busy *busy)
{
    pthread_mutex_init(&busy->lock, NULL);
}

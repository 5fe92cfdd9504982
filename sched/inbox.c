#include "sched/inbox.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1
#endif
#endif

/* ThreadSanitizer cannot see the ring's assembly. It is told to skip the ring's own words, and that
 * a put comes before the take that returns it. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define RING_BEGIN() AnnotateIgnoreWritesBegin(__FILE__, __LINE__)
#define RING_END() AnnotateIgnoreWritesEnd(__FILE__, __LINE__)
#define HANDED_OVER(chain) __tsan_release(chain)
#define RECEIVED(chain) __tsan_acquire(chain)
#else
#define RING_BEGIN() (void)0
#define RING_END() (void)0
#define HANDED_OVER(chain) (void)0
#define RECEIVED(chain) (void)0
#endif

void inbox_init(struct inbox *inbox)
{
    ck_ring_init(&inbox->ring, INBOX_SIZE);
    inbox->overflowed = false;
    pthread_mutex_init(&inbox->overflow_lock, NULL);
    STAILQ_INIT(&inbox->overflow);
}

void inbox_put(struct inbox *inbox, struct io_list *requests)
{
    struct io_request *chain = STAILQ_FIRST(requests);
    HANDED_OVER(chain);
    RING_BEGIN();
    const bool fitted = ck_ring_enqueue_mpsc(&inbox->ring, inbox->entries, chain);
    RING_END();
    if (!fitted) {
        pthread_mutex_lock(&inbox->overflow_lock);
        STAILQ_CONCAT(&inbox->overflow, requests);
        inbox->overflowed = true;
        pthread_mutex_unlock(&inbox->overflow_lock);
    }
    STAILQ_INIT(requests);
}

struct io_request *inbox_take(struct inbox *inbox)
{
    struct io_request *chain = NULL;
    if (inbox->overflowed) {
        pthread_mutex_lock(&inbox->overflow_lock);
        chain = STAILQ_FIRST(&inbox->overflow);
        STAILQ_INIT(&inbox->overflow);
        inbox->overflowed = false;
        pthread_mutex_unlock(&inbox->overflow_lock);
        return chain;
    }
    RING_BEGIN();
    const bool found = ck_ring_dequeue_mpsc(&inbox->ring, inbox->entries, &chain);
    RING_END();
    if (!found)
        return NULL;
    RECEIVED(chain);
    return chain;
}

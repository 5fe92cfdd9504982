#include "arrays/open/opener.h"

#include "arrays/engine/files.h"
#include "arrays/formats/input.h"
#include "arrays/open/contents.h"
#include "arrays/plan/pieces.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"
#include "base/thread.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_THREADS 32
#define LONGEST_RUN 8

struct slot {
    struct opened opened; /* A worker's until `ready`, and then the consumer's. */
    bool ready;
};

struct opener {
    struct opener_plan plan;
    char *directory;
    pthread_t threads[MOST_THREADS];
    unsigned thread_count, run;
    struct contents *contents; /* Or NULL. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t has_room, has_files;
    uint64_t taken, ready, claimed; /* Each counts the files from the first, with no gap. */
    uint64_t wanted;                /* The consumer sleeps until `ready` is this. */
    bool stopped;
    struct slot slots[];
};

static struct slot *slot_of(struct opener *opener, uint64_t number)
{
    return &opener->slots[number % opener->plan.window];
}

static uint64_t room(const struct opener *opener)
{
    const uint64_t end = contents_are_plenty(opener->contents)
                             ? greater(opener->wanted, opener->claimed)
                             : opener->taken + opener->plan.window;
    return lesser(opener->plan.count, end) - opener->claimed;
}

static void refuse(struct opener *opener, struct opened *opened, const char *path, int status)
{
    opener_drop_contents(opener, opened->source);
    source_release(opened->source);
    error_prefix("%s", path);
    *opened = (struct opened){NULL, status, strdup(sluice_last_error())};
}

/* Files that are opened together tend to be cached together, so the first answers for its run. */
static void choose_access(const struct sluice_source *source, int fd, int *is_cold)
{
    const bool by_cache = !source->access && source->size >= LEAST_DIRECT_READ;
    if (by_cache && *is_cold < 0)
        *is_cold = !file_is_mostly_cached(fd, source->size);
    if (by_cache ? *is_cold : source->access == SLUICE_DIRECT)
        (void)file_go_direct(fd);
}

static int parse(const struct opener *opener, uint64_t number, struct sluice_source *source, int fd)
{
    struct input input = {fd, source->size, source->contents, .window_size = source->size};
    int status = source->contents ? 0 : input_start(&input, fd, source->size);
    if (!status)
        status = opener->plan.parse ? opener->plan.parse(opener->plan.parse_context, number, &input)
                                    : source_read_headers(source, &input);
    if (!source->contents)
        free(input.window);
    return status;
}

static void open_run(struct opener *opener, struct read_ring *ring, uint64_t first, size_t count)
{
    struct ring_read reads[LONGEST_RUN] = {0};
    int is_cold = -1;
    for (size_t i = 0; i < count; i++) {
        struct opened *opened = &slot_of(opener, first + i)->opened;
        const char *path = opener->plan.path_of(opener->plan.context, first + i);
        struct sluice_source *source = opened->source =
            source_create(opener->directory, path, opener->plan.flags);
        const int fd = source ? source_open_file(source) : FAIL_MEMORY();
        if (fd < 0) {
            refuse(opener, opened, path, fd);
            continue;
        }
        source->contents = contents_take(opener->contents, source->size);
        reads[i] = (struct ring_read){fd, .bytes = source->contents};
        if (source->contents) {
            reads[i].size = (uint32_t)align_up(source->size, PAGE_BYTES);
            choose_access(source, fd, &is_cold);
        }
    }
    (void)read_ring_run(ring, reads, count);
    for (size_t i = 0; i < count; i++) {
        struct opened *opened = &slot_of(opener, first + i)->opened;
        if (!opened->source)
            continue;
        int status = contents_finish(&reads[i], opened->source->size);
        if (status || (status = parse(opener, first + i, opened->source, reads[i].fd)))
            refuse(opener, opened, opener->plan.path_of(opener->plan.context, first + i), status);
        close(reads[i].fd);
    }
}

/* Called with the lock, which it drops meanwhile. */
static void open_next(struct opener *opener, struct read_ring *ring)
{
    const uint64_t first = opener->claimed;
    const size_t count = lesser(opener->run, room(opener));
    opener->claimed += count;
    /* Workers wake one another, so that no more run than there is work for. */
    if (room(opener))
        pthread_cond_signal(&opener->has_room);
    pthread_mutex_unlock(&opener->lock);
    open_run(opener, ring, first, count);
    pthread_mutex_lock(&opener->lock);

    for (size_t i = 0; i < count; i++)
        slot_of(opener, first + i)->ready = true;
    const bool was_short = opener->ready < opener->wanted;
    while (opener->ready < opener->claimed && slot_of(opener, opener->ready)->ready)
        opener->ready++;
    if (was_short && opener->ready >= opener->wanted)
        pthread_cond_signal(&opener->has_files);
}

static void *work(void *argument)
{
    struct opener *opener = argument;
    struct read_ring *ring = opener->run > 1 ? read_ring_create(opener->run, false) : NULL;
    pthread_mutex_lock(&opener->lock);
    while (!opener->stopped && opener->claimed < opener->plan.count) {
        if (room(opener))
            open_next(opener, ring);
        else
            pthread_cond_wait(&opener->has_room, &opener->lock);
    }
    pthread_mutex_unlock(&opener->lock);
    read_ring_free(ring);
    return NULL;
}

int opener_start(const struct opener_plan *plan, struct opener **started)
{
    struct opener *opener = calloc(1, sizeof *opener + plan->window * sizeof *opener->slots);
    if (!opener)
        return FAIL_MEMORY();
    opener->plan = *plan;
    opener->directory = plan->directory ? strdup(plan->directory) : getcwd(NULL, 0);
    pthread_mutex_init(&opener->lock, NULL);
    pthread_cond_init(&opener->has_room, NULL);
    pthread_cond_init(&opener->has_files, NULL);
    /* Each holds a descriptor for its ring and each file of its run. A lone file is left to the
     * consumer. */
    const uint64_t threads =
        plan->count > 1 ? lesser(lesser(MOST_THREADS, descriptor_share(16)), plan->count) : 0;
    opener->run = 1;
    if (plan->keep_contents && threads) {
        opener->contents = contents_create();
        const uint64_t each = lesser(descriptor_share(8), plan->count) / threads;
        opener->run = (unsigned)lesser(greater(each, 2) - 1, LONGEST_RUN);
    }
    while (opener->thread_count < threads &&
           !thread_start(&opener->threads[opener->thread_count], "sluice-open", work, opener))
        opener->thread_count++;
    *started = opener;
    return 0;
}

bool opener_wait(struct opener *opener, size_t count)
{
    pthread_mutex_lock(&opener->lock);
    opener->wanted = opener->taken + count;
    if (opener->claimed < opener->wanted)
        pthread_cond_signal(&opener->has_room);
    while (!opener->stopped && opener->ready < opener->wanted) {
        if (opener->thread_count)
            pthread_cond_wait(&opener->has_files, &opener->lock);
        else
            open_next(opener, NULL);
    }
    const bool stopped = opener->stopped;
    pthread_mutex_unlock(&opener->lock);
    return !stopped;
}

struct opened *opener_peek(struct opener *opener, size_t index)
{
    return &slot_of(opener, opener->taken + index)->opened;
}

void opener_drop_contents(struct opener *opener, struct sluice_source *source)
{
    if (source && source->contents) {
        if (contents_give_back(opener->contents, source->contents))
            pthread_cond_signal(&opener->has_room);
        source->contents = NULL;
    }
}

static void clear(struct opener *opener, struct slot *slot)
{
    opener_drop_contents(opener, slot->opened.source);
    source_release(slot->opened.source);
    free(slot->opened.problem);
    *slot = (struct slot){0};
}

void opener_advance(struct opener *opener, size_t count)
{
    for (size_t i = 0; i < count; i++)
        clear(opener, slot_of(opener, opener->taken + i));
    pthread_mutex_lock(&opener->lock);
    opener->taken += count;
    /* Waking the workers for each file would cost more than a warm open does. */
    const bool wake = opener->claimed - opener->taken <= opener->plan.window / 2;
    pthread_mutex_unlock(&opener->lock);
    if (wake)
        pthread_cond_signal(&opener->has_room);
}

void opener_stop(struct opener *opener)
{
    pthread_mutex_lock(&opener->lock);
    opener->stopped = true;
    pthread_mutex_unlock(&opener->lock);
    pthread_cond_broadcast(&opener->has_room);
    pthread_cond_broadcast(&opener->has_files);
}

void opener_free(struct opener *opener)
{
    if (!opener)
        return;
    opener_stop(opener);
    for (unsigned i = 0; i < opener->thread_count; i++)
        pthread_join(opener->threads[i], NULL);
    for (uint64_t number = opener->taken; number < opener->claimed; number++)
        clear(opener, slot_of(opener, number));
    pthread_mutex_destroy(&opener->lock);
    pthread_cond_destroy(&opener->has_room);
    pthread_cond_destroy(&opener->has_files);
    contents_free(opener->contents);
    free(opener->directory);
    free(opener);
}

int opened_raise(const struct opened *opened)
{
    error_set("%s", opened->problem ? opened->problem : "out of memory");
    return opened->status;
}

bool opened_is_skippable(const struct opened *opened, unsigned flags)
{
    return (flags & SLUICE_SKIP_BAD) && opened->problem && opened->status != -ENOMEM &&
           opened->status != -EMFILE && opened->status != -ENFILE;
}

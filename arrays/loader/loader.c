/* The loader's threads take turns to form a batch, fill theirs at the same time, and the batches
 * leave in the order in which they were formed. */

#include "arrays/engine/core.h"
#include "arrays/loader/files.h"
#include "arrays/support/list.h"

#include <unistd.h>

#define MOST_THREADS 16
/* Small batches need several threads to keep this many reads at the drive. */
#define SAMPLES_IN_FLIGHT 128
#define PREFETCH_BYTES (32 << 20)
#define LEAST_PREFETCH 2
#define MOST_DEFAULT_PREFETCH 32
#define LARGEST_BATCH_SIZE (1 << 24)
#define ORDER_FLAGS (SLUICE_SHUFFLE | SLUICE_DROP_LAST | SLUICE_EVEN_RANKS)

struct sluice_loader {
    pid_t process;
    atomic_size_t references; /* The caller's, and one for each batch that it holds. */
    atomic_bool closed;
    sluice_dataset *dataset;
    struct order order;
    struct files *files; /* Where each file is a sample. */
    struct blocks *blocks;
    pthread_t threads[MOST_THREADS];
    unsigned thread_count;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t can_form, can_deliver;
    struct batch *oldest, *newest;
    size_t queued, prefetch;
    uint64_t turn; /* The first that is in no batch yet. */
    bool forming;
    struct failure failure; /* The earliest in the order, */
    struct batch *culprit;  /* which comes out in place of this batch, or of the next if NULL. */
};

/* Checks a caller's options, and fills in their defaults. */
static int take_options(const sluice_loader_options *given, unsigned more_flags,
                        sluice_loader_options *options, sluice_loader **loader)
{
    if (!loader)
        return FAIL(EINVAL, "the place for the loader is NULL");
    *loader = NULL;
    int status = options_copy(options, sizeof *options, given);
    if (status || (status = flags_check(options->flags, ORDER_FLAGS | more_flags)))
        return status;
    options->batch_size += !options->batch_size;
    options->ranks += !options->ranks;
    options->workers += !options->workers;
    if (options->worker >= options->workers)
        return FAIL(EINVAL, "worker %u is not below the number of workers, %u", options->worker,
                    options->workers);
    if (options->workers > 1 && options->max_batch_bytes)
        return FAIL(EINVAL, "workers cannot share batches that max_batch_bytes may end early");
    if (options->rank >= options->ranks)
        return FAIL(EINVAL, "rank %u is not below the number of ranks, %u", options->rank,
                    options->ranks);
    if (options->batch_size > LARGEST_BATCH_SIZE)
        return FAIL(EINVAL, "a batch has at most %d samples, not %zu", LARGEST_BATCH_SIZE,
                    options->batch_size);
    return 0;
}

/* Called with the lock. A NULL batch is one that could not be formed. */
static void fail(sluice_loader *loader, struct batch *batch, int status)
{
    const struct batch *earlier = loader->oldest;
    while (earlier && earlier != batch && earlier != loader->culprit)
        earlier = earlier->next;
    if (!loader->failure.status || earlier == batch) {
        loader->failure.status = 0;
        failure_keep(&loader->failure, status);
        loader->culprit = batch;
    }
}

static int form_from_index(const sluice_loader *loader, uint64_t first, struct batch *batch,
                           size_t *used)
{
    const sluice_dataset *dataset = loader->dataset;
    const int status = batch_set_fields(batch, dataset->fields.count);
    if (status)
        return status;
    for (size_t field = 0; field < dataset->fields.count; field++)
        batch->fields[field].name = dataset->fields.paths[field];
    for (*used = 0; *used < batch->capacity; ++*used) {
        const uint64_t index = order_sample(&loader->order, first + *used);
        for (size_t field = 0; field < dataset->fields.count; field++)
            dataset->find(dataset->index, index, field, batch_next_sample(batch, field));
        if (!batch_accept(batch, index, loader->order.options.max_batch_bytes))
            break;
    }
    return 0;
}

static int form(sluice_loader *loader, uint64_t first, struct batch **formed, size_t *used)
{
    const struct order *order = &loader->order;
    const struct turn turn = order_turn(order, first);
    struct batch *batch = batch_create(lesser(order->options.batch_size, turn.left));
    if (!batch)
        return FAIL_MEMORY();
    const int status = loader->files ? files_form(loader->files, first, batch, used)
                                     : form_from_index(loader, first, batch, used);
    if (status) {
        if (loader->files)
            files_drop_contents(loader->files, batch);
        batch_free(batch, SLUICE_NO_STREAM);
        return status;
    }
    batch->loader = loader;
    batch->public.epoch = turn.position.epoch;
    batch->public.state = order->state;
    batch->public.state.position = batch->public.next = order_after(order, first, *used);
    *formed = batch;
    return 0;
}

static bool has_more(const sluice_loader *loader)
{
    return !loader->closed && !loader->failure.status && loader->turn < loader->order.length;
}

/* Called with the lock, which it drops meanwhile. Gives the batch that it has queued, or NULL. */
static struct batch *queue_next(sluice_loader *loader)
{
    struct batch *batch = NULL;
    size_t used = 0;
    const uint64_t first = loader->turn;
    loader->forming = true;
    pthread_mutex_unlock(&loader->lock);
    const int status = form(loader, first, &batch, &used);
    pthread_mutex_lock(&loader->lock);
    loader->forming = false;
    pthread_cond_signal(&loader->can_form);
    if (status) {
        fail(loader, NULL, status);
        return NULL;
    }
    loader->turn += used;
    *(loader->oldest ? &loader->newest->next : &loader->oldest) = batch;
    loader->newest = batch;
    loader->queued++;
    if (!loader->order.options.prefetch)
        loader->prefetch = greater(
            LEAST_PREFETCH, lesser(PREFETCH_BYTES / (batch->bytes + 1), MOST_DEFAULT_PREFETCH));
    if (batch->public.count)
        blocks_keep(loader->blocks, (loader->prefetch + 1) * batch->public.field_count);
    return batch;
}

static void *work(void *argument)
{
    sluice_loader *loader = argument;
    /* The opener has read each file that is short. */
    struct read_ring *ring = loader->files ? NULL : read_ring_create(SHORT_READS_AT_ONCE, true);
    pthread_mutex_lock(&loader->lock);
    while (has_more(loader)) {
        if (loader->forming || loader->queued >= loader->prefetch) {
            pthread_cond_wait(&loader->can_form, &loader->lock);
            continue;
        }
        struct batch *batch = queue_next(loader);
        if (batch) {
            pthread_mutex_unlock(&loader->lock);
            const int status = batch_fill(batch, loader->blocks, ring, &loader->closed);
            if (loader->files)
                files_drop_contents(loader->files, batch);
            pthread_mutex_lock(&loader->lock);
            batch->filled = true;
            if (status)
                fail(loader, batch, status);
        }
        if (batch == loader->oldest)
            pthread_cond_broadcast(&loader->can_deliver);
    }
    pthread_mutex_unlock(&loader->lock);
    read_ring_free(ring);
    return NULL;
}

static int start_threads(sluice_loader *loader)
{
    const sluice_loader_options *options = &loader->order.options;
    uint64_t wanted = lesser(greater(SAMPLES_IN_FLIGHT / options->batch_size, 2), MOST_THREADS);
    wanted = options->prefetch ? lesser(wanted, options->prefetch) : wanted;
    int status = 0;
    while (loader->thread_count < wanted &&
           !(status =
                 thread_start(&loader->threads[loader->thread_count], "sluice-load", work, loader)))
        loader->thread_count++;
    return loader->thread_count ? 0 : FAIL(-status, "cannot start a thread");
}

static int start(sluice_dataset *dataset, const sluice_loader_options *options,
                 sluice_loader **started)
{
    sluice_loader *loader = LIST_NEW(sluice_loader, 1);
    if (!loader)
        return FAIL_MEMORY();
    loader->process = getpid();
    loader->references = 1;
    loader->dataset = dataset;
    dataset->references++;
    loader->prefetch = options->prefetch ? options->prefetch : LEAST_PREFETCH;
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->can_form, NULL);
    pthread_cond_init(&loader->can_deliver, NULL);

    int status = blocks_create(options, &loader->blocks);
    if (!status)
        status = order_start(&loader->order, options, &dataset->info);
    if (!status && !dataset->find)
        status = files_start(dataset, &loader->order, &loader->files);
    if (!status)
        status = start_threads(loader);
    if (status)
        sluice_loader_close(loader);
    else
        *started = loader;
    return status;
}

int sluice_loader_open(const sluice_dataset *dataset, const sluice_loader_options *options,
                       sluice_loader **loader)
{
    sluice_loader_options chosen;
    const int status = take_options(options, 0, &chosen, loader);
    if (status)
        return status;
    return dataset ? start((sluice_dataset *)dataset, &chosen, loader)
                   : FAIL(EINVAL, "the data set is NULL");
}

int sluice_loader_open_files(const char *const *paths, size_t count,
                             const sluice_loader_options *options, sluice_loader **loader)
{
    sluice_loader_options chosen;
    int status = take_options(options, DATASET_FLAGS, &chosen, loader);
    if (status)
        return status;
    const sluice_dataset_options files = {sizeof files, SLUICE_ARRAY_FILES,
                                          .flags = chosen.flags & DATASET_FLAGS};
    sluice_dataset *dataset;
    if (!(status = sluice_dataset_open(paths, count, &files, &dataset)))
        status = start(dataset, &chosen, loader);
    sluice_dataset_close(dataset);
    return status;
}

int sluice_loader_open_rows(const sluice_array *const *arrays, size_t fields, size_t shards,
                            const sluice_loader_options *options, sluice_loader **loader)
{
    sluice_loader_options chosen;
    int status = take_options(options, DATASET_FLAGS, &chosen, loader);
    if (status)
        return status;
    sluice_dataset *dataset;
    status = sluice_dataset_of_rows(arrays, fields, shards, chosen.flags & ACCESS_FLAGS, &dataset);
    if (!status)
        status = start(dataset, &chosen, loader);
    sluice_dataset_close(dataset);
    return status;
}

uint64_t sluice_loader_samples(const sluice_loader *loader)
{
    return loader ? loader->order.state.samples : 0;
}

/* Called with the lock. */
static int try_to_deliver(sluice_loader *loader, const sluice_batch **delivered)
{
    struct batch *batch = loader->oldest;
    if (loader->failure.status && batch == loader->culprit)
        return failure_raise(&loader->failure);
    if (!batch)
        return loader->turn == loader->order.length ? SLUICE_END : SLUICE_PENDING;
    if (!batch->filled)
        return SLUICE_PENDING;
    loader->oldest = batch->next;
    loader->queued--;
    loader->references++;
    pthread_cond_signal(&loader->can_form);
    *delivered = &batch->public;
    return SLUICE_OK;
}

int sluice_loader_next(sluice_loader *loader, int timeout_ms, const sluice_batch **batch)
{
    if (!loader || !batch)
        return FAIL(EINVAL, "the %s is NULL", loader ? "place for the batch" : "loader");
    *batch = NULL;
    if (loader->process != getpid())
        return FAIL(ECHILD, "the loader belongs to the parent process: open one in the child");
    const uint64_t deadline = deadline_in(timeout_ms);
    int status;
    pthread_mutex_lock(&loader->lock);
    while ((status = try_to_deliver(loader, batch)) == SLUICE_PENDING &&
           cond_wait_until(&loader->can_deliver, &loader->lock, deadline))
        continue;
    /* Another caller may be waiting for the batch behind this one, or for the end. */
    if (status == SLUICE_OK)
        pthread_cond_broadcast(&loader->can_deliver);
    pthread_mutex_unlock(&loader->lock);
    return status;
}

static void release(sluice_loader *loader)
{
    if (--loader->references)
        return;
    files_free(loader->files);
    sluice_dataset_close(loader->dataset);
    pthread_mutex_destroy(&loader->lock);
    pthread_cond_destroy(&loader->can_form);
    pthread_cond_destroy(&loader->can_deliver);
    free(loader);
}

/* In a forked child these two free nothing, since a thread that is gone may hold any lock. */

void sluice_batch_release(const sluice_batch *batch, hipStream_t stream)
{
    sluice_loader *loader = batch ? ((const struct batch *)batch)->loader : NULL;
    if (!loader || loader->process != getpid())
        return;
    batch_free((struct batch *)batch, stream);
    release(loader);
}

void sluice_loader_close(sluice_loader *loader)
{
    if (!loader || loader->process != getpid())
        return;
    pthread_mutex_lock(&loader->lock);
    loader->closed = true;
    pthread_cond_broadcast(&loader->can_form);
    pthread_mutex_unlock(&loader->lock);
    files_interrupt(loader->files);
    for (unsigned i = 0; i < loader->thread_count; i++)
        pthread_join(loader->threads[i], NULL);
    files_stop(loader->files);

    for (struct batch *batch; (batch = loader->oldest);) {
        loader->oldest = batch->next;
        batch_free(batch, SLUICE_NO_STREAM);
    }
    blocks_close(loader->blocks);
    release(loader);
}

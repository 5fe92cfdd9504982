#include "arrays/open/contents.h"

#include "arrays/engine/core.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define LARGEST_FILE (512 << 10)
#define SLAB (2 << 20)
#define SLABS 48
#define PLENTY 24
#define MAPPED ((size_t)(SLABS + 1) * SLAB)

/* Files fill one slab after another, and leave in about the same order. */
struct contents {
    char *mapping, *base;
    atomic_uint slabs_in_use;

    pthread_mutex_t lock; /* Guards the rest. */
    unsigned files[SLABS];
    unsigned current;
    size_t used; /* Of that one. */
};

struct contents *contents_create(void)
{
    struct contents *contents = LIST_NEW(struct contents, 1);
    char *mapping = contents ? mmap(NULL, MAPPED, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                             : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        free(contents);
        return NULL;
    }
    madvise(mapping, MAPPED, MADV_HUGEPAGE);
    madvise(mapping, MAPPED, MADV_DONTFORK);
    contents->mapping = mapping;
    contents->base = mapping + (-(uintptr_t)mapping & (SLAB - 1));
    pthread_mutex_init(&contents->lock, NULL);
    return contents;
}

void contents_free(struct contents *contents)
{
    if (!contents)
        return;
    munmap(contents->mapping, MAPPED);
    pthread_mutex_destroy(&contents->lock);
    free(contents);
}

char *contents_take(struct contents *contents, uint64_t size)
{
    if (!contents || !size || size > LARGEST_FILE)
        return NULL;
    size = align_up(size, PAGE);
    char *bytes = NULL;
    pthread_mutex_lock(&contents->lock);
    for (unsigned slab = 0; slab < SLABS && contents->used + size > SLAB; slab++) {
        if (!contents->files[slab]) {
            contents->current = slab;
            contents->used = 0;
        }
    }
    if (contents->used + size <= SLAB) {
        bytes = contents->base + (size_t)contents->current * SLAB + contents->used;
        contents->used += size;
        contents->slabs_in_use += !contents->files[contents->current]++;
    }
    pthread_mutex_unlock(&contents->lock);
    return bytes;
}

bool contents_give_back(struct contents *contents, const char *bytes)
{
    pthread_mutex_lock(&contents->lock);
    const bool emptied = !--contents->files[(bytes - contents->base) / SLAB];
    const bool relieved = emptied && contents->slabs_in_use-- == PLENTY;
    pthread_mutex_unlock(&contents->lock);
    return relieved;
}

bool contents_are_plenty(const struct contents *contents)
{
    return contents && contents->slabs_in_use >= PLENTY;
}

struct contents_ring {
    struct io_uring ring;
    bool broken; /* It holds requests that must never be submitted. */
};

struct contents_ring *contents_ring_create(unsigned depth)
{
    /* The setting is what the environment says only while the driver is open. */
    bool wanted = false;
    if (!core_begin()) {
        (void)hipFileGetParameterBool(hipFileParamPreferIOUring, &wanted);
        core->end_work();
    }
    struct contents_ring *ring = wanted ? LIST_NEW(struct contents_ring, 1) : NULL;
    /* From Linux 6.1, a thread can sleep through all but its last completion. */
    if (!ring ||
        !io_uring_queue_init(depth, &ring->ring,
                             IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) ||
        !io_uring_queue_init(depth, &ring->ring, 0))
        return ring;
    free(ring);
    return NULL;
}

void contents_ring_free(struct contents_ring *ring)
{
    if (ring)
        io_uring_queue_exit(&ring->ring);
    free(ring);
}

void contents_read_ahead(struct contents_ring *ring, struct contents_read *reads, size_t count)
{
    if (!ring || ring->broken)
        return;
    unsigned queued = 0;
    for (struct contents_read *read = reads; read < reads + count; read++) {
        struct io_uring_sqe *entry = read->bytes ? io_uring_get_sqe(&ring->ring) : NULL;
        if (!entry)
            continue;
        io_uring_prep_read(entry, read->fd, read->bytes, (unsigned)align_up(read->size, PAGE), 0);
        io_uring_sqe_set_data(entry, read);
        queued++;
    }
    int out = queued ? io_uring_submit_and_wait(&ring->ring, queued) : 0;
    ring->broken = out != (int)queued;
    while (out > 0) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(&ring->ring, &completion))
            continue;
        struct contents_read *read = io_uring_cqe_get_data(completion);
        read->done = completion->res >= (int)read->size;
        io_uring_cqe_seen(&ring->ring, completion);
        out--;
    }
}

int contents_finish(const struct contents_read *read)
{
    if (read->done || !read->bytes)
        return 0;
    if (read->direct) {
        if (pread(read->fd, read->bytes, align_up(read->size, PAGE), 0) >= (ssize_t)read->size)
            return 0;
        /* Some file systems refuse only at the first read. */
        fcntl(read->fd, F_SETFL, 0);
    }
    return file_read(read->fd, read->bytes, read->size, 0);
}

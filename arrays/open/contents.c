#include "arrays/open/contents.h"

#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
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

int contents_finish(const struct ring_read *read, uint64_t size)
{
    if (!read->bytes || read->moved >= size ||
        pread(read->fd, read->bytes, read->size, 0) >= (ssize_t)size)
        return 0;
    /* Some file systems refuse O_DIRECT only at the first read. */
    fcntl(read->fd, F_SETFL, 0);
    return file_read(read->fd, read->bytes, size, 0);
}

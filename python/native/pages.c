/* Fresh host memory for arrays. Faulting it in can cost more than reading the file does. */

#include "native.h"

#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *pages_map(size_t size)
{
    char *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED)
        return NULL;
    if (size >= 2 * HUGE_PAGE)
        madvise(address, size, MADV_HUGEPAGE);
    return address;
}

/* A process has only so many mappings, and may keep any number of small batches. */
void *pages_allocate(void *context UNUSED, size_t size)
{
    void *block;
    if (size >= HUGE_PAGE)
        return pages_map(size);
    return posix_memalign(&block, size < HUGE_PAGE / 32 ? 256 : 4096, size) ? NULL : block;
}

void pages_free(void *context UNUSED, void *block, size_t size)
{
    if (size >= HUGE_PAGE)
        munmap(block, size);
    else
        free(block);
}

#include "arrays/checkpoint/snapshot.h"

#include "arrays/checkpoint/checkpoint.h"
#include "arrays/checkpoint/overlaps.h"
#include "arrays/engine/gpu.h"
#include "arrays/support/list.h"
#include "base/user_memory.h"

#include <sys/mman.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define HOST (-1)
/* A shorter row has few cache lines to itself. */
#define LEAST_STREAMED 256
#define LINE_SIZE 64
#define PREFETCH_DISTANCE 1024

struct snapshot {
    int device;
    char *bytes;
    size_t size, used;
};

static void release(struct snapshot *snapshot)
{
    if (snapshot->bytes && snapshot->device == HOST)
        munmap(snapshot->bytes, snapshot->size);
    else if (snapshot->bytes)
        gpu_free(SLUICE_DEVICE, snapshot->device, snapshot->bytes);
    snapshot->bytes = NULL;
    snapshot->size = 0;
}

static int grow(struct snapshot *snapshot, size_t size)
{
    release(snapshot);
    void *bytes = NULL;
    int status = 0;
    if (snapshot->device != HOST) {
        status = gpu_allocate(SLUICE_DEVICE, snapshot->device, size, &bytes);
    } else {
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (bytes == MAP_FAILED)
            status = FAIL_MEMORY();
        else
            madvise(bytes, size, MADV_HUGEPAGE);
    }
    if (!status)
        snapshot->bytes = bytes, snapshot->size = size;
    return error_in("no room for the copy that SLUICE_CHECKPOINT_SNAPSHOT takes", status);
}

/* Counts the part into the snapshot on its device, and gives which that is. */
static int assign(struct snapshots *snapshots, const struct placement *part, bool is_on_host,
                  size_t *index)
{
    int device = HOST;
    const int status = is_on_host ? 0 : gpu_locate(part->data, &device);
    if (status)
        return status;
    for (*index = 0; *index < snapshots->count && snapshots->items[*index].device != device;)
        ++*index;
    if (*index == snapshots->count) {
        if (!LIST_GROW(snapshots->items, snapshots->count))
            return FAIL_MEMORY();
        snapshots->items[snapshots->count++] = (struct snapshot){.device = device};
    }
    snapshots->items[*index].used += part->size;
    return 0;
}

/* An ordinary store first reads its cache line, and pushes the solver's data out. memcpy avoids
 * both only for one run of many megabytes, which neither a row nor a small array is. */
static void copy_past_the_cache(char *to, const char *from, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    done = size < LEAST_STREAMED ? size : -(uintptr_t)to % LINE_SIZE;
    memcpy(to, from, done);
    for (; size - done >= LINE_SIZE; done += LINE_SIZE) {
        /* The processor's own prefetching stops at the end of each page. */
        __builtin_prefetch((const void *)((uintptr_t)from + done + PREFETCH_DISTANCE));
        for (size_t at = done; at < done + LINE_SIZE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    }
#endif
    memcpy(to + done, from + done, size - done);
}

static void copy_on_host(const struct mapping *mapping, char *dense)
{
    for (uint64_t at = 0; at < mapping->size;) {
        const struct mapping_rows rows = mapping_rows_at(mapping, at, mapping->size);
        for (uint64_t i = 0; i < rows.count; i++, at += rows.width)
            copy_past_the_cache(dense + at,
                                mapping->memory + rows.memory_offset + i * rows.memory_stride,
                                rows.width);
    }
#ifdef __x86_64__
    _mm_sfence();
#endif
}

static int copy(struct snapshot *snapshot, struct placement *part, hipStream_t stream)
{
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    const struct mapping mapping = placement_map(part, part->slice, part->slice, 0, axes);
    part->data = snapshot->bytes + snapshot->used;
    part->memory = part->slice;
    snapshot->used += part->size;
    if (snapshot->device == HOST) {
        copy_on_host(&mapping, part->data);
        return 0;
    }
    const int status = gpu_gather(stream, &mapping, part->data);
    if (status)
        error_prefix("the memory of array '%s'", part->array->name);
    return status;
}

int snapshots_take(struct snapshots *snapshots, struct placement *parts, size_t count,
                   hipStream_t stream)
{
    size_t *homes = LIST_NEW(size_t, count);
    int status = homes ? 0 : FAIL_MEMORY();
    const size_t on_host =
        count ? user_memory_count_readable(&parts->data, sizeof *parts, count) : 0;
    for (size_t i = 0; !status && i < count; i++)
        status = parts[i].size ? assign(snapshots, &parts[i], i < on_host, &homes[i]) : 0;
    for (size_t i = 0; i < snapshots->count; i++) {
        struct snapshot *snapshot = &snapshots->items[i];
        if (!status && snapshot->used > snapshot->size)
            status = grow(snapshot, snapshot->used);
        /* The host copies now, so what the stream still has to write there must come first. */
        if (!status && snapshot->used && snapshot->device == HOST)
            status = checkpoint_await_stream(stream);
        snapshot->used = 0;
    }
    for (size_t i = 0; !status && i < count; i++)
        status = parts[i].size ? copy(&snapshots->items[homes[i]], &parts[i], stream) : 0;
    for (size_t i = 0; i < snapshots->count; i++)
        snapshots->items[i].used = 0;
    free(homes);
    return status;
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        release(&snapshots->items[i]);
    free(snapshots->items);
}

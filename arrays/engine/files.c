#include "arrays/engine/files.h"

#include "arrays/engine/core.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PROBES 16
#define PAGES_FOR_A_PROBE 64
/* Jobs take an eighth of the process's descriptors, and a direct file may need a second one. */
#define DESCRIPTOR_SHARE 8

static atomic_size_t files_open;

static void forget_files(void)
{
    files_open = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_files);
}

bool open_files_are_many(void)
{
    return files_open && files_open >= descriptor_share(DESCRIPTOR_SHARE);
}

int descriptor_open(const struct sluice_source *source)
{
    const int fd = source_reopen(source);
    if (fd >= 0) {
        files_open++;
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    }
    return fd;
}

void descriptor_release(int fd)
{
    close(fd);
    files_open--;
}

/* What one job takes from one file. */
struct demand {
    uint64_t start, end;
    uint64_t bytes, runs;
    bool inflates;
};

struct probe {
    int fd;
    char *map; /* Of the whole file and a page more, or NULL to ask by reading. */
    size_t page;
};

static bool is_cached(const struct probe *probe, uint64_t page)
{
    unsigned char state = 0;
    if (probe->map)
        return mincore(probe->map + page * probe->page, 1, &state) == 0 && (state & 1);
    /* Where the file system cannot say, the cache is the safer guess. */
    return preadv2(probe->fd, &(struct iovec){&state, 1}, 1, (off_t)(page * probe->page),
                   RWF_NOWAIT) >= 0 ||
           errno != EAGAIN;
}

static bool is_mostly_cached(int fd, uint64_t file_size, const struct demand *demand)
{
    struct probe probe = {.fd = fd, .page = (size_t)sysconf(_SC_PAGESIZE)};
    /* Past the largest block that the cache may round the file's end up to. */
    const uint64_t beyond = align_up(file_size, 4 << 20) / probe.page;
    const size_t map_size = (beyond + 1) * probe.page;
    char *const map = mmap(NULL, map_size, PROT_NONE, MAP_SHARED, fd, 0);
    probe.map = map == MAP_FAILED ? NULL : map;
    /* Of a file that it may not write, a process is told that every page is cached. */
    if (probe.map && is_cached(&probe, beyond))
        probe.map = NULL;

    const uint64_t first = demand->start / probe.page;
    const uint64_t pages = (demand->end - 1) / probe.page + 1 - first;
    const uint64_t probes = lesser(PROBES, pages / PAGES_FOR_A_PROBE + 1), step = pages / probes;
    /* Asking by reading fetches the page, so the next load must ask about others. */
    struct timespec now = {0};
    if (!probe.map)
        clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t shift = (step / 2 + (uint64_t)now.tv_nsec) % step;
    uint64_t cached = 0;
    for (uint64_t i = 0; i < probes; i++)
        cached += is_cached(&probe, first + i * step + shift);
    if (map != MAP_FAILED)
        munmap(map, map_size);
    return 2 * cached > probes;
}

bool file_is_mostly_cached(int fd, uint64_t size)
{
    return is_mostly_cached(fd, size, &(struct demand){.end = size});
}

static struct demand demand_of(const struct extent *extents, size_t count)
{
    struct demand demand = {.start = extents->encoding.offset};
    for (const struct extent *each = extents;
         each < extents + count && each->source == extents->source; each++) {
        const struct mapping *mapping = each->encoding.kind ? NULL : each->mappings;
        const bool follows = each->encoding.offset == demand.end && each->encoding.kind;
        demand.end = greater(demand.end, extent_end(each));
        demand.bytes += mapping ? mapping->size : each->encoding.size;
        demand.runs += mapping ? mapping->size / mapping->run : !follows || !demand.runs;
        demand.inflates |= each->encoding.deflated_size != 0;
    }
    return demand;
}

/* Gives whether the descriptor now has O_DIRECT. */
static bool choose_access(int fd, const struct sluice_source *source, const struct demand *demand)
{
    if (demand->inflates || !demand->runs ||
        (source->size <= TINY_FILE_SIZE && source->access != SLUICE_DIRECT))
        return false;
    /* No read-ahead for the probes, nor for a part of the file. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    const bool wanted = source->access ? source->access == SLUICE_DIRECT
                                       : demand->bytes / demand->runs >= LEAST_DIRECT_READ &&
                                             !is_mostly_cached(fd, source->size, demand);
    if (wanted && file_go_direct(fd))
        return true;
    if (demand->bytes >= source->size - source->size / 8)
        posix_fadvise(fd, 0, 0, POSIX_FADV_NORMAL);
    return false;
}

int open_file_for(const struct extent *extents, size_t count, struct open_file **opened)
{
    const struct sluice_source *source = extents->source;
    *opened = NULL;
    if (!source || source->contents)
        return 0;
    struct open_file file = {source->handle, -1, source->direct, !source->handle, 1};
    if (file.own) {
        if ((file.fd = source_reopen(source)) < 0)
            return file.fd;
        const struct demand demand = demand_of(extents, count);
        file.direct = choose_access(file.fd, source, &demand);
        const int status = core_status(core->adopt(file.fd, &file.handle), "cannot read it");
        if (status)
            return status;
    }
    if (!(*opened = malloc(sizeof file))) {
        if (file.own)
            hipFileHandleDeregister(file.handle);
        return FAIL_MEMORY();
    }
    files_open += file.own;
    **opened = file;
    return 0;
}

struct open_file *open_file_retain(struct open_file *file)
{
    if (file)
        file->references++;
    return file;
}

void open_file_release(struct open_file *file)
{
    if (!file || --file->references)
        return;
    if (file->own)
        hipFileHandleDeregister(file->handle);
    files_open -= file->own;
    free(file);
}

int open_file_read(const struct open_file *file, void *bytes, size_t size, size_t enough,
                   uint64_t offset)
{
    const ssize_t count = core->transfer(file->handle, false, bytes, size, enough, offset);
    if (count < 0)
        return core_status((int)count, "cannot read");
    return (size_t)count < enough ? FAIL(EBADMSG, "truncated while in use") : 0;
}

int open_file_write(const struct open_file *file, const void *bytes, size_t size, uint64_t offset)
{
    const ssize_t count = core->transfer(file->handle, true, (void *)bytes, size, size, offset);
    return count < 0 ? core_status((int)count, "cannot write") : 0;
}

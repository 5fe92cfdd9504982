/* Usage: whole read|write FILE SIZE THREADS
 * Reads a cached file into fresh huge pages, or writes as many bytes directly to a new file and
 * flushes it. A write has nothing to gather or hash. */

#include "bare.h"

#include <fcntl.h>
#include <string.h>

#define CHUNK ((size_t)4 << 20)

static int fd;
static size_t size, threads;
static char *memory;
static atomic_size_t next, ended;

static void *read_chunks(void *unused)
{
    for (size_t at; (at = atomic_fetch_add(&next, CHUNK)) < size;)
        require(pread(fd, memory + at, CHUNK, (off_t)at) > 0, "read");
    return unused;
}

static void *write_chunks(void *unused)
{
    for (size_t at; (at = atomic_fetch_add(&next, CHUNK)) < size;)
        require(pwrite(fd, memory + at, CHUNK, (off_t)at) == CHUNK, "write");
    require(++ended < threads || !fdatasync(fd), "flush");
    return unused;
}

int main(int argc, char **argv)
{
    require(argc == 5, "run without a direction, a file, a size and a number of threads");
    const int writes = strcmp(argv[1], "write") == 0;
    size = (strtoull(argv[3], NULL, 10) + CHUNK - 1) / CHUNK * CHUNK;
    threads = strtoull(argv[4], NULL, 10);
    fd = open(argv[2], writes ? O_WRONLY | O_CREAT | O_DIRECT : O_RDONLY, 0600);
    require(fd >= 0 && !(writes && posix_fallocate(fd, 0, (off_t)size)), "open the file");
    memory = huge_pages(size);
    if (writes)
        memset(memory, 1, size);
    time_threads(threads, writes ? write_chunks : read_chunks, 1);
    return EXIT_SUCCESS;
}

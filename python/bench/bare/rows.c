/* Usage: rows FILE TABLE SIZE
 * Reads SIZE bytes through the page cache for each 64-bit offset in TABLE, a batch at a time on
 * each of two rings. That is the cheapest way to cached rows that a file's truncation cannot crash.
 */

#include "bare.h"

#include <fcntl.h>

#define BATCH 256

static int fd;
static const uint64_t *offsets;
static size_t count, size;
static atomic_size_t next;

static void *work(void *batch)
{
    struct io_uring ring;
    require(!io_uring_queue_init(BATCH, &ring, 0), "make a ring");
    for (size_t first; (first = atomic_fetch_add(&next, BATCH)) + BATCH <= count;) {
        for (size_t i = 0; i < BATCH; i++)
            io_uring_prep_read(io_uring_get_sqe(&ring), fd, (char *)batch + i * size,
                               (unsigned)size, offsets[first + i]);
        finish_reads(&ring, BATCH, size);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 4, "run without a file, a table and a size");
    const int table = open(argv[2], O_RDONLY);
    fd = open(argv[1], O_RDONLY);
    require(table >= 0 && fd >= 0, "open a file");
    count = (size_t)lseek(table, 0, SEEK_END) / sizeof *offsets;
    offsets = mmap(NULL, count * sizeof *offsets, PROT_READ, MAP_PRIVATE | MAP_POPULATE, table, 0);
    require(offsets != MAP_FAILED, "map the table");
    size = strtoull(argv[3], NULL, 10);
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    time_threads(2, work, BATCH * size);
    return EXIT_SUCCESS;
}

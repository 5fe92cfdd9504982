/* Usage: files DIRECTORY COUNT SIZE
 * Reads the files 000000.npy and so on, of SIZE bytes after a header of 128, with no more calls
 * than that takes, and puts their data back to back in fresh memory, as a batch has it. */

#include "bare.h"

#include <fcntl.h>
#include <string.h>

#define THREADS 16
#define RUN 8
#define HEADER 128

static const char *directory;
static size_t count, size, slot;
static char *batches;
static atomic_size_t next;

static void *work(void *buffers)
{
    struct io_uring ring;
    require(!io_uring_queue_init(RUN, &ring, 0), "make a ring");
    for (size_t first; (first = atomic_fetch_add(&next, RUN)) < count;) {
        const unsigned run = count - first < RUN ? (unsigned)(count - first) : RUN;
        int fds[RUN];
        for (unsigned i = 0; i < run; i++) {
            char path[4096];
            (void)snprintf(path, sizeof path, "%s/%06zu.npy", directory, first + i);
            fds[i] = open(path, O_RDONLY | O_DIRECT);
            io_uring_prep_read(io_uring_get_sqe(&ring), fds[i], (char *)buffers + i * slot,
                               (unsigned)slot, 0);
        }
        finish_reads(&ring, run, HEADER + size);
        for (unsigned i = 0; i < run; i++) {
            close(fds[i]);
            memcpy(batches + (first + i) * size, (char *)buffers + i * slot + HEADER, size);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 4, "run without a directory, a count and a size");
    directory = argv[1];
    count = strtoull(argv[2], NULL, 10);
    size = strtoull(argv[3], NULL, 10);
    slot = (HEADER + size + 4095) / 4096 * 4096;
    batches = huge_pages(count * size);
    time_threads(THREADS, work, RUN * slot);
    return EXIT_SUCCESS;
}

/* ring FILE TABLE SIZE DEPTH fresh|touched
 *
 * Reads SIZE bytes directly for each pair of 64-bit words in TABLE, from that offset of FILE to
 * that offset of huge pages, on one io_uring and with nothing else. Prints the seconds. */

#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MOST_READS (1 << 20)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    static uint64_t table[MOST_READS][2];
    struct io_uring ring;
    if (argc != 6)
        return 2;
    const unsigned size = (unsigned)strtoul(argv[3], NULL, 10),
                   depth = (unsigned)strtoul(argv[4], NULL, 10);
    const int fd = open(argv[1], O_RDONLY | O_DIRECT);
    const ssize_t count =
        read(open(argv[2], O_RDONLY), table, sizeof table) / (ssize_t)sizeof *table;
    size_t room = size;
    for (ssize_t i = 0; i < count; i++)
        room = table[i][1] + size > room ? table[i][1] + size : room;
    char *const memory =
        mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fd < 0 || count <= 0 || memory == MAP_FAILED || io_uring_queue_init(depth, &ring, 0))
        return 1;
    madvise(memory, room, MADV_HUGEPAGE);
    if (strcmp(argv[5], "touched") == 0)
        memset(memory, 1, room);

    const double start = now();
    for (ssize_t started = 0, ended = 0; ended < count;) {
        for (; started < count && started - ended < depth; started++)
            io_uring_prep_read(io_uring_get_sqe(&ring), fd, memory + table[started][1], size,
                               table[started][0]);
        io_uring_submit_and_wait(&ring, 1);
        for (struct io_uring_cqe *cqe; io_uring_peek_cqe(&ring, &cqe) == 0; ended++) {
            if (cqe->res <= 0)
                return 1;
            io_uring_cqe_seen(&ring, cqe);
        }
    }
    printf("%.9f\n", now() - start);
    return 0;
}

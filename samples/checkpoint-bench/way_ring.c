/* The drive's own speed: each rank writes as many bytes as it holds to its stretch of one file,
 * from a buffer that it never refills. */

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checkpoint-bench/files.h"
#include "checkpoint-bench/way.h"
#include "common/program.h"

#define IN_FLIGHT (16 * MIB)
#define HUGE_PAGE (2 * MIB)

static const char *noise(void)
{
    static _Alignas(4096) uint64_t room[(IN_FLIGHT + HUGE_PAGE) / sizeof(uint64_t)];
    uint64_t *words = (uint64_t *)round_up((uintptr_t)room, HUGE_PAGE);
    static uint64_t state;
    if (!state) {
        madvise(words, IN_FLIGHT, MADV_HUGEPAGE);
        for (size_t i = 0; i < IN_FLIGHT / sizeof *words; i++)
            words[i] = next_random(&state);
    }
    return (const char *)words;
}

static void write_all(int fd, uint64_t offset, uint64_t total, uint64_t request)
{
    struct io_uring ring;
    const int status = io_uring_queue_init((unsigned)(IN_FLIGHT / request), &ring, 0);
    if (status)
        die("cannot make a ring: %s", strerror(-status));
    for (uint64_t sent = 0, done = 0; done < total;) {
        while (sent < total && sent - done + request <= IN_FLIGHT) {
            const uint64_t size = total - sent < request ? total - sent : request;
            struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
            io_uring_prep_write(entry, fd, noise() + sent % IN_FLIGHT, (unsigned)size,
                                offset + sent);
            entry->user_data = size;
            sent += size;
        }
        io_uring_submit_and_wait(&ring, 1);
        for (struct io_uring_cqe *result; !io_uring_peek_cqe(&ring, &result);) {
            if (result->res != (int)result->user_data)
                die("a write failed: %s", strerror(result->res < 0 ? -result->res : ENOSPC));
            done += result->user_data;
            io_uring_cqe_seen(&ring, result);
        }
    }
    io_uring_queue_exit(&ring);
}

static void save(const struct way *way, const struct mesh *mesh, const char *directory)
{
    const uint64_t total = round_up(mesh_bytes(mesh), 4 * KIB);
    const int fd = open(files_path(directory), O_WRONLY | O_CREAT | O_DIRECT | O_CLOEXEC, 0666);
    if (fd < 0)
        die("cannot create %s for direct I/O: %m", files_path(directory));
    /* Writes that extend a file take turns. */
    if (mesh->rank == 0 && fallocate(fd, 0, 0, (off_t)total * mesh->ranks) && errno != EOPNOTSUPP)
        die("cannot allocate %s: %m", files_path(directory));
    MPI_Barrier(MPI_COMM_WORLD);
    write_all(fd, total * (uint64_t)mesh->rank, total, way->variant * MIB);
    close(fd);
    files_make_durable(directory);
}

const struct way ring_ways[] = {
    {RING, "A bare ring, 1 MiB writes", 1, save, NULL},
    {RING, "A bare ring, 4 MiB writes", 4, save, NULL},
};

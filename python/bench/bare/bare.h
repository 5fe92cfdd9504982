/* What the bare programs share. */

#pragma once

#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static inline void require(int holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "cannot %s\n", what);
    _exit(EXIT_FAILURE);
}

static inline char *huge_pages(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "map memory");
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

/* Submits `count` reads, each of which must give `size` bytes. */
static inline void finish_reads(struct io_uring *ring, unsigned count, size_t size)
{
    io_uring_submit_and_wait(ring, count);
    while (count--) {
        struct io_uring_cqe *done;
        require(!io_uring_wait_cqe(ring, &done) && done->res == (int)size, "read");
        io_uring_cqe_seen(ring, done);
    }
}

/* Runs `work` on threads, each with `bytes` of fresh memory, and prints the seconds. */
static inline void time_threads(size_t count, void *(*work)(void *memory), size_t bytes)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    char *memory = huge_pages(count * bytes);
    pthread_t *threads = calloc(count, sizeof *threads);
    for (size_t i = 0; i < count; i++)
        require(threads && !pthread_create(&threads[i], NULL, work, memory + i * bytes), "start");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    free(threads);
}

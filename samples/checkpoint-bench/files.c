#include "checkpoint-bench/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/program.h"

const char *files_path(const char *directory)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/peer", directory);
    return path;
}

static bool is_first_rank(void)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 0;
}

static void apply(const char *path, int (*call)(int fd))
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || call(fd))
        die("cannot flush %s: %m", path);
    close(fd);
}

void files_make_durable(const char *directory)
{
    MPI_Barrier(MPI_COMM_WORLD);
    apply(files_path(directory), fsync);
    if (is_first_rank())
        apply(directory, fsync);
}

/* The flush afterwards keeps the freeing of blocks out of the next way's time. */
static void for_each_file(const char *directory, void (*visit)(int directory, const char *name))
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_first_rank()) {
        DIR *listing = opendir(directory);
        if (!listing)
            die("cannot list %s: %m", directory);
        for (const struct dirent *entry; (entry = readdir(listing));)
            if (entry->d_name[0] != '.')
                visit(dirfd(listing), entry->d_name);
        closedir(listing);
        apply(directory, fsync);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void evict(int directory, const char *name)
{
    const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
        die("cannot evict %s from the page cache", name);
    close(fd);
}

static void erase(int directory, const char *name)
{
    if (unlinkat(directory, name, 0))
        die("cannot remove %s: %m", name);
}

void files_evict(const char *directory)
{
    for_each_file(directory, evict);
}

void files_remove(const char *directory)
{
    for_each_file(directory, erase);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void files_remove_directory(const char *directory)
{
    if (nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS))
        die("cannot remove %s: %m", directory);
}

#include "loader/descriptors.h"

#include "common/program.h"
#include "loader/pipeline.h"

#include <fcntl.h>
#include <sys/resource.h>

/* For what the HIP runtime and the library open later. */
#define RESERVE 16

/* The library holds up to two descriptors for a file until its I/O ends, and the loader holds one
 * for each file of the batch that it is queuing. */
static size_t descriptors_per_batch_file(unsigned streams)
{
    return (size_t)2 * streams * BATCHES_PER_STREAM + 1;
}

static size_t count_free(rlim_t limit, size_t enough)
{
    size_t count = 0;
    for (int fd = 0; (rlim_t)fd < limit && count < enough; fd++)
        count += fcntl(fd, F_GETFD) < 0;
    return count;
}

void fit_descriptor_limit(struct options *options)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    const size_t wanted =
        RESERVE + options->batch_files * descriptors_per_batch_file(options->streams);
    const size_t available = count_free(limit.rlim_cur, wanted);
    if (available == wanted)
        return;
    if (available < RESERVE + descriptors_per_batch_file(1))
        die("a limit of %ju open files is too low: raise it with 'ulimit -n'",
            (uintmax_t)limit.rlim_cur);

    while (RESERVE + descriptors_per_batch_file(options->streams) > available)
        options->streams--;
    const size_t files = (available - RESERVE) / descriptors_per_batch_file(options->streams);
    if (files < options->batch_files)
        options->batch_files = files;
    complain("using --batch %zu --streams %u to stay under the limit of %ju open files",
             options->batch_files, options->streams, (uintmax_t)limit.rlim_cur);
}

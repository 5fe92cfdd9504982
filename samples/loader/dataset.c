#include "loader/dataset.h"

#include "common/program.h"

#include <errno.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_bad(struct dataset *dataset, const char *path, const char *cause)
{
    complain("%s: %s", path, cause);
    dataset->bad++;
}

static void add_file(struct dataset *dataset, const char *path)
{
    struct problem problem;
    struct input input;
    struct npy_array array;
    bool good = input_open(&input, path, &problem);
    if (good) {
        good = npy_read_header(&input, &array, &problem);
        close(input.fd);
    }
    if (!good) {
        add_bad(dataset, path, problem.text);
        return;
    }
    dataset->samples = grow(dataset->samples, dataset->count, sizeof *dataset->samples);
    dataset->samples[dataset->count++] =
        (struct sample){.path = format_text("%s", path), .array = array};
    dataset->bytes += array.size;
    if (array.size > dataset->largest)
        dataset->largest = array.size;
}

static int compare_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Links can lead to one directory by many paths. Only the first counts. */
static bool is_first_visit(void **visited, const struct stat *status)
{
    char *key = format_text("%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    char **found = tsearch(key, visited, compare_text);
    if (!found)
        die("out of memory");
    if (*found == key)
        return true;
    free(key);
    return false;
}

static void visit(struct dataset *dataset, FTS *tree, FTSENT *entry, void **visited)
{
    const bool wanted = entry->fts_level == FTS_ROOTLEVEL || is_data_file(entry->fts_name, ".npy");
    switch (entry->fts_info) {
    case FTS_D:
        if (!is_first_visit(visited, entry->fts_statp))
            fts_set(tree, entry, FTS_SKIP);
        break;
    case FTS_DP:
    case FTS_DC:
        break;
    case FTS_NS:
    case FTS_DNR:
    case FTS_ERR:
        /* It may be a directory of data, unless it is a link that leads only to itself. */
        if (wanted || entry->fts_errno != ELOOP)
            add_bad(dataset, entry->fts_path, strerror(entry->fts_errno));
        break;
    case FTS_SLNONE:
        if (wanted)
            add_bad(dataset, entry->fts_path, "a symbolic link to nothing");
        break;
    default:
        if (wanted)
            add_file(dataset, entry->fts_path);
    }
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

struct dataset dataset_scan(const char *directory)
{
    char *roots[] = {(char *)directory, NULL};
    FTS *tree = access(directory, F_OK) == 0 ? fts_open(roots, FTS_LOGICAL, by_name) : NULL;
    if (!tree)
        die("%s: %s", directory, strerror(errno));

    struct dataset dataset = {0};
    void *visited = NULL;
    for (FTSENT *entry; errno = 0, (entry = fts_read(tree));)
        visit(&dataset, tree, entry, &visited);
    if (errno)
        add_bad(&dataset, directory, strerror(errno));
    tdestroy(visited, free);
    fts_close(tree);
    return dataset;
}

void dataset_free(const struct dataset *dataset)
{
    for (size_t i = 0; i < dataset->count; i++) {
        free(dataset->samples[i].path);
        npy_free(&dataset->samples[i].array);
    }
    free(dataset->samples);
}

size_t dataset_order(const struct dataset *dataset, const struct options *options, unsigned epoch,
                     struct sample **order)
{
    /* Every rank makes the same shuffle of the whole set, so they need not talk. */
    uint64_t seed = options->seed, state = next_random(&seed) + epoch;
    for (size_t i = 0; i < dataset->count; i++) {
        const size_t other = options->shuffle ? next_random(&state) % (i + 1) : i;
        order[i] = order[other];
        order[other] = &dataset->samples[i];
    }
    size_t count = 0;
    for (size_t i = options->rank; i < dataset->count; i += options->ranks)
        order[count++] = order[i];
    return count;
}

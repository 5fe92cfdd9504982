#include "tests/checkpoint/job.h"

#include <dirent.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

char directory[256];
char job_sentence[2048];

void directory_create(void)
{
    snprintf(directory, sizeof directory, "%s/checkpoint-XXXXXX", test_directory());
    cr_assert(mkdtemp(directory));
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

void directory_remove(void)
{
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *directory_listing(void)
{
    static char listing[1024];
    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, alphasort);
    cr_assert(count >= 0);
    char *at = listing;
    *at = '\0';
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        if (strlen(name) == strlen("step-000000000000.ckpt"))
            at += sprintf(at, "%ld ", strtol(name + strlen("step-"), NULL, 10));
        else if (*name != '.')
            at += sprintf(at, "%.40s ", name);
    }
    free(entries);
    return listing;
}

const char *path_of(uint64_t step)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/step-%012" PRIu64 ".ckpt", directory, step);
    return path;
}

void flip_byte(uint64_t step, off_t offset)
{
    const int fd = open(path_of(step), O_RDWR);
    offset += offset < 0 ? lseek(fd, 0, SEEK_END) : 0;
    unsigned char byte;
    ASSERT_EQ(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x10;
    ASSERT_EQ(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

static struct {
    struct job *job;
    bool saving;
    pthread_barrier_t barrier;
    const void *offered[MAX_RANKS];
    int results[MAX_RANKS];
    char sentences[MAX_RANKS][sizeof job_sentence];
} world;

static int gather(intptr_t rank, const void *mine, int size, void *all, const int *sizes,
                  const int *offsets)
{
    world.offered[rank] = mine;
    pthread_barrier_wait(&world.barrier);
    for (int i = 0; i < world.job->size; i++)
        if (sizes[i])
            memcpy((char *)all + offsets[i], world.offered[i], (size_t)sizes[i]);
    pthread_barrier_wait(&world.barrier);
    return size != sizes[rank];
}

static int minimum(intptr_t rank, int *value)
{
    const int mine = *value;
    world.offered[rank] = &mine;
    pthread_barrier_wait(&world.barrier);
    for (int i = 0; i < world.job->size; i++)
        if (*(const int *)world.offered[i] < *value)
            *value = *(const int *)world.offered[i];
    pthread_barrier_wait(&world.barrier);
    world.offered[rank] = NULL;
    return 0;
}

static int broadcast(intptr_t rank, void *bytes, int size, int root)
{
    world.offered[rank] = bytes;
    pthread_barrier_wait(&world.barrier);
    if (rank != root)
        memcpy(bytes, world.offered[root], (size_t)size);
    pthread_barrier_wait(&world.barrier);
    return 0;
}

static bool run_rank(unsigned index, void *unused)
{
    (void)unused;
    struct job *job = world.job;
    const struct rank *rank = &job->ranks[index];
    const sluice_group group = {(int)index, job->size, index, minimum, broadcast, .gather = gather};
    const sluice_checkpoint_options options = {sizeof options, &group, job->keep,
                                               .flags = job->flags | rank->flags};
    const uint64_t step = job->step + rank->later;
    sluice_checkpoint *checkpoint;
    int result = sluice_checkpoint_open(directory, &options, &checkpoint);
    if (!result && world.saving)
        result = sluice_checkpoint_begin(checkpoint, step, rank->parts, rank->part_count,
                                         job->values, job->value_count, SLUICE_NO_STREAM);
    else if (!result)
        result = sluice_checkpoint_restore(checkpoint, step, rank->parts, rank->part_count,
                                           SLUICE_NO_STREAM,
                                           group.rank == job->size - 1 ? &job->info : NULL);
    const int closed = sluice_checkpoint_close(checkpoint);
    world.results[index] = result ? result : closed;
    snprintf(world.sentences[index], sizeof job_sentence, "%s",
             world.results[index] ? sluice_last_error() : "");
    return true;
}

static int run(struct job *job, bool saving)
{
    sluice_checkpoint_release(job->info);
    job->info = NULL;
    world.job = job;
    world.saving = saving;
    pthread_barrier_init(&world.barrier, NULL, (unsigned)job->size);
    failures_on_threads((unsigned)job->size, run_rank, NULL);
    pthread_barrier_destroy(&world.barrier);
    for (int i = 1; i < job->size; i++) {
        cr_assert_str_eq(world.sentences[i], world.sentences[0]);
        ASSERT_EQ(world.results[i], world.results[0]);
    }
    memcpy(job_sentence, world.sentences[0], sizeof job_sentence);
    return world.results[0];
}

int job_save(struct job *job)
{
    return run(job, true);
}

int job_restore(struct job *job)
{
    return run(job, false);
}

void job_add(struct job *job, int rank, sluice_part part)
{
    cr_assert(rank < MAX_RANKS && job->ranks[rank].part_count < MAX_PARTS);
    job->ranks[rank].parts[job->ranks[rank].part_count++] = part;
    job->size = job->size > rank ? job->size : rank + 1;
}

const char *job_last_error(void)
{
    return job_sentence;
}

void assert_result(int result, int code, const char *(*sentence)(void), const char *words,
                   const char *call, int line)
{
    cr_assert(result == -code && strstr(sentence(), words),
              "line %d: %s gave %d, \"%s\"; expected %d, \"%s\"", line, call, result, sentence(),
              -code, words);
}

sluice_checkpoint *open_alone(unsigned flags, unsigned keep)
{
    const sluice_checkpoint_options options = {sizeof options, NULL, keep, .flags = flags};
    sluice_checkpoint *checkpoint;
    ASSERT_DONE(sluice_checkpoint_open(directory, &options, &checkpoint));
    return checkpoint;
}

int save_alone(sluice_checkpoint *checkpoint, uint64_t step, sluice_part part)
{
    const int result =
        sluice_checkpoint_begin(checkpoint, step, &part, 1, NULL, 0, SLUICE_NO_STREAM);
    return result ? result : sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER);
}

#include "tests/checkpoint/job.h"

#include <dirent.h>
#include <ftw.h>
#include <inttypes.h>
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
    (void)about, (void)kind;
    return walk->level ? remove(path) : 0;
}

void directory_remove_files(void)
{
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void directory_remove(void)
{
    directory_remove_files();
    rmdir(directory);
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
        else if (strstr(name, "abandoned-") == name)
            at += sprintf(at, "(%ld) ", strtol(strrchr(name, '-') + 1, NULL, 10));
        else if (strstr(name, "next") == name)
            at = stpcpy(at, "partial ");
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

void flip_found(uint64_t step, const void *bytes, size_t size, off_t offset)
{
    const int fd = open(path_of(step), O_RDONLY);
    const size_t length = (size_t)lseek(fd, 0, SEEK_END);
    char *file = malloc(length);
    ASSERT_EQ(pread(fd, file, length, 0), length);
    close(fd);
    const char *found = memmem(file, length, bytes, size);
    cr_assert(found);
    flip_byte(step, found - file + offset);
    free(file);
}

static struct {
    struct job *job;
    bool saving;
    int results[MAX_RANKS];
    char sentences[MAX_RANKS][sizeof job_sentence];
} world;

static bool run_rank(unsigned index, void *unused)
{
    (void)unused;
    struct job *job = world.job;
    const struct rank *rank = &job->ranks[index];
    const sluice_group group = group_for_rank((int)index, !job->lacks_exchange);
    const sluice_checkpoint_options options = {sizeof options, &group, job->keep,
                                               job->flags | rank->flags, job->stripe_size};
    const sluice_checkpoint_info **info = group.rank == job->size - 1 ? &job->info : NULL;
    const uint64_t step = job->step + rank->later;
    sluice_checkpoint *checkpoint;
    int result = sluice_checkpoint_open(rank->directory ? rank->directory : directory, &options,
                                        &checkpoint);
    if (!result && world.saving)
        result = sluice_checkpoint_begin(checkpoint, step, rank->parts, rank->part_count,
                                         job->values, job->value_count, SLUICE_NO_STREAM);
    else if (!result && job->file)
        result = sluice_checkpoint_restore_file(checkpoint, job->file, rank->parts,
                                                rank->part_count, SLUICE_NO_STREAM, info);
    else if (!result)
        result = sluice_checkpoint_restore(checkpoint, step, rank->parts, rank->part_count,
                                           SLUICE_NO_STREAM, info);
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
    group_create(job->size);
    failures_on_threads((unsigned)job->size, run_rank, NULL);
    for (int i = 1; i < job->size; i++) {
        cr_assert_str_eq(world.sentences[i], world.sentences[0]);
        ASSERT_EQ(world.results[i], world.results[0]);
    }
    const char *blame = strstr(world.sentences[0], "(on rank");
    cr_assert(!blame || !strstr(blame + 1, "(on rank"), "%s", world.sentences[0]);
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

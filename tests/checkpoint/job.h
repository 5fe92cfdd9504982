/* A job whose ranks are threads, on a directory that lasts as long as the test. */

#pragma once

#include "tests/checkpoint/group.h"
#include "tests/support/support.h"

#define MAX_PARTS 8

extern char directory[256];
/* A suite's .init and .fini. */
void directory_create(void);
void directory_remove(void);
void directory_remove_files(void);
/* Its entries, sorted, with a space after each. Checkpoints are given by their step alone, in
 * brackets if they are abandoned, and a save under way as "partial". */
const char *directory_listing(void);
const char *path_of(uint64_t step);
/* A negative offset counts from the end. */
void flip_byte(uint64_t step, off_t offset);
/* The same, `offset` into the first place where the file has these bytes. */
void flip_found(uint64_t step, const void *bytes, size_t size, off_t offset);

struct rank {
    sluice_part parts[MAX_PARTS];
    size_t part_count;
    uint64_t later;        /* Added to the job's step. */
    unsigned flags;        /* Added to the job's. */
    const char *directory; /* In place of the test's. */
};

struct job {
    int size;
    unsigned flags, keep;
    uint64_t step, stripe_size;
    bool lacks_exchange;
    const char *file; /* To restore from, in place of a step. */
    const sluice_value *values;
    size_t value_count;
    struct rank ranks[MAX_RANKS];
    const sluice_checkpoint_info *info; /* The last rank's, after a restore. */
};

void job_add(struct job *job, int rank, sluice_part part);

/* Each opens, acts and closes. It asserts that all ranks got one result and one sentence, and gives
 * the result. */
int job_save(struct job *job);
int job_restore(struct job *job);
extern char job_sentence[2048];

/* For this thread's calls, and for jobs. */
#define ASSERT_DONE(call) ASSERT_FAILS(call, 0, "")
#define ASSERT_FAILS(call, code, words)                                                            \
    assert_result(call, code, sluice_last_error, words, #call, __LINE__)
#define ASSERT_JOB_DONE(call) ASSERT_JOB_FAILS(call, 0, "")
#define ASSERT_JOB_FAILS(call, code, words)                                                        \
    assert_result(call, code, job_last_error, words, #call, __LINE__)
const char *job_last_error(void);
void assert_result(int result, int code, const char *(*sentence)(void), const char *words,
                   const char *call, int line);

/* For one rank, on this thread. */
sluice_checkpoint *open_alone(unsigned flags, unsigned keep);
int save_alone(sluice_checkpoint *checkpoint, uint64_t step, sluice_part part);

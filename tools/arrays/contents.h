/* What `ls`, `verify` and `convert` share: libsluice, which is loaded only for them, and what it
 * finds at a path. */

#pragma once

#include <sluice.h>
#include <sluice/checkpoint.h>
#include <stdio.h>

#include "tools/common/problem.h"

/* clang-format off */
#define ARRAY_CALLS(X)                                                                             \
    X(last_error) X(open_many) X(close) X(count) X(at) X(find) X(metadata) X(skipped)              \
    X(dtype_name) X(has_checksum) X(verify) X(convert) X(checkpoint_list) X(checkpoint_free_list)
/* clang-format on */

extern struct array_calls {
#define POINTER(name) __typeof__(sluice_##name) *(name);
    ARRAY_CALLS(POINTER)
#undef POINTER
} sluice;

struct option;
struct arguments {
    const char *command, *help;
    const struct option *options;
    const char *const *names;    /* Of the operands, up to a NULL. */
    void (*take)(void *context); /* Gets each option but --help. */
    void *context;
};

/* Also loads the library. False when the command is to end with `*status`. */
bool arguments_read(const struct arguments *arguments, int argc, char **argv, enum status *status);

struct contents {
    sluice_set *set;
    const sluice_array **arrays;
    size_t count;
};

/* With `lenient`, bad files are skipped and a directory's shards may repeat names. It prints why it
 * fails, and is then empty. */
bool contents_open(struct contents *contents, const char *path, bool lenient);
void contents_close(struct contents *contents);
/* Prints why each file was skipped, and gives their number. */
size_t contents_report_skipped(const struct contents *contents);

/* The checkpoints in a directory. Any other path has none. */
size_t list_steps(const char *path, sluice_checkpoint_step **steps);

/* With control characters and backslashes as escapes, since a file chooses the text. */
void print_text(const char *text, FILE *out);
/* Prints a sentence on standard error, and gives STATUS_FAILED. */
enum status complain(const char *sentence);

/* For a sluice_watcher. It keeps one line up to date on standard error, if that is a terminal. */
void show_progress(void *context, uint64_t done, uint64_t total);
void end_progress(void);

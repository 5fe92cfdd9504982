/* A failure is a negated errno, with a sentence in the calling thread's sluice_last_error(). */

#pragma once

#include "base/util.h"

#include <errno.h>
#include <sluice.h>

#define ERROR_TEXT_SIZE 1024

void error_set(const char *format, ...) PRINTF_LIKE(1, 2);
/* Puts "text: " before the sentence, such as the file that it is about. */
void error_prefix(const char *format, ...) PRINTF_LIKE(1, 2);
/* Sets "text: strerror(errno)", and gives errno. */
int error_set_system(const char *format, ...) PRINTF_LIKE(1, 2);

/* These set the sentence and give a negative code. Macros, so that analysers see the sign. */
#define FAIL(code, ...) (error_set(__VA_ARGS__), -(code))
#define FAIL_SYSTEM(...) error_negate(error_set_system(__VA_ARGS__))
#define FAIL_MEMORY() FAIL(ENOMEM, "out of memory")

static inline int error_negate(int code)
{
    return code > 0 ? -code : -EIO;
}

/* Passes `status` on, with "path: " before the sentence if it is a failure. */
static inline int error_in(const char *path, int status)
{
    if (status < 0)
        error_prefix("%s", path);
    return status;
}

/* The errno for a hipFileOpError_t, or the errno itself. */
int error_number(long long code);
/* The status of a hipFile call that this thread has just made: 0, or "action: its sentence". */
int error_from_hipfile(hipFileError_t error, const char *action);
/* The status of a transfer's negative result: a negated errno or hipFileOpError_t. */
int error_from_result(ssize_t result, const char *action);

/* Carries a failure to another thread. Zeroed, it holds none. */
struct failure {
    int status;
    char text[ERROR_TEXT_SIZE];
};

/* Keeps this thread's sentence, if `status` is a failure and the first. */
void failure_keep(struct failure *failure, int status);
/* Makes it this thread's, and gives its status. */
int failure_raise(const struct failure *failure);

/* Copies a caller's struct that starts with its own size over a zeroed one of ours. NULL is all
 * defaults. Fields from a later release must be zero. */
int options_copy(void *ours, size_t size, const void *theirs);

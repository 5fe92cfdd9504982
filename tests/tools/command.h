/* Running the `sluice` command as a user does, in an empty directory of the test's own. */

#pragma once

#include <sys/types.h>

#include <criterion/criterion.h>
#include <jansson.h>

struct run {
    int status; /* The exit status, or the negated signal. */
    char *out, *err;
    json_t *json; /* The output, if it is JSON. */
};

/* The suite's fixtures. */
void enter_directory(void);
void leave_directory(void);

/* The result lasts until the next run. A run that leaves a file of its own behind fails. */
#define SLUICE(...) (start_sluice((const char *[]){"sluice", __VA_ARGS__, NULL}), finish_sluice())
pid_t start_sluice(const char *const *arguments);
const struct run *finish_sluice(void);

/* These change the world for later runs. The test is skipped where that is not allowed. */
void refuse_io_uring(void);
void mount_here(const char *type, const char *options);

void assert_status(const struct run *run, int status);
void assert_contains(const char *text, const char *part);

/* The element of `object[array]` whose `key` is `value`. */
json_t *element(const json_t *object, const char *array, const char *key, const char *value);
/* "" for null. */
const char *text_of(const json_t *object, const char *key);
double number_of(const json_t *object, const char *key);

/* The caller frees it. */
char *read_file(const char *path);

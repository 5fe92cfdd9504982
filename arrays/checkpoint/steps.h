/* What a directory of checkpoints holds, going by the names of its files. Nothing here changes it.
 */

#pragma once

#include "arrays/checkpoint/manifest.h"

#include <limits.h>

#define STEPS_LOCK_NAME ".lock"

struct step_name {
    char text[64];
};

struct step_path {
    char text[PATH_MAX];
};

struct step_name step_file_name(uint64_t step);
struct step_name step_abandoned_name(uint64_t step, unsigned time);
/* The empty file that protects a step from `keep`. */
struct step_name step_keep_name(uint64_t step);
struct step_name step_partial_name(uint64_t id);
struct step_path step_path(const char *directory, struct step_name name);

struct step {
    uint64_t step;
    struct step_name name;
    unsigned abandoned; /* 0, or which time that steps were abandoned here took it. */
    bool is_protected;
};

struct steps {
    struct step *items; /* By step, and then with the one that counts last. */
    size_t count;
    struct step_name *partials;
    size_t partial_count;
    unsigned times_abandoned;
};

/* The published files, and apart from them the partial ones. Free the list in any case. */
int steps_list(const char *directory, struct steps *steps);
/* The same, as it will be once a save that a dead job finished has been published. */
int steps_list_for_reading(const char *directory, struct steps *steps);
void steps_free(struct steps *steps);

/* The header of a partial file that every rank finished. Otherwise `*manifest` is NULL. */
int steps_read_partial(const char *directory, struct step_name name, struct manifest **manifest);
/* The first step that publishing this save abandons. */
uint64_t steps_first_abandoned(const struct steps *steps, const struct manifest *save);

/* The checkpoint of that step, even if it is abandoned. NULL if there is none. */
const struct step *steps_find(const struct steps *steps, uint64_t step);
/* The last before `end` that is not abandoned, or NULL. */
const struct step *steps_newest(const struct steps *steps, uint64_t end);

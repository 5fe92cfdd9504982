/* Rank 0's changes to a directory: the lock, publishing, abandoning and pruning. */

#pragma once

#include "arrays/checkpoint/steps.h"

struct store {
    char *directory;          /* Absolute, so that a chdir does not move it. */
    int lock;                 /* Or -1. */
    struct step_name partial; /* That of the last save, until it is published or removed. */
    struct damage *damage;
    size_t damage_count;
    size_t noted_count; /* In the lock file. */
};

/* Every rank calls these two. The store needs closing after a failure too. */
int store_init(struct store *store, const char *directory);
void store_close(const struct store *store, bool unlock);

/* Creates the directory and locks it. Publishes a save that a dead job finished, and removes one
 * that it did not. */
int store_claim(struct store *store);

/* Remembers this thread's failure as the file's fault, until the file changes. The next save
 * abandons the file, and for -EBADMSG so does that of a later job. */
int store_note_damage(struct store *store, struct step_name name, int status);
/* 0, or that failure again. */
int store_recall_damage(const struct store *store, struct step_name name);

/* Creates the partial file of a save, with its header, under a new id. It discards the last. */
int store_begin(struct store *store, struct manifest *save);
/* Abandons what the save leaves behind, and gives it its name. Then keeps `keep` steps, or all. */
int store_publish(struct store *store, const struct manifest *save, unsigned keep);
void store_discard(struct store *store);

int store_protect(const struct store *store, uint64_t step, bool protect, bool is_being_saved);

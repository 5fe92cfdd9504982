/* Opens a sequence of files on several threads, ahead of one consumer at a time, who takes them in
 * order. A cold open waits for the drive two or three times, so only overlap makes many fast. A
 * thread takes a run of files, and reads all the small ones at once, headers and data together. */

#pragma once

#include "arrays/source.h"

struct input;
typedef int opener_parse(void *context, uint64_t number, struct input *input);

struct opener_plan {
    const char *(*path_of)(const void *context, uint64_t number); /* Runs on any thread. */
    const void *context;
    uint64_t count;
    size_t window;         /* The most files that are open and not yet taken. */
    unsigned flags;        /* For source_create. */
    const char *directory; /* What paths start from, if not the current one. */
    bool keep_contents;    /* Of small files, until opener_drop_contents or opener_free. */
    opener_parse *parse;   /* If not NULL, reads headers in place of the formats, on any thread. */
    void *parse_context;
};

struct opened {
    struct sluice_source *source; /* NULL after a failure. */
    int status;
    char *problem; /* Its sentence, or NULL if there was no memory for it. */
};

struct opener;

int opener_start(const struct opener_plan *plan, struct opener **started);
/* Waits for the next `count` files, at most half a window, or for opener_stop. They stay there
 * until they are taken. */
bool opener_wait(struct opener *opener, size_t count);
/* The file `index` places after the last one that was taken. The caller may clear its fields. */
struct opened *opener_peek(struct opener *opener, size_t index);
/* Takes `count` files, and frees what is left in their fields. */
void opener_advance(struct opener *opener, size_t count);
/* For a source that the caller has taken out of its place. */
void opener_drop_contents(struct opener *opener, struct sluice_source *source);
void opener_stop(struct opener *opener);
void opener_free(struct opener *opener);

/* Makes the file's failure this thread's. */
int opened_raise(const struct opened *opened);
/* Whether the flags allow going on without it. Never if the process, not the file, is at fault. */
bool opened_is_skippable(const struct opened *opened, unsigned flags);

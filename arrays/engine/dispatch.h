/* Goes through a plan: opens each file as its turn comes, submits the requests, and hands out the
 * pieces. One thread uses it at a time. */

#pragma once

#include "arrays/engine/requests.h"
#include "arrays/engine/step.h"

/* Zeroed but for the first two, it is at the start. */
struct dispatch {
    struct plan *plan;
    const atomic_bool *cancelled;

    struct cursor cursor;
    struct memory_place place;
    const struct sluice_source *source; /* Whose file is in hand. */
    struct open_file *file;
    struct requests *requests;
    bool stopped;
};

/* One round's exchange with the job. */
struct dispatch_round {
    struct step *steps; /* Each that is made holds its file. */
    size_t room, made;
    bool steps_are_out; /* Of earlier rounds. */
    bool again;         /* It stopped only to get the drive going. */
};

/* Collects what has ended, and starts what there is room for. */
int dispatch_advance(struct dispatch *dispatch, struct dispatch_round *round);
/* Collects, and starts nothing more. */
void dispatch_stop(struct dispatch *dispatch);
bool dispatch_has_more(const struct dispatch *dispatch);
void dispatch_free(struct dispatch *dispatch);

/* A file that gets its name only when it is whole. Sentences here do not name the file. */

#pragma once

#include "arrays/engine/saves.h"
#include "arrays/source.h"

/* Below this, a trip to the drive for each write costs more than the cache's copy saves. */
#define LEAST_DIRECT_WRITE (256 * 1024)

/* What is at the location. A link is replaced, and its target stays, since others may share it. */
struct earlier {
    bool exists, is_link;
    struct stat status;
    ssize_t list_size;
    char access_list[4096];
};

struct new_file {
    struct sluice_source *source; /* Holds the descriptor. */
    char *temporary;              /* Beside the source's location. */
    bool named; /* Otherwise it has no name yet, and a killed process leaves nothing behind. */
    struct save_turn *turn;
    struct earlier earlier; /* As the save began. */
};

/* Makes a file of `size` bytes for the source's location, and gives the source its descriptor.
 * Discard it whatever the result. */
int new_file_create(struct new_file *file, struct sluice_source *source, uint64_t size,
                    bool direct);
int new_file_publish(struct new_file *file, bool durable, const atomic_bool *cancelled);
void new_file_discard(struct new_file *file);

/* The object behind the public calls. */

#pragma once

#include "arrays/checkpoint/ranks.h"
#include "arrays/checkpoint/series.h"
#include "arrays/checkpoint/snapshot.h"
#include "arrays/checkpoint/store.h"

#include <sys/types.h>

struct sluice_checkpoint {
    struct ranks ranks;
    struct store store;
    struct snapshots snapshots;
    unsigned keep, flags;
    uint64_t stripe_size;
    pid_t process;
    struct save *save; /* From begin until the wait that ends it. */
    uint64_t saving;   /* Its step. */

    struct series series;
    /* One more than the highest step that the run has restored or last saved, and than the last
     * that it restored since then. 0 for none. */
    uint64_t after_reached, after_restored;
};

static inline bool checkpoint_leads(const sluice_checkpoint *checkpoint)
{
    return checkpoint->ranks.group.rank == 0;
}

/* Refuses NULL, and a forked child: neither has ranks to agree with. */
int checkpoint_check(const sluice_checkpoint *checkpoint);
/* The same, and a save under way, of which every rank knows. */
int checkpoint_check_idle(const sluice_checkpoint *checkpoint);
int checkpoint_check_writable(const sluice_checkpoint *checkpoint);

/* Opens the file that has this id, for the engine. */
int checkpoint_source(const sluice_checkpoint *checkpoint, const char *path, int flags,
                      uint64_t id_offset, uint64_t id, struct sluice_source **source);

/* Waits for the work that is now on a stream, which may be SLUICE_NO_STREAM. */
int checkpoint_await_stream(hipStream_t stream);
/* Refuses a stream that is being captured. */
int checkpoint_check_stream(hipStream_t stream);

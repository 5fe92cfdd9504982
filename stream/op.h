/* A stream operation: one transfer, a batch of them, or a flush, with its place in the protocol. */

#pragma once

#include "base/freelist.h"
#include "device/device.h"
#include "runtime/transfer/chunk.h"

#define OP_ITEMS_MAX 65536
#define OP_SIZE_CLASSES 17

/* Up to this size, a read from the page cache costs less than waking a worker for it. */
#define OP_SMALL (256 * KIB)

/* A slot holds this many chunks, so that a step of OP_GROUP_MAX slots fits one copy list. */
#define OP_GROUP_MAX 4
#define SLOT_CHUNKS_MAX (COPY_LIST_MAX / OP_GROUP_MAX)

STAILQ_HEAD(slot_list, slot);

struct op_item {
    struct transfer transfer;
    void *cookie;
};

/* The enqueuing thread's until it joins a lane, and under the lane's lock from then on. */
struct op {
    /* What the user asked for. A pointer to an argument is NULL if its value is fixed. */
    const size_t *late_size;
    const hoff_t *late_file_offset;
    const hoff_t *late_buffer_offset;
    size_t size; /* At the call. */
    struct op_arguments {
        size_t size;
        hoff_t file_offset;
        hoff_t buffer_offset;
    } arguments;               /* As last read: at the call, and again at its turn. */
    ssize_t *result;           /* For one transfer or a flush. */
    hipFileIOEvents_t *events; /* For a batch. */
    bool read_ahead;           /* The user has promised that the files are not changing. */
    bool lasting;              /* And that all it points to outlives `main`. */
    bool in_call;              /* It is to be over when the call returns. */
    bool primes_cache;         /* It may be read early only to bring it into the page cache. */
    /* Not 0 if a graph owns it, and it runs once for each launch: the ticket of all its kernels. */
    uint32_t graph_ticket;

    /* Its shape on the stream. */
    bool blocking;  /* Its callbacks wait, and it has no gates. */
    uint8_t group;  /* The slots that one step copies. */
    uint8_t window; /* 0 unless it is one staged transfer. See io_owner. */
    unsigned copy_steps;
    uint32_t step_bytes; /* The most that one step copies. */
    unsigned steps;      /* A last step with no copy waits for staged writes. */

    /* Progress. */
    struct lane *lane;
    TAILQ_ENTRY(op) link;
    uint64_t serial; /* Its place among the operations of all streams. */
    struct slot_list filled;
    bool queued;
    bool has_turn;
    bool stale;     /* What it read early has to be read again. */
    bool dead;      /* Its result is out or will never be, so its steps just pass. */
    bool at_exit;   /* It was queued when exit began, or launched since. */
    bool enqueuing; /* The enqueuing thread still uses it. */
    unsigned called;
    unsigned armed;
    unsigned next_staged; /* Items before these two have no such chunks left to plan. */
    unsigned next_in_place;
    unsigned in_flight; /* Chunks with the scheduler. */
    uint64_t traced;

    unsigned count;
    struct op_item items[];
};

struct op_cache {
    struct freelist by_size[OP_SIZE_CLASSES];
};

void op_cache_init(struct op_cache *cache);
void op_cache_destroy(struct op_cache *cache);

/* Zeroed, with room for `count` items. NULL when memory is short. */
struct op *op_create(struct op_cache *cache, unsigned count);
void op_destroy(struct op_cache *cache, struct op *op);

/* Called once the items are open. Until op_release_files, reads of the files that it writes do not
 * start early. */
void op_announce_writes(struct op *op);
void op_release_files(struct op *op);

/* What it will ask of staging, whatever its late-bound arguments turn out to be. */
struct op_needs {
    size_t bytes;     /* 0 if it has nothing to stage. */
    size_t slot_size; /* The size of slot that it would like. */
    bool writes;      /* Some staged transfer is a write. */
};
struct op_needs op_needs(const struct op *op);

/* A slot as it is being filled. */
struct packing {
    size_t slot_size;
    size_t used;
    unsigned chunks;
    bool full;
};
/* Makes room for the first chunk of `range`, and returns its size. */
size_t op_pack(struct packing *packing, const struct transfer *transfer, struct range range);
/* The most slots of this size that it will fill. */
size_t op_count_fills(const struct op *op, size_t slot_size);

/* Settles `read_ahead` and `primes_cache`. Either takes late arguments as they are now, as a guess.
 */
void op_plan_early_reads(struct op *op);

/* Whether it writes or flushes a file. */
bool op_changes_files(const struct op *op);

/* Once exit has begun: whether its result still has a place, and why it cannot run, or NULL. */
bool op_result_outlives_main(const struct op *op);
const char *op_exit_obstacle(const struct op *op);
/* Names each file that it was to write on standard error. */
void op_name_unwritten(const struct op *op, const char *cause);

static inline bool op_is_late(const struct op *op)
{
    return op->late_size || op->late_file_offset || op->late_buffer_offset;
}

/* At its turn: reads the late arguments. Unless that makes it `stale`, it is ready to run. */
void op_bind(struct op *op);
/* Starts its one transfer afresh on the arguments. None of its chunks may be left. */
void op_restart(struct op *op);
void op_fail(struct op *op, int error);
/* Stores the user's results, unless their place went with `main`. */
void op_report(const struct op *op);

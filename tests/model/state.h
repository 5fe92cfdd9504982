/* What the parts of the model test share.
 *
 * An actor is a thread with its own files, buffers and lanes; a lane is a batch or a stream. Two
 * operations may be in flight together only if their order cannot matter or a stream fixes it, so
 * the model has exactly one right answer. */

#pragma once

#include <limits.h>
#include <stddef.h>

#include "base/util.h"
#include "tests/model/model.h"

enum {
    FILES = 3, /* The first is this actor's part of a file that all actors share. */
    BUFFERS = 5,
    BATCHES = 2,
    STREAMS = 3,
    LANES = BATCHES + STREAMS,
    LANE_OPS = 48,
    HISTORY = 64,
    GUARD = 64, /* No operation aims at this many bytes at the end of a buffer. */
};

#define LARGEST_CAPACITY (3 * MIB)

struct model_file {
    char path[PATH_MAX];
    int fd, checker; /* The library sees only the first. */
    hipFileHandle_t handle;
    size_t start;          /* Where the actor's part begins. Other offsets count from here. */
    bool shared;           /* If so, the length never changes. */
    size_t length;         /* In the model. */
    size_t settled_length; /* What the real file has reached for certain. */
    uint8_t *bytes;
};

enum buffer_kind {
    BUFFER_HOST,
    BUFFER_PINNED,
    BUFFER_MANAGED,
    BUFFER_DEVICE,
    BUFFER_LAST_DEVICE,
};

struct model_buffer {
    enum buffer_kind kind;
    uint8_t *memory;
    bool registered;
    uint8_t *bytes;
};

enum op_kind {
    OP_READ,
    OP_WRITE,
    OP_FILL, /* The user's own work: noise into the buffer. */
    OP_FLUSH,
};

struct op {
    enum op_kind kind;
    struct model_file *file;
    struct model_buffer *buffer;
    size_t size, file_offset, buffer_offset;
    size_t skew;  /* How much of buffer_offset is passed in the base pointer. */
    size_t floor; /* A write past the end also changes what reads see from here on. */
    const uint8_t *noise;
    bool pending;

    /* On streams. The library and callbacks use these until the stream has passed. */
    ssize_t expected, result, result_seen_next;
    size_t size_cell;
    hoff_t file_cell, buffer_cell;
    unsigned fixed;
    bool in_group, watched;
    hipGraphExec_t graph;
};

struct lane {
    struct op ops[LANE_OPS];
    unsigned count;
    hipFileBatchHandle_t batch; /* NULL in a stream's lane. */
    bool canceled;

    hipStream_t stream;
    hipFileIOEvents_t events[LANE_OPS];
    bool registered, read_ahead;
    unsigned flags;
};

/* Constant while actors run. */
struct round {
    const struct model_options *options;
    const hipFileExtInfo_t *info;
    uint64_t seed;
    size_t capacity;      /* Of each file and buffer. */
    const uint8_t *noise; /* Pinned, and twice the largest capacity. */
    char shared_path[PATH_MAX];
};

/* Its own thread's, and the main thread's once that has ended. */
struct actor {
    const struct round *round;
    unsigned index;
    uint64_t random;
    struct model_file files[FILES];
    struct model_buffer buffers[BUFFERS];
    struct lane lanes[LANES];
    hipStream_t side_stream; /* For the test's own copies, and for captures. */
    uint8_t *scratch;
    uint64_t operations, bytes, canceled;
    char history[HISTORY][128];
    unsigned notes;
};

/* ---- choice.c ---- */

uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t limit);
bool one_in(struct actor *actor, size_t odds);
struct op choose_op(struct actor *actor, enum op_kind kind);
struct op choose_transfer(struct actor *actor);
void choose_settings(uint64_t *state);

/* ---- report.c ---- */

void watch_start(void);
void watch_round(const struct round *round);
void watch_stop(void);
/* Counts an operation, and keeps its description for a failure's report. */
void note(struct actor *actor, const char *format, ...) PRINTF_LIKE(2, 3);
void note_op(struct actor *actor, const char *how, const struct lane *lane, const struct op *op);
/* `actor` may be NULL. */
_Noreturn void fail(const struct actor *actor, const char *format, ...) PRINTF_LIKE(2, 3);

#define REQUIRE(actor, condition)                                                                  \
    ((condition) ? (void)0 : fail(actor, "%s:%d: not true: %s", __FILE__, __LINE__, #condition))
#define REQUIRE_HIP(actor, call) REQUIRE(actor, (call) == hipSuccess)
#define REQUIRE_OK(actor, call) REQUIRE(actor, (call).err == hipFileSuccess)

/* ---- oracle.c ---- */

/* Applies `op` to the model and returns the result that the library has to give. */
ssize_t oracle_apply(const struct op *op);
/* Compares the result, and the bytes that a finished operation wrote. */
void oracle_check(struct actor *actor, const struct op *op, ssize_t result, ssize_t expected);
/* For an operation cut short: each byte is old or new, and the model takes it as it is. */
void oracle_adopt(struct actor *actor, const struct op *op);
/* Compares every byte and length. Nothing may be in flight. */
void oracle_check_all(struct actor *actor);

/* ---- lanes.c ---- */

bool ops_conflict(const struct op *a, const struct op *b);
/* Settles each lane whose order with `op` would be open. `lane` is where `op` goes, or NULL. */
void clear_the_way(struct actor *actor, const struct op *op, const struct lane *lane,
                   bool read_ahead);
/* Chooses up to `most` transfers that can run together and adds them to the end of `lane`. */
unsigned add_group(struct actor *actor, struct lane *lane, unsigned most, bool read_ahead,
                   hipFileIOParams_t *params);
void settle(struct actor *actor, struct lane *lane);
void settle_all(struct actor *actor);

/* ---- batch_steps.c and stream_steps.c ---- */

void batch_submit(struct actor *actor);
void batch_poll(struct actor *actor);
void batch_cancel(struct actor *actor);
void batch_replace(struct actor *actor);
void batch_settle(struct actor *actor, struct lane *lane);
/* For a batch that is gone. No stream may have operations pending. */
void batch_adopt(struct actor *actor, struct lane *lane);

void stream_transfer(struct actor *actor);
void stream_group(struct actor *actor);
void stream_graph(struct actor *actor);
void stream_fill(struct actor *actor);
void stream_flush(struct actor *actor);
void stream_register(struct actor *actor);
void stream_settle(struct actor *actor, struct lane *lane);

/* ---- resources.c and actor.c ---- */

bool on_device(const struct model_buffer *buffer);
void buffer_store(struct actor *actor, const struct model_buffer *buffer, size_t offset,
                  const uint8_t *bytes, size_t size);
/* The real bytes, valid until the next of these two calls. */
const uint8_t *buffer_fetch(struct actor *actor, const struct model_buffer *buffer, size_t offset,
                            size_t size);
const uint8_t *file_fetch(struct actor *actor, const struct model_file *file, size_t offset,
                          size_t size);
size_t file_real_length(struct actor *actor, const struct model_file *file);
void file_register(struct actor *actor, struct model_file *file);
void resources_create(struct actor *actor);
void resources_destroy(struct actor *actor);

/* A thread's main function. It leaves I/O in flight. */
void *actor_run(void *actor);
/* After the last Close. `slow_close` says that it took long enough to have given up on streams. */
void actor_finish(struct actor *actor, bool slow_close);

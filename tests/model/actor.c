/* One thread's random program. */

#include <string.h>
#include <unistd.h>

#include "tests/model/state.h"

static void sync_transfer(struct actor *actor)
{
    const struct op op = choose_transfer(actor);
    clear_the_way(actor, &op, NULL, false);
    note_op(actor, "sync", NULL, &op);
    uint8_t *base = op.buffer->memory + op.skew;
    const hoff_t file_offset = (hoff_t)(op.file->start + op.file_offset);
    const hoff_t buffer_offset = (hoff_t)(op.buffer_offset - op.skew);
    const ssize_t result =
        op.kind == OP_READ
            ? hipFileRead(op.file->handle, base, op.size, file_offset, buffer_offset)
            : hipFileWrite(op.file->handle, base, op.size, file_offset, buffer_offset);
    oracle_check(actor, &op, result, oracle_apply(&op));
}

static void fill(struct actor *actor)
{
    const struct op op = choose_op(actor, OP_FILL);
    clear_the_way(actor, &op, NULL, false);
    note_op(actor, "sync", NULL, &op);
    oracle_apply(&op);
    buffer_store(actor, op.buffer, op.buffer_offset, op.noise, op.size);
}

/* The new descriptor usually gets the old one's number, while I/O is still in flight. */
static void reopen_file(struct actor *actor)
{
    struct model_file *file = &actor->files[random_below(&actor->random, FILES)];
    REQUIRE(actor, lseek(file->fd, 0, SEEK_CUR) == 0);
    hipFileHandleDeregister(file->handle);
    close(file->fd);
    REQUIRE(actor,
            hipFileRead(file->handle, actor->scratch, 1, 0, 0) == -hipFileHandleNotRegistered);
    file_register(actor, file);
}

static void toggle_buffer(struct actor *actor)
{
    struct model_buffer *buffer = &actor->buffers[random_below(&actor->random, BUFFERS)];
    buffer->registered = !buffer->registered;
    note(actor, "buffer %td registered %d", buffer - actor->buffers, buffer->registered);
    if (buffer->registered)
        REQUIRE_OK(actor, hipFileBufRegister(buffer->memory, actor->round->capacity, 0));
    else
        REQUIRE_OK(actor, hipFileBufDeregister(buffer->memory));
}

static void truncate_file(struct actor *actor)
{
    struct model_file *file = &actor->files[1 + random_below(&actor->random, FILES - 1)];
    const size_t length = random_below(&actor->random, actor->round->capacity);
    if (file->shared)
        return;
    settle_all(actor);
    note(actor, "truncate file %td to %zu", file - actor->files, length);
    REQUIRE(actor, ftruncate(file->checker, (off_t)length) == 0);
    if (length < file->length)
        memset(file->bytes + length, 0, file->length - length);
    file->length = file->settled_length = length;
}

static void open_and_close(struct actor *actor)
{
    note(actor, "open and close");
    REQUIRE_OK(actor, hipFileDriverOpen());
    REQUIRE_OK(actor, hipFileDriverClose());
}

static void check_everything(struct actor *actor)
{
    settle_all(actor);
    oracle_check_all(actor);
}

static const struct step {
    unsigned weight;
    void (*run)(struct actor *actor);
} steps[] = {
    {160, sync_transfer},  {300, stream_transfer}, {50, batch_submit},  {40, stream_group},
    {40, batch_poll},      {30, stream_fill},      {30, fill},          {15, stream_graph},
    {15, stream_register}, {15, toggle_buffer},    {12, reopen_file},   {6, truncate_file},
    {5, batch_cancel},     {2, batch_replace},     {3, open_and_close}, {2, stream_flush},
    {3, check_everything},
};

static void take_step(struct actor *actor)
{
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        total += steps[i].weight;
    const struct step *step = steps;
    for (size_t lot = random_below(&actor->random, total); lot >= step->weight; step++)
        lot -= step->weight;
    step->run(actor);
}

void *actor_run(void *actor_pointer)
{
    struct actor *actor = actor_pointer;
    resources_create(actor);
    while (actor->operations < actor->round->options->round_length)
        take_step(actor);
    batch_submit(actor);
    stream_transfer(actor);
    return NULL;
}

/* A Close that sees no progress for a while gives up on streams, as on a very busy machine. */
static bool close_gave_up(struct actor *actor)
{
    bool gave_up = false;
    for (struct lane *lane = actor->lanes + BATCHES; lane < actor->lanes + LANES; lane++) {
        REQUIRE_HIP(actor, hipStreamSynchronize(lane->stream));
        for (unsigned i = 0; i < lane->count; i++) {
            const struct op *op = &lane->ops[i];
            gave_up |=
                (op->in_group ? (ssize_t)lane->events[i].ret : op->result) == -hipFileDriverClosing;
        }
    }
    return gave_up;
}

void actor_finish(struct actor *actor, bool slow_close)
{
    if (!close_gave_up(actor) || !slow_close) {
        for (size_t i = BATCHES; i < LANES; i++)
            settle(actor, &actor->lanes[i]);
        for (size_t i = 0; i < BATCHES; i++)
            batch_adopt(actor, &actor->lanes[i]);
        oracle_check_all(actor);
    }
    resources_destroy(actor);
}

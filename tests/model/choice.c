/* The random choices, weighted towards the edges where bugs live. */

#include "tests/model/state.h"

uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}

size_t random_below(uint64_t *state, size_t limit)
{
    return random_next(state) % limit;
}

bool one_in(struct actor *actor, size_t odds)
{
    return random_below(&actor->random, odds) == 0;
}

/* Moves `value` to a page or sector boundary, or a byte beside one, or leaves it. */
static size_t snap(struct actor *actor, size_t value)
{
    switch (random_below(&actor->random, 6)) {
    case 0:
        return round_down(value, 4096);
    case 1:
        return round_down(value, 512);
    case 2:
        return round_down(value, 4096) + 1;
    case 3:
        return round_up(value + 1, 4096) - 1;
    default:
        return value;
    }
}

static size_t choose_size(struct actor *actor, size_t most)
{
    const size_t scale = one_in(actor, 40) ? most : (size_t)256 << random_below(&actor->random, 10);
    return random_below(&actor->random, min_size(scale, most) + 1);
}

/* Whole pages on both sides, as the peer-to-peer path and O_DIRECT into the user's memory need. */
static void align(struct op *op)
{
    const size_t start = op->file->start;
    const size_t offset = round_down(start + op->file_offset, 4096);
    if (offset >= start)
        op->file_offset = offset - start;
    op->buffer_offset = round_down(op->buffer_offset, 4096);
    op->size = round_down(op->size, 4096);
}

struct op choose_op(struct actor *actor, enum op_kind kind)
{
    uint64_t *random = &actor->random;
    const size_t room = actor->round->capacity - GUARD;
    struct op op = {.kind = kind};
    op.file = &actor->files[random_below(random, FILES)];
    op.buffer = &actor->buffers[random_below(random, BUFFERS)];
    op.noise = actor->round->noise + random_below(random, LARGEST_CAPACITY);

    const bool aligned = one_in(actor, 3);
    op.size = choose_size(actor, room);
    op.size = min_size(aligned ? op.size + 4096 : snap(actor, op.size), room);
    const size_t last = room - op.size;
    op.buffer_offset = min_size(snap(actor, random_below(random, last + 1)), last);
    op.file_offset = min_size(snap(actor, random_below(random, last + 1)), last);
    const size_t before_end = random_below(random, op.size + 1);
    if (one_in(actor, 6) && before_end <= op.file->length)
        op.file_offset = min_size(op.file->length - before_end, last);
    if (aligned)
        align(&op);
    if (one_in(actor, 4))
        op.skew = random_below(random, op.buffer_offset + 1);
    op.floor = min_size(op.file_offset, op.file->settled_length);
    return op;
}

struct op choose_transfer(struct actor *actor)
{
    return choose_op(actor, one_in(actor, 2) ? OP_READ : OP_WRITE);
}

void choose_settings(uint64_t *state)
{
    static const struct {
        hipFileSizeTConfigParameter_t parameter;
        size_t values[3];
    } sizes[] = {
        {hipFileParamExecutionMaxIOQueueDepth, {1, 3, 16}},
        {hipFileParamExecutionMaxIOThreads, {1, 2, 3}},
        {hipFileParamExecutionMinIOThresholdSizeKB, {0, 4, 64}},
        {hipFileParamExecutionMaxRequestParallelism, {1, 2, 64}},
        {hipFileParamPropertiesMaxDirectIOSizeKB, {12, 64, 4096}},
        {hipFileParamPropertiesMaxDeviceCacheSizeKB, {64, 260, 2048}},
        {hipFileParamPropertiesPerBufferCacheSizeKB, {12, 64, 256}},
    };
    static const hipFileBoolConfigParameter_t switches[] = {
        hipFileParamPropertiesUsePollMode,
        hipFileParamForceOdirectMode,
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t choice = random_below(state, 6);
        if (choice < COUNT_OF(sizes[i].values))
            REQUIRE_OK(NULL, hipFileSetParameterSizeT(sizes[i].parameter, sizes[i].values[choice]));
    }
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (random_below(state, 8) == 0)
            REQUIRE_OK(NULL, hipFileSetParameterBool(switches[i], true));
    /* A timeout that never comes still changes the way host buffers go. */
    if (random_below(state, 8) == 0)
        REQUIRE_OK(NULL, hipFileSetParameterSizeT(hipFileParamPropertiesBatchIOTimeoutMs, INT_MAX));
}

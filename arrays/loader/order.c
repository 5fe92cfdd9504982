#include "arrays/loader/order.h"

#include "arrays/support/list.h"

#include <inttypes.h>

#define ROUNDS 8
/* Narrower halves give a network too few permutations to choose evenly from. */
#define LEAST_HALF_BITS 4

static uint64_t share_of(const sluice_loader_options *options, uint64_t samples)
{
    const bool extra =
        !(options->flags & SLUICE_EVEN_RANKS) && options->rank < samples % options->ranks;
    const uint64_t share = samples / options->ranks + extra;
    return options->flags & SLUICE_DROP_LAST ? share - share % options->batch_size : share;
}

/* Of a rank's share, what falls in this worker's batches. */
static uint64_t part_of(const sluice_loader_options *options, uint64_t share)
{
    const uint64_t size = options->batch_size, round = size * options->workers;
    const uint64_t rest = share % round - lesser(share % round, options->worker * size);
    return share / round * size + lesser(rest, size);
}

static int check_state(const sluice_loader_state *saved, const sluice_loader_state *now)
{
    if (saved->shuffled != now->shuffled)
        return FAIL(EINVAL, "the state was saved %s SLUICE_SHUFFLE",
                    saved->shuffled ? "with" : "without");
    if (saved->seed != now->seed)
        return FAIL(EINVAL, "the state was saved with the seed %" PRIu64 ", not %" PRIu64,
                    saved->seed, now->seed);
    if (saved->samples != now->samples)
        return FAIL(EINVAL, "the state was saved with %" PRIu64 " samples, and there are %" PRIu64,
                    saved->samples, now->samples);
    if (saved->fingerprint != now->fingerprint)
        return FAIL(EINVAL, "the state was saved with other files, or with these in another order");
    return 0;
}

int order_start(struct order *order, const sluice_loader_options *options,
                const sluice_dataset_info *dataset)
{
    const bool shuffled = options->flags & SLUICE_SHUFFLE;
    const uint64_t samples = dataset->samples;
    *order = (struct order){.options = *options,
                            .state = {options->start, shuffled, shuffled ? options->seed : 0,
                                      samples, dataset->fingerprint}};
    const sluice_loader_state *saved = options->resume;
    if (saved && memcmp(saved, &(sluice_loader_state){0}, sizeof *saved) != 0) {
        const int status = check_state(saved, &order->state);
        if (status)
            return status;
        order->state.position = saved->position;
    }
    const sluice_position start = order->state.position;
    if (start.sample > samples)
        return FAIL(EINVAL, "the start is at sample %" PRIu64 ", and an epoch has %" PRIu64,
                    start.sample, samples);
    order->first_share = share_of(options, samples - start.sample);
    order->share = share_of(options, samples);
    order->first_part = part_of(options, order->first_share);
    order->part = part_of(options, order->share);
    if (options->epochs && options->epochs <= start.epoch)
        return 0;
    const uint64_t later_epochs = options->epochs ? options->epochs - start.epoch - 1 : 0;
    if (__builtin_mul_overflow(later_epochs, order->part, &order->length) ||
        __builtin_add_overflow(order->length, order->first_part, &order->length))
        order->length = UINT64_MAX;
    return 0;
}

struct turn order_turn(const struct order *order, uint64_t number)
{
    struct turn turn = {order->state.position, order->first_share};
    if (number >= order->first_part) {
        number -= order->first_part;
        turn = (struct turn){{turn.position.epoch + 1 + number / order->part, 0}, order->share};
        number %= order->part;
    }
    const uint64_t size = order->options.batch_size;
    number =
        (number / size * order->options.workers + order->options.worker) * size + number % size;
    turn.position.sample += number * order->options.ranks + order->options.rank;
    turn.left -= number;
    return turn;
}

sluice_position order_after(const struct order *order, uint64_t first, size_t count)
{
    const struct turn turn = order_turn(order, first + count - 1);
    const sluice_loader_options *options = &order->options;
    const uint64_t next = turn.position.sample - options->rank + options->ranks;
    /* After a shorter share, the other ranks may have a batch to come. */
    const bool all_end =
        count < options->batch_size || (options->flags & (SLUICE_DROP_LAST | SLUICE_EVEN_RANKS));
    if (next >= order->state.samples || (turn.left == 1 && all_end))
        return (sluice_position){turn.position.epoch + 1, 0};
    return (sluice_position){turn.position.epoch, next};
}

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t x)
{
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A Feistel network permutes a power of four. Repeating it until the result is below `count`
 * permutes those. Saved positions depend on this order, so it must never change. */
static uint64_t permute(uint64_t index, uint64_t count, uint64_t key)
{
    unsigned half = LEAST_HALF_BITS;
    while (half < 32 && (count - 1) >> 2 * half)
        half++;
    const uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            const uint64_t low = index & mask;
            index = low << half | ((index >> half ^ mix(key ^ (round << 32 | low))) & mask);
        }
    } while (index >= count);
    return index;
}

uint64_t order_sample(const struct order *order, uint64_t number)
{
    const sluice_position position = order_turn(order, number).position;
    if (!(order->options.flags & SLUICE_SHUFFLE))
        return position.sample;
    return permute(position.sample, order->state.samples,
                   mix(mix(order->options.seed) + position.epoch));
}

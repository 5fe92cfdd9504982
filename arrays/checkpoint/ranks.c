#include "arrays/checkpoint/ranks.h"

#include "arrays/support/list.h"

#include <stdlib.h>
#include <string.h>

static int minimum_alone(intptr_t context, int *value)
{
    (void)context, (void)value;
    return 0;
}

static int broadcast_alone(intptr_t context, void *bytes, int size, int root)
{
    (void)context, (void)bytes, (void)size, (void)root;
    return 0;
}

static int gather_alone(intptr_t context, const void *mine, int size, void *all, const int *sizes,
                        const int *offsets)
{
    (void)context, (void)sizes, (void)offsets;
    memcpy(all, mine, (size_t)size);
    return 0;
}

static int exchange_alone(intptr_t context, const void *out, const int *out_sizes,
                          const int *out_offsets, void *in, const int *in_sizes,
                          const int *in_offsets)
{
    (void)out_offsets;
    return gather_alone(context, out, *out_sizes, in, in_sizes, in_offsets);
}

static int communicated(int result)
{
    return result ? FAIL(ECOMM, "the ranks cannot communicate: error %d", result) : 0;
}

int ranks_open(struct ranks *ranks, const sluice_group *group, int status)
{
    static const sluice_group alone = {
        0, 1, 0, minimum_alone, broadcast_alone, gather_alone, exchange_alone};
    *ranks = (struct ranks){.group = group ? *group : alone};
    group = &ranks->group;
    if (group->rank < 0 || group->rank >= group->size || group->size > 1 << 24)
        return FAIL(EINVAL, "the group is not valid: rank %d of %d", group->rank, group->size);
    if (!group->minimum || !group->broadcast || !group->gather)
        return FAIL(EINVAL, "the group lacks a function");
    if (group->size == 1)
        ranks->group = alone;

    const size_t size = (size_t)group->size;
    ranks->numbers = calloc(size, sizeof *ranks->numbers + 6 * sizeof(int));
    ranks->buffer = malloc(RANKS_BUFFER_SIZE);
    if (!ranks->numbers || !ranks->buffer)
        return ranks_agree(ranks, status ? status : FAIL_MEMORY());
    ranks->out_sizes = (int *)(ranks->numbers + size);
    ranks->out_offsets = ranks->out_sizes + size;
    ranks->in_sizes = ranks->out_offsets + size;
    ranks->in_offsets = ranks->in_sizes + size;
    ranks->widths = ranks->in_offsets + size;
    ranks->places = ranks->widths + size;
    return ranks_agree(ranks, status);
}

void ranks_close(struct ranks *ranks)
{
    free(ranks->numbers);
    free(ranks->buffer);
}

int ranks_agree(const struct ranks *ranks, int status)
{
    const sluice_group *group = &ranks->group;
    int first = status < 0 ? group->rank : group->size;
    struct failure failure = {0};
    failure_keep(&failure, status);
    if (group->size == 1)
        return failure.status;

    int broken = communicated(group->minimum(group->context, &first));
    if (broken || first == group->size)
        return broken;
    broken = communicated(group->broadcast(group->context, &failure, sizeof failure, first));
    if (broken)
        return broken;
    /* A failure that the ranks have agreed on before says where it was already. */
    return strstr(failure.text, " (on rank ")
               ? failure_raise(&failure)
               : FAIL(-failure.status, "%s (on rank %d)", failure.text, first);
}

int ranks_least(const struct ranks *ranks, int *value)
{
    return communicated(ranks->group.minimum(ranks->group.context, value));
}

int ranks_all(const struct ranks *ranks, bool holds)
{
    int all = holds;
    const int status = ranks_least(ranks, &all);
    return status ? status : all;
}

static void space_evenly(const struct ranks *ranks, int width)
{
    for (int rank = 0; rank < ranks->group.size; rank++) {
        ranks->widths[rank] = width;
        ranks->places[rank] = rank * width;
    }
}

static int gather_numbers(const struct ranks *ranks, uint64_t mine)
{
    space_evenly(ranks, sizeof mine);
    return communicated(ranks->group.gather(ranks->group.context, &mine, sizeof mine,
                                            ranks->numbers, ranks->widths, ranks->places));
}

int ranks_sum(const struct ranks *ranks, int64_t *value)
{
    const int status = gather_numbers(ranks, (uint64_t)*value);
    uint64_t sum = 0;
    for (int rank = 0; rank < ranks->group.size; rank++)
        sum += ranks->numbers[rank];
    *value = (int64_t)sum;
    return status;
}

int ranks_broadcast(const struct ranks *ranks, void *bytes, size_t size)
{
    return communicated(ranks->group.broadcast(ranks->group.context, bytes, (int)size, 0));
}

int ranks_share(const struct ranks *ranks, int status, void *bytes, size_t size)
{
    status = ranks_agree(ranks, status);
    return status ? status : ranks_broadcast(ranks, bytes, size);
}

/* ---- An exchange made of gathers, for a group that has none ---- */

/* Says where in its sender's bytes a message lies. Its size divides the buffer's. */
struct envelope {
    int to, offset, size, unused;
};

/* Takes the bytes that `sender` has from `offset` on. */
typedef void relay_reader(struct ranks *ranks, int sender, uint64_t offset, const char *bytes,
                          uint64_t size, char *in);

/* Shows every rank the bytes of every rank, a buffer at a time. */
static int relay(struct ranks *ranks, const char *mine, uint64_t size, relay_reader *read, char *in)
{
    const sluice_group *group = &ranks->group;
    uint64_t *const starts = ranks->numbers, total = 0;
    int status = gather_numbers(ranks, size);
    for (int rank = 0; rank < group->size; rank++) {
        total += starts[rank];
        starts[rank] = total - starts[rank];
    }
    for (uint64_t from = 0; !status && from < total; from += RANKS_BUFFER_SIZE) {
        const uint64_t to = lesser(from + RANKS_BUFFER_SIZE, total);
        for (int rank = 0; rank < group->size; rank++) {
            const uint64_t first = lesser(greater(starts[rank], from), to);
            const uint64_t end = rank + 1 < group->size ? starts[rank + 1] : total;
            ranks->places[rank] = (int)(first - from);
            ranks->widths[rank] = (int)(lesser(greater(end, from), to) - first);
        }
        const int width = ranks->widths[group->rank];
        const uint64_t sent = greater(from, starts[group->rank]) - starts[group->rank];
        status = communicated(group->gather(group->context, width ? mine + sent : "", width,
                                            ranks->buffer, ranks->widths, ranks->places));
        for (int rank = 0; !status && rank < group->size; rank++)
            if (ranks->widths[rank])
                read(ranks, rank, greater(from, starts[rank]) - starts[rank],
                     (char *)ranks->buffer + ranks->places[rank], (uint64_t)ranks->widths[rank],
                     in);
    }
    return status;
}

/* `out_offsets` has served once the envelopes are made, and now takes the senders' offsets. */
static void read_envelopes(struct ranks *ranks, int sender, uint64_t offset, const char *bytes,
                           uint64_t size, char *in)
{
    (void)offset, (void)in;
    const struct envelope *envelopes = (const void *)bytes;
    for (size_t i = 0; i < size / sizeof *envelopes; i++)
        if (envelopes[i].to == ranks->group.rank) {
            ranks->in_sizes[sender] = envelopes[i].size;
            ranks->out_offsets[sender] = envelopes[i].offset;
        }
}

static void read_message(struct ranks *ranks, int sender, uint64_t offset, const char *bytes,
                         uint64_t size, char *in)
{
    const uint64_t start = (uint64_t)ranks->out_offsets[sender], from = greater(start, offset);
    const uint64_t to = lesser(start + (uint64_t)ranks->in_sizes[sender], offset + size);
    if (from < to)
        memcpy(in + ranks->in_offsets[sender] + (from - start), bytes + (from - offset), to - from);
}

static int relay_sizes(struct ranks *ranks)
{
    size_t count = 0;
    struct envelope *envelopes = LIST_NEW(struct envelope, (size_t)ranks->group.size);
    for (int rank = 0; envelopes && rank < ranks->group.size; rank++) {
        if (ranks->out_sizes[rank])
            envelopes[count++] =
                (struct envelope){rank, ranks->out_offsets[rank], .size = ranks->out_sizes[rank]};
        ranks->in_sizes[rank] = 0;
    }
    int status = ranks_agree(ranks, envelopes ? 0 : FAIL_MEMORY());
    if (!status)
        status = relay(ranks, (char *)envelopes, count * sizeof *envelopes, read_envelopes, NULL);
    free(envelopes);
    return status;
}

/* ---- Exchanges ---- */

void ranks_address(struct ranks *ranks, int rank, uint64_t size)
{
    ranks->out_total += size;
    if (ranks->out_total <= RANKS_MAX_MESSAGES)
        ranks->out_sizes[rank] += (int)size;
}

/* Sets the offsets of messages that follow one another, and gives their bytes. */
static uint64_t line_up(const struct ranks *ranks, const int *sizes, int *offsets)
{
    uint64_t total = 0;
    for (int rank = 0; rank < ranks->group.size && total <= RANKS_MAX_MESSAGES; rank++) {
        offsets[rank] = (int)total;
        total += (uint64_t)sizes[rank];
    }
    return total;
}

static void clear_addresses(struct ranks *ranks)
{
    memset(ranks->out_sizes, 0, (size_t)ranks->group.size * sizeof(int));
    ranks->out_total = 0;
}

static int exchange_sizes(struct ranks *ranks)
{
    line_up(ranks, ranks->out_sizes, ranks->out_offsets);
    if (!ranks->group.exchange)
        return relay_sizes(ranks);
    space_evenly(ranks, sizeof(int));
    return communicated(ranks->group.exchange(ranks->group.context, ranks->out_sizes, ranks->widths,
                                              ranks->places, ranks->in_sizes, ranks->widths,
                                              ranks->places));
}

static int check_total(int status, uint64_t total)
{
    return status || total <= RANKS_MAX_MESSAGES
               ? status
               : FAIL(EFBIG, "the descriptions of the ranks' parts pass the limit of 1 GiB");
}

int ranks_exchange(struct ranks *ranks, int status, const void *out, void **in)
{
    const sluice_group *group = &ranks->group;
    *in = NULL;
    status = check_total(status, ranks->out_total);
    if (status)
        clear_addresses(ranks);
    const int broken = exchange_sizes(ranks);
    if (broken) {
        clear_addresses(ranks);
        return broken;
    }
    const uint64_t total = line_up(ranks, ranks->in_sizes, ranks->in_offsets);
    status = check_total(status, total);
    char *bytes = status ? NULL : malloc(total + 1);
    status = ranks_agree(ranks, status || bytes ? status : FAIL_MEMORY());
    if (!status && bytes)
        status = group->exchange
                     ? communicated(group->exchange(group->context, out ? out : "",
                                                    ranks->out_sizes, ranks->out_offsets, bytes,
                                                    ranks->in_sizes, ranks->in_offsets))
                     : relay(ranks, out, ranks->out_total, read_message, bytes);
    clear_addresses(ranks);
    if (status)
        free(bytes);
    else
        *in = bytes;
    return status;
}

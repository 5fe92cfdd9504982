#include "arrays/checkpoint/ranks.h"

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

static int communicated(int result)
{
    return result ? FAIL(ECOMM, "the ranks cannot communicate: error %d", result) : 0;
}

int ranks_open(struct ranks *ranks, const sluice_group *group, int status)
{
    static const sluice_group alone = {
        0, 1, 0, minimum_alone, broadcast_alone, .gather = gather_alone};
    *ranks = (struct ranks){.group = group ? *group : alone};
    group = &ranks->group;
    if (group->rank < 0 || group->rank >= group->size || group->size > 1 << 24)
        return FAIL(EINVAL, "the group is not valid: rank %d of %d", group->rank, group->size);
    if (!group->minimum || !group->broadcast || !group->gather)
        return FAIL(EINVAL, "the group lacks a function");
    ranks->table = calloc(3 * (size_t)group->size, sizeof *ranks->table);
    return ranks_agree(ranks, status || ranks->table ? status : FAIL_MEMORY());
}

void ranks_close(struct ranks *ranks)
{
    free(ranks->table);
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
    return broken ? broken : FAIL(-failure.status, "%s (on rank %d)", failure.text, first);
}

int ranks_all(const struct ranks *ranks, bool holds)
{
    int all = holds;
    const int status = communicated(ranks->group.minimum(ranks->group.context, &all));
    return status ? status : all;
}

int ranks_share(const struct ranks *ranks, int status, void *bytes, int size)
{
    status = ranks_agree(ranks, status);
    return status ? status
                  : communicated(ranks->group.broadcast(ranks->group.context, bytes, size, 0));
}

int ranks_gather(const struct ranks *ranks, int status, const void *mine, size_t size, void **all,
                 size_t *total)
{
    const sluice_group *group = &ranks->group;
    int *const sizes = ranks->table, *const widths = sizes + group->size;
    int *const offsets = widths + group->size;
    const int my_size = status ? 0 : (int)(size > RANKS_MAX_GATHER ? RANKS_MAX_GATHER + 1 : size);
    *all = NULL;
    *total = 0;

    for (int rank = 0; rank < group->size; rank++) {
        widths[rank] = sizeof my_size;
        offsets[rank] = rank * widths[rank];
    }
    const int broken = communicated(
        group->gather(group->context, &my_size, sizeof my_size, sizes, widths, offsets));
    if (broken)
        return broken;
    for (int rank = 0; rank < group->size && *total <= RANKS_MAX_GATHER; rank++) {
        offsets[rank] = (int)*total;
        *total += (size_t)sizes[rank];
    }

    if (!status && *total > RANKS_MAX_GATHER)
        status = FAIL(EFBIG, "the descriptions of all ranks' parts pass the limit of 1 GiB");
    void *bytes = status ? NULL : malloc(*total + 1);
    status = ranks_agree(ranks, status || bytes ? status : FAIL_MEMORY());
    if (!status)
        status = communicated(group->gather(group->context, mine, my_size, bytes, sizes, offsets));
    if (status)
        free(bytes);
    else
        *all = bytes;
    return status;
}

#include "arrays/checkpoint/series.h"

#include "arrays/support/list.h"

#include <search.h>
#include <xxhash.h>

/* The tree holds the hashes themselves, in place of pointers. */
static void *key_of(const struct placement *part)
{
    const size_t size = part->array->ndim * sizeof(uint64_t);
    uint64_t hash = XXH3_64bits(part->array->name, strlen(part->array->name));
    hash = XXH3_64bits_withSeed(part->slice.start, size, hash);
    return (void *)(uintptr_t)XXH3_64bits_withSeed(part->slice.count, size, hash);
}

static int compare_keys(const void *a, const void *b)
{
    return compare_numbers((uintptr_t)a, (uintptr_t)b);
}

int series_relate(const struct series *series, const struct ranks *ranks,
                  const struct placement *parts, size_t count, bool wants_info,
                  struct series_relation *relation)
{
    size_t repeated = 0;
    for (size_t i = 0; series->parts && i < count; i++)
        repeated += tfind(key_of(&parts[i]), &series->parts, compare_keys) != NULL;
    /* Each is 1 if it holds on every rank. */
    int all[] = {!count, !wants_info, !repeated, repeated >= series->part_count};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        const int status = ranks_least(ranks, &all[i]);
        if (status)
            return status;
    }
    relation->has_parts = !all[0];
    relation->wants_info = !all[1];
    relation->continues = relation->has_parts ? all[2] && (series->has_header || series->has_parts)
                                              : series->has_parts && !series->has_header;
    /* A caller who has had only the header, and takes a new one with the parts, is told by that. */
    relation->mixes = series->has_parts ? (relation->has_parts || relation->continues) && !all[3]
                                        : relation->continues && !relation->wants_info;
    return 0;
}

int series_add(struct series *series, const struct placement *parts, size_t count, bool has_parts)
{
    series->has_parts |= has_parts;
    series->has_header |= !has_parts;
    for (size_t i = 0; i < count; i++) {
        void *key = key_of(&parts[i]);
        if (tfind(key, &series->parts, compare_keys))
            continue;
        if (!tsearch(key, &series->parts, compare_keys))
            return FAIL_MEMORY();
        series->part_count++;
    }
    return 0;
}

static void forget_key(void *key)
{
    (void)key;
}

void series_end(struct series *series)
{
    tdestroy(series->parts, forget_key);
    *series = (struct series){0};
}

/* Reading arrays only to see that they are whole. */

#include "arrays/engine/engine.h"
#include "arrays/plan/strided.h"
#include "arrays/support/list.h"

/* So much is read as one plan, which keeps the drive busy however small the arrays are. */
#define GROUP_BYTES (256 << 20)
#define GROUP_ARRAYS 4096

bool sluice_has_checksum(const sluice_array *array)
{
    return array && array->source &&
           (array->source->plan_part || (array->encoding && array->encoding->kind));
}

static uint64_t start_of(const sluice_array *array)
{
    return array->encoding ? array->encoding->offset : array->offset;
}

/* Such as the views of one storage, which is read once for all of them. */
static bool share_range(const sluice_array *a, const sluice_array *b)
{
    return a->source == b->source && a->encoding && b->encoding && start_of(a) == start_of(b) &&
           a->encoding->size == b->encoding->size;
}

static int by_place(const void *a, const void *b)
{
    const sluice_array *left = *(const sluice_array *const *)a;
    const sluice_array *right = *(const sluice_array *const *)b;
    int order = strcmp(left->source->path, right->source->path);
    if (!order)
        order = compare_numbers(start_of(left), start_of(right));
    return order ? order : compare_numbers((uintptr_t)left, (uintptr_t)right);
}

static int plan_array(struct plan *plan, const sluice_array *array, uint32_t *unused_crc32)
{
    const struct sluice_source *source = array->source;
    if (source->plan_part)
        return array->size ? source->plan_part(plan, &(sluice_part){.array = array}) : 0;
    struct extent extent = {.source = source, .name = array->name};
    extent.encoding = array->encoding ? *array->encoding
                                      : (struct sluice_encoding){.offset = array->offset,
                                                                 .size = array_span(array)};
    /* The engine reads a range that goes to no memory only for the sake of a checksum. */
    if (!extent.encoding.kind) {
        extent.encoding.kind = CHECKSUM_CRC32;
        extent.crc32 = unused_crc32;
    }
    return plan_add(plan, &extent);
}

static int read_all(const sluice_array *const *arrays, size_t count)
{
    struct plan plan = {0};
    uint32_t *sums = LIST_NEW(uint32_t, count);
    int status = sums ? 0 : FAIL_MEMORY();
    for (size_t i = 0; i < count && !status; i++)
        if (!i || !share_range(arrays[i - 1], arrays[i]))
            status = plan_array(&plan, arrays[i], &sums[i]);
    if (!status)
        status = engine_run(&plan, NULL);
    plan_free(&plan);
    free(sums);
    return status;
}

/* A plan stops at its first failure, so the arrays of one that fails are read again, one by one. */
static void find_damage(const sluice_array *const *arrays, size_t count,
                        const sluice_watcher *watcher, struct failure *first)
{
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && share_range(arrays[i - 1], arrays[i])) {
            if (status)
                error_set("%s: array '%.200s': shares its bytes with '%.200s', which is not whole",
                          arrays[i]->path, arrays[i]->name, arrays[i - 1]->name);
        } else {
            status = read_all(&arrays[i], 1);
            failure_keep(first, status);
        }
        if (status && watcher->damaged)
            watcher->damaged(watcher->context, arrays[i], sluice_last_error());
    }
}

int sluice_verify(const sluice_array *const *arrays, size_t count, const sluice_watcher *watcher)
{
    uint64_t total = 0, done = 0;
    for (size_t i = 0; i < count; total += arrays[i++]->size) {
        const int status = part_check_load(&(sluice_part){.array = arrays ? arrays[i] : NULL});
        if (status || !arrays)
            return status;
    }
    const sluice_array **sorted = LIST_NEW(const sluice_array *, count);
    if (!sorted)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++)
        sorted[i] = arrays[i];
    qsort((void *)sorted, count, sizeof(sluice_array *), by_place);

    const sluice_watcher none = {0};
    watcher = watcher ? watcher : &none;
    struct failure first = {0};
    for (size_t start = 0, end = 0; start < count; start = end) {
        const uint64_t before = done;
        while (end < count && ((done - before < GROUP_BYTES && end - start < GROUP_ARRAYS) ||
                               share_range(sorted[end - 1], sorted[end])))
            done += sorted[end++]->size;
        struct failure group = {0};
        failure_keep(&group, read_all(sorted + start, end - start));
        if (group.status)
            find_damage(sorted + start, end - start, watcher, &first);
        /* What failed once and not again is still no whole read. */
        failure_keep(&first, failure_raise(&group));
        if (watcher->progress)
            watcher->progress(watcher->context, done, total);
    }
    free((void *)sorted);
    return failure_raise(&first);
}

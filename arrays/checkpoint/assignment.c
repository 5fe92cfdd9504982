#include "arrays/checkpoint/assignment.h"

#include "arrays/checkpoint/records.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>

static int put_request(struct record_writer *writer, const struct save_request *request, int rank)
{
    const size_t value_count = rank == 0 ? request->value_count : 0;
    if (value_count && !request->values)
        return FAIL(EINVAL, "the values are NULL");
    record_put(writer, request->step);
    record_put(writer, request->part_count);
    record_put(writer, value_count);
    for (size_t i = 0; i < value_count; i++) {
        const int status = manifest_check_value(&request->values[i]);
        if (status)
            return status;
        record_put_value(writer, &request->values[i]);
    }
    for (size_t i = 0; i < request->part_count; i++) {
        const struct placement *part = &request->parts[i];
        record_put_array(writer, part->array);
        record_put_slice(writer, part->array->ndim, part->slice);
    }
    return writer->status;
}

/* Gives each part of each rank an array and a block of its own, at the same index. */
static int get_requests(struct record_reader *reader, struct assignment *assignment)
{
    struct manifest *manifest = assignment->manifest;
    for (int rank = 0; !reader->status && (size_t)rank < manifest->rank_count; rank++) {
        const uint64_t step = record_get(reader);
        const size_t part_count = record_get(reader), value_count = record_get(reader);
        if (rank == 0) {
            manifest->info.step = step;
            manifest->info.value_count = value_count;
            manifest->values = record_allocate(reader, value_count, sizeof *manifest->values);
            for (size_t i = 0; !reader->status && i < value_count; i++)
                record_get_value(reader, &manifest->values[i]);
        } else if (step != manifest->info.step) {
            return FAIL(EINVAL, "rank 0 saves step %" PRIu64 ", but rank %d step %" PRIu64,
                        manifest->info.step, rank, step);
        }
        assignment->part_counts[rank] = part_count;
        for (size_t part = 0; !reader->status && part < part_count; part++) {
            const size_t i = assignment->part_count++;
            if (!LIST_GROW(manifest->arrays, i) || !LIST_GROW(manifest->blocks, i) ||
                !manifest->arrays || !manifest->blocks)
                return FAIL_MEMORY();
            manifest->arrays[i] = (sluice_array){0};
            manifest->blocks[i] = (struct block){.array = i, .rank = rank};
            record_get_array(reader, &manifest->arrays[i]);
            record_get_slice(reader, &manifest->arrays[i], &manifest->blocks[i]);
        }
    }
    return reader->status;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct manifest *manifest = context;
    const size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const int order = strcmp(manifest->arrays[a].name, manifest->arrays[b].name);
    return order ? order : compare_numbers(a, b);
}

/* Of two parts of one array. */
static int compare_slices(const struct manifest *manifest, size_t a, size_t b)
{
    const size_t size = manifest->arrays[a].ndim * WORD;
    const struct box *left = &manifest->blocks[a].box, *right = &manifest->blocks[b].box;
    const int order = memcmp(left->start, right->start, size);
    return order ? order : memcmp(left->count, right->count, size);
}

static int by_slice(const void *left, const void *right, void *manifest)
{
    const size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const int order = compare_slices(manifest, a, b);
    return order ? order : compare_numbers(a, b);
}

static int check_same_array(const struct manifest *manifest, size_t a, size_t b)
{
    if (!manifest_check_same(&manifest->arrays[a], "", &manifest->arrays[b], ""))
        return 0;
    char here[32], there[32];
    snprintf(here, sizeof here, "on rank %d", manifest->blocks[a].rank);
    snprintf(there, sizeof there, "on rank %d", manifest->blocks[b].rank);
    return manifest_check_same(&manifest->arrays[a], here, &manifest->arrays[b], there);
}

/* Points the parts of one name at its first array, and each at the first with the same slice. */
static int merge_parts(const struct assignment *assignment, size_t *parts, size_t count)
{
    struct manifest *manifest = assignment->manifest;
    const size_t first = parts[0];
    for (size_t i = 1; i < count; i++) {
        const int status = check_same_array(manifest, first, parts[i]);
        if (status)
            return status;
        manifest->arrays[parts[i]].name = NULL;
    }
    qsort_r(parts, count, sizeof *parts, by_slice, manifest);
    for (size_t i = 0, original = 0; i < count; i++) {
        if (!i || compare_slices(manifest, original, parts[i]) != 0)
            original = parts[i];
        manifest->blocks[parts[i]].array = first;
        assignment->blocks[parts[i]] = manifest->blocks[parts[i]].size ? original : NO_BLOCK;
    }
    return 0;
}

/* Keeps the first of each array and block, which comes before whatever points at it. */
static void close_gaps(const struct assignment *assignment, size_t *new_array)
{
    struct manifest *manifest = assignment->manifest;
    uint64_t *const blocks = assignment->blocks;
    for (size_t i = 0; i < assignment->part_count; i++) {
        if (manifest->arrays[i].name) {
            new_array[i] = manifest->info.array_count++;
            manifest->arrays[new_array[i]] = manifest->arrays[i];
        }
        if (blocks[i] == i) {
            struct block block = manifest->blocks[i];
            block.array = new_array[block.array];
            manifest->blocks[blocks[i] = manifest->block_count++] = block;
        } else if (blocks[i] != NO_BLOCK) {
            blocks[i] = blocks[blocks[i]];
        }
    }
}

static int merge(struct assignment *assignment)
{
    struct manifest *manifest = assignment->manifest;
    const size_t count = assignment->part_count;
    size_t *order = LIST_NEW(size_t, count);
    assignment->blocks = LIST_NEW(uint64_t, count);
    int status = order && assignment->blocks ? 0 : FAIL_MEMORY();
    for (size_t i = 0; !status && i < count; i++)
        order[i] = i;
    if (!status)
        qsort_r(order, count, sizeof *order, by_name, manifest);
    for (size_t first = 0, end = 0; !status && first < count; first = end) {
        const char *name = manifest->arrays[order[first]].name;
        while (end < count && strcmp(manifest->arrays[order[end]].name, name) == 0)
            end++;
        status = merge_parts(assignment, order + first, end - first);
    }
    if (!status)
        close_gaps(assignment, order);
    free(order);
    return status;
}

int assignment_collect(struct ranks *ranks, int status, const struct save_request *request,
                       struct assignment *assignment)
{
    const sluice_group *group = &ranks->group;
    struct record_writer writer = {0};
    if (!status)
        status = put_request(&writer, request, group->rank);
    void *all;
    ranks_address(ranks, 0, writer.count * WORD);
    status = ranks_exchange(ranks, status, writer.words, &all);
    free(writer.words);
    struct manifest *manifest = status || group->rank ? NULL : LIST_NEW(struct manifest, 1);
    if (!manifest) {
        free(all);
        return status || group->rank ? status : FAIL_MEMORY();
    }
    assignment->manifest = manifest;
    manifest->storage = all;
    manifest->rank_count = (size_t)group->size;
    if (!(assignment->part_counts = LIST_NEW(size_t, manifest->rank_count)))
        return FAIL_MEMORY();

    const int size = ranks->in_offsets[group->size - 1] + ranks->in_sizes[group->size - 1];
    struct record_reader reader = {all, (uint64_t *)all + (size_t)size / WORD, 0};
    status = get_requests(&reader, assignment);
    if (!status)
        status = merge(assignment);
    return status ? status : manifest_complete(manifest);
}

/* Blocks are numbered in the order of their parts, so a part is the original if its block is the
 * next that has not been seen. */
static int put_duties(struct record_writer *writer, struct ranks *ranks,
                      const struct assignment *assignment)
{
    const struct manifest *manifest = assignment->manifest;
    uint64_t *holders = LIST_NEW(uint64_t, manifest->block_count);
    if (!holders)
        return FAIL_MEMORY();
    for (size_t i = 0; i < assignment->part_count; i++)
        if (assignment->blocks[i] != NO_BLOCK)
            holders[assignment->blocks[i]]++;

    const uint64_t *block = assignment->blocks;
    for (size_t rank = 0, next = 0; rank < manifest->rank_count; rank++) {
        const size_t before = writer->count;
        record_put(writer, manifest->id);
        record_put(writer, manifest->commits[rank]);
        for (size_t i = 0; i < assignment->part_counts[rank]; i++, block++) {
            const bool is_original = *block == next;
            record_put(writer, *block);
            record_put(writer, is_original ? manifest->blocks[next].offset : 0);
            record_put(writer, is_original ? 1 - holders[next] : 1);
            next += is_original;
        }
        ranks_address(ranks, (int)rank, (writer->count - before) * WORD);
    }
    free(holders);
    return writer->status;
}

int assignment_deal(struct ranks *ranks, int status, const struct assignment *assignment,
                    struct duties **duties)
{
    struct record_writer writer = {0};
    if (!status && assignment->manifest)
        status = put_duties(&writer, ranks, assignment);
    status = ranks_exchange(ranks, status, writer.words, (void **)duties);
    free(writer.words);
    return status;
}

static int refuse_copy(const struct manifest *manifest, const struct block *block, int rank)
{
    const char *name = manifest->arrays[block->array].name;
    if (rank == block->rank)
        return FAIL(EINVAL,
                    "array '%s': rank %d has two parts for the same slice, and they differ: give "
                    "each its own name or slice",
                    name, rank);
    return FAIL(EINVAL,
                "array '%s': ranks %d and %d have the same slice, and their copies differ: give "
                "each rank its own slice",
                name, block->rank, rank);
}

/* Moves the digests of the originals to the front, where each block's is at its own index. */
static int compare_digests(const struct assignment *assignment, uint64_t *digests)
{
    struct manifest *manifest = assignment->manifest;
    for (size_t rank = 0, part = 0, next = 0; rank < manifest->rank_count; rank++)
        for (size_t i = 0; i < assignment->part_counts[rank]; i++, part++) {
            const uint64_t block = assignment->blocks[part];
            if (block == next)
                manifest->info.digest += digests[next++] = digests[part];
            else if (block != NO_BLOCK && digests[block] != digests[part])
                return refuse_copy(manifest, &manifest->blocks[block], (int)rank);
        }
    return 0;
}

int assignment_compare(struct ranks *ranks, int status, const uint64_t *digests, size_t part_count,
                       const struct assignment *assignment)
{
    void *all;
    ranks_address(ranks, 0, part_count * WORD);
    status = ranks_exchange(ranks, status, digests, &all);
    if (!status && assignment->manifest)
        status = compare_digests(assignment, all);
    free(all);
    return status;
}

void assignment_free(struct assignment *assignment)
{
    manifest_free(assignment->manifest);
    free(assignment->blocks);
    free(assignment->part_counts);
}

#include "arrays/checkpoint/overlaps.h"

#include "arrays/support/file.h"
#include "arrays/support/list.h"

int overlaps_append(struct overlaps *list, const struct overlap *overlap)
{
    const size_t size = overlap->mapping.axis_count * sizeof(struct mapping_axis);
    struct mapping_axis *axes = NULL;
    if (!LIST_GROW(list->items, list->count) || (size && !(axes = malloc(size))))
        return FAIL_MEMORY();
    struct overlap *added = &list->items[list->count++];
    *added = *overlap;
    added->mapping.axes = axes ? memcpy(axes, overlap->mapping.axes, size) : NULL;
    return 0;
}

int overlaps_add(struct overlaps *list, const char *name, const struct block *block,
                 const struct placement *part, struct box shared)
{
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    return overlaps_append(
        list, &(struct overlap){name, block->offset, block->size, block->checksums,
                                placement_map(part, shared, block->box, block->offset, axes)});
}

static int by_offset(const void *left, const void *right)
{
    return compare_numbers(((const struct overlap *)left)->mapping.offset,
                           ((const struct overlap *)right)->mapping.offset);
}

void overlaps_sort(const struct overlaps *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_offset);
}

void overlaps_free(struct overlaps *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i].mapping.axes);
    free(list->items);
    *list = (struct overlaps){0};
}

/* The start of the block's first chunk from `offset` on, or else its end. */
static uint64_t next_boundary(const struct overlap *overlap, uint64_t chunk_size, uint64_t offset)
{
    const uint64_t into = lesser(greater(offset, overlap->offset) - overlap->offset, overlap->size);
    return overlap->offset + lesser(align_up(into, chunk_size), overlap->size);
}

struct file_range overlap_bytes_in(const struct overlap *overlap, uint64_t chunk_size,
                                   struct file_range chunks)
{
    const struct mapping *mapping = &overlap->mapping;
    return (struct file_range){
        mapping_bytes_before(mapping, next_boundary(overlap, chunk_size, chunks.from)),
        mapping_bytes_before(mapping, next_boundary(overlap, chunk_size, chunks.to))};
}

/* Gives the chunk that holds the overlap's byte number `*at`, and moves that past it. */
static struct file_range take_chunk(const struct overlap *overlap, uint64_t chunk_size,
                                    uint64_t *at)
{
    const uint64_t offset = mapping_rows_at(&overlap->mapping, *at, *at + 1).offset;
    const struct file_range chunk = {offset - (offset - overlap->offset) % chunk_size,
                                     next_boundary(overlap, chunk_size, offset + 1)};
    *at = mapping_bytes_before(&overlap->mapping, chunk.to);
    return chunk;
}

uint64_t overlaps_cost(const struct overlaps *list, uint64_t chunk_size)
{
    uint64_t cost = 0, block_cost = 0, last = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct overlap *overlap = &list->items[i];
        for (uint64_t at = 0; at < overlap->mapping.size && block_cost < overlap->size;) {
            const struct file_range chunk = take_chunk(overlap, chunk_size, &at);
            block_cost += chunk.from == last ? 0 : chunk.to - chunk.from;
            last = chunk.from;
        }
        if (i + 1 == list->count || overlap[1].offset != overlap->offset) {
            cost += lesser(block_cost, overlap->size);
            block_cost = 0;
        }
    }
    return cost;
}

struct touch {
    struct file_range chunk;
    const struct overlap *overlap;
};

static int by_chunk(const void *left, const void *right)
{
    const struct touch *a = left, *b = right;
    const int order = compare_numbers(a->chunk.from, b->chunk.from);
    return order ? order : compare_numbers((uintptr_t)a->overlap, (uintptr_t)b->overlap);
}

static int read_checksum(struct stored_file *file, const struct touch *touch,
                         struct sluice_encoding *encoding)
{
    const size_t width = file->version > 2 ? sizeof(uint32_t) : sizeof(uint64_t);
    const struct overlap *overlap = touch->overlap;
    const uint64_t at =
        overlap->checksums + (touch->chunk.from - overlap->offset) / file->chunk_size * width;
    if (at < file->cached_at || at + width > file->cached_at + file->cached_size) {
        const uint64_t left = greater(file->source->size, at + width) - at;
        const size_t size = lesser(sizeof file->cached, left);
        file->cached_size = 0;
        const int status = file_read(file->fd, file->cached, size, at);
        if (status)
            return error_in(file->source->path,
                            status == -EIO ? error_in("damaged", -EBADMSG) : status);
        file->cached_at = at;
        file->cached_size = size;
    }
    encoding->kind = file->version > 2 ? CHECKSUM_CRC32 : CHECKSUM_XXH3;
    memcpy(&encoding->checksum, file->cached + (at - file->cached_at), width);
    return 0;
}

static int plan_chunk(struct stored_file *file, const struct touch *touch, char *memory,
                      struct plan *plan)
{
    const uint64_t offset = touch->chunk.from, size = touch->chunk.to - offset;
    struct extent extent = {file->source, touch->overlap->name,
                            .encoding = {.offset = offset, .size = size}};
    const struct mapping whole = mapping_of_range(offset, memory, size);
    int status = read_checksum(file, touch, &extent.encoding);
    if (!status)
        status = plan_add(plan, &extent);
    return status || !memory ? status : plan_map(plan, &whole);
}

int overlaps_plan(const struct overlaps *list, struct stored_file *file, struct file_range chunks,
                  char *window, struct plan *plan)
{
    struct touch *touches = NULL;
    size_t count = 0;
    int status = 0;
    for (size_t i = 0; !status && i < list->count; i++) {
        const struct overlap *overlap = &list->items[i];
        struct file_range bytes = overlap_bytes_in(overlap, file->chunk_size, chunks);
        while (bytes.from < bytes.to && !(status = LIST_GROW(touches, count) ? 0 : FAIL_MEMORY()))
            touches[count++] =
                (struct touch){take_chunk(overlap, file->chunk_size, &bytes.from), overlap};
    }
    if (!status && count)
        qsort(touches, count, sizeof *touches, by_chunk);
    for (size_t i = 0; !status && i < count; i++) {
        const struct touch *touch = &touches[i];
        if (!i || touch->chunk.from != touch[-1].chunk.from)
            status = plan_chunk(file, touch,
                                window ? window + (touch->chunk.from - chunks.from) : NULL, plan);
        if (!status && !window && touch->overlap->mapping.memory)
            status = plan_map(plan, &touch->overlap->mapping);
    }
    free(touches);
    return status;
}

static void copy_rows(const struct mapping *mapping, uint64_t at, uint64_t end, char *dense,
                      bool to_memory)
{
    while (at < end) {
        const struct mapping_rows rows = mapping_rows_at(mapping, at, end);
        char *memory = mapping->memory + rows.memory_offset;
        for (uint64_t i = 0; i < rows.count; i++, dense += rows.width) {
            char *const row = memory + i * rows.memory_stride;
            memcpy(to_memory ? row : dense, to_memory ? dense : row, rows.width);
        }
        at += rows.width * rows.count;
    }
}

void mapping_pack(const struct mapping *mapping, uint64_t at, uint64_t end, char *dense)
{
    copy_rows(mapping, at, end, dense, false);
}

void mapping_unpack(const struct mapping *mapping, uint64_t at, uint64_t end, const char *dense)
{
    copy_rows(mapping, at, end, (char *)dense, true);
}

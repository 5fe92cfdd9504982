#include "arrays/checkpoint/catalog.h"

#include "arrays/checkpoint/box_tree.h"
#include "arrays/checkpoint/records.h"
#include "arrays/support/list.h"

/* A page is a run of entries, each an array and some of its blocks. The margin fits one of each. */
#define PAGE_WORDS (RANKS_BUFFER_SIZE / WORD - 8 * SLUICE_MAX_DIMS)

struct page_cursor {
    size_t array, block;
};

static void put_page(struct record_writer *writer, const struct manifest *manifest,
                     struct page_cursor *at)
{
    while (!writer->status && writer->count < PAGE_WORDS &&
           at->array < manifest->info.array_count) {
        const sluice_array *array = &manifest->arrays[at->array];
        const size_t left = manifest->first_block[at->array + 1] - at->block;
        const size_t count = lesser(left, (PAGE_WORDS - writer->count) / (2 + 2 * array->ndim) + 1);
        record_put_array(writer, array);
        record_put(writer, count);
        for (size_t i = 0; i < count; i++) {
            const struct block *block = manifest->by_array[at->block++];
            record_put(writer, block->offset);
            record_put(writer, block->checksums);
            record_put_slice(writer, array->ndim, block->box);
        }
        at->array += count == left;
    }
}

/* A rank's parts of one array. */
struct wanted {
    const char *name;
    struct box_tree tree;
    bool is_stored;
};

struct finder {
    unsigned version;
    const struct box **slices; /* Those of the parts, by name. */
    struct wanted *wanted;
    size_t wanted_count;
    struct overlaps *overlaps;
    const struct block *block;
};

static const struct placement *part_of(const struct box *slice)
{
    return (const struct placement *)slice;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(part_of(*(const struct box *const *)left)->array->name,
                  part_of(*(const struct box *const *)right)->array->name);
}

static int group_parts(struct finder *finder, const struct placement *parts, size_t count)
{
    const struct box **slices = finder->slices = LIST_NEW(const struct box *, count);
    finder->wanted = LIST_NEW(struct wanted, count);
    if (!slices || !finder->wanted)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++)
        slices[i] = &parts[i].slice;
    qsort((void *)slices, count, sizeof(void *), by_name);
    for (size_t i = 0; i < count; i++) {
        if (!i || by_name(&slices[i - 1], &slices[i]) != 0)
            finder->wanted[finder->wanted_count++] =
                (struct wanted){part_of(slices[i])->array->name, .tree.boxes = &slices[i]};
        finder->wanted[finder->wanted_count - 1].tree.count++;
    }
    return 0;
}

/* Version 1 has only bytes, which the user may read as any array of that size. */
static bool is_retyped(const struct finder *finder, const sluice_array *stored,
                       const sluice_array *wanted)
{
    uint64_t size;
    return finder->version == 1 && !manifest_check_array(wanted, &size) && size == stored->size;
}

static int check_parts(const struct finder *finder, struct wanted *wanted,
                       const sluice_array *stored)
{
    wanted->is_stored = true;
    for (size_t i = 0; i < wanted->tree.count; i++) {
        const sluice_array *array = part_of(wanted->tree.boxes[i])->array;
        const int status = is_retyped(finder, stored, array)
                               ? 0
                               : manifest_check_same(stored, "in the file", array, "in the part");
        if (status)
            return status;
    }
    wanted->tree.ndim = stored->ndim;
    return finder->version == 1 ? 0 : box_tree_build(&wanted->tree);
}

static int add_overlap(void *context, const struct box *slice, struct box shared)
{
    const struct finder *finder = context;
    const struct placement *part = part_of(slice);
    return overlaps_add(finder->overlaps, part->array->name, finder->block, part, shared);
}

static int match_block(struct finder *finder, const struct wanted *wanted, struct block block)
{
    static const uint64_t origin[SLUICE_MAX_DIMS];
    finder->block = &block;
    int status = 0;
    if (finder->version > 1)
        status = box_tree_search(&wanted->tree, block.box, add_overlap, finder);
    for (size_t i = 0; finder->version == 1 && !status && i < wanted->tree.count; i++) {
        const struct placement *part = part_of(wanted->tree.boxes[i]);
        block.box = (struct box){origin, part->array->shape};
        status = part->size ? add_overlap(finder, &part->slice, part->slice) : 0;
    }
    finder->block = NULL;
    return status;
}

static int name_against(const void *name, const void *wanted)
{
    return strcmp(name, ((const struct wanted *)wanted)->name);
}

static int read_page(struct finder *finder, struct record_reader reader)
{
    while (!reader.status && reader.at < reader.end) {
        sluice_array array = {0};
        record_get_array(&reader, &array);
        const uint64_t count = record_get(&reader);
        struct wanted *wanted = reader.status
                                    ? NULL
                                    : bsearch(array.name, finder->wanted, finder->wanted_count,
                                              sizeof *wanted, name_against);
        if (!wanted) {
            record_get_words(&reader, count * (2 + 2 * array.ndim));
            continue;
        }
        if (!wanted->is_stored)
            reader.status = check_parts(finder, wanted, &array);
        for (uint64_t i = 0; !reader.status && i < count; i++) {
            struct block block = {.offset = record_get(&reader)};
            block.checksums = record_get(&reader);
            record_get_slice(&reader, &array, &block);
            if (!reader.status)
                reader.status = match_block(finder, wanted, block);
        }
    }
    return reader.status;
}

int catalog_find_overlaps(const struct ranks *ranks, const struct manifest *manifest,
                          unsigned version, const struct placement *parts, size_t count,
                          struct overlaps *overlaps)
{
    struct finder finder = {version, .overlaps = overlaps};
    int status = group_parts(&finder, parts, count), broken;
    /* The margin keeps a page from ever outgrowing the buffer. */
    struct record_writer page = {ranks->buffer, .capacity = RANKS_BUFFER_SIZE / WORD};
    struct page_cursor cursor = {0};
    do {
        page.count = 0;
        if (manifest && !status)
            put_page(&page, manifest, &cursor);
        broken = ranks_broadcast(ranks, &page.count, sizeof page.count);
        if (!broken && page.count)
            broken = ranks_broadcast(ranks, page.words, page.count * WORD);
        if (!broken && !status)
            status =
                read_page(&finder, (struct record_reader){page.words, page.words + page.count, 0});
    } while (!broken && page.count);

    for (size_t i = 0; i < finder.wanted_count; i++) {
        if (!broken && !status && !finder.wanted[i].is_stored)
            status = FAIL(EINVAL, "it has no array '%s'", finder.wanted[i].name);
        free(finder.wanted[i].tree.bounds);
    }
    free((void *)finder.slices);
    free(finder.wanted);
    overlaps_sort(overlaps);
    return broken ? broken : status;
}

struct summary {
    uint64_t step, digest, version, array_count, value_count, word_count;
};

static int decode_contents(const struct summary *summary, uint64_t *words, struct manifest **result)
{
    struct manifest *manifest = *result = words ? LIST_NEW(struct manifest, 1) : NULL;
    if (!manifest) {
        free(words);
        return FAIL_MEMORY();
    }
    manifest->storage = words;
    manifest->info = (sluice_checkpoint_info){.step = summary->step,
                                              .version = (unsigned)summary->version,
                                              .digest = summary->digest,
                                              .array_count = summary->array_count,
                                              .value_count = summary->value_count};
    struct record_reader reader = {words, words + summary->word_count, 0};
    record_get_contents(&reader, manifest);
    return reader.status ? reader.status : manifest_index_names(manifest);
}

int catalog_share_contents(const struct ranks *ranks, struct manifest **manifest, bool wants)
{
    const bool leads = *manifest;
    struct record_writer writer = {0};
    struct summary summary = {0};
    if (leads) {
        const sluice_checkpoint_info *info = &(*manifest)->info;
        record_put_contents(&writer, *manifest);
        summary = (struct summary){info->step,        info->digest,      info->version,
                                   info->array_count, info->value_count, writer.count};
    }
    int status = ranks_share(ranks, writer.status, &summary, sizeof summary);
    uint64_t *words = leads              ? writer.words
                      : wants && !status ? LIST_NEW(uint64_t, summary.word_count)
                                         : NULL;
    const size_t size = summary.word_count * WORD;
    for (size_t at = 0; !status && at < size; at += RANKS_BUFFER_SIZE)
        status = ranks_broadcast(ranks, words ? (char *)words + at : ranks->buffer,
                                 lesser(RANKS_BUFFER_SIZE, size - at));
    if (!status && !leads && wants)
        return decode_contents(&summary, words, manifest);
    free(words);
    return status;
}

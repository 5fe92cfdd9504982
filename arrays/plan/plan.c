#include "arrays/plan/plan.h"

#include "arrays/support/list.h"

int plan_add(struct plan *plan, const struct extent *extent)
{
    if (!LIST_GROW(plan->extents, plan->count))
        return FAIL_MEMORY();
    plan->extents[plan->count++] = *extent;
    if (extent->source)
        source_retain(extent->source);
    return 0;
}

int plan_map(struct plan *plan, const struct mapping *mapping)
{
    struct extent *extent = &plan->extents[plan->count - 1];
    if (mapping_bytes_before(mapping, extent->encoding.offset) ==
        mapping_bytes_before(mapping, extent_end(extent)))
        return 0;
    const size_t size = mapping->axis_count * sizeof *mapping->axes;
    struct mapping_axis *axes = NULL;
    if (!LIST_GROW(extent->mappings, extent->mapping_count) || (size && !(axes = malloc(size))))
        return FAIL_MEMORY();
    struct mapping *added = &extent->mappings[extent->mapping_count++];
    *added = *mapping;
    added->axes = axes ? memcpy(axes, mapping->axes, size) : NULL;
    return 0;
}

int plan_add_range(struct plan *plan, const struct sluice_source *source, uint64_t offset,
                   void *memory, uint64_t size)
{
    const struct mapping mapping = mapping_of_range(offset, memory, size);
    const int status = plan_add(
        plan, &(struct extent){.source = source, .encoding = {.offset = offset, .size = size}});
    return status ? status : plan_map(plan, &mapping);
}

static void extent_free(struct extent *extent)
{
    for (size_t i = 0; i < extent->mapping_count; i++)
        free((void *)extent->mappings[i].axes);
    free(extent->mappings);
    source_release((struct sluice_source *)extent->source);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        extent_free(&plan->extents[i]);
    free(plan->extents);
    *plan = (struct plan){0};
}

bool extent_is_plain(const struct extent *extent)
{
    return extent->source && !extent->encoding.kind && !extent->encoding.deflated_size &&
           !extent->crc32 && !extent->conversion.to && extent->mapping_count == 1;
}

static int by_place(const void *a, const void *b)
{
    const struct extent *left = a, *right = b;
    if (left->source == right->source)
        return compare_numbers(left->encoding.offset, right->encoding.offset);
    /* Files that were written in the order of their names tend to lie in it. */
    const int paths =
        strcmp(left->source ? left->source->path : "", right->source ? right->source->path : "");
    return paths ? paths : compare_numbers((uintptr_t)left->source, (uintptr_t)right->source);
}

static bool is_one_run(const struct extent *extent)
{
    return extent_is_plain(extent) && !extent->moved &&
           extent->mappings->offset == extent->encoding.offset &&
           extent->mappings->run == extent->encoding.size;
}

static bool join(struct extent *first, const struct extent *next)
{
    if (first->source != next->source || extent_end(first) != next->encoding.offset ||
        !is_one_run(first) || !is_one_run(next) ||
        first->mappings->memory + first->encoding.size != next->mappings->memory)
        return false;
    first->encoding.size += next->encoding.size;
    *first->mappings =
        mapping_of_range(first->encoding.offset, first->mappings->memory, first->encoding.size);
    return true;
}

void plan_arrange(struct plan *plan)
{
    if (plan->count > 1)
        qsort(plan->extents, plan->count, sizeof *plan->extents, by_place);
    size_t kept = 0;
    for (struct extent *extent = plan->extents; extent < plan->extents + plan->count; extent++) {
        const bool needed = extent->mapping_count || extent->encoding.kind || plan->write;
        if (extent->crc32)
            *extent->crc32 = 0;
        /* Otherwise neighbours in memory may be allocations that one request must not span. */
        if (!extent->encoding.size || !needed ||
            (plan->one_allocation && kept && join(&plan->extents[kept - 1], extent)))
            extent_free(extent);
        else
            memmove(&plan->extents[kept++], extent, sizeof *extent);
    }
    plan->count = kept;
}

uint64_t extent_next_needed(const struct extent *extent, uint64_t offset)
{
    uint64_t next = extent_end(extent);
    offset = greater(offset, extent->encoding.offset);
    if (extent->encoding.kind)
        return lesser(offset, next);
    for (size_t i = 0; i < extent->mapping_count; i++) {
        const struct mapping *mapping = &extent->mappings[i];
        const uint64_t before = mapping_bytes_before(mapping, offset);
        if (before < mapping->size)
            next = lesser(next, mapping_rows_at(mapping, before, mapping->size).offset);
    }
    return next;
}

uint64_t extent_cut(const struct extent *extent, uint64_t offset)
{
    if (!extent->conversion.to || !extent->mapping_count || offset <= extent->mappings->offset ||
        offset >= extent_end(extent))
        return offset;
    return offset - (offset - extent->mappings->offset) % extent->conversion.from_size;
}

int extent_blame(const struct extent *extent, int status)
{
    const struct sluice_source *source = extent->source;
    const char *name = extent->name;
    if (status >= 0)
        return status;
    for (size_t i = 0; !name && source && !source->is_npy && i < source->count; i++) {
        const sluice_array *array = &source->arrays[i];
        const uint64_t at =
            extent->mapping_count ? extent->mappings->offset : extent_end(extent) - 1;
        /* The contents of compressed members overlap. */
        if (at - array->offset < array->size &&
            (!array->encoding || !array->encoding->deflated_size ||
             array->encoding->offset == extent->encoding.offset))
            name = array->name;
    }
    if (name)
        error_prefix("array '%.200s'", name);
    return source ? error_in(source->path, status) : status;
}

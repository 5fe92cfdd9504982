#include "arrays/plan/mapping.h"

#include "arrays/support/list.h"

struct mapping mapping_of_boxes(const struct layout *layout, struct box wanted, struct box in_file,
                                uint64_t offset, struct box in_memory, void *memory,
                                struct mapping_axis *axes)
{
    struct mapping mapping = {offset, memory, layout->element, layout->element, 0, axes};
    uint64_t file_stride = layout->element, memory_stride = layout->element, skipped = 0;
    for (unsigned depth = 0; depth < layout->ndim; depth++) {
        const unsigned i = layout->fortran_order ? depth : layout->ndim - 1 - depth;
        const uint64_t count = wanted.count[i];
        struct mapping_axis *last = mapping.axis_count ? &axes[mapping.axis_count - 1] : NULL;
        mapping.offset += (wanted.start[i] - in_file.start[i]) * file_stride;
        skipped += (wanted.start[i] - in_memory.start[i]) * memory_stride;
        mapping.size *= count;
        if (!last && mapping.run == file_stride && mapping.run == memory_stride)
            mapping.run *= count;
        else if (last && last->count * last->file_stride == file_stride &&
                 last->count * last->memory_stride == memory_stride)
            last->count *= count;
        else if (count != 1)
            axes[mapping.axis_count++] = (struct mapping_axis){count, file_stride, memory_stride};
        file_stride *= in_file.count[i];
        memory_stride *= in_memory.count[i];
    }
    mapping.memory = (char *)((uintptr_t)memory + skipped);
    return mapping.size ? mapping : mapping_of_range(offset, memory, 0);
}

uint64_t mapping_bytes_before(const struct mapping *mapping, uint64_t offset)
{
    if (offset <= mapping->offset)
        return 0;
    uint64_t left = offset - mapping->offset, inner = mapping->size, before = 0;
    for (unsigned i = mapping->axis_count; i-- > 0;) {
        const struct mapping_axis *axis = &mapping->axes[i];
        const uint64_t index = left / axis->file_stride;
        if (index >= axis->count)
            return before + inner;
        inner /= axis->count;
        before += index * inner;
        left -= index * axis->file_stride;
    }
    return before + lesser(left, mapping->run);
}

struct mapping_rows mapping_rows_at(const struct mapping *mapping, uint64_t at, uint64_t end)
{
    const uint64_t within = at % mapping->run, number = at / mapping->run;
    struct mapping_rows rows = {.offset = mapping->offset + within,
                                .memory_offset = within,
                                .width = lesser(mapping->run - within, end - at),
                                .count = 1};
    const struct mapping_axis *axes = mapping->axes;
    for (uint64_t i = 0, rest = number; i < mapping->axis_count; rest /= axes[i++].count) {
        rows.offset += rest % axes[i].count * axes[i].file_stride;
        rows.memory_offset += rest % axes[i].count * axes[i].memory_stride;
    }
    /* Whole runs go together, up to the end of their plane. */
    if (rows.width == mapping->run && mapping->axis_count) {
        rows.count = lesser((end - at) / mapping->run, axes->count - number % axes->count);
        rows.file_stride = axes->file_stride;
        rows.memory_stride = axes->memory_stride;
    }
    return rows;
}

bool mapping_is_dense(const struct mapping *mapping)
{
    uint64_t size = mapping->run;
    for (unsigned i = 0; i < mapping->axis_count; size *= mapping->axes[i++].count)
        if (mapping->axes[i].memory_stride != size)
            return false;
    return true;
}

uint64_t mapping_reach(const struct mapping *mapping)
{
    uint64_t reach = mapping->run;
    for (unsigned i = 0; i < mapping->axis_count; i++)
        reach += (mapping->axes[i].count - 1) * mapping->axes[i].memory_stride;
    return reach;
}

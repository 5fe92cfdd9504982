#include "arrays/engine/copies.h"

#include "arrays/engine/gpu.h"
#include "arrays/plan/pieces.h"
#include "arrays/support/list.h"
#include "base/user_memory.h"

/* Below this, a run costs a device more than a copy on the host does. */
#define LEAST_UNPACKED 2048
/* From this up, having the kernel map fresh pages all at once beats a fault for each. */
#define LEAST_PREFAULTED (64 * 1024)

int copies_flush(struct copies *copies)
{
    const size_t count = copies->count;
    copies->count = copies->packed_size = 0;
    return count ? core_status(core->copy(copies->device, copies->to_memory, copies->list, count),
                               "cannot copy it")
                 : 0;
}

void copies_free(struct copies *copies)
{
    free(copies->list);
    if (copies->packed.bytes)
        core->give_back(&copies->packed);
}

static void add_copy(struct copies *copies, struct core_copy copy)
{
    struct core_copy *last = copies->count ? &copies->list[copies->count - 1] : NULL;
    /* Two allocations may adjoin, and one copy must not span them. */
    if (last && last->buffer == copy.buffer && last->staged + last->size == copy.staged &&
        last->device_memory + last->size == copy.device_memory && copies->may_join)
        last->size += copy.size;
    else
        copies->list[copies->count++] = copy;
    copies->may_join = true;
}

static int copy_on_host(bool to_memory, const struct conversion *conversion, char *memory,
                        char *bytes, size_t size)
{
    if (conversion->to)
        conversion_run(conversion, memory, bytes, size);
    else if (!to_memory || size < LEAST_PREFAULTED)
        memcpy(to_memory ? memory : bytes, to_memory ? bytes : memory, size);
    else if (user_memory_copy(true, &(struct iovec){memory, size}, 1, bytes))
        return FAIL(EFAULT, "cannot read: the memory at %p cannot be written", (void *)memory);
    return 0;
}

static int copy_on_device(struct copies *copies, const struct conversion *conversion,
                          const struct core_buffer *buffer, char *memory, char *bytes, size_t size)
{
    int status = copies->count == COPIES_AT_ONCE ? copies_flush(copies) : 0;
    if (!status && (!copies->to_memory || (buffer && !conversion->to && size >= LEAST_UNPACKED))) {
        add_copy(copies, (struct core_copy){buffer, bytes, memory, size});
        return 0;
    }
    if (!status && !copies->packed.bytes)
        status = core_status(core->borrow(PIECE_BYTES, &copies->packed), "cannot read");
    while (!status && size) {
        const size_t room = copies->packed.size - copies->packed_size;
        const size_t taken = lesser(
            size, conversion->to ? room / conversion->to_size * conversion->from_size : room);
        const size_t made = conversion_size(conversion, taken);
        char *const packed = copies->packed.bytes + copies->packed_size;
        if (taken) {
            status = copy_on_host(true, conversion, packed, bytes, taken);
            add_copy(copies, (struct core_copy){&copies->packed, packed, memory, made});
        }
        copies->packed_size += made;
        memory += made, bytes += taken, size -= taken;
        if (!status && size)
            status = copies_flush(copies);
    }
    return status;
}

/* Gives the mapping's device, and readies the copies for it. */
static int locate(struct copies *copies, const struct conversion *conversion,
                  const struct mapping *mapping, int *device)
{
    *device = copies->place.device;
    copies->may_join = copies->place.known;
    int status = copies->place.known
                     ? 0
                     : gpu_locate_range(conversion_address(conversion, mapping->memory),
                                        conversion_size(conversion, mapping_reach(mapping)),
                                        copies->to_memory ? "cannot read" : "cannot write", device);
    if (status || *device == CORE_HOST)
        return status;
    if (*device != copies->device)
        status = copies_flush(copies);
    copies->device = *device;
    if (!copies->list && !(copies->list = calloc(COPIES_AT_ONCE, sizeof *copies->list)))
        return FAIL_MEMORY();
    return status;
}

static int copy_mapping(struct copies *copies, const struct conversion *conversion,
                        const struct mapping *mapping, const struct window *window, uint64_t at,
                        uint64_t end)
{
    int device;
    int status = locate(copies, conversion, mapping, &device);
    while (!status && at < end) {
        const struct mapping_rows rows = mapping_rows_at(mapping, at, end);
        const uint64_t stride = conversion_size(conversion, rows.memory_stride);
        const uintptr_t first =
            (uintptr_t)conversion_address(conversion, mapping->memory + rows.memory_offset) +
            copies->place.shift;
        for (uint64_t i = 0; i < rows.count && !status; i++) {
            char *const memory = (char *)(first + i * stride);
            char *const bytes = window->bytes + (rows.offset - window->from) + i * rows.file_stride;
            status =
                device == CORE_HOST
                    ? copy_on_host(copies->to_memory, conversion, memory, bytes, rows.width)
                    : copy_on_device(copies, conversion, window->buffer, memory, bytes, rows.width);
        }
        at += rows.width * rows.count;
    }
    return status;
}

int copies_add(struct copies *copies, const struct extent *extent, const struct window *window,
               uint64_t from, uint64_t to)
{
    int status = 0;
    for (size_t i = 0; i < extent->mapping_count && !status; i++) {
        const struct mapping *mapping = &extent->mappings[i];
        const uint64_t at = mapping_bytes_before(mapping, from);
        const uint64_t end = mapping_bytes_before(mapping, to);
        if (at < end)
            status = copy_mapping(copies, &extent->conversion, mapping, window, at, end);
    }
    return status;
}

/* Fortran's arrays and 1-based blocks as parts. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "binding.h"

void sluice_fortran_locate(struct fortran_part *part, const CFI_cdesc_t *array)
{
    part->data = array->base_addr;
    part->axes = (unsigned char)array->rank;
    for (int axis = 0; axis < part->axes; axis++) {
        part->extent[axis] = array->dim[axis].extent > 0 ? array->dim[axis].extent : 0;
        part->stride[axis] = array->dim[axis].sm;
    }
}

static int place(const struct fortran_part *from, struct described_part *room)
{
    const struct fortran_block *block = &from->block;
    const bool whole = block->axes == FORTRAN_WHOLE;
    if (!whole && (block->axes != from->axes || block->first_axes != from->axes ||
                   block->ghost_axes != from->axes))
        return sluice_fortran_fail(-EINVAL,
                                   "array '%s' has %d axes, but its block has %d global extents, "
                                   "%d first indices and %d ghost widths",
                                   from->name, from->axes, block->axes, block->first_axes,
                                   block->ghost_axes);
    for (int axis = 0; axis < from->axes; axis++) {
        const int64_t extent = from->extent[axis];
        const int64_t ghosts = whole ? 0 : block->ghosts[axis];
        const int64_t global = whole ? extent : block->global[axis];
        const int64_t first = whole ? 1 : block->first[axis];
        if (ghosts < 0 || ghosts > extent / 2)
            return sluice_fortran_fail(-EINVAL,
                                       "array '%s' has %" PRId64 " cells on axis %d, which cannot "
                                       "hold %" PRId64 " ghost cells at each end",
                                       from->name, extent, axis + 1, ghosts);
        const int64_t count = extent - 2 * ghosts;
        if (global < 0 || (count > 0 && (first < 1 || first - 1 > global - count)))
            return sluice_fortran_fail(-EINVAL,
                                       "array '%s': %" PRId64 " cells from index %" PRId64
                                       " on axis %d do not lie in 1:%" PRId64,
                                       from->name, count, first, axis + 1, global);
        room->shape[axis] = (uint64_t)global;
        room->start[axis] = count > 0 ? (uint64_t)first - 1 : 0;
        room->count[axis] = (uint64_t)count;
        room->memory_shape[axis] = (uint64_t)extent;
        room->memory_start[axis] = (uint64_t)ghosts;
    }
    return 0;
}

/* A section such as u(1:nx, 1:ny) is the corner of a larger array, whose extents its strides give.
 * An axis of one cell has no stride to speak of. */
static bool widen_to_strides(const struct fortran_part *from, uint64_t *memory_shape)
{
    int64_t stride = sluice_dtype_bits((sluice_dtype)from->dtype) / 8;
    for (int axis = 0; axis < from->axes; axis++)
        if (from->extent[axis] == 0)
            return true;
    if (from->axes > 0 && from->extent[0] > 1 && from->stride[0] != stride)
        return false;
    for (int inner = 0, axis = 1; axis < from->axes; axis++) {
        if (from->extent[axis] == 1)
            continue;
        const int64_t next = from->stride[axis];
        if (next % stride || next / stride < from->extent[inner])
            return false;
        memory_shape[inner] = (uint64_t)(next / stride);
        stride = next;
        inner = axis;
    }
    return true;
}

int sluice_fortran_describe(const struct fortran_part *from, struct described_part *room,
                            sluice_part *part)
{
    if (!memchr(from->name, 0, sizeof from->name))
        return sluice_fortran_fail(-EINVAL, "the name '%.40s...' is longer than %d bytes",
                                   from->name, FORTRAN_NAME - 1);
    if (!from->dtype)
        return sluice_fortran_fail(-EINVAL, "a part was never given a value");
    if (from->axes < 0)
        return sluice_fortran_fail(-EINVAL, "array '%s' is not allocated", from->name);
    const int status = place(from, room);
    if (status)
        return status;
    if (!widen_to_strides(from, room->memory_shape))
        return sluice_fortran_fail(-EINVAL,
                                   "array '%s' is a section that skips or reverses elements: pass "
                                   "the whole array, or a copy",
                                   from->name);
    room->array = (sluice_array){.name = from->name,
                                 .dtype = (sluice_dtype)from->dtype,
                                 .ndim = (unsigned)from->axes,
                                 .shape = room->shape,
                                 .fortran_order = from->axes > 1};
    *part = (sluice_part){.array = &room->array,
                          .data = from->data,
                          .start = room->start,
                          .count = room->count,
                          .memory_shape = room->memory_shape,
                          .memory_start = room->memory_start};
    return 0;
}

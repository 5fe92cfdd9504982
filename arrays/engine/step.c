#include "arrays/engine/step.h"

#include "arrays/engine/checksum.h"
#include "arrays/support/list.h"

#include <fcntl.h>

/* Any buffer holds a page and an element that straddles two, once it has this size. */
#define LEAST_ALIGNED_BUFFER (2 * PAGE_BYTES)

struct worker {
    const struct step *step;
    struct core_buffer buffer;
    struct window window;
    struct copies copies;
    struct checksum_state checksum;
    struct inflater *inflater;
};

/* Makes the window the buffer, for the file's bytes from `from` to `to` or as many as fit. They lie
 * as far into a page as they do in the file, which is what direct I/O wants. */
static int move_window(struct worker *worker, uint64_t from, uint64_t to)
{
    if (*worker->step->cancelled)
        return FAIL(ECANCELED, "cancelled");
    int status = copies_flush(&worker->copies);
    struct core_buffer *buffer = &worker->buffer;
    if (!status && !buffer->bytes)
        status = core_status(core->borrow(PIECE_BYTES, buffer), "cannot start I/O");
    if (status)
        return status;
    const size_t skew = buffer->size < LEAST_ALIGNED_BUFFER ? 0 : from % PAGE_BYTES;
    worker->window =
        (struct window){buffer->bytes + skew, from, lesser(to, from + buffer->size - skew), buffer};
    return 0;
}

/* ---- Reading ---- */

/* How far one read from `from` should go: up to `to`, or to a gap of a page between runs. */
static uint64_t span_end(const struct extent *extent, uint64_t from, uint64_t to)
{
    const struct mapping *mapping = extent->mappings;
    if (extent->encoding.kind || extent->mapping_count != 1 || !mapping->axis_count)
        return to;
    uint64_t end = from;
    const uint64_t last = mapping_bytes_before(mapping, to);
    for (uint64_t at = mapping_bytes_before(mapping, from);
         at < last && end - from < PIECE_BYTES;) {
        const struct mapping_rows rows = mapping_rows_at(mapping, at, last);
        if (rows.offset - end >= PAGE_BYTES)
            break;
        if (rows.count > 1 && rows.file_stride - rows.width >= PAGE_BYTES)
            return rows.offset + rows.width;
        end = rows.offset + (rows.count - 1) * rows.file_stride + rows.width;
        at += rows.width * rows.count;
    }
    return end;
}

/* Spans are read one by one, so the drive is asked for all of them first. */
static void prefetch(const struct open_file *file, const struct extent *extent, uint64_t at,
                     uint64_t to)
{
    if (!file || file->direct || file->fd < 0 || extent->encoding.deflated_size ||
        span_end(extent, at, to) >= to)
        return;
    for (uint64_t end; at < to; at = extent_next_needed(extent, end)) {
        end = span_end(extent, at, to);
        posix_fadvise(file->fd, (off_t)at, (off_t)(end - at), POSIX_FADV_WILLNEED);
    }
}

static int fill_window(struct worker *worker, const struct extent *extent, uint64_t from)
{
    const struct step *step = worker->step;
    const struct sluice_source *source = extent->source;
    struct window *window = &worker->window;
    if (source->contents && !extent->encoding.deflated_size) {
        *window = (struct window){source->contents + from, from,
                                  lesser(extent_end(extent), from + PIECE_BYTES), NULL};
        return 0;
    }
    const int status = move_window(worker, from, span_end(extent, from, step->piece.to));
    if (status)
        return status;
    if (extent->encoding.deflated_size) {
        window->to = extent_cut(extent, window->to);
        return inflate_range(step->inflater ? step->inflater : &worker->inflater, extent,
                             step->file, from, window->bytes, window->to - from);
    }
    const size_t skew = step->file->direct ? (size_t)(window->bytes - worker->buffer.bytes) : 0;
    const size_t enough = skew + (window->to - from);
    const int result = open_file_read(step->file, window->bytes - skew,
                                      step->file->direct ? align_up(enough, PAGE_BYTES) : enough,
                                      enough, from - skew);
    /* Told apart from a failure of HIP, so that a caller can turn to another copy. */
    return result == -EIO && extent->encoding.kind
               ? FAIL(EBADMSG, "damaged: the drive cannot read it")
               : result;
}

static int read_extent(struct worker *worker, struct extent *extent)
{
    const struct piece *piece = &worker->step->piece;
    const struct window *window = &worker->window;
    const uint64_t to = lesser(piece->to, extent_end(extent));
    uint64_t at = extent_next_needed(extent, piece->from);
    int status = 0;
    if (at < to)
        prefetch(worker->step->file, extent, at, to);
    /* The last window may have been of another file. */
    for (bool fresh = !extent->source->contents; at < to && !status; fresh = true) {
        if ((!fresh || at < window->from || extent_cut(extent, lesser(window->to, to)) <= at) &&
            (status = fill_window(worker, extent, at)))
            break;
        const uint64_t end = extent_cut(extent, lesser(window->to, to));
        status = checksum_add(&worker->checksum, extent, at, window->bytes + (at - window->from),
                              end - at);
        if (!status)
            status = copies_add(&worker->copies, extent, window, at, end);
        at = extent_next_needed(extent, end);
    }
    return extent_blame(extent, status);
}

static int read_piece(struct worker *worker)
{
    const struct piece *piece = &worker->step->piece;
    const size_t size = piece->to - piece->from;
    if (piece->in_place)
        return extent_blame(piece->extents, open_file_read(worker->step->file, piece->in_place,
                                                           size, size, piece->from));
    int status = 0;
    for (size_t i = 0; i < piece->count && !status; i++)
        status = read_extent(worker, &piece->extents[i]);
    return status ? status : extent_blame(piece->extents, copies_flush(&worker->copies));
}

/* ---- Writing ---- */

static bool is_covered(const struct extent *extent, uint64_t from, uint64_t to)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < extent->mapping_count; i++)
        bytes += mapping_bytes_before(&extent->mappings[i], to) -
                 mapping_bytes_before(&extent->mappings[i], from);
    return bytes == to - from;
}

static int gather(struct worker *worker, struct extent *extent, uint64_t from, uint64_t to)
{
    /* Staging holds whatever its last borrower left. */
    if (!is_covered(extent, from, to))
        memset(worker->window.bytes + (from - worker->window.from), 0, to - from);
    return copies_add(&worker->copies, extent, &worker->window, from, to);
}

static int sum(struct worker *worker, struct extent *extent, uint64_t from, uint64_t to)
{
    return checksum_add(&worker->checksum, extent, from,
                        worker->window.bytes + (from - worker->window.from), to - from);
}

static int each_in_window(struct worker *worker,
                          int (*visit)(struct worker *, struct extent *, uint64_t, uint64_t))
{
    const struct piece *piece = &worker->step->piece;
    int status = 0;
    for (struct extent *each = piece->extents; each < piece->extents + piece->count && !status;
         each++) {
        const uint64_t from = greater(worker->window.from, each->encoding.offset);
        const uint64_t to = lesser(worker->window.to, extent_end(each));
        if (from < to)
            status = extent_blame(each, visit(worker, each, from, to));
    }
    return status;
}

static int write_piece(struct worker *worker)
{
    const struct step *step = worker->step;
    const struct extent *first = step->piece.extents;
    const struct window *window = &worker->window;
    int status = 0;
    for (uint64_t at = step->piece.from; at < step->piece.to && !status; at = window->to) {
        if ((status = extent_blame(first, move_window(worker, at, step->piece.to))) ||
            (status = each_in_window(worker, gather)) ||
            (status = extent_blame(first, copies_flush(&worker->copies))) ||
            (status = each_in_window(worker, sum)) || !step->file)
            continue;
        status =
            extent_blame(first, open_file_write(step->file, window->bytes, window->to - at, at));
    }
    return status;
}

int step_run(const struct step *step)
{
    struct worker worker = {.step = step,
                            .copies = {.to_memory = !step->write, .place = step->place}};
    const int status = step->write ? write_piece(&worker) : read_piece(&worker);
    copies_free(&worker.copies);
    checksum_free(&worker.checksum);
    free(worker.inflater);
    if (worker.buffer.bytes)
        core->give_back(&worker.buffer);
    return status;
}

#include "arrays/engine/dispatch.h"

#include "arrays/engine/gpu.h"
#include "arrays/support/list.h"
#include "base/user_memory.h"

/* Opening more files before the first is submitted would leave the drive idle. */
#define FILES_AT_ONCE 16

#define NO_ROOM 1

bool dispatch_has_more(const struct dispatch *dispatch)
{
    return !dispatch->stopped && dispatch->cursor.extent < dispatch->plan->count;
}

static int locate_once(struct dispatch *dispatch, const struct extent *extent)
{
    if (!dispatch->plan->one_allocation || dispatch->place.known || !extent->mapping_count)
        return 0;
    dispatch->place.known = true;
    return gpu_locate(conversion_address(&extent->conversion, extent->mappings->memory),
                      &dispatch->place.device);
}

static int change_file(struct dispatch *dispatch, const struct extent *extent, bool can_wait)
{
    open_file_release(dispatch->file);
    dispatch->file = NULL;
    dispatch->source = NULL;
    const struct sluice_source *source = extent->source;
    if (can_wait && source && !source->handle && !source->contents && open_files_are_many())
        return NO_ROOM;
    const int status =
        open_file_for(extent, dispatch->plan->count - dispatch->cursor.extent, &dispatch->file);
    if (!status)
        dispatch->source = source;
    return status == -EMFILE && can_wait ? NO_ROOM : error_in(source ? source->path : "", status);
}

static int add_request(struct dispatch *dispatch)
{
    const struct plan *plan = dispatch->plan;
    const size_t first = dispatch->cursor.extent;
    const int status = dispatch->requests ? 0 : requests_create(plan, first, &dispatch->requests);
    if (status || !requests_have_room(dispatch->requests))
        return status ? extent_blame(&plan->extents[first], status) : NO_ROOM;
    const struct request request =
        cursor_next_request(&dispatch->cursor, plan, dispatch->file->direct, false);
    requests_add(dispatch->requests, &request, dispatch->file);
    return 0;
}

/* Such a read is mostly the kernel's zeroing and copying. Rings would take it a chunk each, and
 * then both zero the huge page that their chunks share. */
static bool is_long_cached_read(const struct dispatch *dispatch, const struct extent *extent)
{
    const struct mapping *mapping = extent->mappings;
    return !dispatch->plan->write && !dispatch->file->direct && !extent->moved &&
           mapping->run >= PIECE_BYTES &&
           user_memory_is_readable(mapping->memory, mapping_reach(mapping));
}

static struct piece next_in_place(struct dispatch *dispatch)
{
    const struct request run = cursor_next_request(&dispatch->cursor, dispatch->plan, false, false);
    return (struct piece){run.extent, 1, run.offset, run.offset + run.size,
                          run.extent->mappings->memory + run.memory_offset};
}

static int add_next(struct dispatch *dispatch, struct dispatch_round *round, unsigned *opened)
{
    const struct plan *plan = dispatch->plan;
    const struct extent *extent = &plan->extents[dispatch->cursor.extent];
    int status = extent_blame(extent, locate_once(dispatch, extent));
    if (!status && extent->source != dispatch->source) {
        status = change_file(dispatch, extent,
                             round->steps_are_out || round->made ||
                                 requests_are_out(dispatch->requests));
        *opened += dispatch->file != NULL;
    }
    if (status)
        return status;
    const bool direct = dispatch->file && dispatch->file->direct;
    const bool plain = dispatch->file && extent_suits_requests(extent, plan->write, direct);
    if (plain && !is_long_cached_read(dispatch, extent))
        return add_request(dispatch);
    if (round->made == round->room)
        return NO_ROOM;
    round->steps[round->made++] =
        (struct step){.write = plan->write,
                      .piece = plain ? next_in_place(dispatch)
                                     : cursor_next_piece(&dispatch->cursor, plan, direct),
                      .file = open_file_retain(dispatch->file),
                      .place = dispatch->place,
                      .cancelled = dispatch->cancelled};
    return 0;
}

int dispatch_advance(struct dispatch *dispatch, struct dispatch_round *round)
{
    int status = requests_are_out(dispatch->requests) ? requests_collect(dispatch->requests) : 0;
    for (unsigned opened = 0; !status && dispatch_has_more(dispatch) && !round->again;) {
        status = add_next(dispatch, round, &opened);
        round->again = !status && opened == FILES_AT_ONCE;
    }
    if (status >= 0 && dispatch->requests)
        status = requests_submit(dispatch->requests);
    return status < 0 ? status : 0;
}

void dispatch_stop(struct dispatch *dispatch)
{
    if (dispatch->requests && !dispatch->stopped)
        requests_cancel(dispatch->requests);
    dispatch->stopped = true;
    if (requests_are_out(dispatch->requests))
        (void)requests_collect(dispatch->requests);
}

void dispatch_free(struct dispatch *dispatch)
{
    requests_destroy(dispatch->requests);
    open_file_release(dispatch->file);
}

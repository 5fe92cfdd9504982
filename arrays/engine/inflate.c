#include "arrays/engine/inflate.h"

#include "arrays/support/list.h"

#include <isa-l/igzip_lib.h>

#define INPUT_BYTES (128 * 1024)

struct inflater {
    struct inflate_state state;
    uint64_t consumed, produced;
    uint8_t input[INPUT_BYTES];
};

static int refill(struct inflater *inflater, const struct extent *extent,
                  const struct open_file *file)
{
    const uint64_t offset = extent->encoding.offset + inflater->consumed;
    const size_t size = lesser(extent->encoding.deflated_size - inflater->consumed, INPUT_BYTES);
    inflater->state.next_in = file ? inflater->input : (uint8_t *)extent->source->contents + offset;
    inflater->state.avail_in = (uint32_t)size;
    inflater->consumed += size;
    return file && size ? open_file_read(file, inflater->input, size, size, offset) : 0;
}

static int produce(struct inflater *inflater, const struct extent *extent,
                   const struct open_file *file, char *out, size_t size)
{
    struct inflate_state *state = &inflater->state;
    state->next_out = (uint8_t *)out;
    state->avail_out = (uint32_t)size;
    inflater->produced += size;
    while (state->avail_out) {
        const int status = state->avail_in ? 0 : refill(inflater, extent, file);
        if (status)
            return status;
        const uint32_t in = state->avail_in, room = state->avail_out;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return FAIL(EBADMSG, "damaged: its compressed data is not valid");
        if (state->avail_in == in && state->avail_out == room)
            return FAIL(EBADMSG, "damaged: its compressed data ends early");
    }
    return 0;
}

int inflate_range(struct inflater **place, const struct extent *extent,
                  const struct open_file *file, uint64_t offset, char *out, size_t size)
{
    const uint64_t wanted = offset - extent->encoding.offset;
    if (!*place || (*place)->produced > wanted) {
        if (!*place && !(*place = malloc(sizeof **place)))
            return FAIL_MEMORY();
        isal_inflate_init(&(*place)->state);
        (*place)->consumed = (*place)->produced = 0;
    }
    char skipped[4096];
    int status = 0;
    while (!status && (*place)->produced < wanted)
        status = produce(*place, extent, file, skipped,
                         lesser(wanted - (*place)->produced, sizeof skipped));
    return status ? status : produce(*place, extent, file, out, size);
}

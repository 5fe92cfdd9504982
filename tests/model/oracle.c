/* The model itself, and its comparison with the real files and buffers. */

#include <string.h>

#include "tests/model/state.h"

static size_t readable(const struct op *op)
{
    const size_t length = op->file->length;
    return op->file_offset < length ? min_size(op->size, length - op->file_offset) : 0;
}

ssize_t oracle_apply(const struct op *op)
{
    uint8_t *in_file = op->file->bytes + op->file_offset;
    uint8_t *in_buffer = op->buffer->bytes + op->buffer_offset;
    switch (op->kind) {
    case OP_READ:
        memcpy(in_buffer, in_file, readable(op));
        return (ssize_t)readable(op);
    case OP_WRITE:
        memcpy(in_file, in_buffer, op->size);
        if (op->size)
            op->file->length = max_size(op->file->length, op->file_offset + op->size);
        return (ssize_t)op->size;
    case OP_FILL:
        memcpy(in_buffer, op->noise, op->size);
        return 0;
    default:
        return 0;
    }
}

static void compare(struct actor *actor, const char *what, ptrdiff_t index, size_t offset,
                    const uint8_t *real, const uint8_t *model, size_t size)
{
    if (!memcmp(real, model, size))
        return;
    size_t first = 0;
    size_t last = size - 1;
    while (real[first] == model[first])
        first++;
    while (real[last] == model[last])
        last--;
    fail(actor, "%s %td differs from %zu to %zu: it begins 0x%02x where the model has 0x%02x", what,
         index, offset + first, offset + last + 1, real[first], model[first]);
}

static void check_file(struct actor *actor, const struct model_file *file, size_t offset,
                       size_t size)
{
    compare(actor, "file", file - actor->files, file->start + offset,
            file_fetch(actor, file, offset, size), file->bytes + offset, size);
}

static void check_buffer(struct actor *actor, const struct model_buffer *buffer, size_t offset,
                         size_t size)
{
    compare(actor, "buffer", buffer - actor->buffers, offset,
            buffer_fetch(actor, buffer, offset, size), buffer->bytes + offset, size);
}

void oracle_check(struct actor *actor, const struct op *op, ssize_t result, ssize_t expected)
{
    if (result != expected) {
        note_op(actor, "the wrong", NULL, op);
        fail(actor, "The result is %zd where the model has %zd.", result, expected);
    }
    actor->bytes += (uint64_t)result;
    if (op->kind == OP_READ)
        check_buffer(actor, op->buffer, op->buffer_offset, op->size);
    if (op->kind == OP_WRITE && op->size) {
        check_file(actor, op->file, op->file_offset, op->size);
        op->file->settled_length = max_size(op->file->settled_length, op->file_offset + op->size);
    }
}

static void adopt(struct actor *actor, const uint8_t *real, uint8_t *model, const uint8_t *source,
                  size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (real[i] != model[i] && real[i] != source[i])
            fail(actor, "Byte %zu of a canceled transfer is neither old nor new.", i);
        model[i] = real[i];
    }
}

void oracle_adopt(struct actor *actor, const struct op *op)
{
    struct model_file *file = op->file;
    uint8_t *in_file = file->bytes + op->file_offset;
    uint8_t *in_buffer = op->buffer->bytes + op->buffer_offset;
    actor->canceled++;
    if (op->kind == OP_READ) {
        const size_t size = readable(op);
        adopt(actor, buffer_fetch(actor, op->buffer, op->buffer_offset, size), in_buffer, in_file,
              size);
        return;
    }
    /* Another canceled write may have made the file longer still; it accounts for that itself. */
    const size_t end = min_size(file_real_length(actor, file), op->file_offset + op->size);
    if (end <= op->file_offset)
        return;
    const size_t size = end - op->file_offset;
    adopt(actor, file_fetch(actor, file, op->file_offset, size), in_file, in_buffer, size);
    file->length = max_size(file->length, end);
}

void oracle_check_all(struct actor *actor)
{
    for (struct model_file *file = actor->files; file < actor->files + FILES; file++) {
        const size_t length = file_real_length(actor, file);
        if (length != file->length)
            fail(actor, "File %td has %zu bytes where the model has %zu.", file - actor->files,
                 length, file->length);
        check_file(actor, file, 0, length);
        file->settled_length = length;
    }
    for (size_t i = 0; i < BUFFERS; i++)
        check_buffer(actor, &actor->buffers[i], 0, actor->round->capacity);
}

#include "arrays/checkpoint/records.h"

#include "arrays/support/list.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are used as the file has them");

/* Room for `count` more words, of which the last is zero. */
static uint64_t *extend(struct record_writer *writer, size_t count)
{
    if (!writer->status && writer->count + count > writer->capacity) {
        const size_t capacity = greater(2 * writer->capacity, writer->count + count + 64);
        uint64_t *words = reallocarray(writer->words, capacity, WORD);
        if (words)
            writer->words = words, writer->capacity = capacity;
        else
            writer->status = FAIL_MEMORY();
    }
    if (writer->status || !count || !writer->words)
        return NULL;
    writer->count += count;
    writer->words[writer->count - 1] = 0;
    return writer->words + writer->count - count;
}

void record_put_words(struct record_writer *writer, const uint64_t *words, size_t count)
{
    uint64_t *room = extend(writer, count);
    if (room)
        memcpy(room, words, count * WORD);
}

void record_put(struct record_writer *writer, uint64_t word)
{
    record_put_words(writer, &word, 1);
}

void record_put_text(struct record_writer *writer, const char *text)
{
    const size_t length = strlen(text);
    uint64_t *room = extend(writer, length / WORD + 1);
    if (room)
        memcpy(room, text, length + 1);
}

void record_put_slice(struct record_writer *writer, unsigned ndim, struct box slice)
{
    record_put_words(writer, slice.start, ndim);
    record_put_words(writer, slice.count, ndim);
}

void record_put_array(struct record_writer *writer, const sluice_array *array)
{
    record_put_text(writer, array->name);
    record_put_text(writer, sluice_dtype_name(array->dtype));
    record_put(writer, array->fortran_order);
    record_put(writer, array->ndim);
    record_put_words(writer, array->shape, array->ndim);
}

void record_put_value(struct record_writer *writer, const sluice_value *value)
{
    record_put_text(writer, value->name);
    record_put(writer, value->kind);
    if (value->kind == SLUICE_TEXT) {
        record_put_text(writer, value->text);
        return;
    }
    uint64_t word = (uint64_t)value->integer;
    if (value->kind == SLUICE_REAL)
        memcpy(&word, &value->real, WORD);
    record_put(writer, word);
}

void record_put_contents(struct record_writer *writer, const struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->info.value_count; i++)
        record_put_value(writer, &manifest->values[i]);
    for (size_t i = 0; i < manifest->info.array_count; i++)
        record_put_array(writer, &manifest->arrays[i]);
}

static bool has_left(struct record_reader *reader, uint64_t count)
{
    if (!reader->status && count > (size_t)(reader->end - reader->at))
        reader->status = FAIL(EINVAL, "the header ends inside a record");
    return !reader->status;
}

const uint64_t *record_get_words(struct record_reader *reader, uint64_t count)
{
    if (!has_left(reader, count))
        return NULL;
    reader->at += count;
    return reader->at - count;
}

uint64_t record_get(struct record_reader *reader)
{
    const uint64_t *word = record_get_words(reader, 1);
    return word ? *word : 0;
}

const char *record_get_text(struct record_reader *reader)
{
    const size_t room = (size_t)(reader->end - reader->at) * WORD;
    return (const char *)record_get_words(reader,
                                          strnlen((const char *)reader->at, room) / WORD + 1);
}

static sluice_dtype dtype_named(const char *name)
{
    for (sluice_dtype dtype = 0; sluice_dtype_name(dtype); dtype++)
        if (strcmp(sluice_dtype_name(dtype), name) == 0)
            return dtype;
    return SLUICE_OTHER;
}

void record_get_array(struct record_reader *reader, sluice_array *array)
{
    array->name = record_get_text(reader);
    array->descr = record_get_text(reader);
    array->fortran_order = record_get(reader) != 0;
    const uint64_t ndim = record_get(reader);
    array->shape = record_get_words(reader, ndim);
    if (reader->status)
        return;
    array->ndim = (unsigned)ndim;
    array->dtype = dtype_named(array->descr);
    reader->status = array->dtype ? manifest_check_array(array, &array->size)
                                  : FAIL(EINVAL, "array '%s' has the unknown dtype '%s'",
                                         array->name, array->descr);
}

void record_get_slice(struct record_reader *reader, const sluice_array *array, struct block *block)
{
    block->box.start = record_get_words(reader, array->ndim);
    block->box.count = record_get_words(reader, array->ndim);
    if (!reader->status)
        reader->status = manifest_check_slice(array, block->box, &block->size);
}

void record_get_value(struct record_reader *reader, sluice_value *value)
{
    value->name = record_get_text(reader);
    const uint64_t kind = record_get(reader);
    value->kind = kind <= SLUICE_TEXT ? (sluice_value_kind)kind : 0;
    if (kind == SLUICE_TEXT) {
        value->text = record_get_text(reader);
    } else {
        const uint64_t word = record_get(reader);
        memcpy(kind == SLUICE_REAL ? (void *)&value->real : (void *)&value->integer, &word, WORD);
    }
    if (!reader->status)
        reader->status = manifest_check_value(value);
}

void record_get_contents(struct record_reader *reader, struct manifest *manifest)
{
    const sluice_checkpoint_info *info = &manifest->info;
    manifest->values = record_allocate(reader, info->value_count, sizeof *manifest->values);
    manifest->arrays = record_allocate(reader, info->array_count, sizeof *manifest->arrays);
    for (size_t i = 0; !reader->status && i < info->value_count; i++)
        record_get_value(reader, &manifest->values[i]);
    for (size_t i = 0; !reader->status && i < info->array_count; i++)
        record_get_array(reader, &manifest->arrays[i]);
}

void *record_allocate(struct record_reader *reader, uint64_t count, size_t size)
{
    void *items = has_left(reader, count) ? calloc(count + 1, size) : NULL;
    if (!items && !reader->status)
        reader->status = FAIL_MEMORY();
    return items;
}

/* The members of a tar file and the records of a TFRecord file, as arrays of bytes. */

#include "arrays/formats/entries.h"

#include "arrays/formats/formats.h"

#include <isa-l/crc.h>
#include <stdio.h>

static int add_entry(void *context, const struct entry *entry)
{
    struct sluice_source *source = context;
    const bool is_record = !entry->name;
    char number[sizeof "18446744073709551615"];
    snprintf(number, sizeof number, "%zu", source->count);
    const struct sluice_encoding encoding = {entry->offset, entry->size, 0, CHECKSUM_CRC32C,
                                             entry->crc32c};
    return source_add(source, &(sluice_array){.name = is_record ? number : entry->name,
                                              .dtype = SLUICE_UINT8,
                                              .ndim = 1,
                                              .shape = &entry->size,
                                              .descr = "|u1",
                                              .offset = entry->offset,
                                              .size = entry->size,
                                              .encoding = is_record ? &encoding : NULL});
}

/* The CRC of the first record's length is the only signature that it has. */
bool tfrecord_starts(const char start[12])
{
    const uint32_t crc = ~crc32_iscsi((unsigned char *)start, 8, ~0U);
    return little_endian(start + 8, 4) == (uint32_t)((crc >> 15 | crc << 17) + 0xa282ead8);
}

int entries_read(struct input *input, struct sluice_source *source, bool is_tar)
{
    return (is_tar ? tar_read : tfrecord_read)(input, add_entry, source);
}

/* A record is its length in 8 bytes, the CRC of those, the data, and the CRC of that. */

#include "arrays/formats/entries.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#define LENGTH_SIZE 8
#define CRC_SIZE 4
#define RECORD_AT "record %" PRIu64 ", which starts at byte %" PRIu64

/* Each CRC is stored rotated, and with a constant added. */
static uint32_t unmask(const unsigned char *bytes)
{
    const uint32_t rotated = (uint32_t)little_endian(bytes, CRC_SIZE) - 0xa282ead8;
    return rotated >> 17 | rotated << 15;
}

static int refuse_start(struct input *input, const unsigned char *header)
{
    const int status = input_refuse_stand_in(input);
    if (!status && header[0] == 0x78 && (header[0] << 8 | header[1]) % 31 == 0)
        return FAIL(ENOTSUP, "the file is compressed with zlib: decompress it");
    return status;
}

static int read_record(struct input *input, uint64_t number, uint64_t at, struct entry *record)
{
    unsigned char header[TFRECORD_HEADER_SIZE] = {0}, crc[CRC_SIZE];
    const bool has_room = input->size - at >= TFRECORD_HEADER_SIZE + CRC_SIZE;
    int status = has_room ? input_read(input, at, header, sizeof header, "a record") : 0;
    if (status)
        return status;
    const bool holds = ~crc32_iscsi(header, LENGTH_SIZE, ~0u) == unmask(header + LENGTH_SIZE);
    if (!holds && at == 0 && (status = refuse_start(input, header)))
        return status;
    if (!holds && has_room)
        return FAIL(EBADMSG, "damaged%s: the length of " RECORD_AT ", fails its CRC",
                    at ? "" : ", or not a TFRecord file", number, at);
    *record = (struct entry){.offset = at + TFRECORD_HEADER_SIZE,
                             .size = little_endian(header, LENGTH_SIZE)};
    if (!has_room || record->size > input->size - record->offset - CRC_SIZE)
        return FAIL(EBADMSG, "truncated: the file ends inside " RECORD_AT, number, at);
    if (!(status = input_read(input, record->offset + record->size, crc, sizeof crc, "a record")))
        record->crc32c = unmask(crc);
    return status;
}

int tfrecord_read(struct input *input, entry_found *found, void *context)
{
    for (uint64_t number = 0, at = 0; at < input->size; number++) {
        struct entry record;
        int status = read_record(input, number, at, &record);
        if (status || (status = found(context, &record)))
            return status;
        at = record.offset + record.size + CRC_SIZE;
    }
    return 0;
}

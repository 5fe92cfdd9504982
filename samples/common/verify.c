#include "common/verify.h"

#include "common/io.h"
#include "common/program.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

void checksum_on_device(const char *buffer, struct span *spans, struct span *device_spans,
                        size_t count, unsigned repeats, hipStream_t stream)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = spans[i].size > largest ? spans[i].size : largest;

    const size_t size = count * sizeof *spans;
    for (unsigned i = 0; i < repeats; i++) {
        CHECK_HIP(hipMemcpyAsync(device_spans, spans, size, hipMemcpyHostToDevice, stream));
        CHECK_HIP(checksum_launch(buffer, device_spans, count, largest, stream));
    }
    CHECK_HIP(hipMemcpyAsync(spans, device_spans, size, hipMemcpyDeviceToHost, stream));
}

static void swap_bytes(char *bytes, size_t size, sluice_dtype dtype)
{
    const bool pairs = dtype == SLUICE_COMPLEX64 || dtype == SLUICE_COMPLEX128;
    const size_t width = sluice_dtype_bits(dtype) / (pairs ? 16 : 8);
    for (size_t number = 0; width && number < size; number += width) {
        for (size_t low = number, high = number + width - 1; low < high; low++, high--) {
            const char kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
    }
}

uint64_t checksum_in_file(const sluice_array *array, bool swapped)
{
    static char piece[256 * KIB];
    FILE *file = fopen(array->path, "re");
    if (!file || fseeko(file, (off_t)array->offset, SEEK_SET) != 0)
        die("%s: %s", array->path, strerror(errno));
    uint64_t checksum = 0;
    for (uint64_t done = 0; done < array->size; done += sizeof piece) {
        const size_t length = MIN(array->size - done, sizeof piece);
        if (fread(piece, 1, length, file) != length)
            die("%s: %s", array->path, ferror(file) ? strerror(errno) : "truncated while in use");
        if (swapped && array->dtype == SLUICE_OTHER)
            swap_bytes(piece, length, sluice_native_dtype(array));
        checksum += checksum_on_host(piece, length, done);
    }
    fclose(file);
    return checksum;
}

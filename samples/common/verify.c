#include "common/verify.h"

#include "common/input.h"
#include "common/io.h"
#include "common/program.h"

#include <unistd.h>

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

uint64_t checksum_of_file(const char *path, uint64_t offset, uint64_t size)
{
    static char piece[256 * KIB];
    struct problem problem;
    struct input input;
    if (!input_open(&input, path, &problem))
        die("%s: %s", path, problem.text);

    uint64_t checksum = 0;
    for (uint64_t done = 0; done < size; done += sizeof piece) {
        const size_t length = size - done < sizeof piece ? size - done : sizeof piece;
        if (!input_read(&input, offset + done, piece, length, "the data", &problem))
            die("%s: %s", path, problem.text);
        checksum += checksum_on_host(piece, length, done);
    }
    close(input.fd);
    return checksum;
}

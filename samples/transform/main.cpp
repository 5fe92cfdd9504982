// Reads a file of any size, transforms it on the device and writes it out, through four 4 MiB
// buffers. Each buffer has a stream, so while one is read another is transformed or written.

#include <hipfile.hpp>

#include <algorithm>
#include <array>
#include <cstdio>

#include "rot13.h"

namespace
{

constexpr std::size_t chunk_size = 4 << 20;

struct Lane {
    hipfile::Stream stream;
    hipfile::Buffer buffer = hipfile::Buffer::device(chunk_size);
    hipfile::Future<std::size_t> read, written;

    // Throws the first failure of the chunk that the lane was last given.
    void finish()
    {
        if (read.valid() && read.get() != written.get())
            throw std::runtime_error("the input shrank while it was being read");
    }
};

std::size_t transform(const hipfile::File &input, const hipfile::File &output)
{
    const std::size_t size = input.size();
    std::array<Lane, 4> lanes;
    for (std::size_t done = 0; done < size; done += chunk_size) {
        Lane &lane = lanes[done / chunk_size % lanes.size()];
        // Stream order alone would keep the buffer safe. Waiting stops the loop at an error.
        lane.finish();
        const auto chunk = lane.buffer.slice(0, std::min(chunk_size, size - done));
        const auto offset = static_cast<hoff_t>(done);
        lane.read = lane.stream.read(input, chunk, offset);
        launch_rot13(chunk.data<char>(), chunk.size(), lane.stream);
        hipfile::check(hipGetLastError(), "launching the kernel");
        lane.written = lane.stream.write(output, chunk, offset);
    }
    for (Lane &lane : lanes)
        lane.finish();
    output.publish();
    return size;
}

} // namespace

int main(int argc, char **argv)
try {
    if (argc != 3) {
        std::fputs("Usage: transform INPUT OUTPUT\n"
                   "Writes INPUT to OUTPUT with its letters rotated by 13 places.\n",
                   stderr);
        return 2;
    }
    const hipfile::File input(argv[1]);
    std::printf("Transformed %zu bytes\n", transform(input, hipfile::File::draft(argv[2])));
} catch (const std::exception &error) {
    std::fprintf(stderr, "transform: %s\n", error.what());
    return 1;
}

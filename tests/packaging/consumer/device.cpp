// Device memory on a stream, through the C++ header.

#include <hipfile.hpp>

#include "require.h"

int main()
try {
    const auto file = hipfile::File::create("data");
    const auto buffer = hipfile::Buffer::device(5);
    hipfile::Stream stream;
    hipfile::check(hipMemsetAsync(buffer.data(), 'x', buffer.size(), stream));
    REQUIRE(stream.write(file, buffer).get() == 5);

    std::string stored(5, ' ');
    REQUIRE(pread(file.fd(), stored.data(), 5, 0) == 5 && stored == "xxxxx");
} catch (const std::exception &error) {
    require(false, error.what());
}

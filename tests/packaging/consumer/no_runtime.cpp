// Host memory through the C++ header, in a program that links no HIP runtime at all.

#include <hipfile.hpp>

#include <cstring>

#include "require.h"

int main()
try {
    const auto file = hipfile::File::create("data");
    const auto buffer = hipfile::Buffer::host(5);
    REQUIRE(file.write({"hello", 5}) == 5);

    hipfile::Batch batch(1);
    batch.submit({hipfile::Request::read(file, buffer)});
    REQUIRE(batch.wait().at(0).bytes == 5);
    REQUIRE(std::memcmp(buffer.data(), "hello", 5) == 0);
} catch (const std::exception &error) {
    require(false, error.what());
}

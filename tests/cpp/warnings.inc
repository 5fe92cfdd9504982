// Ways to make a span, for check-warnings. It is never run.

#include <hipfile.hpp>

#include <cstdint>

using hipfile::ConstSpan;
using hipfile::Span;

struct Header {
    int version;
};
struct Opaque;

void elements_taken_for_bytes(hipfile::Stream &stream, const hipfile::File &file,
                              std::vector<float> &floats, const std::array<Header, 2> &headers,
                              const std::shared_ptr<std::uint16_t> &shared)
{
    file.read({floats.data(), floats.size()}); // Refused.
    file.write({floats.data(), floats.size()}); // Refused.
    stream.write(file, {headers.data(), headers.size()}); // Refused.
    hipfile::Request::read(file, {floats.data(), 1}); // Refused.
    stream.read(file, Span(floats.data(), floats.size())); // Refused.
    stream.read(file, {shared.get(), 1, shared}); // Refused.
    stream.write(file, {shared.get(), 1, shared}); // Refused.
}

template <class Byte> void bytes(const hipfile::File &file, const std::shared_ptr<Byte> &shared)
{
    std::vector<Byte> all(4);
    file.read({all.data(), all.size()});
    file.write({all.data(), all.size()});
    file.read({shared.get(), 1, shared});
    file.write({shared.get(), 1, shared});
}
template void bytes(const hipfile::File &, const std::shared_ptr<char> &);
template void bytes(const hipfile::File &, const std::shared_ptr<std::uint8_t> &);
template void bytes(const hipfile::File &, const std::shared_ptr<std::byte> &);

void sizes_that_are_clear(hipfile::Stream &stream, const hipfile::File &file, void *untyped,
                          Opaque *opaque, std::vector<float> &floats, Header &header,
                          const hipfile::Buffer &buffer)
{
    file.read({untyped, 4});
    file.write({static_cast<const void *>(untyped), 4});
    file.read({opaque, 4});
    file.write({nullptr, 0});
    file.write({"text", 4});
    file.read({buffer.data(), buffer.size()});
    file.read(floats);
    file.read(Span::elements(floats.data(), floats.size()));
    file.write(ConstSpan::elements(floats.data(), floats.size()));
    file.read(Span::bytes(&header, sizeof header));
    stream.write(file, std::vector<double>(3));
    stream.write(file, std::array<Header, 1>{});
    stream.read_exact_late(file, buffer, [](hipfile::Extent &) {});
    hipfile::File::create("path", {});
#if __cplusplus >= 202002L
    file.read(std::span(floats));
    file.write(std::span<const Header, 1>(&header, 1));
#endif
}

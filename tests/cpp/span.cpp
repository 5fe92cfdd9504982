#include "fixtures.hpp"

#include <array>
#include <list>

using hipfile::ConstSpan;
using hipfile::Span;

template <class Container>
constexpr int converts =
    std::is_convertible_v<Container, ConstSpan> + std::is_convertible_v<Container, Span>;
constexpr int to_neither = 0, to_write_from = 1, to_both = 2;

static_assert(converts<std::vector<float> &> == to_both);
static_assert(converts<std::array<float, 2> &> == to_both);
static_assert(converts<const std::vector<float> &> == to_write_from);
static_assert(converts<std::array<const float, 2> &> == to_write_from);
static_assert(converts<std::vector<float>> == to_write_from);
static_assert(converts<const std::array<float, 2>> == to_write_from);
static_assert(converts<std::vector<std::string> &> == to_neither);
static_assert(converts<std::vector<std::vector<float>>> == to_neither);
static_assert(converts<std::vector<bool> &> == to_neither);
static_assert(converts<std::list<float> &> == to_neither);
static_assert(!std::is_constructible_v<Span, const float *, std::size_t>);

struct Point {
    double x;
    std::int32_t y, z;
};

Test(span, containers_count_their_bytes)
{
    const Scratch scratch;
    const File file = scratch.open();
    const std::vector<float> floats = {1, 2, 3, 4};
    const std::array<Point, 2> points = {{{5, 6, 7}, {8, 9, 10}}};
    ASSERT_EQ(file.write(floats), 16);
    ASSERT_EQ(file.write(points, 16), 32);

    std::array<float, 4> floats_back{};
    std::vector<Point> points_back(2);
    Stream stream;
    stream.read_exact(file, floats_back);
    stream.submit({Request::read_exact(file, points_back, 16)});
    stream.synchronize();
    cr_assert(floats_back[3] == 4 && points_back[1].x == 8 && points_back[1].z == 10);
}

Test(span, an_empty_container_moves_nothing)
{
    const Scratch scratch("data");
    const File file = scratch.open();
    std::vector<double> none;
    Stream stream;
    ASSERT_EQ(file.read_exact(none), 0);
    ASSERT_EQ(stream.write(file, std::array<int, 0>{}).get(), 0);
    ASSERT_EQ(stream.submit({Request::read_exact(file, none)}).get().at(0).bytes, 0);
}

Test(span, a_temporary_container_lives_until_it_is_written)
{
    const Scratch scratch;
    Stream stream;
    Hold hold(stream);
    stream.write(scratch.open(), std::vector<std::uint16_t>(2, 0x6161));
    stream.write(scratch.open(), std::array<char, 2>{'b', 'c'}, 4);
    const std::vector<std::uint16_t> in_its_place(2, 0x7a7a);
    hold.release();
    stream.synchronize();
    cr_assert(scratch.bytes() == "aaaabc");
}

Test(span, a_typed_pointer_is_counted_as_the_caller_says)
{
    float values[3] = {};
    ASSERT_EQ(Span::elements(values, 3).size(), 12);
    ASSERT_EQ(ConstSpan::elements(values, 2).size(), 8);
    ASSERT_EQ(Span::bytes(values, 3).size(), 3);
    ASSERT_THROWS(Span::elements(values, SIZE_MAX / 4 + 1), hipFileInvalidValue, "do not fit");
}

Test(span, a_container_that_dies_before_its_stream_is_written_and_read_first)
{
    const Scratch scratch;
    const File file = scratch.open();
    Stream stream;
    for (const bool in_batch : {false, true}) {
        std::vector<char> text(2, '.');
        stream.call([&, in_batch] { linger(), text[0] = in_batch ? 'b' : 'a'; });
        if (in_batch)
            stream.submit({Request::write(file, text, 2)});
        else
            stream.write(file, hipfile::ConstSpan(text).slice(0, 2));
        text.assign(2, 'z');
    }
    std::array<char, 4> back{};
    stream.call([] { linger(); });
    auto read = stream.read(file, back);
    read = {};
    cr_assert(std::string(back.data(), 4) == "a.b.");
}

Test(span, a_transfer_on_a_container_is_pending_while_its_future_lives)
{
    const Scratch scratch;
    const std::vector<char> text = {'o', 'k'};
    Stream stream;
    Hold hold(stream);
    auto written = stream.write(scratch.open(), text);
    stream.write(scratch.open(), ConstSpan::elements(text.data(), 2), 2);
    cr_assert(!written.ready());
    hold.release();
    stream.synchronize();
    cr_assert(scratch.bytes() == "okok");
}

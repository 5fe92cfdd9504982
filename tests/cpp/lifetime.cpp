// Destroying things early and in any order. A destructor that waited for the stream would hang
// these tests, and memory that libhipcpu refused to free in a callback would show as still alive.

#include "fixtures.hpp"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <optional>
#include <thread>

static bool allocated(const void *address)
{
    void *base;
    std::size_t size;
    const hipError_t error = hipMemGetAddressRange(&base, &size, const_cast<void *>(address));
    (void)hipGetLastError();
    return error == hipSuccess;
}

Test(lifetime, everything_may_go_in_any_order_before_the_io_has_begun)
{
    const Scratch source, copy;
    std::array<int, 4> order = {0, 1, 2, 3};
    std::uint64_t seed = 0;
    do {
        const std::string bytes = pattern(3000, ++seed);
        source.replace(bytes);
        std::array<File, 2> files = {source.open(), copy.open()};
        Buffer buffer = Buffer::device(3000);
        const void *address = buffer.data();
        std::optional<Stream> stream(std::in_place);
        Hold hold(*stream);
        std::array<hipfile::Future<std::size_t>, 2> futures;
        futures[0] = stream->read_ahead(files[0], buffer.slice(0, 1000));
        stream->submit({Request::read(files[0], buffer.slice(1000, 1000), 1000)});
        stream->read_late(files[0], buffer, [](auto &extent) { extent = {1000, 2000, 2000}; });
        futures[1] = stream->write(files[1], buffer);
        auto last = stream->flush(files[1]);

        const std::function<void()> drop[] = {[&] { files = {}; }, [&] { buffer = {}; },
                                              [&] { stream.reset(); }, [&] { futures = {}; }};
        for (const int which : order)
            drop[which]();
        cr_assert(allocated(address));
        hold.release();
        last.get();
        cr_assert(copy.bytes() == bytes);
        hipfile::collect();
        cr_assert(!allocated(address));
    } while (std::next_permutation(order.begin(), order.end()));
}

Test(lifetime, a_buffer_is_freed_at_once_when_its_io_is_over_and_its_spans_are_gone)
{
    const Scratch scratch("data");
    Buffer buffer = Buffer::device(4);
    const void *address = buffer.data();
    hipfile::Span span = buffer;
    Stream stream;
    auto read = stream.read(scratch.open(), buffer);
    cr_assert(read.wait_for(std::chrono::hours(1)));
    buffer = {};
    cr_assert(bytes_of(span) == "data");
    span = {};
    cr_assert(!allocated(address));
}

Test(lifetime, the_users_owner_outlives_the_io_and_ends_on_a_users_thread)
{
    const Scratch scratch;
    std::thread::id freed_on;
    std::shared_ptr<char> memory(new char[2]{'o', 'k'}, [&](const char *bytes) {
        freed_on = std::this_thread::get_id();
        delete[] bytes;
    });
    Stream stream;
    Hold hold(stream);
    stream.write(scratch.open(), {memory.get(), 2, memory});
    memory.reset();
    hold.release();
    stream.synchronize();
    cr_assert(scratch.bytes() == "ok" && freed_on == std::thread::id());
    const Buffer next = Buffer::host(1);
    cr_assert(freed_on == std::this_thread::get_id());
}

Test(lifetime, a_callback_may_own_every_kind_of_object)
{
    const Scratch scratch;
    Buffer buffer = Buffer::device(1);
    const void *address = buffer.data();
    Stream stream;
    Hold hold(stream);
    auto called = stream.call([file = scratch.open(), buffer = std::move(buffer), batch = Batch(1),
                               other = Stream(), future = stream.flush(scratch.open())] {});
    hold.release();
    called.get();
    cr_assert(allocated(address));
    hipfile::collect();
    cr_assert(!allocated(address));
}

Test(lifetime, a_batch_keeps_the_memory_of_a_request_in_flight)
{
    SlowFile slow;
    std::optional<Batch> batch(std::in_place, 1);
    auto memory = std::make_shared<std::array<char, 64>>();
    const std::weak_ptr<void> watch = memory;
    batch->submit({Request::read(slow.file, {memory->data(), 64, memory})});
    memory.reset();
    sem_wait(&slow.begun);
    hipfile::collect();
    cr_assert(!watch.expired());
    sem_post(&slow.allowed);
    batch.reset();
    hipfile::collect();
    cr_assert(watch.expired());
}

Test(lifetime, objects_outlive_the_driver)
{
    const Scratch scratch("data");
    const File file = scratch.open();
    const Buffer buffer = Buffer::device(4);
    Batch batch(1);
    Stream stream;
    batch.submit({Request::read(file, buffer.slice(0, 2))});
    auto read = stream.read(file, buffer.slice(2, 2));
    stream.synchronize();
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(read.get(), 2);
    ASSERT_THROWS(stream.read(file, buffer), hipFileHandleNotRegistered, "");
    ASSERT_THROWS(batch.wait(), hipFileInvalidValue, "");
}

// Whichever HIP call of an operation fails, it gives an error or the bytes, and frees its memory.
Test(lifetime, a_failing_hip_call_neither_hangs_nor_leaks)
{
    using FailCall = void (*)(const char *, unsigned long, hipError_t);
    const auto fail_call = reinterpret_cast<FailCall>(dlsym(RTLD_DEFAULT, "hipcpuFailCall"));
    if (!fail_call)
        cr_skip_test("only libhipcpu can make calls fail");
    const Scratch scratch("data");
    const File file = scratch.open();
    Stream stream;
    stream.read(file, Buffer::device(4)).get();
    unsigned failures = 0;
    for (unsigned long nth = 1; nth < 40; nth++) {
        note_case("HIP call %lu fails", nth);
        Buffer buffer = on_device("....");
        const void *address = buffer.data();
        std::error_code error;
        fail_call(nullptr, nth, hipErrorUnknown);
        auto read = stream.read_late(
            file, buffer, [](auto &) {}, error);
        fail_call(nullptr, 0, hipSuccess);
        cr_assert(error || (read.get() == 4 && bytes_of(buffer) == "data"));
        failures += !!error;
        buffer = {};
        stream.synchronize();
        hipfile::collect();
        cr_assert(!allocated(address));
    }
    cr_assert(failures > 0 && failures < 39);
}

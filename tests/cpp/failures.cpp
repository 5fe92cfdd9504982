// Who is told of a failure, whatever became of its future, its stream or its batch.

#include "fixtures.hpp"

#include <poll.h>
#include <thread>

namespace
{

constexpr auto refused = std::errc::bad_file_descriptor;

// A file that can be flushed but not written.
struct Unwritable {
    Scratch scratch{"data"};
    File file = scratch.open(O_RDONLY);
    Buffer buffer = Buffer::device(4);
};

void await_result(const Batch &batch)
{
    pollfd ready{batch.event_fd(), POLLIN, 0};
    ASSERT_EQ(poll(&ready, 1, -1), 1);
}

} // namespace

Test(failures, one_that_its_future_or_its_call_has_reported_is_not_reported_again)
{
    const Unwritable target;
    Stream stream;
    ASSERT_THROWS(stream.write(target.file, target.buffer, 9).get(), refused, "4 bytes at 9");
    auto finished = stream.write(target.file, target.buffer);
    cr_assert(finished.wait_for(std::chrono::hours(1)));
    ASSERT_THROWS(finished.get(), refused, "");
    ASSERT_THROWS(stream.flush(File()), hipFileInvalidValue, "NULL");
    stream.flush(target.file).get();
    stream.synchronize();
    hipfile::check_failures();
}

Test(failures, every_way_to_write_is_reported_once_by_every_way_to_ask)
{
    const Unwritable target;
    const File &file = target.file;
    Stream stream;
    const auto keep = [](auto future) -> std::shared_ptr<void> {
        return std::make_shared<decltype(future)>(std::move(future));
    };
    const std::function<std::shared_ptr<void>()> writes[] = {
        [&] { return keep(stream.write(file, target.buffer)); },
        [&] { return keep(stream.write_late(file, target.buffer, [](auto &) {})); },
        [&] { return keep(stream.submit({Request::write(file, target.buffer)})); },
        [&] { return keep(Stream::borrow(stream).write(file, target.buffer)); }};
    const std::function<void()> questions[] = {
        [&] { stream.synchronize(); }, [&] { Stream::borrow(stream).synchronize(); },
        [&] { stream.flush(file).get(); },
        [&] { hipfile::check(hipStreamSynchronize(stream)), file.flush(); },
        [&] { hipfile::check(hipStreamSynchronize(stream)), hipfile::check_failures(); }};
    for (const auto &write : writes) {
        for (const auto &ask : questions) {
            for (const bool kept : {false, true}) {
                note_case("write %td, question %td, kept %d", &write - writes, &ask - questions,
                          kept);
                auto future = write();
                if (!kept)
                    future.reset();
                ASSERT_THROWS(ask(), refused, "");
                future.reset();
                for (const auto &again : questions)
                    again();
            }
        }
    }
}

Test(failures, a_future_still_gives_its_own_after_synchronize_has)
{
    const Unwritable target;
    Stream stream;
    auto written = stream.write(target.file, target.buffer);
    std::error_code error;
    stream.synchronize(error);
    cr_assert(error == refused);
    ASSERT_THROWS(written.get(), refused, "cannot write");
}

Test(failures, several_are_named_in_order_and_the_rest_are_counted)
{
    const Unwritable target;
    Stream stream;
    stream.read_exact(target.file, target.buffer, 1);
    for (int i = 2; i <= 10; i++)
        stream.write(target.file, target.buffer, i);
    ASSERT_THROWS(stream.synchronize(), std::errc::no_message_available,
                  "at 8: Bad file descriptor; and 2 more");
    stream.synchronize();
}

Test(failures, a_flush_answers_for_its_file_and_for_what_came_before_on_its_stream)
{
    const Unwritable target, other;
    const Scratch good;
    const File written = good.open();
    Stream stream, unrelated;
    unrelated.read_exact(target.file, target.buffer, 1);
    unrelated
        .submit({Request::write(written, other.buffer), Request::write(other.file, other.buffer)})
        .wait_for(std::chrono::hours(1));
    auto flushed = stream.flush(target.file);
    stream.write(target.file, target.buffer, 7);
    flushed.get();
    ASSERT_THROWS(target.file.flush(), refused, "at 7");
    ASSERT_THROWS(written.flush(), std::errc::no_message_available, "after 3 of 4");
    ASSERT_THROWS(other.file.flush(), refused, "request 1");
    hipfile::check_failures();
}

Test(failures, a_write_behind_a_failure_that_nobody_saw_fails_every_kind_of_flush)
{
    const Scratch input("ab"), output;
    const File from = input.open(), to = output.open();
    const Buffer buffer = on_device("....");
    const std::function<void(Stream &)> flushes[] = {
        [&](Stream &stream) { stream.flush(to).get(); }, [&](Stream &) { to.flush(); },
        [&](Stream &stream) {
            auto flushed = Stream(std::move(stream)).flush(to);
            flushed.wait_for(std::chrono::hours(1));
            hipfile::collect();
            flushed.get();
        }};
    for (const auto &flush : flushes) {
        for (const bool kept : {false, true}) {
            note_case("flush %td, kept %d", &flush - flushes, kept);
            Stream stream;
            auto read = stream.read_exact(from, buffer);
            if (!kept)
                read = {};
            stream.write(to, buffer);
            ASSERT_THROWS(flush(stream), std::errc::no_message_available, "after 2 of 4");
            to.flush();
        }
    }
}

Test(failures, a_future_answers_for_earlier_ones_of_its_stream_only_if_they_were_dropped)
{
    const Unwritable target;
    Stream stream;
    auto kept = stream.read_exact(target.file, target.buffer, 1);
    ASSERT_EQ(stream.read(target.file, target.buffer).get(), 4);
    kept = {};
    ASSERT_EQ(Stream().read(target.file, target.buffer).get(), 4);
    ASSERT_THROWS(stream.read(target.file, target.buffer).get(), std::errc::no_message_available,
                  "after 3 of 4");
    hipfile::check_failures();
}

Test(failures, a_files_flush_covers_the_writes_that_streams_still_hold)
{
    const Scratch scratch;
    const File file = scratch.open();
    Stream stream;
    stream.call([] { linger(); });
    stream.write(file, std::vector<char>{'o', 'k'});
    file.flush();
    cr_assert(scratch.bytes() == "ok");
    ASSERT_THROWS(stream.call([&] { file.flush(); }).get(),
                  std::errc::resource_deadlock_would_occur, "callback");
}

Test(failures, a_late_write_whose_function_threw_fails_the_flush)
{
    const Scratch scratch;
    const File file = scratch.open();
    Stream stream;
    stream.write_late(file, Buffer::host(1), [](auto &) { File("/no/such"); });
    ASSERT_THROWS(stream.flush(file).get(), std::errc::no_such_file_or_directory, "/no/such");
}

Test(failures, another_stream_does_not_answer_for_them_even_with_the_same_handle)
{
    const Unwritable target;
    Stream other;
    Stream().write(target.file, target.buffer).wait_for(std::chrono::hours(1));
    hipfile::collect();
    other.synchronize();
    for (Stream &next : std::vector<Stream>(4))
        next.synchronize();

    Stream::borrow(hipStreamPerThread)
        .write(target.file, target.buffer, 1)
        .wait_for(std::chrono::hours(1));
    std::thread([] { Stream::borrow(hipStreamPerThread).synchronize(); }).join();
    ASSERT_THROWS(Stream::borrow(hipStreamPerThread).synchronize(), refused, "at 1");
    ASSERT_THROWS(hipfile::check_failures(), refused, "at 0");
}

Test(failures, a_destroyed_batch_leaves_those_that_nobody_took)
{
    const Unwritable target;
    const Scratch good;
    for (const bool taken : {true, false}) {
        Batch batch(1);
        batch.submit({Request::write(target.file, target.buffer, 0, 5)});
        await_result(batch);
        if (taken)
            cr_assert(batch.wait().at(0).error == refused);
        batch = Batch(1);
        batch.submit({Request::write(good.open(), target.buffer)});
        await_result(batch);
        batch = {};
        if (!taken)
            ASSERT_THROWS(target.file.flush(), refused, "tagged 5");
        hipfile::check_failures();
    }
}

Test(failures, a_read_that_a_destroyed_batch_cancels_is_not_one)
{
    SlowFile slow;
    Batch batch(1);
    batch.submit({Request::read(slow.file, Buffer::device(1))});
    sem_wait(&slow.begun);
    batch = {};
    hipfile::check_failures();
    sem_post(&slow.allowed);
    ASSERT_OK(hipFileDriverClose());
}

Test(failures, the_writes_of_a_destroyed_batch_land_unless_the_driver_closed)
{
    constexpr std::size_t count = 1000;
    const Scratch scratch;
    const File file = scratch.open();
    const Buffer buffer = on_device("x");
    std::vector<Request> writes;
    writes.reserve(count);
    for (std::size_t i = 0; i < count; i++)
        writes.push_back(Request::write(file, buffer, static_cast<hoff_t>(2 * i)));
    Batch(count).submit(writes);
    file.flush();
    const std::string bytes = scratch.bytes();
    ASSERT_EQ(std::count(bytes.begin(), bytes.end(), 'x'), count);

    Batch batch(1);
    batch.submit({Request::write(file, buffer, 0, 2)});
    ASSERT_OK(hipFileDriverClose());
    batch = {};
    ASSERT_THROWS(file.flush(), std::errc::operation_canceled, "tagged 2");
}

Test(failures, a_close_that_fails_is_one)
{
    const Scratch scratch;
    scratch.open().flush();
    hipfile::check_failures();
    {
        const File file = scratch.open();
        close(file.fd());
    }
    ASSERT_THROWS(hipfile::check_failures(), refused, "cannot close");
}

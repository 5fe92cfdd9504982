#include "fixtures.hpp"

using namespace std::chrono_literals;

Test(stream, operations_run_in_order_with_the_streams_other_work)
{
    const Scratch scratch;
    const File file = scratch.open();
    const Buffer from = Buffer::device(5000), to = on_device(std::string(5010, '.'));
    Stream stream;
    Hold hold(stream);
    ASSERT_HIP(hipMemsetAsync(from.data(), 'x', from.size(), stream));
    auto written = stream.write(file, from, 3);
    auto flushed = stream.flush(file);
    off_t size_in_callback = 0;
    stream.call([&] { size_in_callback = lseek(scratch.fd, 0, SEEK_END); });
    auto read = stream.read(file, to.slice(1, 5009), 3);
    cr_assert(!written.ready() && !read.wait_for(1ms));

    hold.release();
    cr_assert(read.wait_for(std::chrono::hours::max()) && written.ready() && flushed.ready());
    cr_assert(read.get() == 5000 && written.get() == 5000 && size_in_callback == 5003);
    flushed.get();
    cr_assert(bytes_of(to) == "." + std::string(5000, 'x') + ".........");
}

Test(stream, get_waits_for_its_own_operation_only_and_answers_once)
{
    const Scratch scratch("data");
    const Buffer buffer = Buffer::device(4);
    Stream stream = Stream::borrow(nullptr);
    auto read = stream.read(scratch.open(), buffer);
    Hold hold(stream);
    ASSERT_EQ(read.get(), 4);
    cr_assert(!read.valid());
    ASSERT_THROWS(read.get(), hipFileInvalidValue, "taken");
    hold.release();
    stream.synchronize();
}

Test(stream, a_late_transfer_takes_its_range_from_earlier_work)
{
    const Scratch scratch("\x06\x03....abc..");
    const File file = scratch.open();
    const Buffer header = Buffer::pinned(2), body = on_device("________");
    Stream stream;
    // Once held, and then often enough for the callback to overtake the call.
    Hold hold(stream);
    for (int round = 0; round < 50; round++) {
        stream.read(file, header);
        auto read = stream.read_late(file, body.slice(1, 7), [&](hipfile::Extent &extent) {
            extent = {header.data<unsigned char>()[1], header.data<char>()[0], 2};
        });
        auto written = stream.write_late(file, body.slice(2, 5),
                                         [](hipfile::Extent &extent) { extent.file_offset = 11; });
        if (round == 0)
            hold.release();
        cr_assert(read.get() == 3 && written.get() == 5);
    }
    cr_assert(bytes_of(body) == "___abc__" && scratch.bytes().substr(11) == "_abc_");
}

Test(stream, a_late_range_that_is_bad_fails_and_moves_nothing)
{
    const Scratch scratch("0123456789");
    const File file = scratch.open();
    const Buffer buffer = on_device("________");
    Stream stream;
    const auto read = [&](const std::function<void(hipfile::Extent &)> &choose) {
        return stream.read_late(file, buffer.slice(0, 4), choose).get();
    };
    ASSERT_THROWS(read([](auto &extent) { extent.span_offset = 1; }), hipFileInvalidValue, "fit");
    ASSERT_THROWS(read([](auto &extent) { extent.size = SIZE_MAX; }), hipFileInvalidValue, "fit");
    ASSERT_THROWS(read([](auto &extent) { extent.file_offset = -5; }), std::errc::invalid_argument,
                  "4 bytes at -5");
    ASSERT_THROWS(read([](auto &) { File("/no/such"); }), std::errc::no_such_file_or_directory, "");
    cr_assert(bytes_of(buffer) == "________");
}

Test(stream, a_late_range_counts_on_a_stream_that_is_registered_to_fix_arguments)
{
    const Scratch scratch("0123456789");
    Stream stream;
    ASSERT_OK(hipFileStreamRegister(stream, HIPFILE_STREAM_FIXED_FILE_SIZE));
    Hold hold(stream);
    const Buffer buffer = Buffer::host(4);
    std::fill_n(buffer.data<char>(), 4, 'x');
    auto written = stream.write_late(scratch.open(), buffer, [](auto &extent) {
        extent = {2, 1, 0};
    });
    hold.release();
    cr_assert(written.get() == 2 && scratch.bytes() == "0xx3456789");
    ASSERT_OK(hipFileStreamDeregister(stream));
}

Test(stream, a_batch_answers_in_order_and_one_failure_spares_the_rest)
{
    const Scratch source("0123456789"), target;
    const Buffer buffer = on_device("abcdefgh");
    const std::vector<Request> requests = {
        Request::read(source.open(), buffer.slice(0, 4), 8, 70),
        Request::write(source.open(O_RDONLY), buffer.slice(4, 4), 0, 71),
        Request::write(target.open(), buffer.slice(4, 4), 0, 72)};
    Stream stream;
    std::error_code error;
    const auto results = stream.submit(requests).get(error);
    cr_assert(results.size() == 3 && error && results[1].error == error);
    cr_assert(results[0].tag == 70 && results[0].bytes == 2 && !results[0].error);
    cr_assert(results[2].tag == 72 && results[2].bytes == 4 && !results[2].error);
    cr_assert(bytes_of(buffer) == "89cdefgh" && target.bytes() == "efgh");

    ASSERT_THROWS(stream.submit(requests).get(), error, "request 1");
    cr_assert(stream.submit({}).get().empty());
}

Test(stream, only_reads_ahead_begin_before_their_turn)
{
    SlowFile early, patient;
    const Buffer buffer = on_device("......");
    Stream stream;
    Hold hold(stream);
    auto single = stream.read_ahead(early.file, buffer.slice(0, 2));
    auto batch = stream.submit_ahead({Request::read(early.file, buffer.slice(2, 1))});
    stream.read(patient.file, buffer.slice(3, 1));
    stream.submit({Request::read(patient.file, buffer.slice(4, 1))});
    for (int i = 0; i < 2; i++) {
        sem_wait(&early.begun);
        sem_post(&early.allowed);
        sem_post(&patient.allowed);
    }
    linger();
    ASSERT_EQ(sem_trywait(&patient.begun), -1);

    hold.release();
    stream.synchronize();
    cr_assert(single.get() == 2 && batch.get().at(0).bytes == 1 && bytes_of(buffer) == "rrrrr.");
    ASSERT_THROWS(stream.read_ahead(File(), buffer), hipFileInvalidValue, "NULL");
}

Test(stream, every_kind_of_exact_read_fails_synchronize_only_past_the_end)
{
    const Scratch scratch("0123456789");
    const File file = scratch.open();
    const Buffer buffer = Buffer::device(8);
    const hipfile::Span four = buffer.slice(0, 4);
    Stream stream;
    const std::function<void(hoff_t)> reads[] = {
        [&](hoff_t at) { stream.read_exact(file, four, at); },
        [&](hoff_t at) { stream.read_exact_ahead(file, four, at); },
        [&](hoff_t at) { stream.submit({Request::read_exact(file, four, at)}); },
        [&](hoff_t at) { stream.submit_ahead({Request::read_exact(file, four, at)}); },
        [&](hoff_t at) {
            stream.read_exact_late(file, buffer, [at](auto &extent) { extent = {4, at, 0}; });
        }};
    for (const auto &read : reads) {
        read(6);
        stream.synchronize();
        cr_assert(bytes_of(four) == "6789");
        read(7);
        ASSERT_THROWS(stream.synchronize(), std::errc::no_message_available, "after 3 of 4 bytes");
    }
    stream.read(file, four, 7);
    stream.synchronize();
}

Test(stream, a_callback_that_would_deadlock_is_refused_and_its_exception_reaches_the_future)
{
    Stream stream;
    Hold hold(stream);
    hipfile::Future<void> later;
    auto waits = stream.call([&] { later.get(); });
    auto enqueues = stream.call([&] { stream.call([] {}); });
    auto throws = stream.call([] { throw 1; });
    later = stream.call([] {});
    hold.release();
    ASSERT_THROWS(waits.get(), std::errc::resource_deadlock_would_occur, "callback");
    ASSERT_THROWS(enqueues.get(), std::error_code(hipErrorNotSupported, hipfile::hip_category()),
                  "callback");
    std::error_code error;
    throws.get(error);
    cr_assert(error == std::errc::operation_canceled);
    later.get();
}

Test(stream, capture_is_refused_and_stays_valid)
{
    const Scratch scratch("data");
    const File file = scratch.open();
    const Buffer buffer = Buffer::device(4);
    Stream stream;
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_THROWS(stream.read(file, buffer), hipFileAsyncNotSupported, "graph");
    hipGraph_t graph;
    ASSERT_HIP(hipStreamEndCapture(stream, &graph));
    ASSERT_HIP(hipGraphDestroy(graph));
}

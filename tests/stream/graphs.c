/* Stream operations captured into a graph. */

#include "tests/stream/fixture.h"

#define MOST (100 * KIB)

static void run_read_add_write(enum test_memory kind)
{
    set_up(kind);
    struct stream_io read = {.size = MOST};
    struct stream_io write = {.size = MOST};
    ssize_t flushed = RESULT_UNSET;
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &read, stream));
    launch_add(buffer.base, buffer.base, SIZE, 1, stream);
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &write, stream));
    ASSERT_OK(hipFileExtSyncAsync(file.handle, &flushed, stream));
    const struct captured captured = end_capture();
    check_both();
    ASSERT_EQ(read.result, RESULT_UNSET);

    const size_t sizes[] = {MOST, 4097, 0, 64 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        read = (struct stream_io){sizes[i], (hoff_t)(i * 4096), (hoff_t)(i * 511), RESULT_UNSET};
        write = (struct stream_io){sizes[i], (hoff_t)(MOST + i), (hoff_t)i, RESULT_UNSET};
        flushed = RESULT_UNSET;
        (void)expected_read(&file, &buffer, sizes[i], i * 4096, i * 511);
        add_to_model(buffer.expected, buffer.expected, SIZE, 1);
        (void)expected_write(&file, &buffer, sizes[i], MOST + i, i);
        launch_and_wait(&captured, stream);
        ASSERT_EQ(read.result, sizes[i]);
        ASSERT_EQ(write.result, sizes[i]);
        ASSERT_EQ(flushed, 0);
        check_both();
    }
    captured_destroy(&captured);
    tear_down();
}

Test(graphs, each_launch_reads_the_arguments_anew)
{
    use_small_chunks();
    require_graphs();
    run_read_add_write(IN_DEVICE);
    run_read_add_write(IN_PINNED);
}

Test(graphs, launches_queue_up_among_ordinary_operations_and_outlive_their_graph)
{
    use_small_chunks();
    require_graphs();
    set_up(IN_DEVICE);
    struct stream_io ios[] = {{.size = MOST, .file_offset = 1}, {.size = MOST, .file_offset = 1}};
    struct stream_io copies[4];
    ASSERT_OK(hipFileStreamRegister(stream, ALL_FIXED));
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[0], stream));
    launch_add(buffer.base, buffer.base, MOST, 1, stream);
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &ios[1], stream));
    const struct captured captured = end_capture();
    ASSERT_HIP(hipGraphDestroy(captured.graph));
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        ASSERT_HIP(hipGraphLaunch(captured.exec, stream));
        add_to_model(file.expected + 1, file.expected + 1, MOST, 1);
        const size_t at = MOST + i * 30000;
        const hipFileIOParams_t copy = read_request(file.handle, buffer.base, 30000, 1, (hoff_t)at);
        ASSERT_OK(enqueue_request(&copy, &copies[i], stream));
        memcpy(buffer.expected + at, file.expected + 1, 30000);
    }
    ASSERT_HIP(hipGraphExecDestroy(captured.exec));
    memcpy(buffer.expected, file.expected + 1, MOST);
    tear_down();
}

Test(graphs, a_captured_batch_reads_the_file_at_each_launch_even_with_read_ahead)
{
    enum {
        COUNT = 20,
        EACH = 9001
    };
    use_small_chunks();
    require_graphs();
    set_up(IN_DEVICE);
    hipFileIOParams_t requests[COUNT];
    hipFileIOEvents_t events[COUNT];
    for (hoff_t i = 0; i < COUNT; i++)
        requests[i] = read_request(file.handle, buffer.base, EACH, i * EACH, i * EACH);
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(hipFileExtBatchAsync(COUNT, requests, events, HIPFILE_EXT_READ_AHEAD, stream));
    const struct captured captured = end_capture();
    hipStream_t other = test_stream_create();
    for (int launch = 0; launch < 3; launch++) {
        memset(events, 0, sizeof events);
        test_file_overwrite(&file, 0, SIZE);
        test_buffer_expect_read(&buffer, 0, &file, 0, (size_t)COUNT * EACH);
        launch_and_wait(&captured, launch % 2 ? other : stream);
        assert_all_complete(events, COUNT, EACH);
        check_both();
    }
    test_stream_destroy(other);
    captured_destroy(&captured);
    tear_down();
}

Test(graphs, a_failed_launch_does_not_spoil_the_next)
{
    use_small_chunks();
    require_graphs();
    set_up(IN_DEVICE);
    struct fake_file *failing = fake_file_create(MOST);
    struct stream_io io = {.size = MOST};
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_read(fake_file_handle(failing), buffer.base, &io, stream));
    const struct captured captured = end_capture();
    io.size = MOST + 1;
    launch_and_wait(&captured, stream);
    ASSERT_EQ(io.result, -hipFileInvalidValue);
    check_both();
    io.size = MOST;
    fake_file_fail_at(failing, 50000, EIO);
    launch_and_wait(&captured, stream);
    ASSERT_EQ(io.result, -EIO);
    fake_file_fail_at(failing, 0, 0);
    launch_and_wait(&captured, stream);
    ASSERT_EQ(io.result, MOST);
    memcpy(buffer.expected, fake_file_bytes(failing), MOST);
    captured_destroy(&captured);
    fake_file_destroy(failing);
    tear_down();
}

Test(graphs, two_instances_that_overlap_finish_or_report_busy_and_later_launches_work)
{
#ifdef __SANITIZE_THREAD__
    cr_skip_test("the two instances race on one buffer and one copy list by design");
#endif
    use_small_chunks();
    require_graphs();
    set_up(IN_DEVICE);
    struct stream_io io = {.size = MOST};
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &io, stream));
    const struct captured captured = end_capture();
    hipGraphExec_t twin;
    hipStream_t other = test_stream_create();
    ASSERT_HIP(hipGraphInstantiate(&twin, captured.graph, NULL, NULL, 0));
    for (int round = 0; round < 5; round++) {
        ASSERT_HIP(hipGraphLaunch(twin, other));
        launch_and_wait(&captured, stream);
        ASSERT_HIP(hipStreamSynchronize(other));
        cr_assert(io.result == MOST || io.result == -EBUSY, "the result is %zd", io.result);
    }
    test_buffer_refill(&buffer);
    launch_and_wait(&captured, stream);
    ASSERT_EQ(io.result, test_buffer_expect_read(&buffer, 0, &file, 0, MOST));
    ASSERT_HIP(hipGraphExecDestroy(twin));
    test_stream_destroy(other);
    captured_destroy(&captured);
    tear_down();
}

Test(graphs, a_launch_after_the_last_close_reports_it_and_changes_nothing)
{
    require_graphs();
    set_up(IN_DEVICE);
    struct stream_io ios[] = {{.size = MOST}, {.size = MOST}};
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[0], stream));
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &ios[1], stream));
    const struct captured captured = end_capture();
    ASSERT_OK(hipFileDriverClose());
    for (int reopened = 0; reopened < 2; reopened++) {
        ios[0].result = ios[1].result = RESULT_UNSET;
        launch_and_wait(&captured, stream);
        ASSERT_EQ(ios[0].result, -hipFileDriverClosing);
        ASSERT_EQ(ios[1].result, -hipFileDriverClosing);
        ASSERT_OK(hipFileDriverOpen());
    }
    captured_destroy(&captured);
    tear_down();
}

/* Stream behaviour that takes libhipcpu to see: reused handles, endless queues, missing features.
 */

#include "tests/stream/fixture.h"

#include <hipcpu.h>

#define HALF (SIZE / 2)

/* The old stream is parked on another hardware queue. CUDA's destroy does not wait for it. */
Test(limits, a_reused_handle_is_a_new_stream)
{
    setenv("HIPCPU_HAZARDS", "0", 1);
    use_small_chunks();
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[2];
    hipStream_t old = test_stream_create();
    block_stream(&blocker, old);
    const hipFileIOParams_t held = read_request(file.handle, buffer.base, HALF, 1, 0);
    ASSERT_OK(enqueue_request(&held, &ios[0], old));
    ASSERT_HIP(hipStreamDestroy(old));

    hipStream_t reborn = test_stream_create_urgent();
    cr_assert_eq(reborn, old, "libhipcpu should reuse the handle");
    const hipFileIOParams_t request = expected_read(&file, &buffer, HALF, 2, HALF);
    ASSERT_OK(enqueue_request(&request, &ios[1], reborn));
    ASSERT_HIP(hipStreamSynchronize(reborn));
    test_buffer_check(&buffer);
    linger();
    ASSERT_EQ(ios[0].result, RESULT_UNSET);

    blocker_release(&blocker);
    ASSERT_HIP(hipDeviceSynchronize());
    blocker_destroy(&blocker);
    test_stream_destroy(reborn);
    ASSERT_EQ(ios[1].result, HALF);
    ASSERT_EQ(ios[0].result, test_buffer_expect_read(&buffer, 0, &file, 1, HALF));
    tear_down();
}

static bool read_on_own_stream(unsigned index, void *shared)
{
    (void)index;
    return !enqueue_read(file.handle, buffer.base, shared, hipStreamPerThread).err &&
           !hipStreamSynchronize(hipStreamPerThread);
}

Test(limits, one_threads_blocked_stream_does_not_hold_up_anothers_without_stream_ids)
{
    setenv("HIPCPU_DISABLE", "stream-ids", 1);
    setenv("HIPCPU_QUEUES", "16", 1);
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[] = {{.size = HALF}, {.size = HALF, .buffer_offset = HALF}};
    block_stream(&blocker, hipStreamPerThread);
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[0], hipStreamPerThread));
    ASSERT_EQ(failures_on_threads(1, read_on_own_stream, &ios[1]), 0);
    ASSERT_EQ(ios[1].result, test_buffer_expect_read(&buffer, HALF, &file, 0, HALF));
    test_buffer_check(&buffer);
    blocker_finish(&blocker, hipStreamPerThread);
    ASSERT_EQ(ios[0].result, test_buffer_expect_read(&buffer, 0, &file, 0, HALF));
    tear_down();
}

Test(limits, a_hundred_thousand_operations_wait_behind_a_blocked_callback, .timeout = 500)
{
    enum {
        COUNT = 100000
    };
    static struct stream_io ios[COUNT];
    use_small_chunks();
    set_up(IN_DEVICE);
    struct test_file cached = test_file_create(COUNT, O_RDONLY);
    struct blocker blocker;
    ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
    block_with_callback(&blocker, stream);
    const size_t objects = hipcpuLiveObjects();
    for (hoff_t i = 0; i < COUNT; i++) {
        ios[i] = (struct stream_io){.size = 1, .file_offset = i, .buffer_offset = i};
        ASSERT_OK(enqueue_read(cached.handle, buffer.base, &ios[i], stream));
        /* Most shrink to nothing: they take every step of the protocol, but no worker's time. */
        ios[i].size = i % 10 == 0;
        test_buffer_expect_read(&buffer, (size_t)i, &cached, (size_t)i, ios[i].size);
    }
    cr_assert_leq(library_info().staging_held, 128 * KIB);
    cr_assert_leq(hipcpuLiveObjects(), objects + 100);
    cr_assert_leq(hipcpuPinnedBytes(), 4 * MIB);
    blocker_finish(&blocker, stream);
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_EQ(ios[i].result, ios[i].size);
    test_file_destroy(&cached);
    tear_down();
}

Test(limits, short_lived_streams_do_not_pile_up_resources)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    const size_t objects = hipcpuLiveObjects();
    for (size_t i = 0; i < 500; i++)
        ASSERT_EQ(transfer(VIA_STREAM, expected_read(&file, &buffer, 100, i, i)), 100);
    cr_assert_leq(hipcpuLiveObjects(), objects + 100);
    cr_assert_leq(library_info().staging_held, 256 * KIB);
    tear_down();
}

Test(limits, a_graphs_resources_go_when_it_does)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    const size_t objects = hipcpuLiveObjects();
    const unsigned descriptors = count_descriptors();
    for (size_t i = 0; i < 100; i++) {
        struct stream_io io;
        hipFileHandleDeregister(file.handle);
        ASSERT_OK(register_fd(&file.handle, file.fd));
        const hipFileIOParams_t request = expected_read(&file, &buffer, 20000, i, 0);
        ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        ASSERT_OK(enqueue_request(&request, &io, stream));
        const struct captured captured = end_capture();
        if (i % 2)
            launch_and_wait(&captured, stream);
        captured_destroy(&captured);
    }
    cr_assert_leq(count_descriptors(), descriptors + 30);
    cr_assert_leq(hipcpuLiveObjects(), objects + 60);
    cr_assert_leq(library_info().staging_held, 30 * 64 * KIB);
    tear_down();
}

static void assert_capture_is_refused_and_stays_valid(const char *missing)
{
    setenv("HIPCPU_DISABLE", missing, 1);
    set_up(IN_DEVICE);
    struct stream_io io = {.size = 100};
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch_add(buffer.base, buffer.base, SIZE, 1, stream);
    ASSERT_CODE(enqueue_read(file.handle, buffer.base, &io, stream), hipFileAsyncNotSupported);
    ASSERT_CODE(enqueue_write(file.handle, buffer.base, &io, stream), hipFileAsyncNotSupported);
    const struct captured captured = end_capture();
    launch_and_wait(&captured, stream);
    add_to_model(buffer.expected, buffer.expected, SIZE, 1);
    ASSERT_EQ(io.result, RESULT_UNSET);
    captured_destroy(&captured);
    tear_down();
}

Test(limits, capture_without_host_nodes_is_refused_and_stays_valid)
{
    assert_capture_is_refused_and_stays_valid("host-func");
}

Test(limits, capture_without_the_copy_kernel_is_refused_and_stays_valid)
{
    assert_capture_is_refused_and_stays_valid("kernels");
}

struct late_offset {
    struct host_step step;
    struct stream_io io;
};

static void set_offset_slowly(void *argument)
{
    linger();
    ((struct late_offset *)argument)->io.file_offset = 1;
}

Test(limits, without_the_copy_kernel_io_still_follows_earlier_work)
{
    setenv("HIPCPU_DISABLE", "kernels", 1);
    set_up(IN_DEVICE);
    struct late_offset late = {{set_offset_slowly, &late}, {.size = 5000}};
    enqueue_host_step(stream, &late.step);
    launch_add(buffer.base, buffer.base, SIZE, 1, stream);
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &late.io, stream));
    add_to_model(buffer.expected, buffer.expected, SIZE, 1);
    (void)expected_write(&file, &buffer, 5000, 1, 0);
    check_both();
    ASSERT_EQ(late.io.result, 5000);
    tear_down();
}

Test(limits, small_requests_of_a_batch_share_copy_launches)
{
    enum {
        COUNT = 256
    };
    set_up(IN_DEVICE);
    hipFileIOParams_t requests[COUNT];
    hipFileIOEvents_t events[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_read(&file, &buffer, 1000, i * 999, i * 1000);
    const unsigned long before = hipcpuCallCount("hipLaunchHostFunc");
    ASSERT_OK(hipFileExtBatchAsync(COUNT, requests, events, 0, stream));
    const unsigned long steps = hipcpuCallCount("hipLaunchHostFunc") - before;
    cr_assert(steps > 0 && steps <= COUNT / 16, "%lu steps", steps);
    check_both();
    assert_all_complete(events, COUNT, 1000);
    tear_down();
}

/* Writes, because all of them want their copy at once. */
Test(limits, so_do_those_of_a_batch_that_is_on_no_stream)
{
    enum {
        COUNT = 256
    };
    set_up(IN_DEVICE);
    hipFileIOParams_t requests[COUNT];
    hipFileIOEvents_t events[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_write(&file, &buffer, KIB, i * KIB, i * 999);
    const unsigned long before =
        hipcpuCallCount("hipcpuLaunch") + hipcpuCallCount("hipMemcpyAsync");
    transfer_together(VIA_BATCH, requests, COUNT, events);
    const unsigned long copies =
        hipcpuCallCount("hipcpuLaunch") + hipcpuCallCount("hipMemcpyAsync") - before;
    cr_assert(copies > 0 && copies <= COUNT / 16, "%lu copies", copies);
    assert_all_complete(events, COUNT, KIB);
    tear_down();
}

static bool write_and_read_back(unsigned index, void *shared)
{
    (void)shared;
    const hoff_t at = index * (hoff_t)(HALF / 2);
    struct stream_io write = {HALF / 2, at, at, 0};
    struct stream_io read = {HALF / 2, at, at + (hoff_t)HALF, 0};
    const bool enqueued = !enqueue_write(file.handle, buffer.base, &write, stream).err &&
                          !enqueue_read(file.handle, buffer.base, &read, stream).err;
    return hipStreamSynchronize(stream) == hipSuccess && enqueued && write.result == HALF / 2 &&
           read.result == HALF / 2;
}

Test(limits, an_operation_with_more_steps_than_the_hardware_queue_holds_gets_through)
{
    setenv("HIPCPU_QUEUE_DEPTH", "1", 1);
    use_small_chunks();
    set_up(IN_DEVICE);
    ASSERT_EQ(failures_on_threads(2, write_and_read_back, NULL), 0);
    test_file_expect(&file, 0, buffer.expected, HALF);
    memcpy(buffer.expected + HALF, buffer.expected, HALF);
    tear_down();
}

/* Registering streams, what the stream calls refuse, and the last Close. */

#include "tests/stream/fixture.h"

#include <pthread.h>

Test(calls, a_stream_registers_once_at_a_time)
{
    stream = test_stream_create();
    ASSERT_CODE(hipFileStreamDeregister(stream), hipFileInvalidValue);
    ASSERT_CODE(hipFileStreamRegister(stream, 16), hipFileInvalidValue);
    ASSERT_CODE(hipFileExtStreamSetReadAhead(stream, true), hipFileInvalidValue);
    ASSERT_OK(hipFileStreamRegister(stream, HIPFILE_STREAM_FLAGS_MASK));
    ASSERT_CODE(hipFileStreamRegister(stream, 0), hipFileInvalidValue);
    ASSERT_OK(hipFileStreamDeregister(stream));
    ASSERT_CODE(hipFileStreamDeregister(stream), hipFileInvalidValue);
    test_stream_destroy(stream);
}

Test(calls, using_a_stream_does_not_register_it)
{
    set_up(IN_DEVICE);
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 100, 0, 0);
    ASSERT_OK(enqueue_request(&request, &io, stream));
    ASSERT_CODE(hipFileStreamDeregister(stream), hipFileInvalidValue);
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    tear_down();
}

Test(calls, each_null_pointer_is_invalid)
{
    set_up(IN_DEVICE);
    struct stream_io io = {.size = 100, .result = RESULT_UNSET};
    for (int i = 0; i < 10; i++) {
        const int null = i / 2;
        note_case("pointer %d", null);
        ASSERT_CODE((i % 2 ? hipFileWriteAsync : hipFileReadAsync)(
                        file.handle, null == 0 ? NULL : buffer.base, null == 1 ? NULL : &io.size,
                        null == 2 ? NULL : &io.file_offset, null == 3 ? NULL : &io.buffer_offset,
                        null == 4 ? NULL : &io.result, stream),
                    hipFileInvalidValue);
    }
    ASSERT_CODE(hipFileExtSyncAsync(file.handle, NULL, stream), hipFileInvalidValue);
    ASSERT_CODE(hipFileExtSyncAsync(&file, &io.result, stream), hipFileHandleNotRegistered);
    tear_down();
    ASSERT_EQ(io.result, RESULT_UNSET);
}

Test(calls, a_file_with_its_own_write_function_cannot_be_flushed)
{
    struct fake_file *own = fake_file_create(1);
    ssize_t result = RESULT_UNSET;
    ASSERT_CODE(hipFileExtSyncAsync(fake_file_handle(own), &result, NULL), hipFileIONotSupported);
    fake_file_destroy(own);
}

Test(calls, bad_fixed_arguments_fail_the_call)
{
    set_up(IN_DEVICE);
    ASSERT_OK(hipFileStreamRegister(stream, ALL_FIXED));
    ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
    struct stream_io bad[] = {{.size = 1, .file_offset = -1},
                              {.size = 1, .buffer_offset = -1},
                              {.size = SIZE + 1},
                              {.size = 2, .buffer_offset = SIZE - 1},
                              {.size = SIZE_MAX},
                              {.size = 2, .file_offset = INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        note_case("case %zu", i);
        ASSERT_CODE(enqueue_read(file.handle, buffer.base, &bad[i], stream), hipFileInvalidValue);
        ASSERT_CODE(enqueue_write(file.handle, buffer.base, &bad[i], stream), hipFileInvalidValue);
    }
    tear_down();
}

Test(calls, a_stream_batch_refuses_null_arrays_unknown_flags_and_too_many_requests)
{
    set_up(IN_DEVICE);
    const hipFileIOParams_t request = read_request(file.handle, buffer.base, 1, 0, 0);
    hipFileIOEvents_t event;
    ASSERT_CODE(hipFileExtBatchAsync(1, NULL, &event, 0, stream), hipFileInvalidValue);
    ASSERT_CODE(hipFileExtBatchAsync(1, &request, NULL, 0, stream), hipFileInvalidValue);
    ASSERT_CODE(hipFileExtBatchAsync(1, &request, &event, HIPFILE_EXT_LATE, stream),
                hipFileInvalidValue);
    ASSERT_CODE(hipFileExtBatchAsync(65537, &request, &event, 0, stream), hipFileInvalidValue);
    tear_down();
}

static void *release_later(void *argument)
{
    linger();
    linger();
    blocker_release(argument);
    return NULL;
}

/* `wait` is called while a read and a write are still held up, and must outlast them. */
static void assert_waits_for_io(enum test_memory kind, hipFileError_t (*wait)(void))
{
    use_small_chunks();
    set_up(kind);
    struct blocker blocker;
    struct stream_io ios[2];
    const hipFileIOParams_t write = expected_write(&file, &buffer, SIZE / 2, SIZE / 2, SIZE / 2);
    const hipFileIOParams_t read = expected_read(&file, &buffer, SIZE / 2 - 1, 1, 0);
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_request(&write, &ios[0], stream));
    ASSERT_OK(enqueue_request(&read, &ios[1], stream));
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, release_later, &blocker), 0);
    ASSERT_OK(wait());
    ASSERT_EQ(ios[0].result, SIZE / 2);
    ASSERT_EQ(ios[1].result, SIZE / 2 - 1);
    test_file_check(&file);
    test_buffer_check(&buffer);
    pthread_join(thread, NULL);
    ASSERT_HIP(hipStreamSynchronize(stream));
    blocker_destroy(&blocker);
    tear_down();
}

static hipFileError_t deregister(void)
{
    return hipFileStreamDeregister(stream);
}

Test(calls, deregistering_waits_for_the_streams_io)
{
    assert_waits_for_io(IN_DEVICE, deregister);
    assert_waits_for_io(IN_HOST, deregister);
}

static bool deregister_or_enqueue(unsigned index, void *blocker)
{
    if (index)
        return deregister().err == hipFileSuccess;
    static struct stream_io io = {.size = 100};
    while (hipFileExtStreamSetReadAhead(stream, false).err == hipFileSuccess)
        usleep(100);
    linger();
    const hipFileError_t enqueued = enqueue_read(file.handle, buffer.base, &io, stream);
    blocker_release(blocker);
    return !enqueued.err && !hipStreamSynchronize(stream) && io.result == 100;
}

Test(calls, an_enqueue_does_not_wait_for_a_thread_that_is_deregistering_the_stream)
{
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 100, 0, 0);
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_request(&request, &io, stream));
    ASSERT_EQ(failures_on_threads(2, deregister_or_enqueue, &blocker), 0);
    ASSERT_EQ(io.result, 100);
    blocker_destroy(&blocker);
    tear_down();
}

Test(calls, the_last_close_lets_stream_io_finish)
{
    assert_waits_for_io(IN_DEVICE, hipFileDriverClose);
    assert_waits_for_io(IN_HOST, hipFileDriverClose);
}

static bool close_or_deregister(unsigned index, void *io)
{
    if (index)
        return hipFileDriverClose().err == hipFileSuccess;
    while (hipFileBufDeregister(&stream).err != hipFileDriverClosing)
        usleep(100);
    (void)deregister();
    return ((const struct stream_io *)io)->result != RESULT_UNSET;
}

Test(calls, deregistering_during_the_last_close_still_outlasts_the_streams_io)
{
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io io = {.size = 0};
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &io, stream));
    ASSERT_EQ(failures_on_threads(2, close_or_deregister, &io), 0);
    blocker_finish(&blocker, stream);
    tear_down();
}

Test(calls, the_last_close_gives_up_on_a_stream_that_does_not_move)
{
    setenv("HIPFILE_EXIT_WAIT_MS", "100", 1);
    use_small_chunks();
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[] = {{.size = SIZE}, {.size = SIZE}};
    const hipFileIOParams_t request = read_request(file.handle, buffer.base, SIZE, 0, 0);
    hipFileIOEvents_t event;
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[0], stream));
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &ios[1], stream));
    ASSERT_OK(hipFileExtBatchAsync(1, &request, &event, HIPFILE_EXT_READ_AHEAD, stream));
    ASSERT_OK(hipFileDriverClose());
    blocker_finish(&blocker, stream);
    ASSERT_EQ(ios[0].result, -hipFileDriverClosing);
    ASSERT_EQ(ios[1].result, -hipFileDriverClosing);
    ASSERT_EQ(event.ret, -hipFileDriverClosing);
    check_both();
    ASSERT_OK(register_fd(&file.handle, file.fd));
    read_and_check(VIA_STREAM, &file, &buffer, SIZE, 0, 0);
    tear_down();
}

static void set_slowly(void *flag)
{
    linger();
    *(bool *)flag = true;
}

Test(calls, deregistering_waits_for_work_that_is_not_io)
{
    if (on_cuda_runtime())
        cr_skip_test("CUDA crashes when asked about a stream that was destroyed");
    bool done = false;
    stream = test_stream_create();
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    enqueue_host_step(stream, &(struct host_step){set_slowly, &done});
    ASSERT_OK(hipFileStreamDeregister(stream));
    cr_assert(done);
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    test_stream_destroy(stream);
    ASSERT_OK(hipFileStreamDeregister(stream));
    ASSERT_HIP(hipGetLastError());
}

Test(calls, a_transfers_own_flags_say_when_its_range_is_read_and_not_the_streams)
{
    set_up(IN_DEVICE);
    for (int late = 0; late < 2; late++) {
        struct blocker blocker;
        ssize_t result = RESULT_UNSET;
        hipFileIOParams_t request = read_request(file.handle, buffer.base, 100, 0, 0);
        ASSERT_OK(hipFileStreamRegister(stream, late ? ALL_FIXED : 0));
        block_stream(&blocker, stream);
        ASSERT_OK(hipFileExtTransferAsync(&request, &result, late ? HIPFILE_EXT_LATE : 0, stream));
        request = read_request(file.handle, buffer.base, 50, 7, 9);
        blocker_finish(&blocker, stream);
        (void)(late ? expected_read(&file, &buffer, 50, 7, 9)
                    : expected_read(&file, &buffer, 100, 0, 0));
        ASSERT_EQ(result, late ? 50 : 100);
        check_both();
        ASSERT_OK(hipFileStreamDeregister(stream));

        ASSERT_CODE(hipFileExtTransferAsync(NULL, &result, 0, stream), hipFileInvalidValue);
        ASSERT_CODE(hipFileExtTransferAsync(&request, NULL, 0, stream), hipFileInvalidValue);
        ASSERT_CODE(hipFileExtTransferAsync(&request, &result, 8, stream), hipFileInvalidValue);
        request.opcode = (hipFileOpcode_t)2;
        ASSERT_CODE(hipFileExtTransferAsync(&request, &result, 0, stream), hipFileInvalidValue);
    }
    tear_down();
}

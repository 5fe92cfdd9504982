/* What one part of the library leaves behind for another: a lane, a lock, a first look-up. */

#include "tests/stream/fixture.h"

#include <dlfcn.h>
#include <hipcpu.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/vfs.h>

static void close_and_assert_launch_refused(const struct captured *captured,
                                            const struct stream_io *io)
{
    ASSERT_OK(hipFileDriverClose());
    launch_and_wait(captured, stream);
    ASSERT_EQ(io->result, -hipFileDriverClosing);
}

Test(hazards, a_graph_first_launched_after_close_does_not_repeat_an_earlier_copy)
{
    set_up(IN_DEVICE);
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
    ASSERT_OK(enqueue_request(&request, &io, stream));
    check_both();
    ASSERT_EQ(library_info().staging_in_use, 0); /* The lane is now free for the graph. */
    test_buffer_refill(&buffer);

    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_request(&request, &io, stream));
    const struct captured captured = end_capture();
    close_and_assert_launch_refused(&captured, &io);
    captured_destroy(&captured);
    tear_down();
}

Test(hazards, a_graph_launched_again_after_close_does_not_repeat_its_own_copy)
{
    set_up(IN_DEVICE);
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_request(&request, &io, stream));
    const struct captured captured = end_capture();
    launch_and_wait(&captured, stream);
    check_both();
    test_buffer_refill(&buffer);

    close_and_assert_launch_refused(&captured, &io);
    captured_destroy(&captured);
    tear_down();
}

/* Close cannot free anything while a read that was given up is still running. */
Test(hazards, a_graph_is_refused_after_close_even_before_the_driver_has_been_freed)
{
    set_up(IN_DEVICE);
    struct stream_io io = {.size = 8 * KIB};
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &io, stream));
    const struct captured captured = end_capture();
    struct fake_file *stalled = fake_file_create(1);
    hipFileIOParams_t request = read_request(fake_file_handle(stalled), buffer.base, 1, 0, 0);
    fake_file_stall(stalled);
    ASSERT_OK(hipFileBatchIOSubmit(test_batch_create(1), 1, &request, 0));
    fake_file_await_running(stalled, 1);
    close_and_assert_launch_refused(&captured, &io);

    fake_file_resume(stalled);
    while (count_threads("sluice"))
        usleep(1000);
    fake_file_destroy(stalled);
    captured_destroy(&captured);
    tear_down();
}

Test(hazards, the_first_transfer_of_a_process_finds_the_direct_path_with_late_arguments)
{
    setenv("HIPCPU_DIRECT_IO", "1", 1);
    setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true", 1);
    setenv("HIPFILE_ALLOW_COMPAT_MODE", "false", 1);
    file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    buffer = test_buffer_create(IN_DEVICE, SIZE);
    stream = test_stream_create();
    read_and_check(VIA_STREAM, &file, &buffer, SIZE, 0, 0);
    cr_assert(library_info().direct_path);
    tear_down();
}

static void *release_once_closing(void *blocker)
{
    while (hipFileBufDeregister(&stream).err != hipFileDriverClosing)
        usleep(100);
    linger();
    blocker_release(blocker);
    return NULL;
}

Test(hazards, close_waits_for_an_operation_behind_one_whose_enqueue_failed)
{
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[2];
    block_stream(&blocker, stream);
    const hipFileIOParams_t request = expected_write(&file, &buffer, 8 * KIB, 0, 0);
    hipcpuFailCall("hipStreamWaitValue32", 1, hipErrorOutOfMemory);
    ASSERT_CODE(enqueue_request(&request, &ios[0], stream), hipFileHipDriverError);
    ASSERT_OK(enqueue_request(&request, &ios[1], stream));

    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, release_once_closing, &blocker), 0);
    const uint64_t start = now_ns();
    ASSERT_OK(hipFileDriverClose());
    pthread_join(thread, NULL);
    if (ios[1].result == -hipFileDriverClosing && now_ns() - start > 2 * NS_PER_SECOND)
        cr_skip_test("the machine stood still for longer than Close waits");
    ASSERT_EQ(ios[1].result, 8 * KIB);
    blocker_finish(&blocker, stream);
    tear_down();
}

static void *release_later(void *blocker)
{
    linger();
    linger();
    blocker_release(blocker);
    return NULL;
}

Test(hazards, deregistering_waits_for_earlier_io_of_a_stream_that_has_begun_a_capture)
{
    setenv("HIPCPU_VERSION", "60200000", 1);
    set_up(IN_HOST);
    struct blocker blocker;
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
    ASSERT_OK(hipFileStreamRegister(stream, 0));
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_request(&request, &io, stream));
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, release_later, &blocker), 0);
    ASSERT_OK(hipFileStreamDeregister(stream));
    ASSERT_EQ(io.result, 8 * KIB);
    pthread_join(thread, NULL);
    const struct captured captured = end_capture();
    captured_destroy(&captured);
    blocker_finish(&blocker, stream);
    tear_down();
}

static struct blocker *_Atomic before_next_launch;

/* Another stream's work may come between a gate and its copy on a shared hardware queue. */
__attribute__((visibility("default"))) __typeof__(hipcpuLaunch)
    delayed_launch __asm__("hipcpuLaunch");
hipError_t delayed_launch(void (*kernel)(const void *args), const void *args, size_t size,
                          hipStream_t on)
{
    struct blocker *blocker = atomic_exchange(&before_next_launch, NULL);
    if (blocker)
        block_stream(blocker, on);
    __typeof__(hipcpuLaunch) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "hipcpuLaunch");
    return real(kernel, args, size, on);
}

static hipFileError_t deregister(void)
{
    return hipFileStreamDeregister(stream);
}

Test(hazards, close_and_deregistering_wait_for_the_copy_that_follows_a_reads_result)
{
    hipFileError_t (*const waits[])(void) = {deregister, hipFileDriverClose};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        set_up(IN_DEVICE);
        struct blocker blocker;
        struct stream_io io;
        const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
        ASSERT_OK(hipFileStreamRegister(stream, 0));
        before_next_launch = &blocker;
        ASSERT_OK(enqueue_request(&request, &io, stream));
        pthread_t thread;
        ASSERT_EQ(pthread_create(&thread, NULL, release_later, &blocker), 0);
        ASSERT_OK(waits[i]());
        ASSERT_EQ(io.result, 8 * KIB);
        test_buffer_check(&buffer);
        pthread_join(thread, NULL);
        blocker_finish(&blocker, stream);
        tear_down();
    }
}

Test(hazards, a_stream_keeps_its_staging_until_the_copy_that_follows_a_reads_result)
{
    const size_t buffer_kib = 64;
    const size_t buffers = 1;
    ASSERT_OK(hipFileSetParameterPosixPoolSlabArray(&buffer_kib, &buffers, 1));
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io io = {.size = 8 * KIB};
    before_next_launch = &blocker;
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &io, stream));
    /* Once the read is over, the library has no use for the staging, but the copy has. */
    for (int look = 0; look < 5; look++) {
        linger();
        ASSERT_EQ(library_info().staging_in_use, 64 * KIB);
    }
    ASSERT_EQ(transfer(VIA_SYNC, expected_read(&file, &buffer, 8 * KIB, 64 * KIB, 64 * KIB)),
              8 * KIB);
    blocker_finish(&blocker, stream);
    ASSERT_EQ(io.result, test_buffer_expect_read(&buffer, 0, &file, 0, 8 * KIB));
    tear_down();
}

Test(hazards, the_steps_of_an_operation_whose_enqueue_failed_pass_and_copy_nothing)
{
    use_small_chunks();
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[3] = {{.size = SIZE - 6 * KIB}, {.size = SIZE}, {.size = SIZE / 2}};
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[0], stream));
    ASSERT_HIP(hipStreamSynchronize(stream));
    test_buffer_refill(&buffer);

    block_stream(&blocker, stream);
    hipcpuFailCall("hipLaunchHostFunc", 3, hipErrorOutOfMemory);
    ASSERT_CODE(enqueue_read(file.handle, buffer.base, &ios[1], stream), hipFileHipDriverError);
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[2], stream));
    blocker_finish(&blocker, stream);
    ASSERT_EQ(ios[2].result, test_buffer_expect_read(&buffer, 0, &file, 0, SIZE / 2));
    tear_down();
}

Test(hazards, a_graph_runs_while_the_stream_that_captured_it_has_a_read_waiting)
{
    setenv("HIPCPU_DISABLE", "stream-ids", 1); /* Only the capture then sets the two apart. */
    set_up(IN_DEVICE);
    struct blocker blocker;
    struct stream_io ios[2];
    const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_OK(enqueue_request(&request, &ios[0], stream));
    const struct captured captured = end_capture();
    block_stream(&blocker, stream);
    ios[1] = (struct stream_io){8 * KIB, 64 * KIB, 64 * KIB, 0};
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &ios[1], stream));

    hipStream_t other = test_stream_create_urgent();
    launch_and_wait(&captured, other);
    ASSERT_EQ(ios[0].result, 8 * KIB);
    ASSERT_EQ(ios[1].result, RESULT_UNSET);
    test_buffer_check(&buffer);
    blocker_finish(&blocker, stream);
    ASSERT_EQ(ios[1].result, test_buffer_expect_read(&buffer, 64 * KIB, &file, 64 * KIB, 8 * KIB));
    test_stream_destroy(other);
    captured_destroy(&captured);
    tear_down();
}

static _Atomic hipError_t null_streams_answer;

__attribute__((visibility("default"))) __typeof__(hipStreamGetCaptureInfo_v2)
    old_capture_info __asm__("hipStreamGetCaptureInfo_v2");
hipError_t old_capture_info(hipStream_t on, hipStreamCaptureStatus *status, unsigned long long *id,
                            hipGraph_t *graph, const hipGraphNode_t **nodes, size_t *count)
{
    if (!on && null_streams_answer)
        return null_streams_answer;
    __typeof__(hipStreamGetCaptureInfo_v2) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "hipStreamGetCaptureInfo_v2");
    return real(on, status, id, graph, nodes, count);
}

static void use_null_stream(const char *version, hipError_t answer)
{
    setenv("HIPCPU_VERSION", version, 1);
    null_streams_answer = answer;
    set_up(IN_DEVICE);
    struct stream_io io;
    const hipFileIOParams_t request = expected_read(&file, &buffer, 8 * KIB, 0, 0);
    ASSERT_OK(enqueue_request(&request, &io, NULL));
    ASSERT_HIP(hipStreamSynchronize(NULL));
    ASSERT_EQ(io.result, 8 * KIB);
    tear_down();
}

Test(hazards, the_null_stream_works_on_rocm_5_2_which_fails_the_question_about_its_capture)
{
    use_null_stream("50221153", hipErrorUnknown);
}

Test(hazards, the_null_stream_works_on_earlier_rocm_which_always_claims_an_implicit_capture)
{
    use_null_stream("50120531", hipErrorStreamCaptureImplicit);
}

Test(hazards, a_batch_gets_the_staging_of_a_stream_that_has_passed)
{
    const size_t buffer_kib = 64;
    const size_t buffers = 1;
    ASSERT_OK(hipFileSetParameterPosixPoolSlabArray(&buffer_kib, &buffers, 1));
    set_up(IN_DEVICE);
    read_and_check(VIA_STREAM, &file, &buffer, 64 * KIB, 0, 0);
    read_and_check(VIA_BATCH, &file, &buffer, 64 * KIB, 4096, 0);
    ASSERT_EQ(library_info().staging_held, 64 * KIB);
    tear_down();
}

static atomic_bool slow_statfs;
static atomic_bool asking;
static atomic_bool closed_under_it;
static atomic_bool closed;

__attribute__((visibility("default"))) __typeof__(fstatfs) slow_fstatfs __asm__("fstatfs");
int slow_fstatfs(int fd, struct statfs *status)
{
    if (atomic_exchange(&slow_statfs, false)) {
        asking = true;
        linger();
        linger();
        closed_under_it = closed;
    }
    __typeof__(fstatfs) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "fstatfs");
    return real(fd, status);
}

static bool ask_or_close(unsigned index, void *unused)
{
    (void)unused;
    hipFileExtFileInfo_t info;
    if (index)
        return !hipFileExtGetFileInfo(file.handle, &info, sizeof info).err;
    while (!asking)
        usleep(100);
    closed = !hipFileDriverClose().err;
    return closed;
}

Test(hazards, the_last_close_waits_for_a_question_about_a_file)
{
    file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    slow_statfs = true;
    ASSERT_EQ(failures_on_threads(2, ask_or_close, NULL), 0);
    cr_assert_not(closed_under_it);
    test_file_destroy(&file);
}

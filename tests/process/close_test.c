/* The last Close, with I/O in flight. */

#include <pthread.h>
#include <stdatomic.h>

#include "tests/process/traffic.h"

Test(last_close, finishes_stream_io_and_leaves_no_thread_or_descriptor)
{
    struct traffic traffic = traffic_create();
    ASSERT_OK(hipFileDriverClose());
    const unsigned descriptors = count_descriptors();
    ASSERT_OK(register_fd(&traffic.file.handle, traffic.file.fd));
    traffic.batch = test_batch_create(TRAFFIC_READS);
    cr_assert(traffic_start(&traffic));
    ASSERT_OK(hipFileDriverClose());

    test_buffer_refill(&traffic.for_batch);
    ASSERT_EQ(count_descriptors(), descriptors);
    while (count_threads("sluice-")) /* A joined thread lingers in /proc for a moment. */
        usleep(1000);
    ASSERT_HIP(hipStreamSynchronize(traffic.stream));
    if (traffic.io.result != -hipFileDriverClosing) { /* Which a very busy machine may cause. */
        ASSERT_EQ(traffic.io.result, TRAFFIC_SIZE);
        traffic_check_buffer(&traffic, &traffic.for_stream);
    }
    test_buffer_check(&traffic.for_batch);
    traffic_destroy(&traffic);
}

static void dawdle(void *microseconds)
{
    usleep((useconds_t)(uintptr_t)microseconds);
}

Test(last_close, waits_for_a_write_behind_work_that_takes_seconds)
{
    struct test_file file = test_file_create(4096, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 4096);
    hipStream_t stream = test_stream_create();
    struct stream_io io;
    const hipFileIOParams_t request = expected_write(&file, &buffer, 4096, 0, 0);
    enqueue_host_step(stream, &(struct host_step){dawdle, (void *)2300000});
    ASSERT_OK(enqueue_request(&request, &io, stream));
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(io.result, 4096);
    test_file_check_and_destroy(&file);
    test_stream_destroy(stream);
    test_buffer_destroy(&buffer);
}

static bool close_or_resume(unsigned index, void *file)
{
    if (index)
        return hipFileDriverClose().err == hipFileSuccess;
    while (hipFileBufDeregister(file).err != hipFileDriverClosing)
        usleep(100);
    linger();
    fake_file_resume(file);
    return true;
}

Test(last_close, lets_a_batchs_writes_finish)
{
    static uint8_t bytes[64 * 16];
    struct fake_file *file = fake_file_create(2 * sizeof bytes);
    hipFileBatchHandle_t batch = test_batch_create(64);
    fake_file_stall(file);
    for (hoff_t at = 0; at < (hoff_t)sizeof bytes; at += 16) {
        hipFileIOParams_t request = write_request(fake_file_handle(file), bytes, 16, 2 * at, at);
        ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    }
    ASSERT_EQ(failures_on_threads(2, close_or_resume, file), 0);
    ASSERT_EQ(fake_file_calls(file).bytes, sizeof bytes);
    fake_file_destroy(file);
}

Test(last_close, gives_up_on_a_blocked_stream_which_still_drains_after_a_new_open)
{
    struct traffic traffic = traffic_create();
    struct blocker blocker;
    block_stream(&blocker, traffic.stream);
    cr_assert(traffic_start(&traffic));
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(traffic.io.result, -hipFileDriverClosing);

    ASSERT_OK(register_fd(&traffic.file.handle, traffic.file.fd));
    traffic.batch = test_batch_create(TRAFFIC_READS);
    struct stream_io later = {.size = 100};
    ASSERT_OK(enqueue_read(traffic.file.handle, traffic.for_stream.base, &later, traffic.stream));
    traffic.io.result = RESULT_UNSET;
    blocker_release(&blocker);
    ASSERT_HIP(hipStreamSynchronize(traffic.stream));
    ASSERT_EQ(traffic.io.result, RESULT_UNSET);
    ASSERT_EQ(later.result, test_buffer_expect_read(&traffic.for_stream, 0, &traffic.file, 0, 100));
    test_buffer_check(&traffic.for_stream);

    cr_assert(traffic_start(&traffic));
    traffic_finish(&traffic);
    blocker_destroy(&blocker);
    traffic_destroy(&traffic);
}

enum {
    CALLERS = 3,
    CLOSES = 30
};

static struct {
    struct test_file file;
    struct test_buffer buffers[CALLERS];
    hipStream_t streams[CALLERS];
    int fds[CALLERS];
    atomic_uint closes, calls;
} race;

static bool lost_to_a_close(ssize_t result)
{
    return result == -hipFileDriverClosing || result == -hipFileHandleNotRegistered ||
           result == -hipFileInvalidValue || result == -EINVAL;
}

static ssize_t read_in_batch(hipFileIOParams_t request)
{
    hipFileBatchHandle_t batch = NULL;
    hipFileIOEvents_t event = {0};
    unsigned count = 1;
    hipFileOpError_t error = hipFileBatchIOSetUp(&batch, 1).err;
    if (!error)
        error = hipFileBatchIOSubmit(batch, 1, &request, 0).err;
    if (!error)
        error = hipFileBatchIOGetStatus(batch, 1, &count, &event, NULL).err;
    hipFileBatchIODestroy(batch);
    if (!error && (!count || event.status == hipFileCanceled))
        error = hipFileDriverClosing;
    return error ? -(ssize_t)error : (ssize_t)event.ret;
}

static ssize_t read_one_way(unsigned way, hipFileHandle_t handle)
{
    const struct test_buffer *buffer = &race.buffers[way];
    if (way == VIA_BATCH)
        return read_in_batch(read_request(handle, buffer->base, buffer->size, 0, 0));
    if (way == VIA_SYNC) {
        const ssize_t result = hipFileRead(handle, buffer->base, buffer->size, 0, 0);
        return result == -1 ? -errno : result;
    }
    struct stream_io io = {.size = buffer->size};
    const hipFileOpError_t error = enqueue_read(handle, buffer->base, &io, race.streams[way]).err;
    if (hipStreamSynchronize(race.streams[way]))
        return 0;
    return error ? -(ssize_t)error : io.result;
}

static bool call_or_close(unsigned index, void *unused)
{
    (void)unused;
    bool passed = true;
    while (race.closes < CLOSES && index == CALLERS) {
        for (const unsigned before = race.calls; race.calls < before + 4;)
            usleep(100);
        race.closes += hipFileDriverClose().err == hipFileSuccess;
    }
    while (race.closes < CLOSES) {
        hipFileHandle_t handle = NULL;
        const hipFileOpError_t error = register_fd(&handle, race.fds[index]).err;
        const ssize_t result = error ? -(ssize_t)error : read_one_way(index, handle);
        passed &= result == (ssize_t)race.file.size || lost_to_a_close(result);
        hipFileHandleDeregister(handle);
        race.calls++;
    }
    return passed;
}

Test(last_close, may_race_with_calls_which_then_complete_or_fail_cleanly)
{
    race.file = test_file_unregistered(200 * KIB, O_RDONLY);
    for (unsigned i = 0; i < CALLERS; i++) {
        race.buffers[i] = test_buffer_create(IN_DEVICE, race.file.size);
        race.streams[i] = test_stream_create();
        race.fds[i] = dup(race.file.fd);
    }
    ASSERT_EQ(failures_on_threads(CALLERS + 1, call_or_close, NULL), 0);
    ASSERT_OK(register_fd(&race.file.handle, race.file.fd));
    for (unsigned i = 0; i < CALLERS; i++)
        read_and_check(i, &race.file, &race.buffers[i], race.file.size, 0, 0);
}

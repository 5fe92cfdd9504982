/* Deregistering with I/O in flight, and how many chunks are in flight. */

#include "tests/support/support.h"

#include <pthread.h>

#define SIZE (256 * KIB)

/* Deregisters and closes the file, and gives its descriptor's number to the decoy. */
static void swap_for_decoy(struct test_file *file, struct test_file *decoy)
{
    hipFileHandleDeregister(file->handle);
    ASSERT_EQ(dup2(decoy->fd, file->fd), file->fd);
    ASSERT_OK(register_fd(&file->handle, file->fd));
}

Test(in_flight, stream_io_reaches_the_right_file_after_deregistering_and_closing)
{
    struct test_file file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    struct test_file decoy = test_file_unregistered(SIZE, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    hipStream_t stream = test_stream_create();
    struct stream_io write = {.size = 10000, .file_offset = 1};
    struct stream_io read = {.size = 50000, .buffer_offset = 20000};
    struct blocker blocker;
    ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
    block_stream(&blocker, stream);
    ASSERT_OK(enqueue_write(file.handle, buffer.base, &write, stream));
    ASSERT_OK(enqueue_read(file.handle, buffer.base, &read, stream));
    ASSERT_OK(hipFileBufDeregister(buffer.base));
    swap_for_decoy(&file, &decoy);
    blocker_finish(&blocker, stream);

    ASSERT_EQ(write.result, 10000);
    ASSERT_EQ(read.result, 50000);
    test_file_expect(&file, 1, buffer.expected, 10000);
    test_buffer_expect_read(&buffer, 20000, &file, 0, 50000);
    test_file_check(&file);
    test_file_check(&decoy);
    test_buffer_check(&buffer);
    test_stream_destroy(stream);
    test_buffer_destroy(&buffer);
    test_file_destroy(&decoy);
    test_file_destroy(&file);
}

Test(in_flight, batch_io_reaches_the_right_file_after_deregistering_and_closing)
{
    enum {
        COUNT = 32,
        EACH = 8001
    };
    use_small_chunks();
    struct test_file file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    struct test_file decoy = test_file_unregistered(SIZE, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    hipFileIOParams_t requests[COUNT];
    hipFileIOEvents_t events[COUNT];
    for (hoff_t i = 0; i < COUNT; i++)
        requests[i] = write_request(file.handle, buffer.base, EACH, i * EACH, i * EACH);
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    swap_for_decoy(&file, &decoy);
    collect_events(batch, COUNT, events);
    assert_all_complete(events, COUNT, EACH);
    test_file_expect(&file, 0, buffer.expected, (size_t)COUNT * EACH);
    test_file_check(&file);
    test_file_check(&decoy);
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&buffer);
    test_file_destroy(&decoy);
    test_file_destroy(&file);
}

/* A read of a stalled file on the test's thread, and what another thread does meanwhile. */
struct stalled {
    struct fake_file *file;
    struct test_buffer buffer;
    unsigned running;
    bool deregister;
};

static void *act_while_stalled(void *argument)
{
    const struct stalled *stalled = argument;
    fake_file_await_running(stalled->file, stalled->running);
    if (stalled->deregister) {
        hipFileHandleDeregister(fake_file_handle(stalled->file));
        (void)hipFileBufDeregister(stalled->buffer.base);
    }
    fake_file_resume(stalled->file);
    return NULL;
}

static void read_stalled(enum test_path path, enum test_memory kind, unsigned running,
                         bool deregister)
{
    note_case("%s, %s memory", path_names[path], memory_names[kind]);
    struct stalled stalled = {fake_file_create(SIZE), test_buffer_create(kind, SIZE), running,
                              deregister};
    ASSERT_OK(hipFileBufRegister(stalled.buffer.base, SIZE, 0));
    fake_file_stall(stalled.file);
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, NULL, act_while_stalled, &stalled), 0);
    hipFileHandle_t handle = fake_file_handle(stalled.file);
    ASSERT_EQ(transfer(path, read_request(handle, stalled.buffer.base, SIZE, 0, 0)), SIZE);
    pthread_join(thread, NULL);
    memcpy(stalled.buffer.expected, fake_file_bytes(stalled.file), SIZE);
    test_buffer_check(&stalled.buffer);
    ASSERT_CODE(hipFileBufDeregister(stalled.buffer.base),
                deregister ? hipFileMemoryNotRegistered : hipFileSuccess);
    test_buffer_destroy(&stalled.buffer);
    fake_file_destroy(stalled.file);
}

Test(in_flight, deregistering_returns_at_once_and_the_io_completes)
{
    use_small_chunks();
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        read_stalled(path, IN_DEVICE, 1, true);
        read_stalled(path, IN_HOST, 1, true);
    }
}

Test(in_flight, a_large_transfer_keeps_several_chunks_in_flight)
{
    use_small_chunks();
    setenv("HIPFILE_STAGING_KB", "4096", 1);
    setenv("HIPFILE_PIECE_KB", "16", 1);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        read_stalled(path, IN_DEVICE, 4, false);
        read_stalled(path, IN_HOST, 4, false);
    }
}

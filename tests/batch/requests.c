/* Batches that move bytes: mixed, many, larger than staging, and from several threads. */

#include "tests/support/support.h"

#include <stdatomic.h>

#define SLOT (24 * KIB)

static void *cookie_of(size_t index)
{
    return (void *)(index + 1);
}

static size_t index_of(const hipFileIOEvents_t *event)
{
    return (uintptr_t)event->cookie - 1;
}

static void run_mixed_batch(void)
{
    enum {
        COUNT = 48
    };
    const size_t sizes[] = {1, 511, 4095, 4096, 4097, 20001, 0};
    struct test_file files[] = {test_file_create(COUNT * SLOT, O_RDWR | O_DIRECT),
                                test_file_create(COUNT * SLOT, O_RDWR),
                                test_file_create(COUNT * SLOT, O_RDWR | O_DIRECT)};
    struct test_buffer buffers[MEMORY_KINDS];
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++)
        buffers[kind] = test_buffer_create(kind, COUNT * SLOT);
    hipFileIOParams_t requests[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        struct test_file *file = &files[i % COUNT_OF(files)];
        struct test_buffer *buffer = &buffers[i % MEMORY_KINDS];
        const size_t size = sizes[i % COUNT_OF(sizes)];
        const size_t at = i * SLOT + (i % 5 ? i : 0);
        requests[i] = i / 12 % 2 ? expected_write(file, buffer, size, at, i * SLOT)
                                 : expected_read(file, buffer, size, at, i * SLOT);
        requests[i].cookie = cookie_of(i);
    }
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    memset(requests, 0xff, sizeof requests);

    hipFileIOEvents_t events[COUNT];
    bool seen[COUNT] = {false};
    collect_events(batch, COUNT, events);
    for (size_t i = 0; i < COUNT; i++) {
        const size_t index = index_of(&events[i]);
        cr_assert(index < COUNT && !seen[index]);
        seen[index] = true;
        assert_all_complete(&events[i], 1, sizes[index % COUNT_OF(sizes)]);
    }
    ASSERT_EQ(poll_events(batch, COUNT, events), 0);
    hipFileBatchIODestroy(batch);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        test_file_check_and_destroy(&files[i]);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        test_buffer_check_and_destroy(&buffers[i]);
}

Test(requests, one_batch_mixes_reads_writes_files_and_memory_and_copies_its_array)
{
    run_mixed_batch();
}

Test(requests, a_mixed_batch_works_with_the_smallest_staging)
{
    use_small_chunks();
    run_mixed_batch();
}

Test(requests, a_mixed_batch_works_with_a_timeout_set)
{
    use_small_chunks();
    setenv("HIPFILE_BATCH_TIMEOUT_MS", "600000", 1);
    run_mixed_batch();
}

Test(requests, a_mixed_batch_works_without_the_copy_kernel)
{
    setenv("HIPCPU_DISABLE", "kernels", 1);
    run_mixed_batch();
}

Test(requests, an_event_is_reported_only_when_its_bytes_are_in_place)
{
    enum {
        COUNT = 64
    };
    use_small_chunks();
    struct test_file file = test_file_create(COUNT * SLOT, O_RDONLY);
    /* Managed memory is filled like the device's, yet can be looked at without a HIP call. */
    struct test_buffer buffer =
        test_buffer_create(on_cpu_runtime() ? IN_MANAGED : IN_PINNED, COUNT * SLOT);
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        hipFileIOParams_t request = expected_read(&file, &buffer, SLOT, i * SLOT, i * SLOT);
        request.cookie = cookie_of(i);
        ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
    }
    for (size_t i = 0; i < COUNT; i++) {
        hipFileIOEvents_t event;
        collect_events(batch, 1, &event);
        const size_t at = index_of(&event) * SLOT;
        assert_same_bytes(buffer.base + at, buffer.expected + at, SLOT, (ptrdiff_t)at,
                          "the buffer");
    }
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(requests, the_largest_batch_can_be_filled)
{
    enum {
        COUNT = 65536
    };
    static hipFileIOParams_t requests[COUNT];
    static hipFileIOEvents_t events[COUNT];
    struct test_file file = test_file_create(COUNT, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, COUNT);
    ASSERT_OK(hipFileBufRegister(buffer.base, COUNT, 0));
    hipFileBatchHandle_t batch = test_batch_create(COUNT);
    for (hoff_t i = 0; i < COUNT; i++)
        requests[i] = read_request(file.handle, buffer.base, 1, i, i);
    ASSERT_OK(hipFileBatchIOSubmit(batch, COUNT, requests, 0));
    ASSERT_CODE(hipFileBatchIOSubmit(batch, 1, requests, 0), hipFileBatchFull);
    collect_events(batch, COUNT, events);
    assert_all_complete(events, COUNT, 1);
    test_buffer_expect_read(&buffer, 0, &file, 0, COUNT);
    hipFileBatchIODestroy(batch);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

Test(requests, one_failed_request_leaves_the_others_alone)
{
    struct fake_file *failing = fake_file_create(SLOT);
    struct test_file file = test_file_create(SLOT, O_RDONLY | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 3 * SLOT);
    hipFileBatchHandle_t batch = test_batch_create(3);
    fake_file_fail_at(failing, 0, EIO);
    hipFileIOParams_t requests[] = {
        expected_read(&file, &buffer, SLOT, 0, 0),
        read_request(fake_file_handle(failing), buffer.base, SLOT, 0, SLOT),
        expected_read(&file, &buffer, SLOT, 100, 2 * SLOT)};
    const ssize_t results[] = {SLOT, -EIO, SLOT - 100};
    for (size_t i = 0; i < 3; i++)
        requests[i].cookie = cookie_of(i);
    hipFileIOEvents_t events[3];
    ASSERT_OK(hipFileBatchIOSubmit(batch, 3, requests, 0));
    collect_events(batch, 3, events);
    for (size_t i = 0; i < 3; i++) {
        ASSERT_EQ(events[i].ret, results[index_of(&events[i])]);
        ASSERT_EQ(events[i].status, index_of(&events[i]) == 1 ? hipFileFailed : hipFileComplete);
    }
    test_buffer_accept(&buffer, SLOT, SLOT);
    hipFileBatchIODestroy(batch);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
    fake_file_destroy(failing);
}

static void assert_stall_stops_no_other_file(enum test_memory kind)
{
    enum {
        STALLED = 100
    };
    struct fake_file *stalled = fake_file_create(SLOT);
    struct test_file file = test_file_create(SLOT, O_RDONLY | O_DIRECT);
    struct test_buffer sink = test_buffer_create(kind, STALLED * SLOT);
    struct test_buffer buffer = test_buffer_create(kind, SLOT);
    hipFileBatchHandle_t batch = test_batch_create(STALLED + 1);
    hipFileIOParams_t requests[STALLED + 1];
    hipFileIOEvents_t events[STALLED];
    for (size_t i = 0; i < STALLED; i++)
        requests[i] =
            read_request(fake_file_handle(stalled), sink.base, SLOT, 0, (hoff_t)(i * SLOT));
    requests[STALLED] = expected_read(&file, &buffer, SLOT - 1, 1, 0);
    (void)library_info();
    fake_file_stall(stalled);
    ASSERT_OK(hipFileBatchIOSubmit(batch, STALLED + 1, requests, 0));
    collect_events(batch, 1, events);
    assert_all_complete(events, 1, SLOT - 1);
    for (enum test_path path = 0; path < PATH_COUNT; path++)
        read_and_check(path, &file, &buffer, SLOT, path, 0);
    fake_file_resume(stalled);
    collect_events(batch, STALLED, events);
    assert_all_complete(events, STALLED, SLOT);
    hipFileBatchIODestroy(batch);
    test_buffer_destroy(&sink);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
    fake_file_destroy(stalled);
}

Test(requests, a_stalled_file_stops_no_other)
{
    assert_stall_stops_no_other_file(IN_HOST);
    assert_stall_stops_no_other_file(IN_DEVICE);
}

Test(requests, a_stalled_file_that_holds_all_of_staging_stops_no_other)
{
    use_small_chunks();
    assert_stall_stops_no_other_file(IN_DEVICE);
}

enum {
    THREADS = 4,
    PER_THREAD = 200,
    TOTAL = THREADS * PER_THREAD,
    EACH = 777
};

struct shared_batch {
    hipFileBatchHandle_t batch;
    hipFileIOParams_t requests[TOTAL];
    atomic_uint times_seen[TOTAL];
};

static bool reap(struct shared_batch *shared, unsigned min_nr)
{
    hipFileIOEvents_t events[5];
    unsigned nr = COUNT_OF(events);
    if (hipFileBatchIOGetStatus(shared->batch, min_nr, &nr, events, NULL).err)
        return false;
    for (unsigned i = 0; i < nr; i++)
        shared->times_seen[index_of(&events[i])] += events[i].ret == EACH ? 1 : 100;
    return true;
}

static bool submit_and_reap(unsigned index, void *argument)
{
    struct shared_batch *shared = argument;
    for (size_t done = 0; done < PER_THREAD;) {
        hipFileIOParams_t *next = &shared->requests[(size_t)index * PER_THREAD + done];
        const hipFileOpError_t error = hipFileBatchIOSubmit(shared->batch, 4, next, 0).err;
        if (error == hipFileSuccess)
            done += 4;
        else if (error != hipFileBatchFull || !reap(shared, 3))
            return false;
    }
    return true;
}

Test(requests, threads_share_a_batch_and_each_request_gives_one_event)
{
    static struct shared_batch shared;
    struct test_file file = test_file_create((size_t)TOTAL * EACH, O_RDONLY | O_DIRECT);
    struct test_buffer buffers[] = {test_buffer_create(IN_DEVICE, (size_t)TOTAL * EACH),
                                    test_buffer_create(IN_HOST, (size_t)TOTAL * EACH)};
    shared.batch = test_batch_create(16);
    for (size_t i = 0; i < TOTAL; i++) {
        shared.requests[i] = expected_read(&file, &buffers[i % 2], EACH, i * EACH, i * EACH);
        shared.requests[i].cookie = cookie_of(i);
    }
    ASSERT_EQ(failures_on_threads(THREADS, submit_and_reap, &shared), 0);
    for (int i = 0; i < 4; i++)
        cr_assert(reap(&shared, 5));
    for (size_t i = 0; i < TOTAL; i++)
        ASSERT_EQ(shared.times_seen[i], 1);
    hipFileBatchIODestroy(shared.batch);
    test_buffer_check_and_destroy(&buffers[0]);
    test_buffer_check_and_destroy(&buffers[1]);
    test_file_destroy(&file);
}

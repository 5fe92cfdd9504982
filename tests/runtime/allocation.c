/* Once warm, I/O allocates nothing. The library takes its memory from mallocx where the program has
 * one, so this program brings one that counts. */

#include "tests/support/support.h"

#include <hipcpu.h>
#include <stdatomic.h>

#define COUNT 16
#define EACH (20 * KIB)

static atomic_ulong allocations;

int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);
void *mallocx(size_t size, int flags);
void dallocx(void *memory, int flags);

int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size)
{
    (void)name;
    (void)value;
    (void)size;
    memset(old, 0, *old_size);
    return 0;
}

void *mallocx(size_t size, int flags)
{
    (void)flags;
    allocations++;
    void *memory = aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
    return memory ? memset(memory, 0, size) : NULL;
}

void dallocx(void *memory, int flags)
{
    (void)flags;
    free(memory);
}

static unsigned long things_made(void)
{
    return allocations + hipcpuCallCount("hipHostRegister") +
           hipcpuCallCount("hipExtMallocWithFlags") + hipcpuCallCount("hipEventCreateWithFlags") +
           hipcpuCallCount("hipStreamCreateWithPriority");
}

struct load {
    hipFileIOParams_t requests[COUNT];
    hipFileIOEvents_t events[COUNT];
    hipFileBatchHandle_t batch;
    hipStream_t stream;
};

static void run_sync(struct load *load)
{
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_EQ(transfer(VIA_SYNC, load->requests[i]), EACH);
}

static void run_batch(struct load *load)
{
    ASSERT_OK(hipFileBatchIOSubmit(load->batch, COUNT, load->requests, 0));
    collect_events(load->batch, COUNT, load->events);
    assert_all_complete(load->events, COUNT, EACH);
}

static void run_stream(struct load *load)
{
    struct stream_io ios[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_OK(enqueue_request(&load->requests[i], &ios[i], load->stream));
    ASSERT_HIP(hipStreamSynchronize(load->stream));
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_EQ(ios[i].result, EACH);
}

static void run_stream_batch(struct load *load)
{
    ASSERT_OK(hipFileExtBatchAsync(COUNT, load->requests, load->events, 0, load->stream));
    ASSERT_HIP(hipStreamSynchronize(load->stream));
    assert_all_complete(load->events, COUNT, EACH);
}

/* Pools grow to the most that was ever in flight, which timing decides. So the test asks only that
 * some round, sooner or later, makes nothing. */
static void assert_warms_up(void (*run)(struct load *load))
{
    setenv("HIPFILE_CHUNK_KB", "16", 1);
    setenv("HIPFILE_INLINE_KB", "0", 1);
    struct test_file file = test_file_create((COUNT + 1) * EACH, O_RDWR);
    struct test_buffer buffers[2] = {test_buffer_create(IN_DEVICE, COUNT * EACH),
                                     test_buffer_create(IN_HOST, COUNT * EACH)};
    struct load load = {.batch = test_batch_create(COUNT), .stream = test_stream_create()};
    for (hoff_t i = 0; i < COUNT; i++)
        load.requests[i] = (i & 2 ? write_request : read_request)(
            file.handle, buffers[i & 1].base, EACH, i * (hoff_t)EACH + 1, i * (hoff_t)EACH);
    cr_assert_gt(allocations, 0, "the library does not allocate through mallocx");
    unsigned long made = 1;
    for (int round = 0; round < 100 && made > 0; round++) {
        const unsigned long before = things_made();
        run(&load);
        made = things_made() - before;
    }
    ASSERT_EQ(made, 0);
    test_stream_destroy(load.stream);
    hipFileBatchIODestroy(load.batch);
    test_buffer_destroy(&buffers[0]);
    test_buffer_destroy(&buffers[1]);
    test_file_destroy(&file);
}

Test(allocation, warm_synchronous_io_allocates_nothing)
{
    assert_warms_up(run_sync);
}

Test(allocation, warm_batch_io_allocates_nothing)
{
    assert_warms_up(run_batch);
}

Test(allocation, warm_stream_io_allocates_nothing)
{
    assert_warms_up(run_stream);
}

Test(allocation, a_warm_stream_batch_allocates_nothing)
{
    assert_warms_up(run_stream_batch);
}

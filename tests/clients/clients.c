/* The ways in which real programs call hipFile. */

#include "tests/support/support.h"

#include <stdio.h>
#include <sys/wait.h>

Test(clients, rocal_reads_an_array_behind_a_stdio_header_in_one_unaligned_call)
{
    const size_t array = 100003;
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, array + 4096);
    for (size_t header = 64; header <= 128; header += 64) {
        struct test_file file = test_file_unregistered(header + array, O_RDONLY);
        FILE *stdio = fdopen(dup(file.fd), "rb");
        cr_assert_not_null(stdio);
        char text[128];
        ASSERT_EQ(fread(text, 1, header, stdio), header);
        ASSERT_OK(register_fd(&file.handle, fileno(stdio)));
        /* Its own way, an aligned window that overhangs the file, and then the direct way. */
        read_and_check(VIA_SYNC, &file, &buffer, round_up(header + array, 4096), 0, 0);
        read_and_check(VIA_SYNC, &file, &buffer, array, header, 0);
        ASSERT_EQ(fread(buffer.expected, 1, array, stdio), array);
        test_buffer_check(&buffer);
        test_file_destroy(&file);
        fclose(stdio);
    }
    test_buffer_destroy(&buffer);
}

Test(clients, lmcache_queues_odd_sizes_on_fixed_streams_and_synchronises_once)
{
    enum {
        SLOTS = 32,
        SLOT = 32 * 1024,
        SIZE = SLOTS * SLOT
    };
    struct test_file file = test_file_create(0, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 2 * SIZE);
    hipStream_t streams[] = {test_stream_create(), test_stream_create()};
    ssize_t results[2 * SLOTS];
    ASSERT_EQ(posix_fallocate(file.plain_fd, 0, SIZE), 0);
    test_file_expect(&file, SIZE - 1, "", 1);
    ASSERT_OK(hipFileBufRegister(buffer.base, 2 * SIZE, 0));
    ASSERT_OK(hipFileStreamRegister(streams[0], 7));
    ASSERT_OK(hipFileStreamRegister(streams[1], 7));
    for (size_t i = 0; i < 2 * SLOTS; i++) {
        /* These go out of scope at once, as Python's temporaries do. */
        size_t size = SLOT - 1 - i % SLOTS * 777;
        hoff_t file_offset = (hoff_t)(i % SLOTS * SLOT);
        hoff_t buffer_offset = (hoff_t)(i * SLOT);
        if (i < SLOTS)
            test_file_expect(&file, i * SLOT, buffer.expected + i * SLOT, size);
        else
            memcpy(buffer.expected + i * SLOT, file.expected + file_offset, size);
        ASSERT_OK((i < SLOTS ? hipFileWriteAsync
                             : hipFileReadAsync)(file.handle, buffer.base, &size, &file_offset,
                                                 &buffer_offset, &results[i], streams[i % 2]));
    }
    ASSERT_HIP(hipDeviceSynchronize());
    for (size_t i = 0; i < 2 * SLOTS; i++)
        ASSERT_EQ(results[i], SLOT - 1 - i % SLOTS * 777);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        ASSERT_OK(hipFileStreamDeregister(streams[i]));
        test_stream_destroy(streams[i]);
    }
    ASSERT_OK(hipFileBufDeregister(buffer.base));
    test_buffer_check_and_destroy(&buffer);
    test_file_check_and_destroy(&file);
}

Test(clients, pytorch_registers_tensors_that_lie_inside_one_allocation)
{
    const size_t starts[] = {512, 4608, 70144};
    const size_t sizes[] = {4096, 65536, 1000};
    struct test_file file = test_file_create(0, O_RDWR | O_DIRECT);
    struct test_buffer pool = test_buffer_create(IN_DEVICE, 128 * KIB);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        ASSERT_OK(hipFileBufRegister(pool.base + starts[i], sizes[i], 0));
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const size_t at = file.size;
        ASSERT_EQ(hipFileWrite(file.handle, pool.base + starts[i], sizes[i], (hoff_t)at, 0),
                  sizes[i]);
        test_file_expect(&file, at, pool.expected + starts[i], sizes[i]);
    }
    test_buffer_refill(&pool);
    for (size_t i = 0, at = 0; i < COUNT_OF(starts); at += sizes[i++]) {
        char *tensor = pool.base + starts[i];
        ASSERT_EQ(hipFileRead(file.handle, tensor, sizes[i] + 1, 0, 0), -hipFileInvalidValue);
        ASSERT_EQ(hipFileRead(file.handle, tensor, sizes[i], (hoff_t)at, 0), sizes[i]);
        test_buffer_expect_read(&pool, starts[i], &file, at, sizes[i]);
        ASSERT_OK(hipFileBufDeregister(tensor));
    }
    test_buffer_check_and_destroy(&pool);
    test_file_check_and_destroy(&file);
}

#define RANGE (1536 * KIB)

struct shard {
    struct test_file file;
    struct test_buffer buffer;
};

static bool read_range(unsigned index, void *shared)
{
    const struct shard *shard = shared;
    const size_t at = index * RANGE;
    const size_t left = shard->file.size - min_size(at + 512, shard->file.size);
    return hipFileRead(shard->file.handle, shard->buffer.base + at, RANGE, (hoff_t)at + 512, 0) ==
           (ssize_t)min_size(left, RANGE);
}

Test(clients, fastsafetensors_reads_large_ranges_past_the_end_from_several_threads)
{
    struct shard shard = {test_file_create(2 * RANGE + 12345, O_RDONLY | O_DIRECT),
                          test_buffer_create(IN_DEVICE, 4 * RANGE)};
    ASSERT_EQ(failures_on_threads(4, read_range, &shard), 0);
    test_buffer_expect_read(&shard.buffer, 0, &shard.file, 512, 4 * RANGE);
    test_buffer_check_and_destroy(&shard.buffer);
    test_file_destroy(&shard.file);
}

#define RANKS 4
#define BLOCKS 12

/* What a job or rank does, start to finish: it writes its share of a file's blocks out of order,
 * and reads each back. */
struct job {
    struct test_file files[RANKS];
    unsigned ranks_per_file;
    size_t block;
};

static const struct test_file *file_of(const struct job *job, unsigned rank)
{
    return &job->files[rank / job->ranks_per_file];
}

static bool move_blocks(hipFileHandle_t handle, char *device, const struct job *job, unsigned rank)
{
    const size_t block = job->block, sharers = job->ranks_per_file;
    char *check = malloc(block);
    bool passed = check != NULL;
    for (size_t i = 0; i < BLOCKS && passed; i++) {
        const size_t at = (i * 5 % BLOCKS * sharers + rank % sharers) * block;
        const unsigned char *wanted = file_of(job, rank)->expected + at;
        passed = hipMemcpy(device, wanted, block, hipMemcpyHostToDevice) == hipSuccess &&
                 hipStreamSynchronize(NULL) == hipSuccess &&
                 hipFileWrite(handle, device, block, (hoff_t)at, 0) == (ssize_t)block &&
                 hipFileRead(handle, device, block, (hoff_t)at, (hoff_t)block) == (ssize_t)block &&
                 hipMemcpy(check, device + block, block, hipMemcpyDeviceToHost) == hipSuccess &&
                 memcmp(check, wanted, block) == 0;
    }
    free(check);
    return passed;
}

static bool run_job(unsigned rank, void *shared)
{
    const struct job *job = shared;
    const int fd = dup(file_of(job, rank)->fd);
    hipFileHandle_t handle = NULL;
    void *device = NULL;
    bool passed = !hipFileDriverOpen().err && hipSetDevice(0) == hipSuccess &&
                  hipMalloc(&device, 2 * job->block) == hipSuccess &&
                  !hipFileBufRegister(device, 2 * job->block, 0).err &&
                  !register_fd(&handle, fd).err && move_blocks(handle, device, job, rank);
    hipFileHandleDeregister(handle);
    close(fd);
    passed &= !hipFileBufDeregister(device).err && hipFree(device) == hipSuccess;
    return !hipFileDriverClose().err && passed;
}

/* The parent has not touched HIP, so each child starts its own runtime. */
static unsigned failures_in_processes(struct job *job)
{
    for (unsigned rank = 0; rank < RANKS; rank++) {
        const pid_t child = fork();
        cr_assert_geq(child, 0);
        if (child == 0)
            _exit(run_job(rank, job) ? 0 : 1);
    }
    unsigned failures = 0;
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    return failures;
}

static void run_jobs(size_t block, unsigned ranks_per_file, bool forked)
{
#ifdef __SANITIZE_THREAD__
    if (forked)
        cr_skip_test("ThreadSanitizer cannot follow threads that start after a fork");
#endif
    const unsigned files = RANKS / ranks_per_file;
    struct job job = {.ranks_per_file = ranks_per_file, .block = block};
    for (unsigned i = 0; i < files; i++) {
        job.files[i] = test_file_unregistered(block * BLOCKS * ranks_per_file, O_RDWR | O_DIRECT);
        ASSERT_EQ(ftruncate(job.files[i].plain_fd, 0), 0);
    }
    ASSERT_EQ(forked ? failures_in_processes(&job) : failures_on_threads(RANKS, run_job, &job), 0);
    ASSERT_EQ(hipFileUseCount(), 0);
    for (unsigned i = 0; i < files; i++)
        test_file_check_and_destroy(&job.files[i]);
}

Test(clients, fio_threads_each_open_write_verify_and_close)
{
    run_jobs(16 * KIB, RANKS, false);
}

Test(clients, fio_forked_jobs_each_open_write_verify_and_close)
{
    run_jobs(16 * KIB, RANKS, true);
}

Test(clients, ior_ranks_write_interleaved_unaligned_blocks_of_one_file)
{
    run_jobs(47008, RANKS, true);
}

Test(clients, ior_ranks_write_unaligned_blocks_of_one_file_each)
{
    run_jobs(47008, 1, true);
}

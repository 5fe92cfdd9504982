#include "tests/support/support.h"

hipStream_t test_stream_create(void)
{
    hipStream_t stream;
    ASSERT_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

hipStream_t test_stream_create_urgent(void)
{
    int lowest = 0;
    int highest = 0;
    hipStream_t stream;
    ASSERT_HIP(hipDeviceGetStreamPriorityRange(&lowest, &highest));
    ASSERT_HIP(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, highest));
    return stream;
}

void test_stream_destroy(hipStream_t stream)
{
    ASSERT_HIP(hipStreamSynchronize(stream));
    ASSERT_HIP(hipStreamDestroy(stream));
}

static bool has_wait_values(void)
{
    int device = 0;
    int supported = 0;
    ASSERT_HIP(hipGetDevice(&device));
    ASSERT_HIP(hipDeviceGetAttribute(&supported, hipDeviceAttributeCanUseStreamWaitValue, device));
    return supported;
}

bool gates_in_use(void)
{
    return has_wait_values() && !getenv("HIPFILE_BYPASS_WAIT_VALUES");
}

static void run_host_step(hipStream_t stream, hipError_t status, void *argument)
{
    (void)stream;
    (void)status;
    const struct host_step *step = argument;
    step->function(step->argument);
}

void enqueue_host_step(hipStream_t stream, struct host_step *step)
{
    ASSERT_HIP(hipStreamAddCallback(stream, run_host_step, step, 0));
}

static void await_release(void *argument)
{
    struct blocker *blocker = argument;
    while (sem_wait(&blocker->released) != 0)
        continue;
}

void block_with_callback(struct blocker *blocker, hipStream_t stream)
{
    *blocker = (struct blocker){.step = {await_release, blocker}};
    sem_init(&blocker->released, 0, 0);
    enqueue_host_step(stream, &blocker->step);
}

void block_stream(struct blocker *blocker, hipStream_t stream)
{
    if (!has_wait_values()) {
        block_with_callback(blocker, stream);
        return;
    }
    void *word = NULL;
    ASSERT_HIP(hipExtMallocWithFlags(&word, sizeof(uint64_t), hipMallocSignalMemory));
    *blocker = (struct blocker){.word = word};
    __atomic_store_n(blocker->word, 0, __ATOMIC_RELEASE);
    ASSERT_HIP(hipStreamWaitValue32(stream, word, 1, hipStreamWaitValueGte, UINT32_MAX));
}

void blocker_release(struct blocker *blocker)
{
    if (blocker->word)
        __atomic_store_n(blocker->word, 1, __ATOMIC_RELEASE);
    else
        sem_post(&blocker->released);
}

void blocker_destroy(struct blocker *blocker)
{
    if (blocker->word)
        ASSERT_HIP(hipFree(blocker->word));
    else
        sem_destroy(&blocker->released);
}

void blocker_finish(struct blocker *blocker, hipStream_t stream)
{
    blocker_release(blocker);
    ASSERT_HIP(hipStreamSynchronize(stream));
    blocker_destroy(blocker);
}

static hipFileError_t enqueue(hipFileOpcode_t opcode, hipFileHandle_t handle, void *base,
                              struct stream_io *io, hipStream_t stream)
{
    io->result = RESULT_UNSET;
    if ((uintptr_t)stream > (uintptr_t)hipStreamPerThread)
        return (opcode == hipFileBatchRead ? hipFileReadAsync : hipFileWriteAsync)(
            handle, base, &io->size, &io->file_offset, &io->buffer_offset, &io->result, stream);
    const hipFileIOParams_t request = {
        hipFileBatch, {{base, io->file_offset, io->buffer_offset, io->size}}, handle, opcode, NULL};
    return hipFileExtTransferAsync(&request, &io->result, 0, stream);
}

hipFileError_t enqueue_read(hipFileHandle_t handle, void *base, struct stream_io *io,
                            hipStream_t stream)
{
    return enqueue(hipFileBatchRead, handle, base, io, stream);
}

hipFileError_t enqueue_write(hipFileHandle_t handle, void *base, struct stream_io *io,
                             hipStream_t stream)
{
    return enqueue(hipFileBatchWrite, handle, base, io, stream);
}

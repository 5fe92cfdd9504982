/* What a checkpoint asks of HIP, seen through libhipcpu's test controls. */

#include "tests/checkpoint/slab.h"

#include <hipcpu.h>

TestSuite(hip_calls, .init = directory_create, .fini = directory_remove);

static unsigned long copies(void)
{
    return hipcpuCallCount("hipMemcpyAsync") + hipcpuCallCount("hipMemcpy2DAsync") +
           hipcpuCallCount("hipMemcpyWithStream") + hipcpuCallCount("hipMemcpy") +
           hipcpuCallCount("hipcpuLaunch");
}

Test(hip_calls, a_plane_between_ghost_cells_crosses_in_few_copies_and_takes_no_device_memory)
{
    const sluice_array array = {"u", SLUICE_FLOAT32, 2, .shape = (uint64_t[]){300, 500}};
    struct slab slab = {&array, .count = {300, 500}, {2, 2}, {2, 2}, IN_DEVICE};
    const sluice_part part = slab_create(&slab);
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    const unsigned long before = copies(), allocations = hipcpuCallCount("hipMalloc");
    ASSERT_DONE(save_alone(checkpoint, 1, part));
    cr_assert(copies() > before && copies() - before <= 4, "%lu copies", copies() - before);
    ASSERT_DONE(sluice_checkpoint_restore(checkpoint, 1, &part, 1, NULL, NULL));
    cr_assert(copies() - before <= 8, "%lu copies", copies() - before);
    ASSERT_EQ(hipcpuCallCount("hipMalloc"), allocations);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    slab_destroy(&slab);
}

static const sluice_array cube = {"cube", SLUICE_INT32, 3, .shape = (const uint64_t[]){3, 4, 5}};

Test(hip_calls, a_device_with_no_room_for_the_snapshot_is_named_as_the_cause)
{
    struct slab slab;
    const sluice_part part = slab_create_whole(&slab, &cube, IN_DEVICE, 1);
    sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_SNAPSHOT, 0);
    hipcpuFailCall("hipMalloc", 1, hipErrorOutOfMemory);
    ASSERT_FAILS(save_alone(checkpoint, 1, part), ENOMEM, "no room for the copy");
    ASSERT_DONE(save_alone(checkpoint, 2, part));
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    cr_assert_str_eq(directory_listing(), "2 ");
    slab_destroy(&slab);
}

Test(hip_calls, a_copy_that_fails_on_one_rank_fails_all_and_blames_no_file)
{
    struct slab slabs[3];
    struct job job = {.flags = SLUICE_CHECKPOINT_FALL_BACK};
    for (unsigned rank = 0; rank < 3; rank++) {
        slabs[rank] = (struct slab){&cube, {rank}, {1, 4, 5}, .before = {1, 1, 1}};
        job_add(&job, (int)rank, slab_create(&slabs[rank]));
    }
    for (job.step = 1; job.step <= 2; job.step++)
        ASSERT_JOB_DONE(job_save(&job));

    hipcpuFailCall("hipcpuLaunch", 2, hipErrorUnknown);
    ASSERT_JOB_FAILS(job_save(&job), EIO, ".partial: array 'cube': cannot copy");
    cr_assert_str_eq(directory_listing(), "1 2 ");
    job.step = SLUICE_NEWEST;
    hipcpuFailCall("hipcpuLaunch", 3, hipErrorUnknown);
    ASSERT_JOB_FAILS(job_restore(&job), EIO, "2.ckpt: array 'cube': cannot copy");
    for (int rank = 0; rank < 3; rank++)
        slab_destroy(&slabs[rank]);
}

Test(hip_calls, whichever_call_fails_a_save_is_whole_or_absent)
{
    struct slab slab = {&cube, .count = {3, 4, 5}, .before = {1, 1, 1}};
    const sluice_part part = slab_create(&slab);
    unsigned failures = 0;
    for (unsigned nth = 0, calls = 1; nth <= calls; nth++) {
        note_case("call %u", nth);
        slab_fill(&slab, nth);
        sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_SNAPSHOT, 1);
        const unsigned long before = hipcpuCallCount(NULL);
        hipcpuFailCall(NULL, nth, hipErrorUnknown);
        int result = sluice_checkpoint_begin(checkpoint, nth, &part, 1, NULL, 0, NULL);
        result = result ? result : sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER);
        hipcpuFailCall(NULL, 0, hipSuccess);
        calls = nth ? calls : (unsigned)(hipcpuCallCount(NULL) - before);
        failures += result != 0;

        const sluice_checkpoint_info *info;
        test_buffer_refill(&slab.buffer);
        ASSERT_DONE(sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, &part, 1, NULL, &info));
        ASSERT_EQ(info->step == nth, result == 0);
        slab_check(&slab, (unsigned)info->step);
        sluice_checkpoint_release(info);
        ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    }
    cr_assert(failures >= 10);
    slab_destroy(&slab);
}

Test(hip_calls, a_stream_that_is_capturing_is_refused_and_its_capture_goes_on)
{
    sluice_checkpoint *checkpoint = open_alone(0, 0);
    hipStream_t stream = test_stream_create();
    ASSERT_DONE(sluice_checkpoint_begin(checkpoint, 0, NULL, 0, NULL, 0, stream));
    ASSERT_DONE(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
    hipGraph_t graph;
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ASSERT_FAILS(sluice_checkpoint_begin(checkpoint, 1, NULL, 0, NULL, 0, stream), EINVAL,
                 "cannot be captured");
    ASSERT_HIP(hipStreamEndCapture(stream, &graph));
    ASSERT_HIP(hipGraphDestroy(graph));
    test_stream_destroy(stream);
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
}

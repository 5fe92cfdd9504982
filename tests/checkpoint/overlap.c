/* What begin waits for, and what the program may do between begin and wait. */

#include "tests/checkpoint/slab.h"

#include <pthread.h>
#include <stdio.h>

/* Older headers lack hipStreamLegacy. */
#define LEGACY_STREAM ((hipStream_t)1)

TestSuite(overlap, .init = directory_create, .fini = directory_remove);

static const sluice_array plate = {"plate", SLUICE_FLOAT64, 2, .shape = (const uint64_t[]){30, 40}};

/* A slab that gets seed 2 only when a held-up stream moves on. */
struct scene {
    struct slab slab, source;
    sluice_part part;
    hipStream_t stream;
    struct blocker blocker;
    sluice_checkpoint *checkpoint;
};

static void set_scene(struct scene *scene, unsigned flags, enum test_memory memory)
{
    scene->slab = (struct slab){&plate, .count = {30, 40}, {1, 2}, {1, 2}, memory};
    scene->source = scene->slab;
    scene->source.memory = IN_DEVICE;
    scene->part = slab_create(&scene->slab);
    slab_create(&scene->source);
    slab_fill(&scene->source, 2);
    scene->checkpoint = open_alone(flags, 0);
    scene->stream = test_stream_create();
    /* A first save allocates, and starts the I/O engine, neither of which is under test. */
    ASSERT_DONE(
        sluice_checkpoint_begin(scene->checkpoint, 0, &scene->part, 1, NULL, 0, scene->stream));
    ASSERT_DONE(sluice_checkpoint_wait(scene->checkpoint, SLUICE_FOREVER));
    block_stream(&scene->blocker, scene->stream);
    ASSERT_HIP(hipMemcpyAsync(scene->part.data, scene->source.buffer.base,
                              scene->source.buffer.size, hipMemcpyDefault, scene->stream));
}

static void begin(const struct scene *scene)
{
    ASSERT_DONE(
        sluice_checkpoint_begin(scene->checkpoint, 1, &scene->part, 1, NULL, 0, scene->stream));
}

static void end_scene(struct scene *scene)
{
    ASSERT_DONE(sluice_checkpoint_wait(scene->checkpoint, SLUICE_FOREVER));
    ASSERT_HIP(hipStreamSynchronize(scene->stream));
    test_buffer_refill(&scene->slab.buffer);
    ASSERT_DONE(
        sluice_checkpoint_restore(scene->checkpoint, 1, &scene->part, 1, scene->stream, NULL));
    slab_check(&scene->slab, 2);
    ASSERT_DONE(sluice_checkpoint_close(scene->checkpoint));
    blocker_destroy(&scene->blocker);
    test_stream_destroy(scene->stream);
    slab_destroy(&scene->slab);
    slab_destroy(&scene->source);
}

static void *release_later(void *blocker)
{
    linger();
    blocker_release(blocker);
    return NULL;
}

Test(overlap, with_a_snapshot_begin_waits_for_nothing_and_later_work_is_not_saved)
{
    struct scene scene;
    set_scene(&scene, SLUICE_CHECKPOINT_SNAPSHOT, IN_DEVICE);
    begin(&scene);
    ASSERT_HIP(hipMemsetAsync(scene.part.data, 0, scene.slab.buffer.size, scene.stream));
    ASSERT_EQ(sluice_checkpoint_wait(scene.checkpoint, 20), SLUICE_PENDING);
    ASSERT_FAILS(save_alone(scene.checkpoint, 2, scene.part), EBUSY, "a save is under way");
    cr_assert_str_eq(directory_listing(), "partial 0 ");
    blocker_release(&scene.blocker);
    end_scene(&scene);
}

Test(overlap, in_place_begin_waits_for_nothing_and_the_save_follows_the_stream)
{
    struct scene scene;
    set_scene(&scene, SLUICE_CHECKPOINT_IN_PLACE, IN_DEVICE);
    begin(&scene);
    ASSERT_EQ(sluice_checkpoint_wait(scene.checkpoint, 0), SLUICE_PENDING);
    linger();
    blocker_release(&scene.blocker);
    end_scene(&scene);
}

Test(overlap, a_graph_may_be_captured_during_a_save)
{
    struct scene scene;
    set_scene(&scene, SLUICE_CHECKPOINT_SNAPSHOT, IN_DEVICE);
    hipStream_t stream = test_stream_create();
    begin(&scene);
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    blocker_release(&scene.blocker);
    ASSERT_DONE(sluice_checkpoint_wait(scene.checkpoint, SLUICE_FOREVER));
    hipGraph_t graph;
    ASSERT_HIP(hipStreamEndCapture(stream, &graph));
    ASSERT_HIP(hipGraphDestroy(graph));
    test_stream_destroy(stream);
    end_scene(&scene);
}

static void change_at_once(unsigned flags, enum test_memory memory)
{
    struct scene scene;
    pthread_t thread;
    set_scene(&scene, flags, memory);
    ASSERT_EQ(pthread_create(&thread, NULL, release_later, &scene.blocker), 0);
    begin(&scene);
    if (memory == IN_PINNED)
        memset(scene.part.data, 0, scene.slab.buffer.size);
    ASSERT_HIP(hipMemsetAsync(scene.part.data, 0, scene.slab.buffer.size, scene.stream));
    pthread_join(thread, NULL);
    end_scene(&scene);
}

Test(overlap, with_no_second_copy_the_arrays_may_change_as_soon_as_begin_returns)
{
    change_at_once(0, IN_DEVICE);
}

Test(overlap, a_snapshot_of_host_memory_has_what_the_stream_wrote_there)
{
    change_at_once(SLUICE_CHECKPOINT_SNAPSHOT, IN_PINNED);
}

Test(overlap, a_snapshot_finds_one_device_array_among_many_on_the_host)
{
    static struct slab slabs[100];
    static sluice_array arrays[COUNT_OF(slabs)];
    static sluice_part parts[COUNT_OF(slabs)];
    static char names[COUNT_OF(slabs)][8];
    for (unsigned i = 0; i < COUNT_OF(slabs); i++) {
        snprintf(names[i], sizeof names[i], "u%u", i);
        arrays[i] = plate;
        arrays[i].name = names[i];
        slabs[i] = (struct slab){
            &arrays[i], .count = {30, 40}, {1, 2}, {1, 2}, i == 70 ? IN_DEVICE : IN_HOST};
        parts[i] = slab_create(&slabs[i]);
        slab_fill(&slabs[i], i);
    }
    sluice_checkpoint *checkpoint = open_alone(SLUICE_CHECKPOINT_SNAPSHOT, 0);
    ASSERT_DONE(
        sluice_checkpoint_begin(checkpoint, 1, parts, COUNT_OF(parts), NULL, 0, SLUICE_NO_STREAM));
    for (unsigned i = 0; i < COUNT_OF(slabs); i++)
        test_buffer_refill(&slabs[i].buffer);
    ASSERT_DONE(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
    ASSERT_DONE(
        sluice_checkpoint_restore(checkpoint, 1, parts, COUNT_OF(parts), SLUICE_NO_STREAM, NULL));
    ASSERT_DONE(sluice_checkpoint_close(checkpoint));
    for (unsigned i = 0; i < COUNT_OF(slabs); i++) {
        slab_check(&slabs[i], i);
        slab_destroy(&slabs[i]);
    }
}

Test(overlap, a_restore_comes_after_the_work_on_the_stream)
{
    struct scene scene;
    pthread_t thread;
    set_scene(&scene, 0, IN_DEVICE);
    blocker_release(&scene.blocker);
    begin(&scene);
    ASSERT_DONE(sluice_checkpoint_wait(scene.checkpoint, SLUICE_FOREVER));

    struct blocker second;
    block_stream(&second, scene.stream);
    ASSERT_HIP(hipMemsetAsync(scene.part.data, 0, scene.slab.buffer.size, scene.stream));
    memset(scene.slab.buffer.expected, 0, scene.slab.buffer.size);
    ASSERT_EQ(pthread_create(&thread, NULL, release_later, &second), 0);
    ASSERT_DONE(sluice_checkpoint_restore(scene.checkpoint, 1, &scene.part, 1, scene.stream, NULL));
    pthread_join(thread, NULL);
    ASSERT_HIP(hipStreamSynchronize(scene.stream));
    slab_check(&scene.slab, 2);
    blocker_destroy(&second);
    end_scene(&scene);
}

Test(overlap, the_legacy_and_the_per_thread_stream_order_a_save_and_a_restore)
{
    static const unsigned flags[] = {0, SLUICE_CHECKPOINT_SNAPSHOT, SLUICE_CHECKPOINT_IN_PLACE};
    for (unsigned i = 0; i < 6; i++) {
        hipStream_t stream = i % 2 ? hipStreamPerThread : LEGACY_STREAM;
        struct slab slab = {&plate, .count = {30, 40}, {1, 2}, {1, 2}, IN_DEVICE};
        const sluice_part part = slab_create(&slab);
        slab_fill(&slab, i);
        sluice_checkpoint *checkpoint = open_alone(flags[i / 2], 0);
        ASSERT_DONE(sluice_checkpoint_begin(checkpoint, i, &part, 1, NULL, 0, stream));
        ASSERT_DONE(sluice_checkpoint_wait(checkpoint, SLUICE_FOREVER));
        test_buffer_refill(&slab.buffer);
        ASSERT_DONE(sluice_checkpoint_restore(checkpoint, i, &part, 1, stream, NULL));
        slab_check(&slab, i);
        ASSERT_DONE(sluice_checkpoint_close(checkpoint));
        slab_destroy(&slab);
    }
}

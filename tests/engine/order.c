/* Jobs among themselves, and beside the program's own use of hipFile. */

#include "tests/arrays/fixture.h"

#include <pthread.h>
#include <sys/stat.h>

SCRATCH_SUITE(order);

static sluice_job *start_save(const char *path, const char *name, void *data, size_t size,
                              hipStream_t stream)
{
    sluice_job *job;
    const sluice_part part = {.array = &ARRAY(name, SLUICE_UINT8, size), .data = data};
    ASSERT_DONE(sluice_save(path, &part, 1, NULL, stream, &job));
    return job;
}

static void assert_holds_only(const char *path, const char *name)
{
    sluice_set *set = open_set(path);
    ASSERT_EQ(sluice_count(set), 1);
    cr_assert_str_eq(sluice_at(set, 0)->name, name);
    sluice_close(set);
}

Test(order, the_later_of_two_saves_on_a_stream_stays)
{
    char *bytes = calloc(1, MIB);
    hipStream_t stream = test_stream_create();
    for (int round = 0; round < 30; round++) {
        sluice_job *older = start_save("a.safetensors", "older", bytes, MIB, stream);
        sluice_job *newer = start_save("a.safetensors", "newer", bytes, 1, stream);
        ASSERT_DONE(sluice_finish(older));
        ASSERT_DONE(sluice_finish(newer));
        assert_holds_only("a.safetensors", "newer");
    }
    ASSERT_EQ(count_entries("."), 1);
    test_stream_destroy(stream);
    free(bytes);
}

Test(order, the_later_save_stays_under_any_spelling_unless_it_fails)
{
    char byte = 0;
    struct blocker blocker;
    hipStream_t stream = test_stream_create();
    cr_assert(mkdir("real", 0777) == 0 && symlink("real", "link") == 0);
    for (int fails = 0; fails < 2; fails++) {
        block_stream(&blocker, stream);
        sluice_job *older = start_save("real/a.safetensors", "older", &byte, 1, stream);
        sluice_job *newer = start_save("link/./a.safetensors", "newer", fails ? (void *)8 : &byte,
                                       1, SLUICE_NO_STREAM);
        ASSERT_EQ(sluice_finish(newer), fails ? -EFAULT : 0);
        blocker_finish(&blocker, stream);
        ASSERT_DONE(sluice_finish(older));
        assert_holds_only("real/a.safetensors", fails ? "older" : "newer");
    }
    test_stream_destroy(stream);
}

static void *release_soon(void *blocker)
{
    linger();
    blocker_release(blocker);
    return NULL;
}

Test(order, opening_waits_for_an_unfinished_save_to_the_file)
{
    char byte = 0;
    hipStream_t stream = test_stream_create();
    cr_assert(mkdir("model", 0777) == 0 && symlink("model/a.safetensors", "latest") == 0);
    const char *const paths[] = {"model/a.safetensors", "latest", "model"};
    for (size_t i = 0; i < 3; i++) {
        struct blocker blocker;
        pthread_t thread;
        block_stream(&blocker, stream);
        sluice_job *job = start_save(paths[0], paths[i], &byte, 1, stream);
        save_patterns("other.npy", &ARRAY("", SLUICE_UINT8, 1), 1, 0);
        sluice_close(open_set("other.npy"));
        cr_assert(pthread_create(&thread, NULL, release_soon, &blocker) == 0);
        assert_holds_only(paths[i], paths[i]);
        pthread_join(thread, NULL);
        ASSERT_DONE(sluice_finish(job));
        blocker_destroy(&blocker);
    }
    test_stream_destroy(stream);
}

Test(order, a_last_close_waits_for_the_jobs_under_way)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 3 * MIB);
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_DONE(sluice_finish(start_save("a.npy", "", buffer.base, 1, stream)));
    block_stream(&blocker, stream);
    sluice_job *job = start_save("a.npy", "", buffer.base, buffer.size, stream);
    ASSERT_OK(hipFileDriverClose());
    ASSERT_EQ(hipFileUseCount(), 0);
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_OK(hipFileDriverClose());
    blocker_finish(&blocker, stream);
    ASSERT_DONE(sluice_finish(job));
    ASSERT_EQ(count_threads("sluice-block"), 0);

    sluice_set *set = open_set("a.npy");
    unsigned char *bytes = bytes_in_file(sluice_at(set, 0));
    cr_assert(memcmp(bytes, buffer.expected, buffer.size) == 0);
    free(bytes);
    sluice_close(set);
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

Test(order, the_legacy_stream_is_the_null_stream)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 5000);
    ASSERT_DONE(sluice_finish(start_save("a.npy", "", buffer.base, 5000, (hipStream_t)1)));
    sluice_set *set = open_set("a.npy");
    ASSERT_HIP(hipMemset(buffer.base, 0, 5000));
    const sluice_part part = {.array = sluice_at(set, 0), .data = buffer.base};
    ASSERT_DONE(sluice_load(&part, 1, (hipStream_t)1, NULL));
    test_buffer_check_and_destroy(&buffer);
    sluice_close(set);
}

/* Opening, listing and loading. */

#include "tests/arrays/fixture.h"

#include <stdio.h>
#include <sys/stat.h>

SCRATCH_SUITE(load);

#define MODEL "model.safetensors"

static void save_model(void)
{
    const sluice_array arrays[] = {ARRAY("bytes", SLUICE_UINT8, 70001),
                                   ARRAY("weight", SLUICE_FLOAT32, 1031, 517),
                                   ARRAY("empty", SLUICE_INT16, 3, 0),
                                   {.name = "scalar", .dtype = SLUICE_FLOAT64}};
    save_patterns(MODEL, arrays, 4, 0);
}

static void expect(struct test_buffer *buffer, size_t at, const sluice_array *array)
{
    unsigned char *bytes = bytes_in_file(array);
    memcpy(buffer->expected + at, bytes, array->size);
    free(bytes);
}

/* Loads every array, each to an odd address in one buffer, and checks all of it. */
static void load_all(const sluice_set *set, enum test_memory kind, hipStream_t stream)
{
    const size_t count = sluice_count(set);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += sluice_at(set, i)->size + 3;
    struct test_buffer buffer = test_buffer_create(kind, size);
    sluice_part *parts = calloc(count + 1, sizeof *parts);
    for (size_t i = 0, at = 1; i < count; at += parts[i++].array->size + 3) {
        parts[i] = (sluice_part){.array = sluice_at(set, count - 1 - i), .data = buffer.base + at};
        expect(&buffer, at, parts[i].array);
    }
    ASSERT_DONE(sluice_load(parts, count, stream, NULL));
    test_buffer_check_and_destroy(&buffer);
    free(parts);
}

Test(load, a_set_lists_each_array_with_its_place)
{
    save_model();
    sluice_set *set = open_set(MODEL);
    ASSERT_EQ(sluice_count(set), 4);
    cr_assert(!sluice_at(set, 4) && !sluice_metadata(set, 0) && !sluice_skipped(set, 0));
    const sluice_array *weight = sluice_find(set, "weight");
    cr_assert(weight->dtype == SLUICE_FLOAT32 && weight->ndim == 2 && weight->shape[1] == 517);
    cr_assert_str_eq(weight->path, MODEL);
    unsigned char *bytes = bytes_in_file(weight);
    assert_pattern(bytes, 1031 * 517 * 4, 1);
    free(bytes);
    cr_assert(sluice_find(set, "scalar")->size == 8 && sluice_find(set, "empty")->size == 0);
    cr_assert(!sluice_find(set, "bias"));
    cr_assert_str_eq(sluice_last_error(), MODEL ": has no array 'bias'");
    sluice_close(set);
}

Test(load, arrays_reach_any_memory_by_any_route)
{
    save_model();
    hipStream_t stream = test_stream_create();
    const char *path = MODEL;
    for (unsigned flags = 0; flags <= SLUICE_DIRECT; flags++) {
        sluice_set *set;
        ASSERT_DONE(sluice_open_many(&path, 1, flags, &set));
        for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
            note_case("flags %u, %s", flags, memory_names[kind]);
            load_all(set, kind, SLUICE_NO_STREAM);
            load_all(set, kind, kind % 2 ? stream : NULL);
        }
        sluice_close(set);
    }
    test_stream_destroy(stream);
}

Test(load, a_load_keeps_its_place_on_the_stream_and_outlives_its_set)
{
    save_model();
    sluice_set *set = open_set(MODEL);
    const size_t size = sluice_find(set, "bytes")->size;
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 2 * size);
    hipStream_t stream = test_stream_create();
    const sluice_part part = {.array = sluice_find(set, "bytes"), .data = buffer.base};
    ASSERT_DONE(sluice_load(&part, 1, stream, NULL)); /* The first use may wait for the device. */

    struct blocker blocker;
    sluice_job *job;
    block_stream(&blocker, stream);
    ASSERT_HIP(hipMemsetAsync(buffer.base, 0, size, stream));
    ASSERT_DONE(sluice_load(&part, 1, stream, &job));
    ASSERT_HIP(hipMemcpyAsync(buffer.base + size, buffer.base, size, hipMemcpyDefault, stream));
    sluice_close(set);
    ASSERT_EQ(sluice_wait(job, 20), SLUICE_PENDING);
    blocker_finish(&blocker, stream);
    ASSERT_DONE(sluice_wait(job, SLUICE_FOREVER));
    ASSERT_DONE(sluice_finish(job));
    assert_pattern(buffer.base + size, size, 0);
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

Test(load, far_more_files_than_descriptors_load_in_one_call)
{
    save_samples("data", 300, 100, 150);
    hipStream_t stream = test_stream_create();
    ASSERT_OK(hipFileDriverOpen());
    limit_descriptors(count_descriptors() + 48);
    sluice_set *set = open_set("data");
    ASSERT_EQ(sluice_count(set), 300);
    load_all(set, IN_DEVICE, SLUICE_NO_STREAM);
    load_all(set, IN_DEVICE, stream);
    load_all(set, IN_HOST, stream);
    sluice_close(set);
    test_stream_destroy(stream);
}

Test(load, a_directory_names_arrays_by_their_path_and_bad_files_can_be_skipped)
{
    save_samples("data", 1, 10, 0);
    save_samples("data/more", 2, 10, 0);
    write_text("data/bad.npy", "1,2,3\n4,5,6\n7,8,9\n");
    sluice_set *set;
    ASSERT_FAILS(sluice_open("data/", &set), EBADMSG, "data/bad.npy: not a .npy file");
    const char *paths[] = {"data", "data/more/0000.npy", "lost.npy"};
    ASSERT_DONE(sluice_open_many(paths, 3, SLUICE_SKIP_BAD, &set));
    const char *names[] = {"0000", "more/0000", "more/0001", "0000"};
    ASSERT_EQ(sluice_count(set), 4);
    for (size_t i = 0; i < 4; i++)
        cr_assert_str_eq(sluice_at(set, i)->name, names[i]);
    cr_assert_str_eq(sluice_skipped(set, 1), "lost.npy: No such file or directory");
    cr_assert(!sluice_find(set, "0000") && strstr(sluice_last_error(), "is in both data/0000.npy"));
    sluice_close(set);
}

Test(load, the_shards_of_a_data_set_keep_their_names_and_must_all_be_there)
{
    const sluice_array arrays[] = {ARRAY("obs/x", SLUICE_UINT8, 4), ARRAY("y", SLUICE_UINT8, 4)};
    const char *const files[] = {"d/a-1-of-2.safetensors", "d/a-2-of-2.safetensors",
                                 "d/a/more.safetensors"};
    cr_assert(mkdir("d", 0777) == 0 && mkdir("d/a", 0777) == 0);
    for (size_t i = 0; i < 3; i++)
        save_patterns(files[i], arrays, 2, i);
    sluice_set *set;
    const char *path = "d";
    ASSERT_FAILS(sluice_open(path, &set), EINVAL, "is in both");
    ASSERT_DONE(sluice_open_many(&path, 1, SLUICE_DATA_SHARDS, &set));
    ASSERT_EQ(sluice_count(set), 6);
    for (size_t i = 0; i < 6; i++) {
        cr_assert_str_eq(sluice_at(set, i)->name, arrays[i % 2].name);
        cr_assert_str_eq(sluice_at(set, i)->path, files[i / 2]);
    }
    sluice_close(set);
    cr_assert(unlink(files[1]) == 0);
    ASSERT_FAILS(sluice_open_many(&path, 1, SLUICE_DATA_SHARDS, &set), ENOENT, files[1]);
}

Test(load, a_file_that_was_replaced_is_refused_but_a_new_directory_is_no_matter)
{
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, 8), 1, 0);
    sluice_set *set = open_set("a.npy");
    char bytes[8];
    const sluice_part part = {.array = sluice_at(set, 0), .data = bytes};
    cr_assert(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, NULL));

    save_patterns("../a.npy", &ARRAY("", SLUICE_INT16, 4), 1, 1);
    sluice_job *job;
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, &job));
    ASSERT_FAILS(sluice_finish(job), ESTALE, "a.npy: changed while in use");
    cr_assert(truncate("../a.npy", 130) == 0);
    ASSERT_FAILS(sluice_load(&part, 1, NULL, &job), ESTALE, "a.npy: replaced or truncated");
    cr_assert(!job);
    assert_pattern(bytes, 8, 0);
    sluice_close(set);
}

Test(load, a_file_cut_short_under_a_queued_load_fails_it_and_frees_the_stream)
{
    save_model();
    sluice_set *set = open_set(MODEL);
    hipStream_t stream = test_stream_create();
    const sluice_array *weight = sluice_find(set, "weight");
    char *bytes = malloc(weight->size);
    const sluice_part parts[] = {{.array = weight, .data = bytes},
                                 {.array = weight, .data = bytes, .count = DIMS(1031, 1)}};
    ASSERT_DONE(sluice_load(parts, 1, stream, NULL));
    struct blocker blocker;
    sluice_job *whole, *gathered;
    block_stream(&blocker, stream);
    ASSERT_DONE(sluice_load(&parts[0], 1, stream, &whole));
    ASSERT_DONE(sluice_load(&parts[1], 1, stream, &gathered));
    cr_assert(truncate(MODEL, 5000) == 0);
    blocker_finish(&blocker, stream);
    ASSERT_FAILS(sluice_finish(whole), EBADMSG, MODEL ": array 'weight': truncated while in use");
    ASSERT_FAILS(sluice_finish(gathered), ESTALE, MODEL ": array 'weight': replaced or truncated");
    free(bytes);
    sluice_close(set);
    test_stream_destroy(stream);
}

Test(load, a_large_cold_file_bypasses_the_page_cache_and_a_tiny_one_does_not)
{
    save_patterns("large.npy", &ARRAY("", SLUICE_UINT8, 4 * MIB), 1, 0);
    save_patterns("tiny.npy", &ARRAY("", SLUICE_UINT8, 20 * KIB), 1, 0);
    char *bytes = malloc(4 * MIB);
    const char *paths[] = {"large.npy", "tiny.npy"};
    for (unsigned flags = 0; flags <= SLUICE_CACHED; flags++) {
        evict(paths[0]);
        evict(paths[1]);
        sluice_set *set;
        ASSERT_DONE(sluice_open_many(paths, 2, flags, &set));
        for (size_t i = 0; i < 2; i++)
            ASSERT_DONE(sluice_load(&(sluice_part){.array = sluice_at(set, i), .data = bytes}, 1,
                                    SLUICE_NO_STREAM, NULL));
        cr_assert((cached_bytes(paths[0]) > MIB) == (flags == SLUICE_CACHED));
        cr_assert(cached_bytes(paths[1]) >= 20 * KIB);
        sluice_close(set);
    }
    free(bytes);
}

Test(load, a_warm_file_is_not_read_from_the_drive)
{
    save_patterns("a.npy", &ARRAY("", SLUICE_UINT8, 8 * MIB), 1, 0);
    sluice_set *set = open_set("a.npy");
    const sluice_part part = {.array = sluice_at(set, 0), .data = malloc(8 * MIB)};
    ASSERT_OK(hipFileDriverOpen());
    const uint64_t before = bytes_from_drive();
    ASSERT_DONE(sluice_load(&part, 1, SLUICE_NO_STREAM, NULL));
    cr_assert(bytes_from_drive() - before < 4 * MIB);
    free(part.data);
    sluice_close(set);
}

Test(load, bad_arguments_are_refused_before_anything_is_read)
{
    save_model();
    sluice_set *set = open_set(MODEL);
    const sluice_array *weight = sluice_find(set, "weight");
    sluice_array moved = *weight, reshaped = *weight;
    moved.offset += MIB;
    reshaped.shape = DIMS(1031, 518);
    char bytes[8] = "";
    const struct {
        sluice_part part;
        const char *words;
    } cases[] = {
        {{.data = bytes}, "is NULL"},
        {{.array = &ARRAY("mine", SLUICE_UINT8, 1), .data = bytes}, "not from a set"},
        {{.array = weight}, MODEL ": array 'weight': its memory is NULL"},
        {{.array = weight, .data = bytes, .capacity = 8}, "its memory has 8"},
        {{.array = weight, .data = bytes, .start = DIMS(1032, 0)}, "axis 0 has 1031"},
        {{.array = weight, .data = bytes, .start = DIMS(0, 1), .count = DIMS(1, UINT64_MAX)},
         "axis 1 has 517"},
        {{.array = &moved, .data = bytes}, "outside the file"},
        {{.array = &reshaped, .data = bytes}, "not those of its"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sluice_part parts[] = {{.array = sluice_find(set, "scalar"), .data = bytes},
                                     cases[i].part};
        ASSERT_FAILS(sluice_load(parts, 2, SLUICE_NO_STREAM, NULL), EINVAL, cases[i].words);
    }
    cr_assert(memcmp(bytes, (char[8]){0}, 8) == 0);
    ASSERT_DONE(sluice_load(NULL, 0, SLUICE_NO_STREAM, NULL));
    ASSERT_DONE(sluice_load(&(sluice_part){.array = sluice_find(set, "empty")}, 1, NULL, NULL));
    sluice_close(set);
    const char *path = MODEL;
    ASSERT_FAILS(sluice_open_many(&path, 1, SLUICE_SHUFFLE, &set), EINVAL, "do not apply");
    ASSERT_FAILS(sluice_open(NULL, &set), EINVAL, "NULL");
}

Test(load, a_stream_that_is_being_captured_is_refused)
{
    hipStream_t stream = test_stream_create();
    hipGraph_t graph;
    ASSERT_DONE(sluice_load(NULL, 0, stream, NULL));
    ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    ASSERT_FAILS(sluice_load(NULL, 0, stream, NULL), ENOTSUP, "cannot be captured");
    ASSERT_HIP(hipStreamEndCapture(stream, &graph));
    ASSERT_HIP(hipGraphDestroy(graph));
    test_stream_destroy(stream);
}

static bool load_weight(unsigned index, void *set)
{
    const sluice_array *weight = sluice_find(set, "weight");
    char *bytes = malloc(2 * weight->size);
    sluice_job *job;
    const sluice_part part = {.array = weight, .data = bytes};
    bool good = !sluice_load(&part, 1, SLUICE_NO_STREAM, index % 2 ? &job : NULL) &&
                (index % 2 == 0 || !sluice_finish(job));
    fill_pattern(bytes + weight->size, weight->size, 1);
    good = good && memcmp(bytes, bytes + weight->size, weight->size) == 0;
    free(bytes);
    return good;
}

Test(load, threads_share_a_set)
{
    save_model();
    sluice_set *set = open_set(MODEL);
    ASSERT_EQ(failures_on_threads(8, load_weight, set), 0);
    sluice_close(set);
}

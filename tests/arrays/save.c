/* Saving, and what a save that fails leaves behind. */

#include "tests/arrays/fixture.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

SCRATCH_SUITE(save);

#define FILE_NAME "a.safetensors"

static void assert_holds(const char *name, uint64_t seed)
{
    sluice_set *set = open_set(FILE_NAME);
    const sluice_array *array = sluice_find(set, name);
    cr_assert(array, "%s", sluice_last_error());
    unsigned char *bytes = bytes_in_file(array);
    assert_pattern(bytes, array->size, seed);
    free(bytes);
    sluice_close(set);
}

static void save_earlier_file(void)
{
    save_patterns(FILE_NAME, &ARRAY("earlier", SLUICE_UINT8, 5000), 1, 7);
}

static void assert_only_the_earlier_file(void)
{
    assert_holds("earlier", 7);
    ASSERT_EQ(count_entries("."), 1);
}

Test(save, arrays_come_from_any_memory_by_any_route)
{
    const size_t first = 700001, second = 4 * 300007;
    unsigned char *bytes = malloc(first + second);
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
        struct test_buffer buffer = test_buffer_create(kind, first + second);
        const sluice_part parts[] = {
            {.array = &ARRAY("odd", SLUICE_UINT8, first), .data = buffer.base},
            {.array = &ARRAY("none", SLUICE_BOOL, 0)},
            {.array = &ARRAY("wide", SLUICE_INT32, second / 4), .data = buffer.base + first}};
        for (unsigned flags = 0; flags <= SLUICE_DIRECT; flags++) {
            note_case("%s, flags %u", memory_names[kind], flags);
            fill_pattern(bytes, first, flags);
            fill_pattern(bytes + first, second, flags + 10);
            ASSERT_HIP(hipMemcpy(buffer.base, bytes, first + second, hipMemcpyDefault));
            const sluice_save_options options = {.struct_size = sizeof options, .flags = flags};
            ASSERT_DONE(sluice_save(FILE_NAME, parts, 3, &options,
                                    (kind + flags) % 2 ? NULL : SLUICE_NO_STREAM, NULL));
            assert_holds("odd", flags);
            assert_holds("wide", flags + 10);
        }
        test_buffer_destroy(&buffer);
    }
    sluice_set *set = open_set(FILE_NAME);
    ASSERT_EQ(sluice_find(set, "wide")->offset % 4, 0);
    sluice_close(set);
    ASSERT_EQ(count_entries("."), 1);
    free(bytes);
}

Test(save, a_large_save_of_unaligned_arrays_keeps_every_byte)
{
    const size_t sizes[] = {1, 9 * MIB + 5, 0, 2 * MIB, 77, 8 * MIB - 3};
    const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    unsigned char *bytes = malloc(10 * MIB);
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
        note_case("%s", memory_names[kind]);
        struct test_buffer buffer = test_buffer_create(kind, 20 * MIB);
        sluice_array arrays[6];
        sluice_part parts[6];
        for (size_t i = 0, at = 0; i < 6; at += sizes[i++] + 64) {
            arrays[i] = (sluice_array){
                .name = names[i], .dtype = SLUICE_UINT8, .ndim = 1, .shape = &sizes[i]};
            parts[i] = (sluice_part){.array = &arrays[i], .data = buffer.base + at};
            fill_pattern(bytes, sizes[i], i + kind);
            ASSERT_HIP(hipMemcpy(parts[i].data, bytes, sizes[i], hipMemcpyDefault));
        }
        ASSERT_DONE(sluice_save(FILE_NAME, parts, 6, NULL, SLUICE_NO_STREAM, NULL));
        for (size_t i = 0; i < 6; i++)
            assert_holds(names[i], i + kind);
        test_buffer_destroy(&buffer);
    }
    free(bytes);
}

/* Queues a save between two kernels that fill its memory, on a stream that is held up. */
static sluice_job *save_behind(struct blocker *blocker, hipStream_t stream, void *data, size_t size)
{
    const sluice_part part = {.array = &ARRAY("later", SLUICE_UINT8, size), .data = data};
    ASSERT_DONE(sluice_save(FILE_NAME, &part, 1, NULL, stream, NULL)); /* Loads the copy kernel. */
    save_earlier_file();
    sluice_job *job;
    block_stream(blocker, stream);
    ASSERT_HIP(hipMemsetAsync(data, 1, size, stream));
    ASSERT_DONE(sluice_save(FILE_NAME, &part, 1, NULL, stream, &job));
    ASSERT_HIP(hipMemsetAsync(data, 2, size, stream));
    ASSERT_EQ(sluice_wait(job, 10), SLUICE_PENDING);
    return job;
}

Test(save, a_save_takes_the_memory_as_it_is_at_its_place_on_the_stream)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, MIB);
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    sluice_job *job = save_behind(&blocker, stream, buffer.base, MIB);
    blocker_finish(&blocker, stream);
    ASSERT_DONE(sluice_finish(job));
    sluice_set *set = open_set(FILE_NAME);
    unsigned char *bytes = bytes_in_file(sluice_find(set, "later"));
    cr_assert(bytes[0] == 1 && memcmp(bytes, bytes + 1, MIB - 1) == 0);
    free(bytes);
    sluice_close(set);
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

Test(save, a_cancelled_save_leaves_the_earlier_file)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, MIB);
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    sluice_job *job = save_behind(&blocker, stream, buffer.base, MIB);
    sluice_cancel(job);
    blocker_finish(&blocker, stream);
    ASSERT_FAILS(sluice_finish(job), ECANCELED, FILE_NAME ": cancelled");
    assert_only_the_earlier_file();
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

Test(save, a_write_that_fails_leaves_the_earlier_file)
{
    save_earlier_file();
    struct test_buffer buffer = test_buffer_create(IN_HOST, 2 * MIB);
    /* hipFile refuses to go past the end of a registered buffer. */
    ASSERT_OK(hipFileBufRegister(buffer.base, MIB, 0));
    const sluice_part part = {.array = &ARRAY("later", SLUICE_UINT8, 2 * MIB), .data = buffer.base};
    ASSERT_FAILS(sluice_save(FILE_NAME, &part, 1, NULL, SLUICE_NO_STREAM, NULL), EINVAL,
                 "cannot write");
    ASSERT_FAILS(sluice_save(FILE_NAME, &part, 1, NULL, NULL, NULL), EINVAL,
                 FILE_NAME ": array 'later': cannot write");
    assert_only_the_earlier_file();
    ASSERT_OK(hipFileBufDeregister(buffer.base));

    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, RLIM_INFINITY}) == 0);
    ASSERT_FAILS(sluice_save(FILE_NAME, &part, 1, NULL, SLUICE_NO_STREAM, NULL), EFBIG,
                 "ulimit -f");
    assert_only_the_earlier_file();
    test_buffer_destroy(&buffer);
}

Test(save, what_a_format_cannot_hold_is_refused_and_leaves_the_earlier_file)
{
    save_earlier_file();
    sluice_array fortran = ARRAY("f", SLUICE_UINT8, 2, 2), big = ARRAY("b", SLUICE_OTHER, 1),
                 object = big;
    fortran.fortran_order = true;
    big.descr = ">f4";
    object.descr = "|O";
    const sluice_array good = ARRAY("good", SLUICE_UINT8, 1);
    const struct {
        const char *path;
        sluice_array array;
        int code;
        const char *words;
    } cases[] = {
        {FILE_NAME, good, EINVAL, FILE_NAME ": the name 'good' is given twice"},
        {FILE_NAME, fortran, ENOTSUP, "no Fortran order"},
        {FILE_NAME, big, ENOTSUP, "no type for >f4"},
        {FILE_NAME, object, EINVAL, "no NumPy type of a fixed size"},
        {FILE_NAME, ARRAY("c", SLUICE_COMPLEX128, 1), ENOTSUP, "no type for complex128"},
        {FILE_NAME, ARRAY("\xff", SLUICE_UINT8, 1), EINVAL, "not UTF-8"},
        {FILE_NAME, ARRAY("__metadata__", SLUICE_UINT8, 1), EINVAL, "needs a name"},
        {FILE_NAME, ARRAY("x", (sluice_dtype)99, 1), EINVAL, "needs a dtype"},
        {FILE_NAME, ARRAY("x", SLUICE_INT64, 1ULL << 40, 1ULL << 40), EFBIG, "larger than any"},
        {"b.npy", good, EINVAL, "holds one array, not 2"},
        {"b.npz", good, EINVAL, "b.npz: the name ends in neither"},
        {"no/b.safetensors", ARRAY("x", SLUICE_UINT8, 1), ENOENT,
         "no/b.safetensors: cannot create"},
    };
    char bytes[16] = "";
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sluice_part parts[] = {{.array = &good, .data = bytes},
                                     {.array = &cases[i].array, .data = bytes}};
        ASSERT_FAILS(sluice_save(cases[i].path, parts, 2, NULL, SLUICE_NO_STREAM, NULL),
                     cases[i].code, cases[i].words);
    }
    const sluice_part half = {.array = &ARRAY("h", SLUICE_BFLOAT16, 1), .data = bytes};
    ASSERT_FAILS(sluice_save("b.npy", &half, 1, NULL, SLUICE_NO_STREAM, NULL), ENOTSUP,
                 "NumPy has no bfloat16");
    sluice_save_options options = {.format = SLUICE_SAFETENSORS};
    ASSERT_FAILS(sluice_save(".", &half, 1, &options, SLUICE_NO_STREAM, NULL), EINVAL,
                 "struct_size");
    options.struct_size = sizeof options;
    ASSERT_FAILS(sluice_save(".", &half, 1, &options, SLUICE_NO_STREAM, NULL), EISDIR, "regular");
    assert_only_the_earlier_file();
}

Test(save, a_link_is_replaced_and_its_target_stays)
{
    save_patterns("blob.safetensors", &ARRAY("earlier", SLUICE_UINT8, 5000), 1, 7);
    cr_assert(chmod("blob.safetensors", 0440) == 0 && symlink("blob.safetensors", FILE_NAME) == 0);
    save_patterns(FILE_NAME, &ARRAY("later", SLUICE_UINT8, 9), 1, 3);
    assert_holds("later", 3);
    struct stat status;
    cr_assert(lstat(FILE_NAME, &status) == 0 && status.st_mode == (S_IFREG | 0640));
    cr_assert(rename("blob.safetensors", FILE_NAME) == 0);
    assert_only_the_earlier_file();
}

Test(save, replacing_a_file_keeps_its_owner_group_and_mode)
{
    save_earlier_file();
    if (chown(FILE_NAME, 1234, 5678))
        cr_skip_test("only root can give a file away");
    cr_assert(chmod(FILE_NAME, 02654) == 0);
    save_patterns(FILE_NAME, &ARRAY("later", SLUICE_UINT8, 9), 1, 3);
    assert_holds("later", 3);
    struct stat status;
    cr_assert(stat(FILE_NAME, &status) == 0);
    cr_assert(status.st_uid == 1234 && status.st_gid == 5678 && (status.st_mode & 07777) == 02654);
}

Test(save, a_file_that_is_rotated_away_meanwhile_still_hands_on_its_mode)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 8);
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    umask(022);
    sluice_job *job = save_behind(&blocker, stream, buffer.base, 8);
    cr_assert(rename(FILE_NAME, "old") == 0);
    blocker_finish(&blocker, stream);
    ASSERT_DONE(sluice_finish(job));
    struct stat status;
    cr_assert(stat(FILE_NAME, &status) == 0 && (status.st_mode & 0777) == 0644);
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

Test(save, metadata_and_names_stay_text)
{
    const sluice_pair pairs[] = {{"format", "pt"}, {"\"},\\\n", "\t\"温度\""}, {"", ""}};
    const sluice_save_options options = {
        .struct_size = sizeof options, .metadata = pairs, .metadata_count = 3};
    const sluice_part part = {.array = &ARRAY(pairs[1].key, SLUICE_UINT8, 0)};
    ASSERT_DONE(sluice_save(FILE_NAME, &part, 1, &options, SLUICE_NO_STREAM, NULL));
    sluice_set *set = open_set(FILE_NAME);
    for (size_t i = 0; i < 3; i++) {
        cr_assert_str_eq(sluice_metadata(set, i)->key, pairs[i].key);
        cr_assert_str_eq(sluice_metadata(set, i)->value, pairs[i].value);
    }
    cr_assert(!sluice_metadata(set, 3) && sluice_find(set, pairs[1].key));
    sluice_close(set);
}

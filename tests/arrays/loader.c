/* The loader, on files and on rows. */

#include "tests/arrays/fixture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

SCRATCH_SUITE(loader);

#define OPTIONS(...)                                                                               \
    (&(sluice_loader_options){.struct_size = sizeof(sluice_loader_options), __VA_ARGS__})
#define ROWS 103

static sluice_loader *open_files(const char *path, const sluice_loader_options *options)
{
    sluice_loader *loader;
    ASSERT_DONE(sluice_loader_open_files(&path, 1, options, &loader));
    return loader;
}

/* NULL at the end. */
static const sluice_batch *next(sluice_loader *loader)
{
    const sluice_batch *batch;
    const int status = sluice_loader_next(loader, SLUICE_FOREVER, &batch);
    cr_assert(status == SLUICE_OK || status == SLUICE_END, "%s", sluice_last_error());
    return batch;
}

static void check_samples(const sluice_batch *batch)
{
    const char *end = batch->fields[0].data;
    for (size_t i = 0; i < batch->count; i++) {
        const sluice_part *sample = &batch->fields[0].samples[i];
        cr_assert(sample->data == end);
        ASSERT_EQ(strtoul(sample->array->name, NULL, 10), batch->indices[i]);
        assert_pattern(sample->data, sample->array->size, batch->indices[i]);
        end += sample->array->size;
    }
}

/* What a loader gives of ROWS rows: epoch * 1000 + index for each. */
struct trace {
    uint64_t items[4 * ROWS];
    size_t count;
    sluice_position next;
};

static struct trace trace_rows(const sluice_loader_options *options, size_t most_batches)
{
    if (access("rows.npy", F_OK))
        save_patterns("rows.npy", &ARRAY("", SLUICE_UINT8, ROWS, 2), 1, 0);
    sluice_set *set = open_set("rows.npy");
    const sluice_array *array = sluice_at(set, 0);
    sluice_loader *loader;
    ASSERT_DONE(sluice_loader_open_rows(&array, 1, 1, options, &loader));
    sluice_close(set);
    struct trace trace = {0};
    for (const sluice_batch *batch; most_batches-- && (batch = next(loader));) {
        for (size_t i = 0; i < batch->count; i++)
            trace.items[trace.count++] = batch->epoch * 1000 + batch->indices[i];
        trace.next = batch->next;
        sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    sluice_loader_close(loader);
    return trace;
}

Test(loader, files_of_any_size_reach_each_kind_of_memory)
{
    save_samples("data", 30, 0, 4001);
    for (sluice_memory memory = SLUICE_HOST; memory <= SLUICE_DEVICE; memory++) {
        sluice_loader *loader =
            open_files("data", OPTIONS(.batch_size = 7, .epochs = 2, .flags = SLUICE_SHUFFLE,
                                       .memory = memory));
        ASSERT_EQ(sluice_loader_samples(loader), 30);
        unsigned count = 0;
        for (const sluice_batch *batch; (batch = next(loader)); count++) {
            ASSERT_EQ(batch->count, count % 5 == 4 ? 2 : 7);
            ASSERT_EQ(batch->epoch, count / 5);
            cr_assert(batch->field_count == 1 && !batch->fields[0].stacked);
            check_samples(batch);
            sluice_batch_release(batch, SLUICE_NO_STREAM);
        }
        cr_assert(count == 10 && !next(loader));
        sluice_loader_close(loader);
    }
}

Test(loader, the_batch_size_does_not_depend_on_the_descriptor_limit)
{
    save_samples("data", 520, 33000, 0);
    ASSERT_OK(hipFileDriverOpen());
    limit_descriptors(count_descriptors() + 64);
    sluice_loader *loader = open_files("data", OPTIONS(.batch_size = 512, .epochs = 2));
    const sluice_batch *batch = next(loader);
    const sluice_array *stacked = batch->fields[0].stacked;
    cr_assert(stacked->ndim == 2 && stacked->shape[0] == 512 && stacked->shape[1] == 33000);
    check_samples(batch);
    sluice_batch_release(batch, SLUICE_NO_STREAM);
    sluice_loader_close(loader);
}

Test(loader, a_byte_limit_ends_batches_early_and_loses_no_sample)
{
    save_samples("data", 12, 100, 100);
    sluice_loader *loader = open_files("data", OPTIONS(.batch_size = 3, .max_batch_bytes = 1100));
    const size_t counts[] = {3, 2, 1, 1, 1, 1, 1, 1, 1};
    for (size_t i = 0, index = 0; i < 9; index += counts[i++]) {
        const sluice_batch *batch = next(loader);
        cr_assert(batch->count == counts[i] && batch->indices[0] == index);
        check_samples(batch);
        sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    cr_assert(!next(loader));
    sluice_loader_close(loader);
}

Test(loader, a_bad_file_fails_at_its_turn_or_is_skipped)
{
    save_samples("data", 6, 50, 0);
    write_text("data/0002.npy", "");
    write_text("data/0003.npy", "");
    sluice_loader *loader = open_files("data", OPTIONS(.batch_size = 2));
    const sluice_batch *batch = next(loader);
    sluice_batch_release(batch, SLUICE_NO_STREAM);
    for (int again = 0; again < 2; again++)
        ASSERT_FAILS(sluice_loader_next(loader, SLUICE_FOREVER, &batch), EBADMSG,
                     "data/0002.npy: truncated: the file is empty");
    sluice_loader_close(loader);

    loader = open_files("data", OPTIONS(.batch_size = 2, .flags = SLUICE_SKIP_BAD));
    for (size_t i = 0; i < 3; i++) {
        batch = next(loader);
        cr_assert(batch->count == (i == 1 ? 0 : 2) && batch->skipped_count == 2 - batch->count);
        cr_assert(i != 1 || strstr(batch->skipped[1], "data/0003.npy: "));
        sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    sluice_loader_close(loader);
}

Test(loader, the_arrays_of_each_file_are_its_fields_and_must_agree)
{
    const sluice_array arrays[] = {ARRAY("label", SLUICE_INT64, 1),
                                   ARRAY("image", SLUICE_UINT8, 3, 5)};
    save_patterns("0.safetensors", arrays, 2, 0);
    save_patterns("1.safetensors", arrays, 2, 10);
    save_patterns("2.safetensors", arrays, 1, 0);
    sluice_loader *loader = open_files(".", OPTIONS(.batch_size = 2));
    const sluice_batch *batch = next(loader);
    cr_assert_str_eq(batch->fields[0].name, "image");
    cr_assert(batch->fields[0].stacked->ndim == 3 && batch->fields[1].stacked->size == 16);
    assert_pattern((char *)batch->fields[0].data + 15, 15, 11);
    assert_pattern((char *)batch->fields[1].data + 8, 8, 10);
    sluice_batch_release(batch, SLUICE_NO_STREAM);
    ASSERT_FAILS(sluice_loader_next(loader, SLUICE_FOREVER, &batch), EINVAL,
                 "./2.safetensors: has 1 arrays, where ./0.safetensors has 2");
    sluice_loader_close(loader);
}

Test(loader, rows_follow_their_shards_and_fields_stay_in_step)
{
    const sluice_array shapes[] = {
        ARRAY("x0", SLUICE_INT16, 20, 3, 7), ARRAY("x1", SLUICE_INT16, 0, 3, 7),
        ARRAY("x2", SLUICE_INT16, 11, 3, 7), ARRAY("y0", SLUICE_INT16, 1),
        ARRAY("y1", SLUICE_INT16, 25),       ARRAY("y2", SLUICE_INT16, 5)};
    save_patterns("a.safetensors", shapes, 6, 0);
    sluice_set *set = open_set("a.safetensors");
    const sluice_array *arrays[6];
    char expected[31 * (42 + 2)], *end = expected;
    for (size_t i = 0; i < 6; end += arrays[i++]->size) {
        arrays[i] = sluice_find(set, shapes[i].name);
        fill_pattern(end, arrays[i]->size, i);
    }
    sluice_loader *loader;
    for (unsigned flags = 0; flags <= SLUICE_SHUFFLE; flags += SLUICE_SHUFFLE) {
        ASSERT_DONE(sluice_loader_open_rows(arrays, 2, 3, OPTIONS(.batch_size = 8, .flags = flags),
                                            &loader));
        size_t count = 0;
        for (const sluice_batch *batch; (batch = next(loader));) {
            const char *x = batch->fields[0].data, *y = batch->fields[1].data;
            cr_assert(batch->fields[0].stacked->ndim == 3 && batch->fields[1].stacked->ndim == 1);
            for (size_t i = 0; i < batch->count; i++, count++)
                cr_assert(!memcmp(x + 42 * i, expected + 42 * batch->indices[i], 42) &&
                          !memcmp(y + 2 * i, expected + 31 * 42 + 2 * batch->indices[i], 2));
            sluice_batch_release(batch, SLUICE_NO_STREAM);
        }
        ASSERT_EQ(count, 31);
        sluice_loader_close(loader);
    }
    ASSERT_FAILS(sluice_loader_open_rows(arrays, 1, 4, NULL, &loader), EINVAL,
                 "differ in dtype or");
    ASSERT_FAILS(sluice_loader_open_rows(arrays, 2, 1, NULL, &loader), EINVAL, "has 0 rows, where");
    sluice_close(set);
}

enum {
    SHARDS = 150,
    SHARD_ROWS = 5,
    ROW_SIZE = 5000
};

static sluice_loader *open_many_shards(void)
{
    static const sluice_array *arrays[SHARDS];
    cr_assert(!mkdir("shards", 0777));
    for (size_t i = 0; i < SHARDS; i++) {
        char path[32];
        snprintf(path, sizeof path, "shards/%03zu.npy", i);
        save_patterns(path, &ARRAY("", SLUICE_UINT8, SHARD_ROWS, ROW_SIZE), 1, i);
    }
    sluice_set *set = open_set("shards");
    for (size_t i = 0; i < SHARDS; i++)
        arrays[i] = sluice_at(set, i);
    sluice_loader *loader;
    ASSERT_DONE(sluice_loader_open_rows(
        arrays, 1, SHARDS,
        OPTIONS(.batch_size = 375, .flags = SLUICE_SHUFFLE, .epochs = 100, .prefetch = 2),
        &loader));
    sluice_close(set);
    return loader;
}

Test(loader, rows_of_more_shards_than_descriptors_arrive_until_one_is_truncated)
{
    ASSERT_OK(hipFileDriverOpen());
    limit_descriptors(count_descriptors() + 64);
    sluice_loader *loader = open_many_shards();
    const sluice_batch *batch;
    int status, count = 0;
    for (; !(status = sluice_loader_next(loader, SLUICE_FOREVER, &batch)); count++) {
        for (size_t i = 0; i < batch->count; i++) {
            char shard[SHARD_ROWS][ROW_SIZE];
            fill_pattern(shard, sizeof shard, batch->indices[i] / SHARD_ROWS);
            cr_assert(!memcmp(batch->fields[0].samples[i].data,
                              shard[batch->indices[i] % SHARD_ROWS], ROW_SIZE));
        }
        sluice_batch_release(batch, SLUICE_NO_STREAM);
        if (count == 3)
            cr_assert(!truncate("shards/077.npy", 200));
    }
    cr_assert(count > 3);
    cr_assert(status == -ESTALE || status == -EBADMSG, "%d", status);
    cr_assert(strstr(sluice_last_error(), "077.npy") && strstr(sluice_last_error(), "truncated"));
    sluice_loader_close(loader);
}

Test(loader, the_rings_of_many_loaders_leave_descriptors_for_their_files)
{
    save_patterns("rows.npy", &ARRAY("", SLUICE_UINT8, 1000, 100), 1, 0);
    sluice_set *set = open_set("rows.npy");
    const sluice_array *array = sluice_at(set, 0);
    ASSERT_OK(hipFileDriverOpen());
    limit_descriptors(count_descriptors() + 64);
    sluice_loader *loaders[6];
    for (size_t i = 0; i < COUNT_OF(loaders); i++) {
        ASSERT_DONE(sluice_loader_open_rows(&array, 1, 1, OPTIONS(.batch_size = 1), &loaders[i]));
        for (int step = 0; step < 100; step++)
            sluice_batch_release(next(loaders[i]), SLUICE_NO_STREAM);
    }
    for (size_t i = 0; i < COUNT_OF(loaders); i++)
        sluice_loader_close(loaders[i]);
    sluice_close(set);
}

Test(loader, the_shuffle_is_a_permutation_that_only_seed_and_epoch_choose)
{
    const struct trace a = trace_rows(OPTIONS(.epochs = 2, .flags = SLUICE_SHUFFLE), SIZE_MAX);
    const struct trace b = trace_rows(OPTIONS(.batch_size = 9, .flags = SLUICE_SHUFFLE), SIZE_MAX);
    const struct trace c = trace_rows(OPTIONS(.seed = 1, .flags = SLUICE_SHUFFLE), SIZE_MAX);
    unsigned seen[2 * 1000] = {0}, fixed = 0;
    ASSERT_EQ(a.count, 2 * ROWS);
    for (size_t i = 0; i < a.count; i++)
        cr_assert(a.items[i] % 1000 < ROWS && seen[a.items[i]]++ == 0);
    for (size_t i = 0; i < ROWS; i++) {
        ASSERT_EQ(b.items[i], a.items[i]);
        fixed +=
            a.items[i] == i || a.items[i] == c.items[i] || a.items[i] + 1000 == a.items[ROWS + i];
    }
    cr_assert(fixed < 12);
    /* Positions that users have saved depend on these. */
    cr_assert(a.items[0] == 71 && a.items[1] == 62 && c.items[0] == 68);
}

Test(loader, ranks_resume_on_another_number_of_ranks_with_each_sample_once)
{
    for (size_t stop = 1; stop <= 7; stop += 3) {
        unsigned seen[2 * 1000] = {0}, total = 0;
        sluice_position start = {0};
        for (unsigned ranks = 4; ranks >= 3; ranks--) {
            struct trace trace;
            for (unsigned rank = 0; rank < ranks; rank++) {
                trace = trace_rows(OPTIONS(.batch_size = ranks, .epochs = 2, .start = start,
                                           .rank = rank, .ranks = ranks, .flags = SLUICE_SHUFFLE),
                                   ranks == 4 ? stop : SIZE_MAX);
                for (size_t i = 0; i < trace.count; i++, total++)
                    ASSERT_EQ(seen[trace.items[i]]++, 0);
            }
            start = trace.next;
        }
        ASSERT_EQ(total, 2 * ROWS);
    }
}

Test(loader, shares_can_be_made_even_and_batches_full)
{
    ASSERT_EQ(trace_rows(OPTIONS(.ranks = 4), SIZE_MAX).count, 26);
    const struct trace even = trace_rows(OPTIONS(.ranks = 4, .flags = SLUICE_EVEN_RANKS), SIZE_MAX);
    cr_assert(even.count == 25 && even.next.epoch == 1 && even.next.sample == 0);
    ASSERT_EQ(trace_rows(OPTIONS(.batch_size = 10, .flags = SLUICE_DROP_LAST), SIZE_MAX).count,
              100);
    ASSERT_EQ(trace_rows(OPTIONS(.rank = 200, .ranks = 201, .epochs = UINT64_MAX), SIZE_MAX).count,
              0);
    ASSERT_EQ(trace_rows(OPTIONS(.start = {5, 100}), SIZE_MAX).items[2], 5102);
    ASSERT_EQ(trace_rows(OPTIONS(.start = {5, 0}, .epochs = 5), SIZE_MAX).count, 0);
}

Test(loader, workers_take_the_batches_of_their_rank_in_turn)
{
    for (unsigned flags = SLUICE_SHUFFLE; flags <= SLUICE_SHUFFLE + SLUICE_DROP_LAST;
         flags += SLUICE_DROP_LAST) {
        sluice_loader_options *options = OPTIONS(.batch_size = 8, .epochs = 2, .flags = flags,
                                                 .rank = 1, .ranks = 2, .start = {0, 6});
        const struct trace whole = trace_rows(options, SIZE_MAX);
        options->workers = 4;
        for (; options->worker < 4; options->worker++) {
            const struct trace part = trace_rows(options, SIZE_MAX);
            size_t taken = 0;
            for (size_t i = 0, in_epoch = 0; i < whole.count; i++, in_epoch++) {
                if (i && whole.items[i] / 1000 != whole.items[i - 1] / 1000)
                    in_epoch = 0;
                if (in_epoch / 8 % 4 == options->worker)
                    ASSERT_EQ(part.items[taken++], whole.items[i]);
            }
            cr_assert(taken && taken == part.count);
        }
    }
}

Test(loader, a_state_resumes_its_own_order_and_no_other)
{
    save_samples("data", 9, 10, 0);
    sluice_loader_state state = {0};
    sluice_loader_options *options = OPTIONS(.seed = 3, .flags = SLUICE_SHUFFLE, .resume = &state);
    unsigned seen = 0;
    for (int run = 0; run < 9; run++) {
        cr_assert(run != 4 || rename("data", "moved") == 0);
        sluice_loader *loader = open_files(run < 4 ? "data" : "moved", options);
        const sluice_batch *batch = next(loader);
        seen |= 1u << batch->indices[0];
        state = batch->state;
        sluice_batch_release(batch, SLUICE_NO_STREAM);
        sluice_loader_close(loader);
    }
    ASSERT_EQ(seen, 0x1ff);

    const char *path = "moved";
    sluice_loader *loader;
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, OPTIONS(.resume = &state), &loader), EINVAL,
                 "saved with SLUICE_SHUFFLE");
    options->seed = 4;
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, options, &loader), EINVAL, "seed 3, not 4");
    options->seed = 3;
    cr_assert(rename("moved/0000.npy", "moved/0009.npy") == 0);
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, options, &loader), EINVAL, "other files");
    write_text("moved/0010.npy", "");
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, options, &loader), EINVAL,
                 "9 samples, and there are 10");
}

Test(loader, one_data_set_of_labelled_files_serves_each_kind_of_memory)
{
    const char *const files[] = {"pets/cat-big/b.JPG", "pets/cat/a.jpg", "pets/dog/deep/c.jpg"};
    const char *const folders[] = {"pets", "pets/cat", "pets/cat-big", "pets/dog", "pets/dog/deep"};
    for (size_t i = 0; i < 5; i++)
        cr_assert(mkdir(folders[i], 0777) == 0);
    for (size_t i = 0; i < 3; i++)
        write_text(files[i], files[i]);
    sluice_dataset *dataset;
    const sluice_dataset_options jpegs = {sizeof jpegs,
                                          .patterns = (const char *[]){"*.jpg", NULL}};
    ASSERT_DONE(sluice_dataset_open(folders, 1, &jpegs, &dataset));
    const sluice_dataset_info *info = sluice_dataset_describe(dataset);
    cr_assert(info->samples == 3 && info->class_count == 3 && info->kind == SLUICE_BYTE_FILES);
    cr_assert_str_eq(info->classes[1], "cat-big");
    cr_assert(chdir("pets") == 0);
    for (sluice_memory memory = SLUICE_HOST; memory <= SLUICE_DEVICE; memory++) {
        sluice_loader *loader;
        ASSERT_DONE(
            sluice_loader_open(dataset, OPTIONS(.batch_size = 3, .memory = memory), &loader));
        const sluice_batch *batch = next(loader);
        int64_t labels[3];
        ASSERT_HIP(hipMemcpy(labels, batch->fields[1].data, sizeof labels, hipMemcpyDefault));
        cr_assert(labels[0] == 1 && labels[1] == 0 && labels[2] == 2);
        for (size_t i = 0; i < 3; i++) {
            const sluice_part *sample = &batch->fields[0].samples[i];
            char text[32] = "";
            ASSERT_HIP(hipMemcpy(text, sample->data, sample->array->size, hipMemcpyDefault));
            cr_assert_str_eq(text, files[i]);
            cr_assert_str_eq(info->paths[i], files[i]);
        }
        sluice_batch_release(batch, SLUICE_NO_STREAM);
        sluice_loader_close(loader);
    }
    cr_assert(chdir("..") == 0);
    sluice_dataset_close(dataset);
}

Test(loader, cold_files_arrive_whole_by_either_way_to_the_drive)
{
    save_samples("data", 130, 60000, 101);
    for (unsigned flags = 0; flags <= SLUICE_DIRECT; flags++) {
        for (unsigned i = 0; i < 130; i++) {
            char path[32];
            snprintf(path, sizeof path, "data/%04u.npy", i);
            evict(path);
        }
        sluice_loader *loader = open_files("data", OPTIONS(.batch_size = 50, .flags = flags));
        size_t count = 0;
        for (const sluice_batch *batch; (batch = next(loader));) {
            check_samples(batch);
            count += batch->count;
            sluice_batch_release(batch, SLUICE_NO_STREAM);
        }
        sluice_loader_close(loader);
        ASSERT_EQ(count, 130);
        cr_assert(flags != SLUICE_CACHED || cached_bytes("data/0129.npy") > 60000);
    }
}

Test(loader, small_files_are_read_on_rings_where_the_library_uses_them)
{
    save_samples("data", 4, 100, 0);
    sluice_loader *loader = open_files("data", OPTIONS(.epochs = 100000));
    sluice_batch_release(next(loader), SLUICE_NO_STREAM);
    unsigned rings = 0;
    for (int fd = 0; fd < 1024; fd++) {
        char path[32], target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        rings += readlink(path, target, sizeof target - 1) > 0 && strstr(target, "io_uring");
    }
    hipFileExtInfo_t info;
    ASSERT_OK(hipFileExtGetInfo(&info, sizeof info));
    cr_assert(strcmp(info.engine, "io_uring") == 0 ? rings > info.workers : rings == 0);
    sluice_loader_close(loader);
}

static atomic_int blocks_made, blocks_live;
static atomic_size_t bytes_live;

static void *allocate(void *may_allocate, size_t size)
{
    if (may_allocate)
        while (sem_wait(may_allocate))
            continue;
    blocks_made++;
    blocks_live++;
    bytes_live += size;
    return malloc(size);
}

static void deallocate(void *context, void *block, size_t size)
{
    (void)context;
    bytes_live -= size;
    blocks_live--;
    free(block);
}

#define OWN_MEMORY .memory = SLUICE_CUSTOM, .allocate = allocate, .deallocate = deallocate

Test(loader, memory_is_reused_unless_it_is_held_and_batches_outlive_the_loader)
{
    save_samples("data", 40, 500, 0);
    sluice_loader *loader = open_files("data", OPTIONS(.prefetch = 2, OWN_MEMORY));
    const sluice_batch *held[10];
    for (size_t i = 0; i < 40; i++) {
        const sluice_batch *batch = next(loader);
        if (i < 10)
            held[i] = batch;
        else
            sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    sluice_loader_close(loader);
    cr_assert(blocks_live == 10 && blocks_made <= 10 + 3);
    for (size_t i = 10; i-- > 0;) {
        check_samples(held[i]);
        sluice_batch_release(held[i], SLUICE_NO_STREAM);
    }
    ASSERT_EQ(blocks_live, 0);
}

Test(loader, a_field_that_is_taken_holds_only_its_own_memory)
{
    const sluice_array arrays[] = {ARRAY("image", SLUICE_UINT8, 5000),
                                   ARRAY("label", SLUICE_INT64, 1)};
    save_patterns("0.safetensors", arrays, 2, 0);
    sluice_loader *loader = open_files(".", OPTIONS(.epochs = 20, OWN_MEMORY));
    sluice_block *kept[20];
    const void *labels[20];
    for (size_t i = 0; i < 20; i++) {
        const sluice_batch *batch = next(loader);
        kept[i] = sluice_batch_take(batch, 1);
        labels[i] = batch->fields[1].data;
        cr_assert(!sluice_batch_take(batch, 1) && !sluice_batch_take(batch, 2));
        sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    sluice_loader_close(loader);
    cr_assert(blocks_live == 20 && bytes_live == 20 * 256);
    for (size_t i = 0; i < 20; i++) {
        assert_pattern(labels[i], 8, 1);
        sluice_block_release(kept[i], SLUICE_NO_STREAM);
    }
    ASSERT_EQ(blocks_live, 0);
}

Test(loader, waiting_for_a_batch_can_time_out)
{
    save_samples("data", 1, 500, 0);
    sem_t may_allocate;
    sem_init(&may_allocate, 0, 0);
    sluice_loader *loader = open_files("data", OPTIONS(OWN_MEMORY, .context = &may_allocate));
    const sluice_batch *batch;
    ASSERT_EQ(sluice_loader_next(loader, 10, &batch), SLUICE_PENDING);
    sem_post(&may_allocate);
    sluice_batch_release(next(loader), SLUICE_NO_STREAM);
    sluice_loader_close(loader);
}

Test(loader, a_batch_released_on_a_stream_is_not_overwritten_before_the_stream_is_done)
{
    save_samples("data", 8, 500, 0);
    struct test_buffer copy = test_buffer_create(IN_DEVICE, 500);
    hipStream_t stream = test_stream_create();
    sluice_loader *loader = open_files("data", OPTIONS(.prefetch = 1, .memory = SLUICE_PINNED));
    const sluice_batch *batch = next(loader), *second = next(loader);
    struct blocker blocker;
    block_stream(&blocker, stream);
    ASSERT_HIP(hipMemcpyAsync(copy.base, batch->fields[0].data, 500, hipMemcpyDefault, stream));
    sluice_batch_release(batch, stream);
    for (int i = 0; i < 3 && sluice_loader_next(loader, 50, &batch) == SLUICE_OK; i++)
        sluice_batch_release(batch, stream);
    blocker_finish(&blocker, stream);
    assert_pattern(copy.base, 500, 0);
    sluice_batch_release(second, stream);
    sluice_loader_close(loader);
    test_buffer_destroy(&copy);
    test_stream_destroy(stream);
}

Test(loader, a_batch_may_be_released_on_a_stream_that_is_then_destroyed)
{
    save_samples("data", 12, 500, 0);
    sluice_loader *loader = open_files("data", OPTIONS(.prefetch = 1, .memory = SLUICE_DEVICE));
    for (size_t i = 0; i < 12; i++) {
        const sluice_batch *batch = next(loader);
        check_samples(batch);
        hipStream_t stream = test_stream_create();
        ASSERT_HIP(hipMemsetAsync(batch->fields[0].data, 0, 500, stream));
        sluice_batch_release(batch, stream);
        test_stream_destroy(stream);
    }
    sluice_loader_close(loader);
}

Test(loader, it_runs_while_a_graph_is_captured_in_global_mode)
{
    save_samples("data", 12, 500, 3000);
    hipStream_t captured = test_stream_create(), other = test_stream_create();
    struct test_buffer target = test_buffer_create(IN_DEVICE, 64);
    sluice_loader *loader = open_files("data", OPTIONS(.prefetch = 1, .memory = SLUICE_DEVICE));
    ASSERT_HIP(hipStreamBeginCapture(captured, hipStreamCaptureModeGlobal));
    ASSERT_HIP(hipMemsetAsync(target.base, 0, 64, captured));
    for (size_t i = 0; i < 11; i++)
        sluice_batch_release(next(loader), i == 5 ? captured : other);
    const sluice_batch *last = next(loader);
    hipGraph_t graph;
    size_t nodes;
    ASSERT_HIP(hipStreamEndCapture(captured, &graph));
    ASSERT_HIP(hipGraphGetNodes(graph, NULL, &nodes));
    ASSERT_EQ(nodes, 1);
    check_samples(last);
    sluice_batch_release(last, SLUICE_NO_STREAM);
    sluice_loader_close(loader);
    ASSERT_HIP(hipGraphDestroy(graph));
    test_buffer_destroy(&target);
    test_stream_destroy(captured);
    test_stream_destroy(other);
}

static atomic_uint samples_taken;

static bool drain(unsigned index, void *loader)
{
    (void)index;
    const sluice_batch *batch;
    int status;
    while ((status = sluice_loader_next(loader, SLUICE_FOREVER, &batch)) == SLUICE_OK) {
        samples_taken += (unsigned)batch->count;
        sluice_batch_release(batch, SLUICE_NO_STREAM);
    }
    return status == SLUICE_END;
}

Test(loader, threads_share_a_loader)
{
    save_samples("data", 50, 100, 1000);
    sluice_loader *loader = open_files("data", OPTIONS(.batch_size = 3, .epochs = 20));
    ASSERT_EQ(failures_on_threads(4, drain, loader), 0);
    ASSERT_EQ(samples_taken, 1000);
    sluice_loader_close(loader);
}

Test(loader, bad_options_are_refused)
{
    save_samples("data", 2, 1, 0);
    const char *path = "data", *missing = "typo";
    sluice_loader *loader;
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, OPTIONS(.rank = 1), &loader), EINVAL, "rank 1");
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, OPTIONS(.start = {0, 3}), &loader), EINVAL,
                 "an epoch has 2");
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, OPTIONS(.memory = SLUICE_CUSTOM), &loader),
                 EINVAL, "allocate");
    ASSERT_FAILS(sluice_loader_open_files(&missing, 1, OPTIONS(.flags = SLUICE_SKIP_BAD), &loader),
                 ENOENT, "typo: No such");
    struct {
        sluice_loader_options known;
        uint64_t later;
    } newer = {{.struct_size = sizeof newer}, 1};
    ASSERT_FAILS(sluice_loader_open_files(&path, 1, &newer.known, &loader), ENOTSUP, "lacks");
    newer.later = 0;
    sluice_loader_close(open_files(path, &newer.known));
}

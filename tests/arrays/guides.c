/* The examples of the guides, which the build cuts out of them. */

#include "tests/arrays/fixture.h"
#include "tests/support/kernels.h"

#include <sys/stat.h>

SCRATCH_SUITE(guides);

#define ROWS 40
#define COLUMNS 600
#define SIZE (ROWS * COLUMNS * sizeof(float))

static size_t bytes_launched, rows_trained;

static int check(int status)
{
    cr_assert(status >= 0, "%s", sluice_last_error());
    return status;
}

static void launch_kernel(void *buffer, size_t size, hipStream_t stream)
{
    launch_add(buffer, buffer, size, 1, stream);
    bytes_launched += size;
}

static void load(void *buffer, hipStream_t stream)
{
#include "arrays_1.inc"
}

static void load_columns(const sluice_set *model, uint64_t rank, uint64_t ranks, void *buffer,
                         hipStream_t stream)
{
#include "arrays_2.inc"
}

static void save(uint64_t rows, uint64_t columns, void *buffer, hipStream_t stream){
#include "arrays_3.inc"
}

Test(guides, the_arrays_guide_loads_slices_and_saves)
{
    cr_assert(mkdir("llama", 0777) == 0);
    save_patterns("llama/model.safetensors",
                  &ARRAY("lm_head.weight", SLUICE_FLOAT32, ROWS, COLUMNS), 1, 0);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    hipStream_t stream = test_stream_create();
    static unsigned char weight[SIZE];
    fill_pattern(weight, SIZE, 0);

    load(buffer.base, stream);
    save(ROWS, COLUMNS, buffer.base, stream);
    sluice_set *saved = open_set("out.safetensors"), *model = open_set("llama");
    unsigned char *bytes = bytes_in_file(sluice_find(saved, "weight"));
    for (size_t i = 0; i < SIZE; i++) {
        ASSERT_EQ(bytes[i], (unsigned char)(weight[i] + 1));
        buffer.expected[i] = (unsigned char)(weight[i] + 2);
    }

    load_columns(model, 2, 3, buffer.base, stream);
    const size_t width = SIZE / ROWS / 3;
    for (size_t row = 0; row < ROWS; row++)
        memcpy(buffer.expected + row * width, weight + (3 * row + 2) * width, width);
    test_buffer_check_and_destroy(&buffer);
    free(bytes);
    sluice_close(saved);
    sluice_close(model);
    test_stream_destroy(stream);
}

Test(guides, the_loader_guide_runs_its_epochs_on_files)
{
    save_samples("train", 20, 1000, 0);
    hipStream_t stream = test_stream_create();
#include "loader_1.inc"
    ASSERT_EQ(bytes_launched, 3 * 20 * 1000);
    test_stream_destroy(stream);
}

static void train(const void *images, const void *labels, size_t count)
{
    cr_assert(images && labels);
    rows_trained += count;
}

Test(guides, the_loader_guide_resumes_on_rows)
{
    const sluice_array arrays[] = {ARRAY("images", SLUICE_UINT8, 201, 8, 8),
                                   ARRAY("labels", SLUICE_INT64, 201)};
    save_patterns("train.safetensors", arrays, 2, 0);
    const unsigned rank = 1, ranks = 2;
    sluice_loader_state state = {0};
    for (int run = 0; run < 2; run++) {
#include "loader_2.inc"
        cr_assert(rows_trained == (run ? 36 + 100 : 1000) && state.position.epoch == 10);
        rows_trained = 0;
        state.position = (sluice_position){8, 128};
    }
}

static void decode(const void *bytes, uint64_t size, int64_t label)
{
    cr_assert(size == 3 && memcmp(bytes, label ? "dog" : "cat", 3) == 0);
    rows_trained++;
}

Test(guides, the_loader_guide_decodes_a_folder_of_images)
{
    cr_assert(!mkdir("pets", 0777) && !mkdir("pets/cat", 0777) && !mkdir("pets/dog", 0777));
    write_text("pets/cat/a.jpg", "cat");
    write_text("pets/dog/b.PNG", "dog");
#include "loader_3.inc"
    ASSERT_EQ(rows_trained, 2);
}

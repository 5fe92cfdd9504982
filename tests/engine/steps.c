/* What is done to bytes on their way: checking, swapping and converting. */

#include "tests/arrays/fixture.h"

#include <math.h>

SCRATCH_SUITE(steps);

static void flip_bit(const char *path, uint64_t offset)
{
    unsigned char byte = 0;
    const int fd = open(path, O_RDWR);
    cr_assert(pread(fd, &byte, 1, (off_t)offset) == 1);
    byte ^= 4;
    cr_assert(pwrite(fd, &byte, 1, (off_t)offset) == 1);
    close(fd);
}

Test(steps, a_saved_checksum_names_the_damaged_tensor_by_any_route)
{
    const size_t size = 2 * MIB + 77;
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, size + 9);
    const sluice_part saved[] = {
        {.array = &ARRAY("small", SLUICE_UINT8, 9), .data = buffer.base},
        {.array = &ARRAY("none", SLUICE_UINT8, 0)},
        {.array = &ARRAY("big", SLUICE_UINT8, size), .data = buffer.base + 9}};
    const sluice_save_options options = {.struct_size = sizeof options, .flags = SLUICE_CHECKSUMS};
    hipStream_t stream = test_stream_create(), streams[] = {SLUICE_NO_STREAM, stream};
    for (unsigned route = 0; route < 4; route++) {
        note_case("route %u", route);
        ASSERT_DONE(sluice_save("a.safetensors", saved, 3, &options, streams[route / 2], NULL));
        for (int damaged = 0; damaged < 2; damaged++) {
            sluice_set *set = open_set("a.safetensors");
            cr_assert(!sluice_metadata(set, 0));
            const sluice_part parts[] = {
                {.array = sluice_find(set, "small"), .data = buffer.base},
                {.array = sluice_find(set, "big"), .data = buffer.base + 9}};
            ASSERT_HIP(hipMemset(buffer.base, 0, buffer.size));
            ASSERT_HIP(hipDeviceSynchronize());
            const int status = sluice_load(parts, 2, streams[route % 2], NULL);
            if (damaged) {
                ASSERT_FAILS(status, EBADMSG, "a.safetensors: array 'big': damaged");
                test_buffer_refill(&buffer);
            } else {
                ASSERT_DONE(status);
                test_buffer_check(&buffer);
                flip_bit("a.safetensors", parts[1].array->offset + route * (size - 1) / 3);
            }
            sluice_close(set);
        }
    }
    ASSERT_FAILS(sluice_save("a.npy", saved, 1, &options, SLUICE_NO_STREAM, NULL), ENOTSUP,
                 "no place for checksums");
    test_buffer_destroy(&buffer);
    test_stream_destroy(stream);
}

static int convert(sluice_array array, const void *in, sluice_dtype dtype, void *out)
{
    const sluice_part saved = {.array = &array, .data = (void *)in};
    const char *path = array.dtype ? "a.safetensors" : "a.npy";
    ASSERT_DONE(sluice_save(path, &saved, 1, NULL, SLUICE_NO_STREAM, NULL));
    sluice_set *set = open_set(path);
    const sluice_part part = {.array = sluice_at(set, 0), .data = out, .dtype = dtype};
    const int status = sluice_load(&part, 1, SLUICE_NO_STREAM, NULL);
    sluice_close(set);
    return status;
}

Test(steps, floats_round_to_the_nearest_even)
{
    const float in[] = {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, -65520,
                        0x1p-24F,     0x1p-25F,     -0.0F,       NAN};
    const uint16_t halves[] = {0x3c00, 0x3c02, 0x3c0c, 0xfc00, 0x0001, 0x0000, 0x8000, 0x7e00};
    const uint16_t brains[] = {0x3f80, 0x3f80, 0x3f82, 0xc780, 0x3380, 0x3300, 0x8000, 0x7fc0};
    uint16_t out[8];
    ASSERT_DONE(convert(ARRAY("x", SLUICE_FLOAT32, 8), in, SLUICE_FLOAT16, out));
    cr_assert(memcmp(out, halves, sizeof out) == 0);
    ASSERT_DONE(convert(ARRAY("x", SLUICE_FLOAT32, 8), in, SLUICE_BFLOAT16, out));
    cr_assert(memcmp(out, brains, sizeof out) == 0);
    double wide[8];
    ASSERT_DONE(convert(ARRAY("x", SLUICE_FLOAT16, 8), halves, SLUICE_FLOAT64, wide));
    cr_assert(wide[1] == 1 + 0x1p-9 && wide[3] == -INFINITY && wide[4] == 0x1p-24 &&
              isnan(wide[7]));
    ASSERT_FAILS(convert(ARRAY("x", SLUICE_INT32, 8), in, SLUICE_FLOAT32, wide), EINVAL,
                 "array 'x': int32 cannot be converted to float32");
}

Test(steps, big_endian_numbers_arrive_native_if_asked)
{
    const unsigned char in[] = {0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0};
    sluice_array array = ARRAY("", SLUICE_OTHER, 1);
    float pair[2];
    array.descr = ">c8";
    ASSERT_EQ(sluice_native_dtype(&array), SLUICE_COMPLEX64);
    ASSERT_DONE(convert(array, in, SLUICE_COMPLEX64, pair));
    cr_assert(pair[0] == 1 && pair[1] == -2);
    double wide;
    array.descr = ">f4";
    ASSERT_DONE(convert(array, in + 4, SLUICE_FLOAT64, &wide));
    cr_assert(wide == -2);
    array.descr = ">M8[s]";
    ASSERT_EQ(sluice_native_dtype(&array), SLUICE_OTHER);
}

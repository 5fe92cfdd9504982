#include "fixtures.h"
#include "tests/support/files.h"

Test(transfers, bytes_survive_every_direction_at_odd_addresses)
{
    enum {
        SIZE = 70001
    };
    static unsigned char sent[SIZE], received[SIZE];
    fill_pattern(sent, SIZE, 1);
    char *first = new_device_memory(SIZE + 3);
    char *second = new_device_memory(SIZE + 5);
    void *pinned = new_pinned_memory(SIZE);
    hipStream_t stream = test_stream_create();
    ASSERT_HIP(hipMemcpyHtoD(first + 3, sent, SIZE));
    ASSERT_HIP(hipMemcpyDtoDAsync(second + 5, first + 3, SIZE, stream));
    ASSERT_HIP(hipMemcpyDtoHAsync(pinned, second + 5, SIZE, stream));
    ASSERT_HIP(hipMemcpyWithStream(received, pinned, SIZE, hipMemcpyDefault, stream));
    cr_assert_arr_eq(received, sent, SIZE);
}

Test(transfers, rows_are_copied_and_set_without_the_gaps)
{
    char *device;
    size_t pitch;
    ASSERT_HIP(hipMallocPitch((void **)&device, &pitch, 3, 2));
    ASSERT_HIP(hipMemset(device, '.', 2 * pitch));
    ASSERT_HIP(hipMemcpy2D(device, pitch, "abcdef", 3, 3, 2, hipMemcpyHostToDevice));
    ASSERT_HIP(hipMemset2DAsync(device + 1, pitch, '*', 1, 2, NULL));
    char text[9] = "";
    ASSERT_HIP(hipMemcpy2DAsync(text, 4, device, pitch, 4, 2, hipMemcpyDeviceToHost, NULL));
    cr_assert_str_eq(text, "a*c.d*f.");
    ASSERT_EQ(hipMemcpy2D(text, 2, device, pitch, 4, 2, hipMemcpyDefault),
              hipErrorInvalidPitchValue);
}

Test(transfers, wide_sets_repeat_their_value_and_stop_at_the_count)
{
    uint32_t *words = new_pinned_memory(8 * sizeof *words);
    ASSERT_HIP(hipMemsetD8(words, 0, 8 * sizeof *words));
    ASSERT_HIP(hipMemsetD32(words, 0x01020304, 7));
    ASSERT_HIP(hipMemsetD16(words, 0x0a0b, 6));
    const uint32_t expected[] = {0x0a0b0a0b, 0x0a0b0a0b, 0x0a0b0a0b, 0x01020304,
                                 0x01020304, 0x01020304, 0x01020304, 0};
    cr_assert_arr_eq(words, expected, sizeof expected);
}

Test(transfers, a_bad_range_is_refused_and_changes_nothing)
{
    char host[16] = {0};
    char *device = new_device_memory(8);
    ASSERT_HIP(hipMemset(device, 7, 8));
    ASSERT_EQ(hipMemcpy(device + 1, host, 8, hipMemcpyHostToDevice), hipErrorInvalidValue);
    ASSERT_EQ(hipMemcpy(host, device, SIZE_MAX, hipMemcpyDeviceToHost), hipErrorInvalidValue);
    ASSERT_EQ(hipMemcpy(device, NULL, 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
    ASSERT_EQ(hipMemcpy(device, host, 1, (hipMemcpyKind)9), hipErrorInvalidMemcpyDirection);
    ASSERT_EQ(hipMemset(device, 0, 9), hipErrorInvalidValue);
    ASSERT_EQ(hipMemset(host, 0, 1), hipErrorInvalidValue);
    ASSERT_EQ(byte_at(device, 7), 7);

    void *pinned = new_pinned_memory(8);
    ASSERT_HIP(hipFree(device));
    ASSERT_EQ(hipMemcpy(device, host, 8, hipMemcpyHostToDevice), hipErrorInvalidValue);
    ASSERT_EQ(hipMemcpy(pinned, device, 8, hipMemcpyDeviceToHost), hipErrorInvalidValue);
}

Test(transfers, pinned_memory_is_read_in_the_copys_turn)
{
    void *device = new_device_memory(1);
    unsigned char *pinned = new_pinned_memory(1);
    struct blocker blocker;
    block_stream(&blocker, NULL);
    *pinned = 1;
    ASSERT_HIP(hipMemcpyAsync(device, pinned, 1, hipMemcpyHostToDevice, NULL));
    *pinned = 2;
    blocker_release(&blocker);
    ASSERT_EQ(byte_at(device, 0), 2);
}

static hipError_t copy_from_pageable(void *device)
{
    return hipMemcpyAsync(device, "x", 1, hipMemcpyHostToDevice, NULL);
}

Test(transfers, an_async_copy_of_pageable_memory_waits_for_its_stream)
{
    void *device = new_device_memory(1);
    struct blocker blocker;
    block_stream(&blocker, NULL);
    assert_waits_for(&blocker, copy_from_pageable, device);
    ASSERT_EQ(byte_at(device, 0), 'x');
}

static bool round_trips(unsigned index, void *device)
{
    unsigned *mine = (unsigned *)device + index;
    for (unsigned sent = 0; sent < 500; sent++) {
        unsigned received;
        if (hipMemcpy(mine, &sent, sizeof sent, hipMemcpyHostToDevice) ||
            hipMemcpy(&received, mine, sizeof sent, hipMemcpyDeviceToHost) || received != sent)
            return false;
    }
    return true;
}

Test(transfers, many_threads_copy_on_the_null_stream_at_once)
{
    ASSERT_EQ(failures_on_threads(8, round_trips, new_device_memory(8 * sizeof(unsigned))), 0);
}

Test(transfers, a_copy_on_an_idle_queue_needs_no_other_thread)
{
    cr_assert(round_trips(0, new_device_memory(sizeof(unsigned))));
    ASSERT_EQ(count_threads("hipcpu"), 0);
}

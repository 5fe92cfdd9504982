/* How copies are grouped, and when the stream that takes them is first seen to move. */

#include <hipcpu.h>

#include "tests/support/support.h"

#define PAGE (4 * KIB)

/* The caller may have parked a stream in the way since the last one, however soon it is back. */
Test(copies, every_call_sees_an_event_pass_before_its_first_copy)
{
    const unsigned calls = 200;
    struct test_file file = test_file_create(PAGE, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, PAGE);
    const unsigned long before = hipcpuCallCount("hipEventQuery");
    for (unsigned i = 0; i < calls; i++)
        ASSERT_EQ(hipFileRead(file.handle, buffer.base, PAGE, 0, 0), PAGE);
    cr_assert_geq(hipcpuCallCount("hipEventQuery") - before, calls);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(copies, a_shallow_batch_is_copied_a_quarter_at_a_time)
{
    enum {
        COUNT = 128
    };
    static hipFileIOParams_t requests[COUNT];
    static hipFileIOEvents_t events[COUNT];
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, COUNT * PAGE);
    /* Writes have all their copies waiting from the start. */
    struct test_file written = test_file_create(0, O_RDWR);
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = expected_write(&written, &buffer, PAGE, i * PAGE, i * PAGE);
    const unsigned long before = hipcpuCallCount("hipEventSynchronize");
    transfer_together(VIA_BATCH, requests, COUNT, events);
    ASSERT_EQ(hipcpuCallCount("hipEventSynchronize") - before, 4);
    test_buffer_destroy(&buffer);
    test_file_check_and_destroy(&written);
}

/* A process that has closed its standard streams, and still prints now and then. */

#include "tests/support/support.h"

Test(standard_streams, a_stray_print_does_not_land_in_a_file_after_an_unaligned_write)
{
    struct test_file file = test_file_create(16 * KIB, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_HOST, 100);
    const hipFileIOParams_t request = expected_write(&file, &buffer, 100, 5000, 0);

    const int output = dup(STDOUT_FILENO);
    close(STDOUT_FILENO);
    const ssize_t written = transfer(VIA_SYNC, request);
    const ssize_t printed = write(STDOUT_FILENO, "done\n", 5);
    dup2(output, STDOUT_FILENO);
    close(output);

    ASSERT_EQ(written, 100);
    test_file_check_and_destroy(&file);
    ASSERT_EQ(printed, -1);
    test_buffer_destroy(&buffer);
}

Test(standard_streams, the_engine_and_a_batch_do_not_take_the_place_of_one)
{
    ASSERT_OK(hipFileDriverOpen());
    hipFileBatchHandle_t batch = test_batch_create(1);
    int event_fd = -1;
    close(STDIN_FILENO);
    (void)library_info();
    ASSERT_OK(hipFileExtBatchEventFd(batch, &event_fd));
    ASSERT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
    ASSERT_OK(hipFileDriverClose());
}

/* The README's example, which the build cuts out of it. */

#include "tests/support/kernels.h"
#include "tests/support/support.h"

static void launch_kernel(void *buffer, size_t size, hipStream_t stream)
{
    launch_add(buffer, buffer, size, 1, stream);
}

static ssize_t example(int fd, void *buffer, size_t size, hipStream_t stream)
{
#include "readme_example.inc"
    return count;
}

Test(readme, the_example_reads_a_file_before_its_kernel_runs)
{
    const size_t size = 100001;
    struct test_file file = test_file_unregistered(128 + size, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, size);
    hipStream_t stream = test_stream_create();
    ASSERT_EQ(example(file.fd, buffer.base, size, stream), size);
    test_buffer_expect_read(&buffer, 0, &file, 128, size);
    for (size_t i = 0; i < size; i++)
        buffer.expected[i]++;
    test_stream_destroy(stream);
    test_buffer_check_and_destroy(&buffer);
    test_file_destroy(&file);
}

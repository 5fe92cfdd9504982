/* Finding the peer-to-peer path, whose two calls ROCm does not export. */

#include "tests/runtime/rocm_7_2.h"
#include "tests/support/support.h"

#define SIZE (256 * KIB)

Test(direct_lookup, every_front_end_uses_the_calls_that_only_get_proc_address_hands_out)
{
    setenv("HIPCPU_VERSION", "70200000", 1);
    setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true", 1);
    int version = 0;
    ASSERT_HIP(hipRuntimeGetVersion(&version));
    if (version < 70200000)
        cr_skip_test("this HIP runtime is too old to stand for ROCm 7.2");

    struct test_file file = test_file_create(SIZE, O_RDWR | O_DIRECT);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    cr_assert(library_info().direct_path);
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        const size_t before = direct_bytes_moved();
        test_buffer_refill(&buffer);
        write_and_check(path, &file, &buffer, SIZE, 0, 0);
        test_buffer_refill(&buffer);
        read_and_check(path, &file, &buffer, SIZE, 0, 0);
        ASSERT_EQ(direct_bytes_moved() - before, 2 * SIZE);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

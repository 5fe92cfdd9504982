#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "fixtures.h"
#include "tests/support/files.h"

#define BLOCK (4 * KIB)

static void *look_up(const char *name)
{
    void *address = NULL;
    return hipGetProcAddress(name, &address, HIP_VERSION, 0, NULL) ? NULL : address;
}

/* The bytes moved, or a negative errno. */
static int64_t transfer(const char *name, int fd, void *memory, size_t size, int64_t offset)
{
    direct_call *call = (direct_call *)look_up(name);
    uint64_t done;
    int32_t status;
    const hipError_t error =
        call((union direct_file){.fd = fd}, memory, size, offset, &done, &status);
    ASSERT_EQ(error == hipSuccess, status == 0);
    return status ? -abs(status) : (int64_t)done;
}

static int64_t direct_read(int fd, void *memory, size_t size, int64_t offset)
{
    return transfer("hipAmdFileRead", fd, memory, size, offset);
}

static struct test_file file;
static char *device;

static void prepare(const char *mode)
{
    set_control("HIPCPU_DIRECT_IO", mode);
    file = test_file_unregistered(BLOCK + 100, O_RDWR | O_DIRECT);
    device = new_device_memory(2 * BLOCK);
    /* An unaligned read is judged after the file system, and before the setting. */
    if (direct_read(file.fd, device, 1, 0) == -ENODEV)
        cr_skip_test("the test directory is on neither ext4 nor xfs");
}

Test(direct, it_is_off_by_default_while_exported_calls_are_found)
{
    cr_assert_null(look_up("hipAmdFileRead"));
    cr_assert_null(look_up("malloc"));
    cr_assert_eq(look_up("hipMalloc"), (void *)hipMalloc);
}

Test(direct, it_moves_bytes_and_stops_at_the_end_of_the_file)
{
    prepare("1");
    ASSERT_EQ(direct_read(file.fd, device, 2 * BLOCK, 0), BLOCK + 100);
    ASSERT_EQ(transfer("hipAmdFileWrite", file.fd, device, BLOCK, BLOCK), BLOCK);
    char first[BLOCK];
    memcpy(first, file.expected, BLOCK);
    test_file_expect(&file, BLOCK, first, BLOCK);
    test_file_check(&file);
    ASSERT_EQ(hipcpuCallCount("hipAmdFileWrite"), 1);
}

Test(direct, each_precondition_is_enforced)
{
    prepare("1");
    ASSERT_EQ(direct_read(file.plain_fd, device, BLOCK, 0), -EINVAL);
    ASSERT_EQ(direct_read(file.fd, new_pinned_memory(BLOCK), BLOCK, 0), -EINVAL);
    ASSERT_EQ(direct_read(file.fd, device + 16, BLOCK, 0), -EINVAL);
    ASSERT_EQ(direct_read(file.fd, device, BLOCK, 16), -EINVAL);
    ASSERT_EQ(direct_read(file.fd, device, 3 * BLOCK, 0), -EINVAL);
    ASSERT_EQ(direct_read(-1, device, BLOCK, 0), -EBADF);
    ASSERT_EQ(direct_read(memfd_create("other", MFD_CLOEXEC), device, BLOCK, 0), -ENODEV);
}

Test(direct, it_can_refuse_every_call)
{
    prepare("refuse");
    ASSERT_EQ(direct_read(file.fd, device, BLOCK, 0), -ENODEV);
}

Test(direct, it_can_refuse_every_second_call)
{
    prepare("alternate");
    for (int i = 0; i < 4; i++)
        ASSERT_EQ(direct_read(file.fd, device, BLOCK, 0), i % 2 ? -ENODEV : (int64_t)BLOCK);
}

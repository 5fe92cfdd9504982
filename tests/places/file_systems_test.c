#include "tests/places/same_bytes.h"
#include "tests/rig/mounts.h"

TestSuite(file_systems, .timeout = 120);

static void on_both_engines(const char *block_device)
{
    assert_same_bytes_on(block_device, 2);
    setenv("HIPFILE_PREFER_IO_URING", "false", 1);
    cr_assert_str_eq(assert_same_bytes_on(block_device, 2).engine, "threads");
}

Test(file_systems, ext4_with_4_kib_sectors_gives_the_same_bytes)
{
    mount_disk("ext4", 4096);
    on_both_engines(NULL);
}

Test(file_systems, xfs_gives_the_same_bytes)
{
    mount_disk("xfs", 512);
    on_both_engines(NULL);
}

Test(file_systems, btrfs_gives_the_same_bytes)
{
    mount_disk("btrfs", 512);
    on_both_engines(NULL);
}

Test(file_systems, tmpfs_gives_the_same_bytes)
{
    mount_tmpfs(64 * MIB);
    on_both_engines(NULL);
}

Test(file_systems, overlayfs_gives_the_same_bytes)
{
    mount_overlay();
    on_both_engines(NULL);
}

Test(file_systems, fuse_gives_the_same_bytes)
{
    mount_faultfs();
    on_both_engines(NULL);
}

Test(file_systems, fuse_with_the_page_cache_gives_the_same_bytes)
{
    mount_faultfs()->cached = true;
    on_both_engines(NULL);
}

Test(file_systems, a_block_device_with_4_kib_sectors_gives_the_same_bytes)
{
    on_both_engines(attach_loop_device(64 * MIB, 4096));
}

Test(file_systems, a_block_device_ends_reads_short_and_refuses_writes_past_its_end)
{
    const char *path = attach_loop_device(MIB, 4096);
    struct test_file file = {.fd = open(path, O_RDWR | O_DIRECT), .plain_fd = open(path, O_RDWR)};
    test_file_overwrite(&file, 0, MIB);
    ASSERT_OK(register_fd(&file.handle, file.fd));
    hipFileExtFileInfo_t info;
    ASSERT_OK(hipFileExtGetFileInfo(file.handle, &info, sizeof info));
    ASSERT_EQ(info.offset_alignment, 4096);
    for (unsigned i = 0; i < 2 * PATH_COUNT; i++) {
        const enum test_path via = (enum test_path)(i / 2);
        struct test_buffer buffer = test_buffer_create(i % 2 ? IN_HOST : IN_DEVICE, 64 * KIB);
        read_and_check(via, &file, &buffer, buffer.size, MIB - 5000, 0);
        read_and_check(via, &file, &buffer, buffer.size, MIB + 4096, 0);
        ASSERT_EQ(
            transfer(via, write_request(file.handle, buffer.base, buffer.size, MIB - 5000, 0)),
            -ENOSPC);
        test_buffer_destroy(&buffer);
    }
    test_file_destroy(&file);
}

/* Registering buffers, and the bounds that transfers are held to. */

#include "tests/support/support.h"

#define SIZE (16 * KIB)

Test(buffers, the_same_base_registers_once_at_a_time)
{
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
        note_case("%s memory", memory_names[kind]);
        struct test_buffer buffer = test_buffer_create(kind, SIZE);
        ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
        ASSERT_CODE(hipFileBufRegister(buffer.base, SIZE, 0), hipFileMemoryAlreadyRegistered);
        ASSERT_CODE(hipFileBufRegister(buffer.base, 1, 0), hipFileMemoryAlreadyRegistered);
        ASSERT_CODE(hipFileBufDeregister(buffer.base + 1), hipFileMemoryNotRegistered);
        ASSERT_OK(hipFileBufDeregister(buffer.base));
        ASSERT_CODE(hipFileBufDeregister(buffer.base), hipFileMemoryNotRegistered);
        ASSERT_OK(hipFileBufRegister(buffer.base, SIZE, 0));
        ASSERT_OK(hipFileBufDeregister(buffer.base));
        test_buffer_destroy(&buffer);
    }
}

Test(buffers, a_registration_may_reach_the_end_of_its_allocation_and_no_further)
{
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    const size_t room = SIZE + GUARD_BYTES;
    ASSERT_CODE(hipFileBufRegister(buffer.base, room + 1, 0), hipFileHipPointerRangeError);
    ASSERT_CODE(hipFileBufDeregister(buffer.base), hipFileMemoryNotRegistered);
    ASSERT_OK(hipFileBufRegister(buffer.base, room, 0));
    ASSERT_OK(hipFileBufDeregister(buffer.base));
    test_buffer_destroy(&buffer);
}

Test(buffers, a_null_base_or_a_length_that_wraps_is_refused)
{
    char memory[1] = {0};
    ASSERT_CODE(hipFileBufRegister(NULL, 1, 0), hipFileInvalidValue);
    cr_assert_neq(hipFileBufRegister(memory, SIZE_MAX, 0).err, hipFileSuccess);
    ASSERT_CODE(hipFileBufDeregister(memory), hipFileMemoryNotRegistered);
}

Test(buffers, the_rdma_flags_are_accepted)
{
    char memory[1] = {0};
    ASSERT_OK(hipFileBufRegister(memory, 1, HIPFILE_RDMA_REGISTER | HIPFILE_RDMA_RELAXED_ORDERING));
    ASSERT_OK(hipFileBufDeregister(memory));
}

Test(buffers, a_registration_bounds_transfers_until_it_ends)
{
    struct test_file file = test_file_create(SIZE, O_RDWR);
    for (enum test_memory kind = 0; kind < MEMORY_KINDS; kind++) {
        struct test_buffer buffer = test_buffer_create(kind, SIZE);
        ASSERT_OK(hipFileBufRegister(buffer.base, 1000, 0));
        for (enum test_path path = 0; path < PATH_COUNT; path++) {
            read_and_check(path, &file, &buffer, 900, path, 100);
            ASSERT_EQ(transfer(path, read_request(file.handle, buffer.base, 901, 50, 100)),
                      -hipFileInvalidValue);
            ASSERT_EQ(transfer(path, write_request(file.handle, buffer.base, 1001, 0, 0)),
                      -hipFileInvalidValue);
        }
        test_buffer_check(&buffer);
        test_file_check(&file);
        ASSERT_OK(hipFileBufDeregister(buffer.base));
        read_and_check(VIA_SYNC, &file, &buffer, SIZE, 0, 0);
        test_buffer_destroy(&buffer);
    }
    test_file_destroy(&file);
}

Test(buffers, its_allocation_bounds_an_unregistered_device_buffer)
{
    struct test_file file = test_file_create(2 * SIZE, O_RDWR);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, SIZE);
    const size_t room = SIZE + GUARD_BYTES;
    for (enum test_path path = 0; path < PATH_COUNT; path++) {
        read_and_check(path, &file, &buffer, room - 1, path, 1);
        ASSERT_EQ(transfer(path, read_request(file.handle, buffer.base, room, 50, 1)),
                  -hipFileInvalidValue);
        ASSERT_EQ(transfer(path, write_request(file.handle, buffer.base, room + 1, 0, 0)),
                  -hipFileInvalidValue);
    }
    test_buffer_check(&buffer);
    test_file_check(&file);
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}

Test(buffers, thousands_of_registrations_each_keep_their_own_length)
{
    enum {
        COUNT = 3000,
        STRIDE = 16
    };
    static char memory[COUNT][STRIDE];
    struct test_file file = test_file_create(STRIDE, O_RDONLY);
    for (size_t i = 0; i < COUNT; i++)
        ASSERT_OK(hipFileBufRegister(memory[i], 1 + i % 15, 0));
    for (size_t i = 0; i < COUNT; i += 2)
        ASSERT_OK(hipFileBufDeregister(memory[i]));
    for (size_t i = 0; i < COUNT; i++) {
        const ssize_t length = (ssize_t)(1 + i % 15);
        ASSERT_EQ(hipFileRead(file.handle, memory[i], (size_t)length, 0, 0), length);
        ASSERT_EQ(hipFileRead(file.handle, memory[i], (size_t)length + 1, 0, 0),
                  i % 2 ? -hipFileInvalidValue : length + 1);
    }
    test_file_destroy(&file);
}

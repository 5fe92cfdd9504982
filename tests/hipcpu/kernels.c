#include "fixtures.h"
#include "launchers.h"

Test(kernels, every_thread_of_a_grid_runs_once)
{
    unsigned cells[2 * 3 * 2 * 5 * 2 * 2];
    unsigned *device = new_device_memory(sizeof cells);
    ASSERT_HIP(hipMemsetAsync(device, 0, sizeof cells, NULL));
    ASSERT_HIP(launch_census(device, 5, NULL));
    ASSERT_HIP(hipMemcpy(cells, device, sizeof cells, hipMemcpyDeviceToHost));
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        ASSERT_EQ(cells[i], 1);
}

Test(kernels, an_empty_or_oversized_block_is_refused)
{
    ASSERT_EQ(launch_census(NULL, 0, NULL), hipErrorInvalidConfiguration);
    ASSERT_EQ(launch_census(NULL, 257, NULL), hipErrorInvalidConfiguration);
}

Test(kernels, pointers_work_inside_a_struct_and_one_past_the_end)
{
    const int numbers[] = {1, 2, 3, 4};
    int *device = new_device_memory(sizeof numbers);
    float *total = new_pinned_memory(sizeof *total);
    unsigned long long *count = new_pinned_memory(sizeof *count);
    *total = 0;
    *count = 0;
    ASSERT_HIP(hipMemcpy(device, numbers, sizeof numbers, hipMemcpyHostToDevice));
    ASSERT_HIP(launch_sum(device, device + 4, 0.5F, total, count, NULL));
    ASSERT_HIP(hipDeviceSynchronize());
    ASSERT_EQ(*total, 5);
    ASSERT_EQ(*count, 4);
}

Test(kernels, a_table_of_device_pointers_can_be_followed)
{
    int *cell = new_device_memory(sizeof *cell);
    int *const pointers[] = {cell, cell, cell};
    int **table = new_device_memory(sizeof pointers);
    ASSERT_HIP(hipMemsetD32(cell, 0, 1));
    ASSERT_HIP(hipMemcpy(table, pointers, sizeof pointers, hipMemcpyHostToDevice));
    ASSERT_HIP(launch_scatter(table, COUNT_OF(pointers), NULL));
    int total;
    ASSERT_HIP(hipMemcpyDtoH(&total, cell, sizeof total));
    ASSERT_EQ(total, 3);
}

struct probe {
    uint64_t device, pageable;
    bool reached_pageable;
    hipError_t error;
};

static void probe_kernel(const void *arguments)
{
    struct probe *probe = *(struct probe *const *)arguments;
    *(char *)hipcpuResolve(probe->device) = 9;
    probe->reached_pageable = hipcpuResolve(probe->pageable);
    probe->error = hipDeviceSynchronize();
}

Test(kernels, an_address_read_from_memory_resolves_only_if_the_device_can_reach_it)
{
    char *device = new_device_memory(10);
    struct probe *probe = new_pinned_memory(sizeof *probe);
    *probe = (struct probe){.device = (uintptr_t)device + 9, .pageable = (uintptr_t)&probe};
    ASSERT_HIP(hipcpuLaunch(probe_kernel, &probe, sizeof(void *), NULL));
    ASSERT_EQ(byte_at(device, 9), 9);
    cr_assert_not(probe->reached_pageable);
    ASSERT_EQ(probe->error, hipErrorNotSupported);
    ASSERT_HIP(hipGetLastError());
    cr_assert_null(hipcpuResolve((uintptr_t)device));
}

struct message {
    char *to;
    char text[4088];
};

static void deliver(const void *arguments)
{
    const struct message *message = arguments;
    memcpy(message->to, message->text, sizeof message->text);
}

Test(kernels, up_to_4096_bytes_of_arguments_are_copied_at_the_launch)
{
    struct message message = {.to = new_device_memory(sizeof message.text), .text[4087] = 1};
    struct blocker blocker;
    block_stream(&blocker, NULL);
    ASSERT_HIP(hipcpuLaunch(deliver, &message, sizeof message, NULL));
    ASSERT_EQ(hipcpuLaunch(deliver, &message, sizeof message + 1, NULL), hipErrorInvalidValue);
    message.text[4087] = 2;
    blocker_release(&blocker);
    ASSERT_EQ(byte_at(message.to, 4087), 1);
}

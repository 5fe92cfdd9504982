#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "fixtures.h"
#include "tests/support/files.h"

static sigjmp_buf escape;

static void leave_fault(int signal)
{
    siglongjmp(escape, signal);
}

static bool load_faults(const volatile char *address)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_fault}, NULL);
    if (sigsetjmp(escape, 1))
        return true;
    (void)*address;
    return false;
}

Test(memory, the_host_faults_on_device_memory_even_after_it_has_copied_to_it)
{
    char *device = new_device_memory(4 * MIB);
    ASSERT_HIP(hipMemset(device, 1, 4 * MIB));
    cr_assert(load_faults(device));
    cr_assert(load_faults(device + 4 * MIB - 1));
    cr_assert_not(load_faults(new_pinned_memory(1)));
}

Test(memory, system_calls_refuse_device_memory)
{
    void *device = new_device_memory(4 * KIB);
    struct test_file file = test_file_unregistered(4 * KIB, O_RDWR | O_DIRECT);
    const int fds[] = {file.fd, file.plain_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        ASSERT_EQ(pread(fds[i], device, 4 * KIB, 0) < 0 ? errno : 0, EFAULT);
        ASSERT_EQ(pwrite(fds[i], device, 4 * KIB, 0) < 0 ? errno : 0, EFAULT);
    }
    test_file_check(&file);
    test_file_destroy(&file);
}

Test(memory, a_ring_refuses_device_memory)
{
    void *device = new_device_memory(4 * KIB);
    struct io_uring ring;
    if (io_uring_queue_init(1, &ring, 0))
        cr_skip_test("io_uring is refused here");
    struct test_file file = test_file_unregistered(4 * KIB, O_RDWR | O_DIRECT);
    for (unsigned way = 0; way < 4; way++) {
        struct io_uring_sqe *request = io_uring_get_sqe(&ring);
        io_uring_prep_read(request, way & 1 ? file.fd : file.plain_fd, device, 4 * KIB, 0);
        io_uring_sqe_set_flags(request, way & 2 ? IOSQE_ASYNC : 0);
        struct io_uring_cqe *answer;
        ASSERT_EQ(io_uring_submit(&ring), 1);
        ASSERT_EQ(io_uring_wait_cqe(&ring, &answer), 0);
        ASSERT_EQ(answer->res, -EFAULT);
        io_uring_cqe_seen(&ring, answer);
    }
    io_uring_queue_exit(&ring);
    test_file_destroy(&file);
}

static void assert_freeing_waits(hipError_t (*release)(void *), void *memory)
{
    struct blocker blocker;
    block_stream(&blocker, test_stream_create());
    assert_waits_for(&blocker, release, memory);
}

Test(memory, freeing_and_unpinning_wait_for_the_whole_device)
{
    static char host[100];
    ASSERT_HIP(hipHostRegister(host, sizeof host, 0));
    assert_freeing_waits(hipFree, new_device_memory(1));
    assert_freeing_waits(hipHostFree, new_pinned_memory(1));
    assert_freeing_waits(hipHostUnregister, host);
}

Test(memory, allocating_and_pinning_do_not_wait_for_the_device)
{
    static char host[100];
    struct blocker blocker;
    block_stream(&blocker, NULL);
    cr_assert(new_device_memory(1) && new_pinned_memory(1));
    ASSERT_HIP(hipHostRegister(host, sizeof host, 0));
    ASSERT_EQ(hipStreamQuery(NULL), hipErrorNotReady);
}

Test(memory, only_the_start_of_a_live_allocation_of_the_right_kind_is_freed)
{
    char *device = new_device_memory(100);
    ASSERT_EQ(hipFree(device + 1), hipErrorInvalidValue);
    ASSERT_EQ(hipHostFree(device), hipErrorInvalidValue);
    ASSERT_EQ(hipHostUnregister(device), hipErrorHostMemoryNotRegistered);
    ASSERT_HIP(hipFree(device));
    ASSERT_EQ(hipFree(device), hipErrorInvalidValue);
    ASSERT_HIP(hipFree(NULL));
    ASSERT_EQ(hipcpuLiveObjects(), 0);
}

Test(memory, impossible_sizes_and_flags_are_refused)
{
    void *memory = &memory;
    size_t pitch;
    ASSERT_HIP(hipMalloc(&memory, 0));
    cr_assert_null(memory);
    ASSERT_EQ(hipMalloc(&memory, SIZE_MAX), hipErrorOutOfMemory);
    ASSERT_EQ(hipHostMalloc(&memory, SIZE_MAX, 0), hipErrorOutOfMemory);
    ASSERT_EQ(hipMallocPitch(&memory, &pitch, SIZE_MAX / 2, 4), hipErrorOutOfMemory);
    ASSERT_EQ(hipMalloc(NULL, 1), hipErrorInvalidValue);
    ASSERT_EQ(hipExtMallocWithFlags(&memory, 4, hipMallocSignalMemory), hipErrorInvalidValue);
    ASSERT_EQ(hipHostMalloc(&memory, 1, hipHostMallocCoherent | hipHostMallocNonCoherent),
              hipErrorInvalidValue);
}

Test(memory, registered_ranges_may_touch_but_not_overlap)
{
    static char host[300];
    ASSERT_HIP(hipHostRegister(host + 100, 100, 0));
    ASSERT_EQ(hipHostRegister(host, 101, 0), hipErrorHostMemoryAlreadyRegistered);
    ASSERT_EQ(hipHostRegister(host + 199, 2, 0), hipErrorHostMemoryAlreadyRegistered);
    ASSERT_EQ(hipHostRegister(new_device_memory(8), 8, 0), hipErrorInvalidValue);
    ASSERT_EQ(hipHostRegister((void *)4096, 8, 0), hipErrorInvalidValue);
    ASSERT_HIP(hipHostRegister(host, 100, 0));
    ASSERT_EQ(hipcpuPinnedBytes(), 200);

    void *mapped;
    ASSERT_HIP(hipHostGetDevicePointer(&mapped, host + 199, 0));
    ASSERT_EQ(hipHostGetDevicePointer(&mapped, host + 200, 0), hipErrorInvalidValue);
    ASSERT_HIP(hipHostUnregister(host));
    ASSERT_EQ(hipcpuPinnedBytes(), 100);
}

Test(memory, an_inner_pointer_gives_the_range_of_its_allocation)
{
    size_t before, after, size;
    ASSERT_HIP(hipMemGetInfo(&before, &size));
    char *device = new_device_memory(1000);
    ASSERT_HIP(hipMemGetInfo(&after, &size));
    ASSERT_EQ(before - after, 1000);

    void *base;
    ASSERT_HIP(hipMemGetAddressRange(&base, &size, device + 999));
    cr_assert(base == device && size == 1000);
    ASSERT_HIP(hipPointerGetAttribute(&base, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 5));
    cr_assert_eq(base, device);
    cr_assert_neq(hipMemGetAddressRange(&base, &size, device + 1000), hipSuccess);
}

/* The type is the first field under either of its names. Gives -1 if the call fails. */
static int type_of(const void *pointer)
{
    hipPointerAttribute_t attributes;
    int type = -1;
    if (hipPointerGetAttributes(&attributes, pointer) == hipSuccess)
        memcpy(&type, &attributes, sizeof type);
    return type;
}

static void assert_types(const char *version, int pageable, int pinned, int device, int managed)
{
    set_control("HIPCPU_VERSION", version);
    void *shared;
    ASSERT_HIP(hipMallocManaged(&shared, 1, hipMemAttachGlobal));
    ASSERT_EQ(type_of(&shared), pageable);
    ASSERT_EQ(type_of(new_pinned_memory(1)), pinned);
    ASSERT_EQ(type_of(new_device_memory(1)), device);
    ASSERT_EQ(type_of(shared), managed);
}

Test(memory, pointer_attributes_follow_rocm_5)
{
    assert_types("50221153", -1, 0, 1, 0);
}

Test(memory, pointer_attributes_follow_rocm_6)
{
    assert_types("60342134", 0, 1, 2, 3);
}

Test(memory, a_free_on_a_stream_happens_in_its_turn)
{
    hipStream_t stream = test_stream_create();
    struct blocker blocker;
    block_stream(&blocker, stream);
    void *device;
    ASSERT_HIP(hipMallocAsync(&device, 100, stream));
    ASSERT_HIP(hipMemsetAsync(device, 1, 100, stream));
    ASSERT_HIP(hipFreeAsync(device, stream));
    ASSERT_EQ(hipFreeAsync(device, stream), hipErrorInvalidValue);
    const size_t live = hipcpuLiveObjects();
    blocker_release(&blocker);
    ASSERT_HIP(hipStreamSynchronize(stream));
    ASSERT_EQ(hipcpuLiveObjects(), live - 1);
}

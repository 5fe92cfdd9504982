#include "fixtures.h"
#include "launchers.h"

static void use_two_devices(void)
{
    set_control("HIPCPU_DEVICES", "2");
}

TestSuite(devices, .init = use_two_devices);

static bool starts_on_device_0(unsigned index, void *unused)
{
    (void)unused;
    int device;
    return !hipGetDevice(&device) && device == (int)index;
}

Test(devices, objects_belong_to_the_current_device_of_their_thread)
{
    ASSERT_EQ(hipSetDevice(2), hipErrorInvalidDevice);
    ASSERT_HIP(hipSetDevice(1));
    ASSERT_EQ(failures_on_threads(1, starts_on_device_0, NULL), 0);
    hipStream_t stream = test_stream_create();
    void *memory = new_device_memory(1);
    ASSERT_HIP(hipSetDevice(0));
    hipPointerAttribute_t attributes;
    ASSERT_HIP(hipPointerGetAttributes(&attributes, memory));
    ASSERT_EQ(attributes.device, 1);
    ASSERT_EQ(hipGetStreamDeviceId(stream), 1);
    ASSERT_EQ(hipGetStreamDeviceId(NULL), 0);
}

Test(devices, each_describes_itself)
{
    hipUUID uuids[2];
    ASSERT_HIP(hipDeviceGetUuid(&uuids[0], 0));
    ASSERT_HIP(hipDeviceGetUuid(&uuids[1], 1));
    cr_assert_arr_neq(&uuids[0], &uuids[1], sizeof(hipUUID));
    hipDeviceProp_t properties;
    ASSERT_HIP(hipGetDeviceProperties(&properties, 1));
    cr_assert_str_eq(properties.name, "hipcpu");
    int threads;
    ASSERT_HIP(hipDeviceGetAttribute(&threads, hipDeviceAttributeMaxThreadsPerBlock, 1));
    ASSERT_EQ(threads, properties.maxThreadsPerBlock);
    ASSERT_EQ(hipGetDeviceProperties(&properties, 2), hipErrorInvalidDevice);
}

Test(devices, an_event_is_recorded_on_its_own_device_and_awaited_on_any)
{
    hipEvent_t event = new_event();
    struct blocker blocker;
    block_stream(&blocker, NULL);
    ASSERT_HIP(hipEventRecord(event, NULL));
    ASSERT_HIP(hipSetDevice(1));
    ASSERT_HIP(hipDeviceSynchronize());
    ASSERT_EQ(hipEventRecord(event, NULL), hipErrorInvalidHandle);
    ASSERT_HIP(hipStreamWaitEvent(NULL, event, 0));
    ASSERT_EQ(hipStreamQuery(NULL), hipErrorNotReady);
    blocker_release(&blocker);
    ASSERT_HIP(hipDeviceSynchronize());
}

Test(devices, a_kernel_needs_peer_access_for_memory_of_another_but_a_copy_does_not)
{
    unsigned *cells = new_device_memory(KIB);
    ASSERT_HIP(hipMemset(cells, 0, KIB));
    ASSERT_HIP(hipSetDevice(1));
    ASSERT_EQ(launch_census(cells, 1, NULL), hipErrorIllegalAddress);
    ASSERT_EQ(byte_at(cells, 0), 0);
    ASSERT_HIP(hipDeviceEnablePeerAccess(0, 0));
    ASSERT_HIP(launch_census(cells, 1, NULL));
    void *near = new_device_memory(1);
    ASSERT_HIP(hipMemcpyPeer(near, 1, cells, 0, 1));
    ASSERT_EQ(byte_at(near, 0), 1);
    ASSERT_EQ(hipDeviceEnablePeerAccess(0, 0), hipErrorPeerAccessAlreadyEnabled);
}

Test(devices, a_reset_destroys_the_objects_of_one_device)
{
    for (int i = 0; i < 20; i++) {
        ASSERT_HIP(hipSetDevice(i % 2));
        cr_assert(new_device_memory(1) && new_event() && test_stream_create());
    }
    ASSERT_HIP(hipDeviceReset());
    ASSERT_EQ(hipcpuLiveObjects(), 30);
    ASSERT_HIP(hipSetDevice(0));
    ASSERT_HIP(hipDeviceReset());
    ASSERT_EQ(hipcpuLiveObjects(), 0);
}

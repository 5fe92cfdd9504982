#include "fixtures.h"

Test(controls, the_nth_call_of_a_function_fails_once_and_does_nothing)
{
    void *memory;
    hipcpuFailCall("hipMalloc", 2, hipErrorOutOfMemory);
    ASSERT_HIP(hipMalloc(&memory, 1));
    ASSERT_HIP(hipFree(memory));
    ASSERT_EQ(hipMalloc(&memory, 1), hipErrorOutOfMemory);
    ASSERT_EQ(hipcpuLiveObjects(), 0);
    ASSERT_HIP(hipMalloc(&memory, 1));
    ASSERT_EQ(hipcpuCallCount("hipMalloc"), 3);
    ASSERT_EQ(hipcpuCallCount(NULL), 4);
}

Test(controls, a_fault_for_any_function_counts_all_and_can_be_disarmed)
{
    hipcpuFailCall(NULL, 2, hipErrorUnknown);
    ASSERT_HIP(hipInit(0));
    ASSERT_EQ(hipDeviceSynchronize(), hipErrorUnknown);
    hipcpuFailCall(NULL, 1, hipErrorUnknown);
    hipcpuFailCall(NULL, 0, hipErrorUnknown);
    ASSERT_HIP(hipInit(0));
}

Test(controls, the_last_error_stays_until_it_is_taken)
{
    ASSERT_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
    ASSERT_HIP(hipSetDevice(0));
    ASSERT_EQ(hipPeekAtLastError(), hipErrorInvalidDevice);
    cr_assert_str_eq(hipGetErrorName(hipGetLastError()), "hipErrorInvalidDevice");
    ASSERT_HIP(hipGetLastError());
    cr_assert_str_eq(hipGetErrorName((hipError_t)998), "hipErrorUnknown");
}

Test(controls, features_can_be_switched_off)
{
    set_control("HIPCPU_DISABLE", "wait-values,kernels,graphs,stream-ids,host-func");
    int supported;
    unsigned long long id;
    ASSERT_HIP(hipDeviceGetAttribute(&supported, hipDeviceAttributeCanUseStreamWaitValue, 0));
    ASSERT_EQ(supported, 0);
    ASSERT_EQ(hipcpuHasCopyKernel(), 0);
    ASSERT_EQ(hipStreamWaitValue32(NULL, &id, 0, 0, 0), hipErrorNotSupported);
    ASSERT_EQ(hipStreamGetId(NULL, &id), hipErrorNotSupported);
    ASSERT_EQ(hipLaunchHostFunc(NULL, count_up, NULL), hipErrorNotSupported);
    ASSERT_EQ(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeGlobal),
              hipErrorNotSupported);
}

Test(controls, with_no_devices_calls_say_so)
{
    set_control("HIPCPU_DEVICES", "0");
    int number = -1;
    ASSERT_EQ(hipGetDeviceCount(&number), hipErrorNoDevice);
    ASSERT_EQ(number, 0);
    ASSERT_EQ(hipStreamSynchronize(NULL), hipErrorNoDevice);
    ASSERT_HIP(hipRuntimeGetVersion(&number));
}

Test(controls, a_bad_number_stops_the_runtime_and_is_named)
{
    set_control("HIPCPU_QUEUES", "17");
    ASSERT_EQ(hipInit(0), hipErrorNotInitialized);
    cr_assert_str_eq(hipGetErrorString(hipErrorNotInitialized),
                     "HIPCPU_QUEUES must be a number from 1 to 16");
}

Test(controls, an_unknown_feature_stops_the_runtime_and_is_named)
{
    set_control("HIPCPU_DISABLE", "graph");
    cr_assert(strstr(hipGetErrorString(hipInit(0)), "HIPCPU_DISABLE takes only wait-values, "));
}

/* The program loads its HIP runtime after it has called the library, and another is installed. */

#include <sluice.h>

#include "tests/device/loading.h"
#include "tests/rig/bare.h"

#define TEXT "some text"

static hipFileHandle_t handle;

static void set_up(const char *installed_devices)
{
    setenv("ROCM_PATH", ROCM, 1);
    setenv("HIPCPU_DEVICES", installed_devices, 1);
    hipFileDescr_t file = {.type = hipFileHandleTypeOpaqueFD,
                           .handle.fd = bare_file(TEXT, sizeof TEXT, 0)};
    CHECK_OK(hipFileHandleRegister(&handle, &file));
}

static void assert_device_read_works_or_says_why(void)
{
    setenv("HIPCPU_DEVICES", "1", 1);
    void *runtime = load(HIPCPU, RTLD_LOCAL);
    hipError_t (*allocate)(void **, size_t);
    hipError_t (*copy)(void *, const void *, size_t, hipMemcpyKind);
    *(void **)&allocate = dlsym(runtime, "hipMalloc");
    *(void **)&copy = dlsym(runtime, "hipMemcpy");
    void *device = NULL;
    CHECK_HIP(allocate(&device, sizeof TEXT));

    if (hipFileRead(handle, device, sizeof TEXT, 0, 0) < 0) {
        const char *message = hipFileExtLastErrorMessage();
        cr_assert(strstr(message, "runtime"), "%s", message);
        return;
    }
    char text[sizeof TEXT] = "";
    CHECK_HIP(copy(text, device, sizeof text, hipMemcpyDeviceToHost));
    cr_assert_str_eq(text, TEXT);
}

static void ask_for_info(void)
{
    hipFileExtInfo_t info;
    CHECK_OK(hipFileExtGetInfo(&info, sizeof info));
}

Test(late_runtime, serves_after_a_question_that_found_one_with_no_device)
{
    set_up("0");
    ask_for_info();
    assert_device_read_works_or_says_why();
}

Test(late_runtime, serves_after_a_question_that_found_one_with_a_device)
{
    set_up("1");
    ask_for_info();
    assert_device_read_works_or_says_why();
}

Test(late_runtime, serves_after_a_stream_was_refused_for_want_of_a_device)
{
    set_up("0");
    ssize_t result;
    cr_assert_eq(hipFileExtSyncAsync(handle, &result, NULL).err, hipFileHipDriverError);
    assert_device_read_works_or_says_why();
}

Test(late_runtime, one_with_a_long_path_is_named_whole_and_serves_libsluice)
{
    char slashes[600] = "";
    char path[PATH_MAX];
    memset(slashes, '/', sizeof slashes - 1);
    snprintf(path, sizeof path, "%s%s.", ROCM, slashes);
    set_up("1");
    setenv("ROCM_PATH", path, 1);
    hipFileExtInfo_t info;
    CHECK_OK(hipFileExtGetInfo(&info, sizeof info));
    cr_assert_str_eq(strrchr(info.runtime, '/'), "/libamdhip64.so.7");
    cr_assert(strncmp(info.runtime_path, path, strlen(path)) == 0, "%s", info.runtime_path);

    const sluice_array array = {.name = "x", .dtype = SLUICE_UINT8};
    sluice_job *job = NULL;
    snprintf(path, sizeof path, "%s/%d.npy", ROCM, getpid());
    const int status =
        sluice_save(path, &(sluice_part){.array = &array, .data = slashes}, 1, NULL, NULL, &job);
    cr_assert(!status && !sluice_finish(job), "%s", sluice_last_error());
    cr_assert_eq(unlink(path), 0);
}

/* As AMD's Python binding does. */
Test(late_runtime, its_last_error_can_be_asked_by_a_program_that_links_only_libhipfile)
{
    CHECK_HIP(hipPeekAtLastError());
    hipError_t (*set_device)(int) = dlsym(load(HIPCPU, RTLD_LOCAL), "hipSetDevice");
    cr_assert_eq(set_device(99), hipErrorInvalidDevice);
    cr_assert_eq(hipPeekAtLastError(), hipErrorInvalidDevice);
}

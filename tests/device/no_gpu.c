/* What a user of the public API sees with AMD's real runtime and no GPU. */

#include <sys/mman.h>

#include <hipfile_ext.h>

#include "tests/device/real_rocm.h"

static hipFileHandle_t handle;

static void set_up(void)
{
    hide_gpus();
    hipFileDescr_t file = {.type = hipFileHandleTypeOpaqueFD};
    file.handle.fd = memfd_create("text", MFD_CLOEXEC);
    cr_assert_eq(write(file.handle.fd, "some text", 9), 9);
    cr_assert_eq(hipFileHandleRegister(&handle, &file).err, hipFileSuccess);
    load_renamed_rocm();
}

static void check_says_no_device(hipFileError_t error)
{
    cr_assert_eq(error.err, hipFileHipDriverError);
    cr_assert_eq(error.hip_drv_err, hipErrorNoDevice);
    cr_assert(strstr(hipFileExtLastErrorMessage(), "found no device"), "%s",
              hipFileExtLastErrorMessage());
    cr_assert_eq(count_mapped("libamdhip64"), 1);
}

Test(no_gpu, a_stream_read_says_that_there_is_no_device)
{
    set_up();
    char text[16] = "";
    size_t size = 9;
    hoff_t offset = 0;
    ssize_t result = 0;
    check_says_no_device(hipFileReadAsync(handle, text, &size, &offset, &offset, &result, NULL));
    cr_assert_str_empty(text);
}

Test(no_gpu, registering_a_stream_says_that_there_is_no_device)
{
    set_up();
    check_says_no_device(hipFileStreamRegister((hipStream_t)&handle, 0));
}

Test(no_gpu, host_memory_still_works)
{
    set_up();
    char text[16] = "";
    cr_assert_eq(hipFileRead(handle, text, 9, 0, 0), 9);
    cr_assert_str_eq(text, "some text");
}

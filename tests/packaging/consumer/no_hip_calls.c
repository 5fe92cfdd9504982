/* Hands hipFile the null stream without ever calling HIP, so only the link flags keep a runtime in
 * the program. HIP's header comes first, so it depends on the compile flags too. */

#include <hip/hip_runtime_api.h>
#include <hipfile_ext.h>

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

int main(void)
{
    hipFileDescr_t file = {.type = hipFileHandleTypeOpaqueFD};
    file.handle.fd = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    hipFileHandle_t handle;
    REQUIRE(hipFileHandleRegister(&handle, &file).err == hipFileSuccess);

    char text[] = "through a stream";
    size_t size = sizeof text;
    hoff_t offset = 0;
    ssize_t result = 0;
    REQUIRE(hipFileStreamRegister(NULL, 0).err == hipFileSuccess);
    REQUIRE(hipFileWriteAsync(handle, text, &size, &offset, &offset, &result, NULL).err ==
            hipFileSuccess);
    REQUIRE(hipFileStreamDeregister(NULL).err == hipFileSuccess);
    REQUIRE(result == sizeof text);

    char stored[sizeof text];
    REQUIRE(pread(file.handle.fd, stored, sizeof stored, 0) == sizeof stored);
    REQUIRE(memcmp(stored, text, sizeof text) == 0);

    hipFileExtInfo_t info;
    REQUIRE(hipFileExtGetInfo(&info, sizeof info).err == hipFileSuccess);
    REQUIRE(strstr(info.runtime, "libhipcpu") != NULL);
    return EXIT_SUCCESS;
}

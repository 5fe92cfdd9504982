/* Loads the library, does I/O, and unloads it with the driver still open, several times over. */

#include <hipfile.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

#define FIND(name) ((__typeof__(&(name)))find(library, #name))

/* Large enough to need the library's threads. */
static char written[4 << 20], stored[sizeof written];

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    require(function != NULL, name);
    return function;
}

int main(void)
{
    for (int round = 1; round <= 3; round++) {
        void *library = dlopen("libhipfile.so", RTLD_NOW | RTLD_LOCAL);
        require(library != NULL, dlerror());

        hipFileDescr_t file = {.type = hipFileHandleTypeOpaqueFD};
        file.handle.fd = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
        hipFileHandle_t handle;
        REQUIRE(FIND(hipFileHandleRegister)(&handle, &file).err == hipFileSuccess);
        memset(written, round, sizeof written);
        REQUIRE(FIND(hipFileWrite)(handle, written, sizeof written, 1, 0) == sizeof written);
        REQUIRE(pread(file.handle.fd, stored, sizeof stored, 1) == sizeof stored);
        REQUIRE(memcmp(stored, written, sizeof written) == 0);

        FIND(hipFileHandleDeregister)(handle);
        if (round == 2)
            REQUIRE(FIND(hipFileDriverClose)().err == hipFileSuccess);
        REQUIRE(close(file.handle.fd) == 0 && dlclose(library) == 0);
    }
    return EXIT_SUCCESS;
}

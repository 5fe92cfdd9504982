#include "tools/common/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "tools/common/symbols.h"

bool library_load(struct library *library, const char *path, const char *prefix,
                  struct problem *problem)
{
    static const struct symbol symbols[] = {
#define SYMBOL(name, required) {#name, offsetof(struct library, name), required},
        LIBRARY_CALLS(SYMBOL)
#undef SYMBOL
    };
    char own[PATH_MAX];
    if (!path) {
        symbols_own_library("libhipfile.so.0", own);
        path = own;
    }
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return FAIL(problem, "%s", dlerror());
    if (!symbols_bind(handle, prefix, symbols, COUNT_OF(symbols), library, problem))
        return FAIL(problem, "%s is not a %s library: %s", path, prefix, problem->text);

    /* cufile.h gives this name to its callers' cuFileDriverClose. */
    static const struct symbol newer = {"DriverClose_v2", offsetof(struct library, DriverClose),
                                        true};
    if (strcmp(prefix, "cuFile") == 0 && dlsym(handle, "cuFileDriverClose_v2"))
        symbols_bind(handle, prefix, &newer, 1, library, problem);

    char landmark[32];
    symbols_origin(handle, TEXT_SET(landmark, "%sRead", prefix), library->path);
    library->prefix = prefix;
    return true;
}

static const char *describe(const struct library *library, long code, char text[32])
{
    if (code < HIPFILE_BASE_ERR)
        return strerror((int)code);
    if (library->GetOpErrorString)
        return library->GetOpErrorString((hipFileOpError_t)code);
    return text_set(text, 32, "error %ld", code);
}

bool library_succeeded(const struct library *library, hipFileError_t error, const char *call,
                       struct problem *problem)
{
    if (error.err == hipFileSuccess)
        return true;
    if (library->ExtLastErrorMessage && *library->ExtLastErrorMessage())
        return FAIL(problem, "%s", library->ExtLastErrorMessage());
    char text[32];
    return FAIL(problem, "%s%s: %s", library->prefix, call,
                describe(library, labs((int)error.err), text));
}

bool library_register(const struct library *library, int fd, hipFileHandle_t *handle,
                      struct problem *problem)
{
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = fd};
    return CALL(library, problem, HandleRegister, handle, &description);
}

bool library_moved(const struct library *library, ssize_t result, size_t size,
                   struct problem *problem)
{
    if (result == (ssize_t)size)
        return true;
    if (result >= 0)
        return FAIL(problem, "a transfer moved %zd bytes of %zu", result, size);
    char text[32];
    return FAIL(problem, "a transfer failed: %s", describe(library, -result, text));
}

bool library_transfer(const struct library *library, bool write, hipFileHandle_t handle, void *base,
                      size_t size, off_t file_offset, off_t buffer_offset, struct problem *problem)
{
    const ssize_t result = write ? library->Write(handle, base, size, file_offset, buffer_offset)
                                 : library->Read(handle, base, size, file_offset, buffer_offset);
    return library_moved(library, result == -1 ? -errno : result, size, problem);
}

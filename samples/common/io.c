#include "common/io.h"

#include "common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *last_failure(hipFileError_t error)
{
    const char *message = hipFileExtLastErrorMessage();
    return *message ? message : hipFileGetOpErrorString(error.err);
}

void check_hip(hipError_t error, const char *call)
{
    if (error != hipSuccess)
        die("%.*s: %s", (int)strcspn(call, "("), call, hipGetErrorName(error));
}

void check_hipfile(hipFileError_t error, const char *call)
{
    if (error.err != hipFileSuccess)
        die("%.*s: %s", (int)strcspn(call, "("), call, last_failure(error));
}

hipFileExtInfo_t open_driver(void)
{
    hipFileExtInfo_t info;
    CHECK_HIPFILE(hipFileDriverOpen());
    CHECK_HIPFILE(hipFileExtGetInfo(&info, sizeof info));
    if (info.runtime_error != hipSuccess)
        die("no usable device: %s", hipFileExtLastErrorMessage());
    return info;
}

void print_runtime(FILE *out, const hipFileExtInfo_t *info)
{
    char device[256];
    CHECK_HIP(hipDeviceGetName(device, sizeof device, 0));
    const char *slash = strrchr(info->runtime, '/');
    fprintf(out, "HIP runtime  %s, on %s%s%s\n", slash ? slash + 1 : info->runtime, device,
            info->wait_values ? "" : ", without wait-values",
            info->copy_kernel ? "" : ", without a copy kernel");
    fprintf(out, "I/O engine   %s", info->engine);
    if (info->engine_errno)
        fprintf(out, " (io_uring was refused: %s)", strerror(info->engine_errno));
    fputc('\n', out);
}

void *device_allocate(size_t size, const char *what)
{
    void *memory;
    const hipError_t error = hipMalloc(&memory, size ? size : 1);
    if (error != hipSuccess)
        die("no room on the device for %s (%.1f MiB): %s", what, in_mib(size),
            hipGetErrorName(error));
    return memory;
}

bool file_open(struct file *file, const char *path, int flags, struct problem *problem)
{
    file->fd = open(path, flags | O_CLOEXEC);
    if (file->fd < 0 && errno == EINVAL)
        file->fd = open(path, (flags & ~O_DIRECT) | O_CLOEXEC);
    if (file->fd < 0)
        return REFUSE(problem, "%s", strerror(errno));

    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = file->fd};
    const hipFileError_t error = hipFileHandleRegister(&file->handle, &description);
    if (error.err == hipFileSuccess)
        return true;
    close(file->fd);
    return REFUSE(problem, "%s", last_failure(error));
}

void file_close(const struct file *file)
{
    hipFileHandleDeregister(file->handle);
    close(file->fd);
}

hipFileIOParams_t file_request(const struct file *file, hipFileOpcode_t opcode,
                               uint64_t file_offset, void *buffer, uint64_t buffer_offset,
                               size_t size)
{
    return (hipFileIOParams_t){
        .mode = hipFileBatch,
        .opcode = opcode,
        .fh = file->handle,
        .u.batch = {.devPtr_base = buffer,
                    .file_offset = (int64_t)file_offset,
                    .devPtr_offset = (int64_t)buffer_offset,
                    .size = size},
    };
}

bool event_is_whole(const hipFileIOEvents_t *event, size_t size, struct problem *problem)
{
    if (event->status == hipFileFailed) {
        const int code = (int)-(ssize_t)event->ret;
        return REFUSE(problem, "%s", IS_HIPFILE_ERR(code) ? HIPFILE_ERRSTR(code) : strerror(code));
    }
    if (event->status != hipFileComplete)
        return REFUSE(problem, "%s", event->status == hipFileTimeout ? "timed out" : "cancelled");
    return event->ret == size ||
           REFUSE(problem, "truncated while in use: got %zu of %zu bytes", event->ret, size);
}

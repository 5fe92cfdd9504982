#include "runtime/driver/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "device/device.h"

#define MESSAGE_SIZE 768

static _Thread_local struct {
    char message[MESSAGE_SIZE];
    hipError_t hip_error;
} last;

#define TEXT(code, text) [(code)-HIPFILE_BASE_ERR] = (text)
static const char *const texts[] = {
    TEXT(hipFileDriverNotInitialized, "The driver is not open"),
    TEXT(hipFileDriverInvalidProps, "A driver property is not valid"),
    TEXT(hipFileDriverUnsupportedLimit, "The value is outside what the driver supports"),
    TEXT(hipFileDriverVersionMismatch, "The driver's version does not match"),
    TEXT(hipFileDriverVersionReadError, "The driver's version cannot be read"),
    TEXT(hipFileDriverClosing, "The driver is closing or closed"),
    TEXT(hipFilePlatformNotSupported, "This platform is not supported"),
    TEXT(hipFileIONotSupported, "This kind of I/O is not supported on the file"),
    TEXT(hipFileDeviceNotSupported, "This device is not supported"),
    TEXT(hipFileDriverError, "The driver failed"),
    TEXT(hipFileHipDriverError, "A HIP call failed"),
    TEXT(hipFileHipPointerInvalid, "The device pointer is not valid"),
    TEXT(hipFileHipMemoryTypeInvalid, "This kind of memory is not allowed"),
    TEXT(hipFileHipPointerRangeError, "The range runs past its allocation"),
    TEXT(hipFileHipContextMismatch, "The memory belongs to another HIP context"),
    TEXT(hipFileInvalidMappingSize, "The size is more than can be mapped"),
    TEXT(hipFileInvalidMappingRange, "The range lies outside the mapping"),
    TEXT(hipFileInvalidFileType, "This type of file is not supported"),
    TEXT(hipFileInvalidFileOpenFlag, "The file was opened with a flag that is not supported"),
    TEXT(hipFileDIONotSet, "The file was opened without O_DIRECT"),
    TEXT(hipFileInvalidValue, "An argument is not valid"),
    TEXT(hipFileMemoryAlreadyRegistered, "The buffer is already registered"),
    TEXT(hipFileMemoryNotRegistered, "The buffer is not registered"),
    TEXT(hipFilePermissionDenied, "Access is denied"),
    TEXT(hipFileDriverAlreadyOpen, "The driver is already open"),
    TEXT(hipFileHandleNotRegistered, "The file handle is not registered"),
    TEXT(hipFileHandleAlreadyRegistered, "The file is already registered"),
    TEXT(hipFileDeviceNotFound, "The device was not found"),
    TEXT(hipFileInternalError, "The library could not do the work"),
    TEXT(hipFileGetNewFDFailed, "No new file descriptor could be had"),
    TEXT(hipFileDriverSetupError, "The driver could not be set up"),
    TEXT(hipFileIODisabled, "The settings rule this I/O out"),
    TEXT(hipFileBatchSubmitFailed, "The batch could not be submitted"),
    TEXT(hipFileGPUMemoryPinningFailed, "The memory could not be pinned"),
    TEXT(hipFileBatchFull, "The batch has no room for these requests"),
    TEXT(hipFileAsyncNotSupported, "This work cannot be done on a stream"),
    TEXT(hipFileInternalBatchSetupError, "A batch could not be set up"),
    TEXT(hipFileInternalBatchSubmitError, "A batch could not take its requests"),
    TEXT(hipFileInternalBatchGetStatusError, "A batch's events could not be collected"),
    TEXT(hipFileInternalBatchCancelError, "A batch could not be cancelled"),
    TEXT(hipFileNoMemError, "There is not enough memory"),
    TEXT(hipFileIOError, "The I/O failed"),
    TEXT(hipFileInternalBufRegisterError, "The buffer could not be registered"),
    TEXT(hipFileHashOprError, "A table could not be updated"),
    TEXT(hipFileInvalidContextError, "The GPU context is not valid"),
    TEXT(hipFileInternalDriverError, "The kernel's driver failed"),
    TEXT(hipFileBatchNoCompatError, "The batch needs compat mode, which is off"),
};

/* Formats aside, because an argument may be the thread's last message. */
static PRINTF_LIKE(2, 0) void record(const char *cause, const char *format, va_list arguments)
{
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    const size_t length = strlen(message);
    if (cause && snprintf(message + length, sizeof message - length, ": %s", cause) < 0)
        message[length] = '\0';
    memcpy(last.message, message, strlen(message) + 1);
    log_write(LOG_ERROR, "%s", message);
}

int fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(NULL, format, arguments);
    va_end(arguments);
    return -code;
}

int fail_hip(hipError_t error, const char *format, ...)
{
    char cause[MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s (HIP error %d)", device_error_text(error), (int)error);
    last.hip_error = error;

    va_list arguments;
    va_start(arguments, format);
    record(cause, format, arguments);
    va_end(arguments);
    return -hipFileHipDriverError;
}

int fail_within(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(last.message, format, arguments);
    va_end(arguments);
    return status;
}

const char *error_text(int code)
{
    const char *text = NULL;
    if (code >= 0 && code < HIPFILE_BASE_ERR)
        text = strerrordesc_np(code);
    else if (code > 0 && (size_t)(code - HIPFILE_BASE_ERR) < COUNT_OF(texts))
        text = texts[code - HIPFILE_BASE_ERR];
    return text ? text : "Unknown error code";
}

const char *error_last_message(void)
{
    return last.message;
}

static hipFileOpError_t code_for_errno(int error)
{
    switch (error) {
    case EINVAL:
    case EBADF:
    case EFAULT:
        return hipFileInvalidValue;
    case EACCES:
    case EPERM:
        return hipFilePermissionDenied;
    case EMFILE:
    case ENFILE:
        return hipFileGetNewFDFailed;
    default:
        return hipFileInternalError;
    }
}

hipFileError_t error_to_public(int status)
{
    if (status >= 0)
        return (hipFileError_t){hipFileSuccess, hipSuccess};
    if (status == -hipFileHipDriverError)
        return (hipFileError_t){hipFileHipDriverError,
                                last.hip_error ? last.hip_error : hipErrorUnknown};
    return (hipFileError_t){-status > HIPFILE_BASE_ERR ? (hipFileOpError_t)-status
                                                       : code_for_errno(-status),
                            hipSuccess};
}

#include "arrays/support/error.h"

#include <hipfile_ext.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char sentence[ERROR_TEXT_SIZE];

const char *sluice_last_error(void)
{
    return sentence;
}

const char *sluice_version(void)
{
    return SLUICE_VERSION;
}

/* Sets "head: cause". A long head is cut, so that the cause survives. Either may be `sentence`. */
static void compose(const char *format, va_list arguments, const char *cause)
{
    char text[ERROR_TEXT_SIZE];
    const size_t tail = cause ? strnlen(cause, sizeof text * 3 / 4) : 0;
    vsnprintf(text, sizeof text - tail - 2, format, arguments);
    if (cause)
        snprintf(text + strlen(text), tail + 3, ": %s", cause);
    memcpy(sentence, text, strlen(text) + 1);
}

void error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, NULL);
    va_end(arguments);
}

void error_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, sentence);
    va_end(arguments);
}

int error_set_system(const char *format, ...)
{
    const int code = errno;
    char buffer[128];
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, strerror_r(code, buffer, sizeof buffer));
    va_end(arguments);
    return code;
}

int error_number(long long code)
{
    switch (code) {
    case hipFileGetNewFDFailed:
        return EMFILE;
    case hipFileInvalidValue:
    case hipFileHipPointerInvalid:
    case hipFileHipPointerRangeError:
    case hipFileHipMemoryTypeInvalid:
        return EINVAL;
    case hipFileDeviceNotFound:
        return ENODEV;
    default:
        return code < HIPFILE_BASE_ERR ? (int)code : EIO;
    }
}

int error_from_hipfile(hipFileError_t error, const char *action)
{
    if (error.err == hipFileSuccess)
        return 0;
    return FAIL(error_number(error.err), "%s: %s", action, hipFileExtLastErrorMessage());
}

int error_from_result(ssize_t result, const char *action)
{
    if (IS_HIPFILE_ERR(result))
        return FAIL(error_number(-result), "%s: %s", action, HIPFILE_ERRSTR(result));
    errno = (int)-result;
    return FAIL_SYSTEM("%s", action);
}

void failure_keep(struct failure *failure, int status)
{
    if (status >= 0 || failure->status)
        return;
    failure->status = status;
    memcpy(failure->text, sentence, strlen(sentence) + 1);
}

int failure_raise(const struct failure *failure)
{
    if (failure->status)
        error_set("%s", failure->text);
    return failure->status;
}

int options_copy(void *ours, size_t size, const void *theirs)
{
    memset(ours, 0, size);
    if (!theirs)
        return 0;
    const size_t given = *(const size_t *)theirs;
    if (given < 2 * sizeof given || given > 4096 || given % sizeof given)
        return FAIL(EINVAL, "struct_size is %zu: set it to the size of the options", given);
    for (size_t at = size; at < given; at++)
        if (((const char *)theirs)[at])
            return FAIL(ENOTSUP, "the options use a field that Sluice %s lacks", SLUICE_VERSION);
    memcpy(ours, theirs, given < size ? given : size);
    return 0;
}

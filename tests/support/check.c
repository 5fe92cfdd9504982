#include "tests/support/check.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char current_case[256];

void note_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

void assert_hip_at(hipError_t error, const char *text, const char *file, int line)
{
    if (error != hipSuccess)
        cr_assert_fail("%s:%d: %s gave %s [%s]", file, line, text, hipGetErrorName(error),
                       current_case);
}

void assert_code_at(hipFileError_t error, hipFileOpError_t code, const char *text, const char *file,
                    int line)
{
    if (error.err != code)
        cr_assert_fail("%s:%d: %s gave %d, not %d (last error: %s) [%s]", file, line, text,
                       error.err, code, hipFileExtLastErrorMessage(), current_case);
}

void assert_equal_at(long long actual, long long expected, const char *text, const char *file,
                     int line)
{
    if (actual != expected)
        cr_assert_fail("%s:%d: %s is %lld, not %lld (last error: %s) [%s]", file, line, text,
                       actual, expected, hipFileExtLastErrorMessage(), current_case);
}

void assert_same_bytes(const void *actual, const void *expected, size_t size, ptrdiff_t first_index,
                       const char *what)
{
    if (size == 0 || memcmp(actual, expected, size) == 0)
        return;
    const unsigned char *got = actual;
    const unsigned char *wanted = expected;
    size_t first = 0;
    size_t last = size - 1;
    while (got[first] == wanted[first])
        first++;
    while (got[last] == wanted[last])
        last--;
    cr_assert_fail("%s is wrong from byte %td (0x%02x, not 0x%02x) to byte %td [%s]", what,
                   first_index + (ptrdiff_t)first, got[first], wanted[first],
                   first_index + (ptrdiff_t)last, current_case);
}

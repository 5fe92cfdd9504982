/* Helpers that the API's tests share. */

#pragma once

#include "tests/support/support.h"

#define ASSERT_CONTAINS(text, part) cr_assert(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
#define ASSERT_MESSAGE(part) ASSERT_CONTAINS(hipFileExtLastErrorMessage(), part)

/* The call fails with `code`, and the thread's message holds `part`. */
#define ASSERT_REFUSED(call, code, part)                                                           \
    do {                                                                                           \
        ASSERT_CODE(call, code);                                                                   \
        ASSERT_MESSAGE(part);                                                                      \
    } while (0)

static inline size_t size_parameter(hipFileSizeTConfigParameter_t parameter)
{
    size_t value = 12345;
    ASSERT_OK(hipFileGetParameterSizeT(parameter, &value));
    return value;
}

static inline bool bool_parameter(hipFileBoolConfigParameter_t parameter)
{
    bool value = true;
    ASSERT_OK(hipFileGetParameterBool(parameter, &value));
    return value;
}

static inline hipFileDriverProps_t properties(void)
{
    hipFileDriverProps_t value;
    memset(&value, 0xff, sizeof value);
    ASSERT_OK(hipFileDriverGetProperties(&value));
    return value;
}

static inline hipFileStatsLevel3_t all_stats(void)
{
    hipFileStatsLevel3_t value;
    memset(&value, 0xff, sizeof value);
    ASSERT_OK(hipFileGetStatsL3(&value));
    return value;
}

/* Reads `size` bytes from the start of a file into new memory, and returns the result. */
static inline ssize_t read_into(enum test_memory kind, enum test_path path, hipFileHandle_t file,
                                size_t size)
{
    struct test_buffer buffer = test_buffer_create(kind, size);
    const ssize_t result = transfer(path, read_request(file, buffer.base, size, 0, 0));
    test_buffer_destroy(&buffer);
    return result;
}

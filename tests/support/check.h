/* Assertions on HIP and hipFile results. A Criterion assertion must run on the test's own thread:
 * other threads count their failures and let that one judge. */

#pragma once

#include <criterion/criterion.h>
#include <hipfile_ext.h>

#define ASSERT_HIP(call) assert_hip_at(call, #call, __FILE__, __LINE__)
#define ASSERT_OK(call) ASSERT_CODE(call, hipFileSuccess)
#define ASSERT_CODE(call, code) assert_code_at(call, code, #call, __FILE__, __LINE__)
/* For integers of any type. It prints both values. */
#define ASSERT_EQ(actual, expected)                                                                \
    assert_equal_at((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)

#ifdef __cplusplus
extern "C" {
#endif

void assert_hip_at(hipError_t error, const char *text, const char *file, int line);
void assert_code_at(hipFileError_t error, hipFileOpError_t code, const char *text, const char *file,
                    int line);
void assert_equal_at(long long actual, long long expected, const char *text, const char *file,
                     int line);
void assert_same_bytes(const void *actual, const void *expected, size_t size, ptrdiff_t first_index,
                       const char *what);

/* Names the case that a loop has reached. The assertions above print it when they fail. */
void note_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

#ifdef __cplusplus
}
#endif

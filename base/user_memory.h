/* Copies to and from the user's host memory. They go through the kernel, so that a bad pointer is
 * EFAULT, as it is for pread, and not a crash. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* Between the user's ranges, of which there are at most IOV_MAX, and as many bytes in a row at
 * `ours`. Returns 0 or -EFAULT. */
int user_memory_copy(bool to_user, const struct iovec *users, size_t count, char *ours);

/* Whether the kernel reads the first and the last of these bytes. It refuses a device's memory,
 * even where that is mapped. After false, errno is EFAULT unless a sandbox refuses the question. */
bool user_memory_is_readable(const void *memory, size_t size);
/* Of pointers that lie `stride` bytes apart, how many from the first on it reads a byte at. That
 * costs a third as much as asking about each. */
size_t user_memory_count_readable(const void *pointers, size_t stride, size_t count);

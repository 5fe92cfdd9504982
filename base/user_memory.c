#include "base/user_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, of Linux 5.14. */

static bool is_writable(const struct iovec *range)
{
    const uintptr_t start = round_down((uintptr_t)range->iov_base, (size_t)getpagesize());
    return !madvise((void *)start, (uintptr_t)range->iov_base + range->iov_len - start,
                    POPULATE_WRITE);
}

int user_memory_copy(bool to_user, const struct iovec *users, size_t count, char *ours)
{
    /* The kernel pins and copies a page at a time, so it is faster to have it only vouch. */
    if (!to_user || count > 1 || !is_writable(users)) {
        struct iovec whole = {ours, 0};
        for (size_t i = 0; i < count; i++)
            whole.iov_len += users[i].iov_len;
        const ssize_t moved = to_user ? process_vm_readv(getpid(), users, count, &whole, 1, 0)
                                      : process_vm_writev(getpid(), users, count, &whole, 1, 0);
        /* Any other failure is a sandbox that refuses the call. */
        if (moved >= 0 || errno == EFAULT)
            return moved == (ssize_t)whole.iov_len ? 0 : -EFAULT;
    }
    for (size_t i = 0; i < count; ours += users[i++].iov_len)
        memcpy(to_user ? users[i].iov_base : ours, to_user ? ours : users[i].iov_base,
               users[i].iov_len);
    return 0;
}

bool user_memory_is_readable(const void *memory, size_t size)
{
    char bytes[2];
    const struct iovec ends[] = {{(void *)memory, 1}, {(char *)memory + size - 1, 1}};
    errno = EFAULT;
    return process_vm_readv(getpid(), &(struct iovec){bytes, 2}, 1, ends, 2, 0) == 2;
}

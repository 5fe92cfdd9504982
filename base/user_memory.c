#include "base/user_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, of Linux 5.14. */
#define PROBES_AT_ONCE 64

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
    const size_t count = size > 1 ? 2 : 1;
    return process_vm_readv(getpid(), &(struct iovec){bytes, count}, 1, ends, count, 0) ==
           (ssize_t)count;
}

size_t user_memory_count_readable(const void *pointers, size_t stride, size_t count)
{
    size_t done = 0;
    for (bool all = true; all && done < count;) {
        char bytes[PROBES_AT_ONCE];
        struct iovec probes[PROBES_AT_ONCE];
        const size_t asked = min_size(count - done, PROBES_AT_ONCE);
        for (size_t i = 0; i < asked; i++) {
            memcpy(&probes[i].iov_base, (const char *)pointers + (done + i) * stride,
                   sizeof(void *));
            probes[i].iov_len = 1;
        }
        const ssize_t read =
            process_vm_readv(getpid(), &(struct iovec){bytes, asked}, 1, probes, asked, 0);
        done += read > 0 ? (size_t)read : 0;
        all = read == (ssize_t)asked;
    }
    return done;
}

/* What Sluice uses of liburing 2.2 and 2.3, for Ubuntu 22.04's 2.1. The build puts it in front of
 * an older liburing's header only. The kernel may have these whatever the library's age. */

#pragma once

#include_next <liburing.h>

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef IORING_SETUP_COOP_TASKRUN
#define IORING_SETUP_COOP_TASKRUN (1U << 8)

static inline void io_uring_sqe_set_data64(struct io_uring_sqe *sqe, __u64 data)
{
    sqe->user_data = data;
}
#endif

#ifndef IORING_SETUP_SINGLE_ISSUER
#define IORING_SETUP_SINGLE_ISSUER (1U << 12)
#endif
#define IORING_SETUP_DEFER_TASKRUN (1U << 13)

/* Not static, since the fault tests wrap it by name. */
__attribute__((weak, visibility("hidden"))) int
io_uring_submit_and_get_events(struct io_uring *ring)
{
    const int submitted = io_uring_submit(ring);
    if (submitted >= 0 &&
        syscall(SYS_io_uring_enter, ring->ring_fd, 0, 0, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
        return -errno;
    return submitted;
}

/* Poll mode, seen from between the library and liburing: does a worker go to sleep on a read? */

#include <dlfcn.h>
#include <liburing.h>
#include <stdatomic.h>

#include "tests/api/asserts.h"

#define READ_SIZE (8 * KIB)

static atomic_uint sleeps_on_a_read;

int io_uring_submit_and_wait(struct io_uring *ring, unsigned wait_nr)
{
    const struct io_uring_sq *const queue = &ring->sq;
    for (unsigned i = queue->sqe_head; i != queue->sqe_tail; i++)
        sleeps_on_a_read += wait_nr && queue->sqes[i & queue->ring_mask].len == READ_SIZE;
    int (*const real)(struct io_uring *, unsigned) = dlsym(RTLD_NEXT, "io_uring_submit_and_wait");
    return real(ring, wait_nr);
}

static bool sleeps_with(bool poll, size_t threshold_kib, const struct test_file *file)
{
    ASSERT_OK(hipFileDriverSetPollMode(poll, threshold_kib));
    sleeps_on_a_read = 0;
    ASSERT_EQ(read_into(IN_HOST, VIA_BATCH, file->handle, READ_SIZE), READ_SIZE);
    return sleeps_on_a_read;
}

Test(effects, a_polling_worker_stays_awake_for_requests_up_to_the_threshold)
{
    struct test_file file = test_file_create(READ_SIZE, O_RDONLY | O_DIRECT);
    if (library_info().engine_errno)
        cr_skip_test("io_uring is refused here");
    ASSERT_EQ(sleeps_with(false, 8, &file), true);
    ASSERT_EQ(sleeps_with(true, 8, &file), false);
    ASSERT_EQ(sleeps_with(true, 4, &file), true);
    test_file_destroy(&file);
}

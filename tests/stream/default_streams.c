/* The null and the per-thread stream, where hipFile's calls wait and Sluice's own do not. */

#include "tests/stream/fixture.h"

#define LEGACY ((hipStream_t)1)

static hipStream_t const defaults[] = {NULL, LEGACY, hipStreamPerThread};

static void move_offset_slowly(void *io)
{
    linger();
    ((struct stream_io *)io)->file_offset = 100;
}

Test(default_streams, a_read_or_write_is_complete_on_return_and_follows_earlier_work)
{
    set_up(IN_DEVICE);
    for (size_t i = 0; i < 2 * COUNT_OF(defaults); i++) {
        note_case("case %zu", i);
        hipStream_t on = defaults[i / 2];
        const size_t at = i * 2000;
        struct stream_io io = {.size = 1000, .buffer_offset = (hoff_t)at, .result = RESULT_UNSET};
        struct host_step step = {move_offset_slowly, &io};
        (void)(i % 2 ? expected_write(&file, &buffer, 1000, 100, at)
                     : expected_read(&file, &buffer, 1000, 100, at));
        /* It does nothing, so the offset is still read late. */
        ASSERT_OK(hipFileStreamRegister(on, ALL_FIXED));
        enqueue_host_step(on == LEGACY ? NULL : on, &step);
        ASSERT_OK((i % 2 ? hipFileWriteAsync : hipFileReadAsync)(file.handle, buffer.base, &io.size,
                                                                 &io.file_offset, &io.buffer_offset,
                                                                 &io.result, on));
        ASSERT_EQ(io.result, 1000);
        check_both();
    }
    tear_down();
}

Test(default_streams, registering_and_deregistering_always_succeed)
{
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        ASSERT_OK(hipFileStreamDeregister(defaults[i]));
        ASSERT_OK(hipFileStreamRegister(defaults[i], 0));
        ASSERT_OK(hipFileStreamRegister(defaults[i], ~0U));
        ASSERT_OK(hipFileExtStreamSetReadAhead(defaults[i], true));
    }
}

Test(default_streams, the_extensions_are_still_queued)
{
    set_up(IN_DEVICE);
    const hipFileIOParams_t requests[] = {expected_read(&file, &buffer, 100, 0, 0),
                                          expected_read(&file, &buffer, 100, 0, 100)};
    struct blocker blocker;
    ssize_t results[] = {RESULT_UNSET, RESULT_UNSET};
    hipFileIOEvents_t event = {0};
    block_stream(&blocker, NULL);
    ASSERT_OK(hipFileExtTransferAsync(&requests[0], &results[0], 0, NULL));
    ASSERT_OK(hipFileExtBatchAsync(1, &requests[1], &event, 0, NULL));
    ASSERT_OK(hipFileExtSyncAsync(file.handle, &results[1], NULL));
    cr_assert(results[0] == RESULT_UNSET && results[1] == RESULT_UNSET && !event.status);
    blocker_finish(&blocker, NULL);
    cr_assert(results[0] == 100 && results[1] == 0 && event.ret == 100);
    tear_down();
}

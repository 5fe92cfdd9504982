/* Reads of a whole file that stay in flight while a test does something else to the process. */

#pragma once

#include "tests/support/support.h"

#define TRAFFIC_READS 32
#define TRAFFIC_READ_SIZE (32 * KIB)
#define TRAFFIC_SIZE (TRAFFIC_READS * TRAFFIC_READ_SIZE)

struct traffic {
    struct test_file file;
    struct test_buffer for_batch, for_stream;
    hipFileBatchHandle_t batch;
    hipStream_t stream;
    struct stream_io io;
};

static inline struct traffic traffic_create(void)
{
    struct traffic traffic = {.file = test_file_create(TRAFFIC_SIZE, O_RDWR | O_DIRECT)};
    traffic.for_batch = test_buffer_create(IN_HOST, TRAFFIC_SIZE);
    traffic.for_stream = test_buffer_create(IN_DEVICE, TRAFFIC_SIZE);
    traffic.batch = test_batch_create(TRAFFIC_READS);
    traffic.stream = test_stream_create();
    return traffic;
}

/* It makes no assertion, so any thread may call it. */
static inline bool traffic_start(struct traffic *traffic)
{
    hipFileIOParams_t requests[TRAFFIC_READS];
    for (size_t i = 0; i < TRAFFIC_READS; i++) {
        const hoff_t at = (hoff_t)(i * TRAFFIC_READ_SIZE);
        requests[i] =
            read_request(traffic->file.handle, traffic->for_batch.base, TRAFFIC_READ_SIZE, at, at);
    }
    traffic->io = (struct stream_io){.size = TRAFFIC_SIZE};
    return !hipFileBatchIOSubmit(traffic->batch, TRAFFIC_READS, requests, 0).err &&
           !enqueue_read(traffic->file.handle, traffic->for_stream.base, &traffic->io,
                         traffic->stream)
                .err;
}

static inline void traffic_check_buffer(struct traffic *traffic, struct test_buffer *buffer)
{
    memcpy(buffer->expected, traffic->file.expected, TRAFFIC_SIZE);
    test_buffer_check(buffer);
    test_buffer_refill(buffer);
}

static inline void traffic_finish(struct traffic *traffic)
{
    hipFileIOEvents_t events[TRAFFIC_READS];
    collect_events(traffic->batch, TRAFFIC_READS, events);
    for (size_t i = 0; i < TRAFFIC_READS; i++)
        ASSERT_EQ(events[i].ret, TRAFFIC_READ_SIZE);
    ASSERT_HIP(hipStreamSynchronize(traffic->stream));
    ASSERT_EQ(traffic->io.result, TRAFFIC_SIZE);
    traffic_check_buffer(traffic, &traffic->for_batch);
    traffic_check_buffer(traffic, &traffic->for_stream);
}

static inline void traffic_destroy(struct traffic *traffic)
{
    hipFileBatchIODestroy(traffic->batch);
    test_stream_destroy(traffic->stream);
    test_buffer_destroy(&traffic->for_batch);
    test_buffer_destroy(&traffic->for_stream);
    test_file_destroy(&traffic->file);
}

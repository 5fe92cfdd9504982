#include "tools/bench/rows.h"

#include "tools/bench/methods.h"

/* Below 64 CPUs, the library has this many chunks of one transfer under way. */
#define WHOLE_FILE .parts = 1, .count = 1, .depth = 16
#define RANDOM(kib, requests) .size = (kib)*KIB, .count = (requests), .random = true
#define SMALL_BATCH(requests) RANDOM(4, requests), .depth = 128

const struct work load_work = {WHOLE_FILE};

/* clang-format off */

#define BATCH_ROW(name, title, share, times, ...)                                                  \
    {name, title, .peer = &by_batch, .over_peer = (times),                                         \
     .contenders = {{"library", &by_batch, {__VA_ARGS__}}, {"ring", &by_ring, {__VA_ARGS__}}},     \
     .targets = {{SPEED, "library", {"ring"}, .goal = (share)}}}

#define LARGE_ROW(name, title, method, writes, share, least)                                       \
    {name, title, .peer = &(method),                                                               \
     .contenders = {{"library", &(method), {WHOLE_FILE, .write = (writes)}},                       \
                    {"unaligned", &(method), {WHOLE_FILE, .write = (writes), .skew = 128}},        \
                    {"ring", &by_ring, {WHOLE_FILE, .write = (writes)}}},                          \
     .targets = {{SPEED, "library", {"ring"}, .goal = (share), .floor = (least)},                  \
                 {SPEED, "unaligned", {"library"}, .goal = 0.95}}}

#define BUFFERED_ROW(name, title, state, share)                                                    \
    {name, title, .peer = &by_sync,                                                                \
     .contenders = {{"library", &by_sync, {WHOLE_FILE, .caching = (state)}},                       \
                    {"on-stream", &by_stream, {WHOLE_FILE, .caching = (state)}},                   \
                    {"serial", &by_serial, {WHOLE_FILE, .caching = (state)}},                      \
                    {"pool", &by_pool, {WHOLE_FILE, .caching = (state)}}},                         \
     .targets = {{SPEED, "library", {"serial", "pool"}, .goal = (share)},                          \
                 {SPEED, "on-stream", {"serial", "pool"}, .goal = (share)}}}

/* The library takes `together` requests in one operation, and the ring's callback `on_ring`. */
#define STREAM_RACE(method, times, together, on_ring, ...)                                         \
    .peer = &by_stream,                                                                            \
    .contenders = {{"library", &(method), {__VA_ARGS__, .group = (together)}},                     \
                   {"callback", &by_callback, {__VA_ARGS__, .group = (together)}},                 \
                   {"ring-callback", &by_ring_callback, {__VA_ARGS__, .group = (on_ring)}}},       \
    .targets = {{SPEED, "library", {"callback"}, .goal = (times)},                                 \
                {SPEED, "library", {"ring-callback"}, .goal = 0}}

#define PLAIN_RACE(state, requests, times)                                                         \
    STREAM_RACE(by_stream, times, 1, 256, RANDOM(16, requests), .least = 256, .depth = 256,        \
                .plain = true, .caching = (state))

#define GROWTH_ROW(name, title, method, field, few, ...)                                           \
    {name, title, ROW_GROWTH,                                                                      \
     .contenders = {{"tenfold", &(method), {__VA_ARGS__, .field = 10 * (few)}},                    \
                    {"base", &(method), {__VA_ARGS__, .field = (few)}}},                           \
     .targets = {{TIME, "tenfold", {"base"}, .goal = 1.2}}}

#define LOADER_WORK {.parts = 64, .count = 64}
#define NPY_ARRAYS RANDOM(588, 512), .least = 4, .skew = 128
#define NPY_WORK {NPY_ARRAYS}
#define NPY_HOST_WORK {NPY_ARRAYS, .depth = 64, .host = true}
#define NEIGHBOURS(kib) {.size = (kib)*KIB, .count = 128 * 1024 / (kib), .depth = 512 / (kib)}

/* Rows that write come last, since the file must be rewritten before it is read again. */
const struct row rows[] = {
    BATCH_ROW("batch-4k-host", "Batch, 4 KiB random reads, depth 128, host memory", 0.9, 2,
              SMALL_BATCH(49152), .host = true),
    {"batch-4k", "Batch, 4 KiB random reads, depth 128", .peer = &by_batch, .over_peer = 2,
     .contenders = {{"library", &by_batch, {SMALL_BATCH(16384)}},
                    {"ring", &by_ring, {SMALL_BATCH(16384)}},
                    {"serial", &by_serial, {SMALL_BATCH(16384)}},
                    {"pool", &by_pool, {SMALL_BATCH(16384)}}},
     .targets = {{SPEED, "library", {"ring"}, .goal = 0.95, .floor = 0.7},
                 {SPEED, "library", {"serial"}, .goal = 6, .floor = 4},
                 {SPEED, "library", {"pool"}, .goal = 1.5},
                 {CPU, "library", {"ring"}, .goal = 1.5}}},
    {"batch-neighbours", "Batch, neighbouring 4 KiB reads, depth 128",
     .peer = &by_batch, .over_peer = 2,
     .contenders = {{"library", &by_batch, NEIGHBOURS(4)},
                    {"ring", &by_ring, NEIGHBOURS(4)},
                    {"merged-ring", &by_ring, NEIGHBOURS(512)}},
     .targets = {{SPEED, "library", {"merged-ring"}, .goal = 0.9},
                 {SPEED, "library", {"ring"}, .goal = 0}}},
    BATCH_ROW("batch-64k-read", "Batch, 64 KiB random reads, depth 128", 0.95, 1,
              RANDOM(64, 8192), .depth = 128),
    BATCH_ROW("batch-1m-read", "Batch, 1 MiB random reads, depth 32", 0.9, 1,
              RANDOM(1024, 512), .depth = 32),
    LARGE_ROW("sync-read", "One synchronous read of the whole file", by_sync, false, 0.95, 0),
    LARGE_ROW("stream-read", "One stream read of the whole file", by_stream, false, 0.9, 0.7),
    BUFFERED_ROW("cached-read", "One read of the whole file without O_DIRECT, cached", CACHED, 0.95),
    BUFFERED_ROW("cold-read", "One read of the whole file without O_DIRECT, cold", COLD, 1),
    {"sync-4k", "Synchronous 4 KiB random reads, one at a time", .peer = &by_sync,
     .contenders = {{"library", &by_sync, {RANDOM(4, 2048)}},
                    {"serial", &by_serial, {RANDOM(4, 2048)}}},
     .targets = {{P50, "library", {"serial"}, .goal = 1.1}}},
    {"plain-cold", "256 plain stream reads of 16 KiB, without O_DIRECT, cold",
     PLAIN_RACE(COLD, 2048, 1.5)},
    {"plain-cached", "256 plain stream reads of 16 KiB, without O_DIRECT, cached",
     PLAIN_RACE(CACHED, 4096, 0.9)},
    {"plain-direct", "256 plain stream reads of 16 KiB", PLAIN_RACE(DIRECT, 2048, 1)},
    {"plain-read-ahead", "256 plain stream reads of 16 KiB, with HIPFILE_READ_AHEAD=1",
     PLAIN_RACE(DIRECT, 2048, 2), .variable = "HIPFILE_READ_AHEAD"},
    {"streams-64k", "8 streams of 64 KiB random reads",
     STREAM_RACE(by_stream, 0, 1, 32, RANDOM(64, 2048), .streams = 8)},
    {"read-ahead", "One stream of 64 KiB random reads with read-ahead",
     STREAM_RACE(by_read_ahead, 2, 1, 128, RANDOM(64, 2048))},
    {"stream-batch", "Stream batches of 256 random reads of 16 KiB",
     STREAM_RACE(by_stream_batch, 4, 256, 256, RANDOM(16, 4096))},
    {"loader", "Loader of 64 batches, with I/O and compute of equal length", ROW_LOADER,
     .contenders = {{"both", &by_loading_and_computing, LOADER_WORK},
                    {"io", &by_loading, LOADER_WORK},
                    {"compute", &by_computing, LOADER_WORK}},
     .targets = {{TIME, "both", {"io", "compute"}, .goal = 1.1},
                 {TIME, "compute", {"io"}, .goal = 0}}},
    {"beside", "4 KiB batch reads, one at a time, beside reads of the whole file",
     .contenders = {{"library", &by_batch, {RANDOM(4, 256), .least = 8, .depth = 1}, &by_sync},
                    {"ring", &by_ring, {RANDOM(4, 256), .least = 8, .depth = 1}, &by_ring}},
     .targets = {{P99, "library", {"ring"}, .goal = 2}, {P50, "library", {"ring"}, .goal = 3}}},
    {"register", "Register and deregister a file", .peer = &by_registering,
     .contenders = {{"library", &by_registering, {.count = 16384}},
                    {"open-close", &by_opening, {.count = 16384}}},
     .targets = {{TIME, "library", {"open-close"}, .goal = 3}}},
    {"npy-window", "588 KiB arrays that start 128 bytes in: one read, or a window and a copy",
     .peer = &by_sync,
     .contenders = {{"library", &by_sync, NPY_WORK}, {"window", &by_window, NPY_WORK}},
     .targets = {{SPEED, "library", {"window"}, .goal = 1}}},
    {"npy-host", "Batch, 588 KiB arrays that start 128 bytes in, depth 64, host memory",
     .peer = &by_batch,
     .contenders = {{"library", &by_batch, NPY_HOST_WORK}, {"ring", &by_ring, NPY_HOST_WORK}},
     .targets = {{SPEED, "library", {"ring"}, .goal = 0.95}}, .counts_threads = true},

    {"grow-size", "Growth: ten reads of a tenth of the file, and one of all of it", ROW_GROWTH,
     .contenders = {{"tenfold", &by_sync, {.parts = 1, .count = 1}},
                    {"base", &by_sync, {.parts = 10, .count = 10}}},
     .targets = {{TIME, "tenfold", {"base"}, .goal = 1.2}}},
    GROWTH_ROW("grow-files", "Growth: 4 KiB batch reads from 50 and 500 files", by_batch,
               files, 50, SMALL_BATCH(15000), .least = 500),
    GROWTH_ROW("grow-buffers", "Growth: 4 KiB batch reads into 100 and 1,000 buffers", by_batch,
               buffers, 100, SMALL_BATCH(30000), .least = 1000),
    GROWTH_ROW("grow-streams", "Growth: 64 KiB reads on 8 and 80 streams", by_stream,
               streams, 8, RANDOM(64, 2400), .least = 80),
    GROWTH_ROW("grow-queue", "Growth: 4 KiB reads with 500 and 5,000 queued in a batch", by_batch,
               depth, 500, RANDOM(4, 30000), .least = 5000, .exact_depth = true),
    GROWTH_ROW("grow-stream-queue", "Growth: 4 KiB reads with 100 and 1,000 queued on a stream",
               by_stream, depth, 100, RANDOM(4, 2000), .least = 1000),
    {"queue-memory", "Memory for each operation that waits on a stream", ROW_QUEUE_MEMORY,
     .contenders = {{"library", &by_stream, {RANDOM(4, 2048), .least = 256}}}},
    {"idle", "CPU time of the process at rest, after batch, stream and synchronous reads", ROW_IDLE,
     .contenders = {{"batch", &by_batch, {SMALL_BATCH(1024)}},
                    {"stream", &by_stream, {RANDOM(64, 64)}},
                    {"sync", &by_sync, {.parts = 4, .count = 1}}}},

    BATCH_ROW("batch-64k-write", "Batch, 64 KiB random writes, depth 128", 0.95, 1,
              RANDOM(64, 4096), .depth = 128, .write = true),
    BATCH_ROW("batch-1m-write", "Batch, 1 MiB random writes, depth 32", 0.9, 1,
              RANDOM(1024, 512), .depth = 32, .write = true),
    LARGE_ROW("sync-write", "One synchronous write of the whole file", by_sync, true, 0.9, 0),
    LARGE_ROW("stream-write", "One stream write of the whole file", by_stream, true, 0.9, 0),
};

/* clang-format on */

const size_t row_count = COUNT_OF(rows);

/* What most stream tests need: a direct file, a buffer of the same size, and a stream. */

#pragma once

#include "tests/support/kernels.h"
#include "tests/support/support.h"

#define SIZE (256 * KIB)
#define ALL_FIXED                                                                                  \
    (HIPFILE_STREAM_FIXED_BUF_OFFSET | HIPFILE_STREAM_FIXED_FILE_OFFSET |                          \
     HIPFILE_STREAM_FIXED_FILE_SIZE)

extern struct test_file file;
extern struct test_buffer buffer;
extern hipStream_t stream;

/* It also loads the library's kernel and the tests', which may wait for the device. */
void set_up(enum test_memory kind);
/* Waits for the stream, and compares the file and the buffer with their models. */
void check_both(void);
/* Checks, and then destroys all three. */
void tear_down(void);

/* What launch_add does, for a model. */
void add_to_model(unsigned char *to, const unsigned char *from, size_t size, unsigned char amount);

struct captured {
    hipGraph_t graph;
    hipGraphExec_t exec;
};

/* Skips the test, before there is anything to free, if stream operations cannot be captured. */
void require_graphs(void);
/* Ends the stream's capture and instantiates the graph. */
struct captured end_capture(void);
void launch_and_wait(const struct captured *captured, hipStream_t on);
void captured_destroy(const struct captured *captured);

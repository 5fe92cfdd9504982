/* A UserspaceFS file in memory that can stall, fail and go short, and that records its calls. */

#pragma once

#include <hipfile.h>

struct fake_file;

struct fake_calls {
    unsigned reads; /* Begun, as are the writes. */
    unsigned writes;
    unsigned running; /* Stalled calls too. */
    unsigned most_running;
    size_t largest;
    size_t bytes; /* Moved. */
};

/* `size` bytes of pattern, registered. It does not grow: a write past the end gives ENOSPC. */
struct fake_file *fake_file_create(size_t size);
/* Only once no I/O is running on it. */
void fake_file_destroy(struct fake_file *file);

hipFileHandle_t fake_file_handle(const struct fake_file *file);
unsigned char *fake_file_bytes(struct fake_file *file);

/* Calls wait, before they move anything, until they are let through. */
void fake_file_stall(struct fake_file *file);
/* Lets `count` calls through, and keeps the rest waiting. */
void fake_file_allow(struct fake_file *file, unsigned count);
void fake_file_resume(struct fake_file *file);
/* Calls that cover the byte at `offset` fail with `error`. An error of 0 ends that. */
void fake_file_fail_at(struct fake_file *file, size_t offset, int error);
/* No call moves more than `most` bytes. */
void fake_file_go_short(struct fake_file *file, size_t most);

struct fake_calls fake_file_calls(struct fake_file *file);
/* Waits until at least `count` calls are running at once. */
void fake_file_await_running(struct fake_file *file, unsigned count);
/* Waits until at least `bytes` have been moved and no call is running. */
void fake_file_await_moved(struct fake_file *file, size_t bytes);

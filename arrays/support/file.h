/* Descriptors. Sentences here do not name the file: see error_in. */

#pragma once

#include "arrays/support/error.h"

#include <sys/stat.h>

/* Opens a regular file, close-on-exec, without hanging on a FIFO. Gives the descriptor. */
int file_open(const char *path, int flags, struct stat *status);

/* One `parts`th of the descriptor limit, and at least 1. Most of it belongs to the program. */
uint64_t descriptor_share(unsigned parts);

/* Turns O_DIRECT on. False where the file system has none. */
bool file_go_direct(int fd);

/* For headers, in host memory. Reading past the end is -EBADMSG. */
int file_read(int fd, void *bytes, size_t size, uint64_t offset);
int file_write(int fd, const void *bytes, size_t size, uint64_t offset);

/* Gives a new file its size: writes that extend one take turns, and a full disk is found at once.
 */
int file_reserve(int fd, uint64_t size);

/* Flushes the directory that holds `path`, which makes a new name in it durable. */
int file_sync_parent(const char *path);

/* Gives a finished file its name, replacing any other, in one step. With `durable`, the file is
 * flushed before and its directory after. */
int file_publish(int fd, const char *temporary, const char *path, bool durable);

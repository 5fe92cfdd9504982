/* The memory of batches, a block for each field, kept for reuse: fresh pages cost more than a warm
 * read does. The pool lasts until it is closed and its last block is back. */

#pragma once

#include "arrays/support/error.h"

struct blocks;

struct sluice_block {
    char *data;
    size_t size;
    struct blocks *pool;
    struct fence *last_use;
    sluice_block *next;
};

int blocks_create(const sluice_loader_options *options, struct blocks **blocks);
/* How many idle blocks are worth keeping. */
void blocks_keep(struct blocks *blocks, size_t count);
/* NULL is allowed. */
void blocks_close(struct blocks *blocks);

/* May wait for the stream that last used the block. Unless its size `varies` from batch to batch,
 * it is at most 1 MiB too large. sluice_block_release gives it back. */
int blocks_take(struct blocks *blocks, size_t size, bool varies, sluice_block **taken);

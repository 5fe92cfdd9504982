/* The header and the commit records of a checkpoint file, as docs/reference/checkpoint-format.md
 * describes them. Sentences here do not name the file. */

#pragma once

#include "arrays/checkpoint/manifest.h"
#include "arrays/formats/input.h"

#define CHECKPOINT_MAGIC "SLUICECK"
#define CHECKPOINT_VERSION 3
#define CHECKPOINT_CHUNK_SIZE ((uint64_t)1 << 20)
#define CHECKPOINT_PAGE_SIZE 4096
#define CHECKPOINT_MAX_STRIPE ((uint64_t)1 << 30)
#define CHECKPOINT_ID_OFFSET 32

/* Given a complete manifest with its id, ranks and stripe size: places the blocks, gives the file
 * its size, and writes the header. */
int header_write(struct manifest *manifest, int fd);

/* Reads a header of any version. Checks its checksum, that the file has the size that it should,
 * and that every rank finished. */
int header_parse(struct input *input, struct manifest **result);
int header_read(int fd, uint64_t file_size, struct manifest **result);
/* Gives 0 and no manifest if those checks fail. A failed read proves nothing, and is an error. */
int header_read_if_whole(int fd, uint64_t file_size, struct manifest **result);
/* The few of those checks whose cost does not grow with the ranks. */
int header_check(int fd, uint64_t file_size);

/* Opens the file if it has that id, and gives the descriptor. -ESTALE if it is another, or gone. */
int header_open_same(const char *path, int flags, uint64_t id_offset, uint64_t id);

/* What a rank writes once its blocks and checksums are durable. Those follow it in the file. */
struct commit {
    uint64_t digest;  /* The sum of those of its blocks. */
    uint64_t balance; /* The sum over all ranks is 0 if the copies of each block are equal. */
    uint64_t checksum;
};

int header_commit(int fd, uint64_t offset, uint64_t id, int rank, struct commit commit);
/* Says that every rank has committed, which spares readers the records. It needs no flush. */
int header_seal(int fd, uint64_t id, uint64_t digest);

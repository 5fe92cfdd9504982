#include "arrays/checkpoint/header.h"

#include "arrays/checkpoint/records.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_HEADER_SIZE ((uint64_t)1 << 30)
#define MAX_RANKS (1 << 24)

struct seal {
    uint64_t digest, checksum;
};

/* How every version starts. */
struct preamble {
    char magic[8];
    uint32_t version, array_count;
    uint64_t step;
    uint64_t header_size;                            /* From version 2 on. */
    uint64_t id, abandons_from, file_size, checksum; /* From version 3 on. */
    struct seal seal;
};

_Static_assert(offsetof(struct preamble, id) == CHECKPOINT_ID_OFFSET, "ranks look for it there");

struct entry_v1 {
    char name[40];
    uint64_t offset, size, checksum;
};

#define MAX_ARRAYS_V1 1000000
#define ENTRIES_AT_V1 offsetof(struct preamble, header_size)
#define RECORDS_AT_V2 offsetof(struct preamble, id)

static uint64_t preamble_checksum(const struct preamble *preamble)
{
    return XXH3_64bits(preamble, offsetof(struct preamble, checksum));
}

static uint64_t seal_checksum(uint64_t id, uint64_t digest)
{
    return XXH3_64bits((uint64_t[]){id, digest}, 2 * WORD);
}

static uint64_t commit_checksum(uint64_t id, size_t rank, struct commit commit)
{
    return XXH3_64bits((uint64_t[]){id, rank, commit.digest, commit.balance}, 4 * WORD);
}

/* Moves the end of the file on. It stops past the limit, where rounding up cannot wrap. */
static uint64_t append(struct manifest *manifest, uint64_t alignment, uint64_t size)
{
    const uint64_t limit = (uint64_t)INT64_MAX + 1, at = align_up(manifest->file_size, alignment);
    manifest->file_size = at >= limit || size >= limit - at ? limit : at + size;
    return at;
}

static int check_end(const struct manifest *manifest)
{
    return manifest->file_size > INT64_MAX ? FAIL(EINVAL, "the arrays have 2^63 bytes or more") : 0;
}

static int place_ranks(struct manifest *manifest)
{
    if (!(manifest->commits = LIST_NEW(uint64_t, manifest->rank_count)))
        return FAIL_MEMORY();
    manifest->file_size = manifest->header_size;
    struct block *const blocks = manifest->blocks;
    for (size_t rank = 0, first = 0, end = 0; rank < manifest->rank_count; rank++) {
        append(manifest, manifest->stripe_size, 0);
        for (; end < manifest->block_count && (size_t)blocks[end].rank == rank; end++)
            blocks[end].offset = append(manifest, 1, blocks[end].size);
        manifest->commits[rank] = append(manifest, CHECKPOINT_PAGE_SIZE, sizeof(struct commit));
        for (; first < end; first++)
            blocks[first].checksums =
                append(manifest, 1,
                       chunks_in(blocks[first].size, manifest->chunk_size) * sizeof(uint32_t));
    }
    return check_end(manifest);
}

/* ---- Writing ---- */

static void put_records(struct record_writer *writer, const struct manifest *manifest)
{
    record_put(writer, manifest->stripe_size);
    record_put(writer, manifest->rank_count);
    record_put(writer, manifest->chunk_size);
    record_put(writer, manifest->info.value_count);
    record_put(writer, manifest->block_count);
    record_put_contents(writer, manifest);
    for (size_t i = 0; i < manifest->block_count; i++) {
        const struct block *block = &manifest->blocks[i];
        record_put(writer, (uint64_t)block->rank);
        record_put(writer, block->array);
        record_put_slice(writer, manifest->arrays[block->array].ndim, block->box);
    }
}

static int set_size(int fd, uint64_t size)
{
    /* Going past the limit would raise a signal that ends the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return FAIL(EFBIG, "its %" PRIu64 " bytes would pass the limit on file size", size);
    /* Writes that extend a file take turns, so it gets its size first. */
    return ftruncate(fd, (off_t)size) ? FAIL_SYSTEM("cannot set its size") : 0;
}

int header_write(struct manifest *manifest, int fd)
{
    manifest->chunk_size = CHECKPOINT_CHUNK_SIZE;
    struct record_writer writer = {0};
    record_put_words(&writer, (uint64_t[sizeof(struct preamble) / WORD]){0},
                     sizeof(struct preamble) / WORD);
    put_records(&writer, manifest);
    record_put(&writer, 0);
    manifest->header_size = writer.count * WORD;

    int status = writer.status;
    if (!status && manifest->header_size > MAX_HEADER_SIZE)
        status = FAIL(EFBIG, "so many parts need a header past the limit of 1 GiB");
    if (!status)
        status = place_ranks(manifest);
    if (!status)
        status = set_size(fd, manifest->file_size);
    if (!status) {
        struct preamble preamble = {.version = CHECKPOINT_VERSION,
                                    .array_count = (uint32_t)manifest->info.array_count,
                                    .step = manifest->info.step,
                                    .header_size = manifest->header_size,
                                    .id = manifest->id,
                                    .abandons_from = manifest->abandons_from,
                                    .file_size = manifest->file_size};
        memcpy(preamble.magic, CHECKPOINT_MAGIC, sizeof preamble.magic);
        preamble.checksum = preamble_checksum(&preamble);
        memcpy(writer.words, &preamble, sizeof preamble);
        writer.words[writer.count - 1] = XXH3_64bits(writer.words, manifest->header_size - WORD);
        status = file_write(fd, writer.words, manifest->header_size, 0);
    }
    free(writer.words);
    return status;
}

int header_commit(int fd, uint64_t offset, uint64_t id, int rank, struct commit commit)
{
    commit.checksum = commit_checksum(id, (size_t)rank, commit);
    return file_write(fd, &commit, sizeof commit, offset);
}

int header_seal(int fd, uint64_t id, uint64_t digest)
{
    const struct seal seal = {digest, seal_checksum(id, digest)};
    return file_write(fd, &seal, sizeof seal, offsetof(struct preamble, seal));
}

/* ---- Reading ---- */

/* Each entry is an array of bytes, in one block that is one chunk. */
static int decode_v1(struct manifest *manifest)
{
    static const uint64_t origin = 0;
    const struct entry_v1 *entries = (void *)((char *)manifest->storage + ENTRIES_AT_V1);
    const size_t count = manifest->block_count = manifest->info.array_count;
    manifest->chunk_size = INT64_MAX;
    manifest->arrays = LIST_NEW(sluice_array, count);
    manifest->blocks = LIST_NEW(struct block, count);
    uint64_t *checksums = LIST_NEW(uint64_t, count);
    int status = manifest->arrays && manifest->blocks && checksums ? 0 : FAIL_MEMORY();

    manifest->file_size = manifest->header_size;
    for (size_t i = 0; !status && i < count; i++) {
        const struct entry_v1 *entry = &entries[i];
        sluice_array *array = &manifest->arrays[i];
        *array = (sluice_array){entry->name, SLUICE_UINT8, 1, &entry->size, .descr = "uint8"};
        status =
            entry->name[sizeof entry->name - 1] || entry->offset != append(manifest, 1, entry->size)
                ? FAIL(EINVAL, "entry %zu has a bad name or offset", i)
                : manifest_check_array(array, &array->size);
        manifest->blocks[i] = (struct block){{&origin, &entry->size},
                                             i,
                                             entry->offset,
                                             entry->size,
                                             .checksums = ENTRIES_AT_V1 + i * sizeof *entry +
                                                          offsetof(struct entry_v1, checksum)};
        checksums[i] = entry->checksum;
    }
    if (!status)
        manifest->info.digest = XXH3_64bits(checksums, count * WORD);
    free(checksums);
    return status ? status : check_end(manifest);
}

/* From the size of a chunk to the last block, which versions 2 and 3 share. */
static int get_records(struct record_reader *reader, struct manifest *manifest)
{
    manifest->chunk_size = record_get(reader);
    if (manifest->chunk_size < 4096 || manifest->chunk_size > INT64_MAX)
        return FAIL(EINVAL, "the header claims chunks of %" PRIu64 " bytes", manifest->chunk_size);
    manifest->info.value_count = record_get(reader);
    manifest->block_count = record_get(reader);
    manifest->blocks = record_allocate(reader, manifest->block_count, sizeof *manifest->blocks);
    record_get_contents(reader, manifest);
    for (size_t i = 0; !reader->status && i < manifest->block_count; i++) {
        struct block *block = &manifest->blocks[i];
        if (manifest->info.version > 2) {
            const uint64_t rank = record_get(reader);
            block->rank = (int)rank;
            if (rank >= manifest->rank_count || (i && block->rank < block[-1].rank))
                return FAIL(EINVAL, "block %zu is out of the order of the ranks", i);
        }
        block->array = record_get(reader);
        if (block->array >= manifest->info.array_count)
            return FAIL(EINVAL, "block %zu belongs to no array", i);
        record_get_slice(reader, &manifest->arrays[block->array], block);
    }
    return reader->status;
}

static struct record_reader records_from(const struct manifest *manifest, size_t offset)
{
    const uint64_t *words = manifest->storage;
    return (struct record_reader){words + offset / WORD, words + manifest->header_size / WORD - 1,
                                  0};
}

static int decode_v2(struct manifest *manifest)
{
    struct record_reader reader = records_from(manifest, RECORDS_AT_V2);
    const int status = get_records(&reader, manifest);
    if (status)
        return status;
    const uint64_t *const words = manifest->storage, *const checksums = reader.at;
    manifest->file_size = manifest->header_size;
    for (size_t i = 0; i < manifest->block_count; i++) {
        struct block *block = &manifest->blocks[i];
        block->offset = append(manifest, 1, block->size);
        block->checksums = (uint64_t)(reader.at - words) * WORD;
        record_get_words(&reader, chunks_in(block->size, manifest->chunk_size));
    }
    if (reader.status || reader.at != reader.end)
        return FAIL(EINVAL, "the header does not have one checksum for each chunk");
    manifest->info.digest = XXH3_64bits(checksums, (size_t)(reader.end - checksums) * WORD);
    return check_end(manifest);
}

static int decode_v3(struct manifest *manifest, const struct preamble *preamble)
{
    struct record_reader reader = records_from(manifest, sizeof *preamble);
    manifest->id = preamble->id;
    manifest->id_offset = CHECKPOINT_ID_OFFSET;
    manifest->abandons_from = preamble->abandons_from;
    const uint64_t stripe = manifest->stripe_size = record_get(&reader);
    const uint64_t ranks = manifest->rank_count = record_get(&reader);
    if (!stripe || stripe % CHECKPOINT_PAGE_SIZE || stripe > CHECKPOINT_MAX_STRIPE)
        return FAIL(EINVAL, "the header claims stripes of %" PRIu64 " bytes", stripe);
    if (!ranks || ranks > lesser(MAX_RANKS, preamble->file_size / stripe))
        return FAIL(EINVAL, "the header claims %" PRIu64 " ranks", ranks);
    const int status = get_records(&reader, manifest);
    if (!status && reader.at != reader.end)
        return FAIL(EINVAL, "the header goes on after its last block");
    return status ? status : place_ranks(manifest);
}

static int read_preamble(struct input *input, struct preamble *preamble)
{
    const uint64_t file_size = input->size;
    *preamble = (struct preamble){0};
    const int status =
        input_read(input, 0, preamble, greater(lesser(sizeof *preamble, file_size), RECORDS_AT_V2),
                   "the header");
    if (status)
        return status;
    if (memcmp(preamble->magic, CHECKPOINT_MAGIC, sizeof preamble->magic) != 0)
        return FAIL(EBADMSG, "not a checkpoint: it does not start with " CHECKPOINT_MAGIC);
    if (preamble->version < 1 || preamble->version > CHECKPOINT_VERSION)
        return FAIL(ENOTSUP, "it has format version %u, and this library reads versions 1 to %d",
                    preamble->version, CHECKPOINT_VERSION);
    if (preamble->version == 1) {
        if (preamble->array_count < 1 || preamble->array_count > MAX_ARRAYS_V1)
            return FAIL(EINVAL, "the header claims %u arrays", preamble->array_count);
        preamble->header_size =
            ENTRIES_AT_V1 + preamble->array_count * sizeof(struct entry_v1) + WORD;
    }
    if (preamble->header_size <= (preamble->version > 2 ? sizeof *preamble : RECORDS_AT_V2) ||
        preamble->header_size > MAX_HEADER_SIZE || preamble->header_size % WORD)
        return FAIL(EINVAL, "the header claims to have %" PRIu64 " bytes", preamble->header_size);
    if (preamble->header_size > file_size)
        return FAIL(EBADMSG, "truncated: the file ends inside the header");
    if (preamble->version > 2 && preamble->checksum != preamble_checksum(preamble))
        return FAIL(EINVAL, "the header does not match its checksum");
    return 0;
}

static int read_records(struct input *input, const struct preamble *preamble,
                        struct manifest *manifest)
{
    manifest->info.version = preamble->version;
    manifest->info.array_count = preamble->array_count;
    manifest->info.step = preamble->step;
    manifest->header_size = preamble->header_size;
    uint64_t *const words = manifest->storage = malloc(manifest->header_size);
    int status =
        words ? input_read(input, 0, words, manifest->header_size, "the header") : FAIL_MEMORY();
    if (status)
        return status;
    if (preamble->version > 2)
        ((struct preamble *)words)->seal = (struct seal){0};
    manifest->id_offset = manifest->header_size - WORD;
    manifest->id = words[manifest->id_offset / WORD];
    if (XXH3_64bits(words, manifest->id_offset) != manifest->id)
        return FAIL(EINVAL, "the header does not match its checksum");
    status = preamble->version == 1   ? decode_v1(manifest)
             : preamble->version == 2 ? decode_v2(manifest)
                                      : decode_v3(manifest, preamble);
    return status ? status : manifest_complete(manifest);
}

static int check_size(const struct manifest *manifest, uint64_t file_size)
{
    for (size_t i = 0; file_size < manifest->file_size && i < manifest->block_count; i++) {
        const struct block *block = &manifest->blocks[i];
        if (block->offset + block->size > file_size)
            return FAIL(EBADMSG, "truncated: the file ends inside array '%s'",
                        manifest->arrays[block->array].name);
    }
    if (file_size < manifest->file_size)
        return FAIL(EBADMSG, "truncated: the file ends before its last checksum");
    if (file_size > manifest->file_size)
        return FAIL(EINVAL, "%" PRIu64 " bytes follow the last array",
                    file_size - manifest->file_size);
    return 0;
}

static int check_committed(struct input *input, const struct seal *seal, struct manifest *manifest)
{
    if (seal->checksum == seal_checksum(manifest->id, seal->digest)) {
        manifest->info.digest = seal->digest;
        return 0;
    }
    uint64_t balance = 0;
    for (size_t rank = 0; rank < manifest->rank_count; rank++) {
        struct commit commit;
        const int status =
            input_read(input, manifest->commits[rank], &commit, sizeof commit, "a commit record");
        if (status)
            return status;
        if (commit.checksum != commit_checksum(manifest->id, rank, commit))
            return FAIL(EBADMSG, "unfinished: rank %zu did not finish saving it", rank);
        manifest->info.digest += commit.digest;
        balance += commit.balance;
    }
    return balance ? FAIL(EBADMSG, "unfinished: copies of a slice differed when it was saved") : 0;
}

/* -EINVAL is damage too, here. */
static int parse(struct input *input, struct manifest **result)
{
    struct preamble preamble;
    struct manifest *manifest = calloc(1, sizeof *manifest);
    int status = manifest ? read_preamble(input, &preamble) : FAIL_MEMORY();
    if (!status)
        status = read_records(input, &preamble, manifest);
    if (!status)
        status = check_size(manifest, input->size);
    if (!status && preamble.version > 2)
        status = check_committed(input, &preamble.seal, manifest);
    if (status)
        manifest_free(manifest);
    else
        *result = manifest;
    return status;
}

int header_parse(struct input *input, struct manifest **result)
{
    const int status = parse(input, result);
    /* What would be a bad argument from a user is damage in a file, and so is a bad sector. */
    return status == -EINVAL || status == -EIO ? error_in("damaged", -EBADMSG) : status;
}

int header_read_if_whole(int fd, uint64_t file_size, struct manifest **result)
{
    const int status = parse(&(struct input){fd, .size = file_size}, result);
    return status == -EINVAL || status == -EBADMSG ? 0 : status;
}

int header_read(int fd, uint64_t file_size, struct manifest **result)
{
    return header_parse(&(struct input){fd, .size = file_size}, result);
}

int header_check(int fd, uint64_t file_size)
{
    struct preamble preamble;
    int status = read_preamble(&(struct input){fd, .size = file_size}, &preamble);
    if (status)
        return status;
    if (preamble.version > 2)
        return preamble.file_size == file_size ? 0 : FAIL(EBADMSG, "damaged: its size has changed");
    struct manifest *manifest = NULL;
    status = header_read(fd, file_size, &manifest);
    manifest_free(manifest);
    return status;
}

int header_open_same(const char *path, int flags, uint64_t id_offset, uint64_t id)
{
    struct stat about;
    uint64_t found = ~id;
    const int fd = file_open(path, flags, &about);
    const int status = fd < 0 ? fd : file_read(fd, &found, sizeof found, id_offset);
    if (!status && found == id)
        return fd;
    if (fd >= 0)
        close(fd);
    if (status && status != -ENOENT && status != -EBADMSG)
        return status;
    return FAIL(ESTALE, "%s: every rank must see the same directory",
                status == -ENOENT ? "rank 0 has this file, and here there is none"
                                  : "here this is another file than on rank 0");
}

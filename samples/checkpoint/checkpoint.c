#include "checkpoint/checkpoint.h"

#include "common/io.h"
#include "common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BATCH_SIZE 1024

/* This rank's arrays on their way to or from the file. */
struct transfer {
    const struct arrays *arrays;
    hipFileOpcode_t opcode;
    char *memory;
    struct file file;
    hipFileBatchHandle_t batch;
    size_t submitted, collected;
};

/* Submits as many arrays as the batch has room for. Their ranges are unaligned and touch those of
 * other ranks, which is safe: the library writes no byte outside a range. */
static void submit_more(struct transfer *transfer)
{
    const struct arrays *arrays = transfer->arrays;
    hipFileIOParams_t requests[BATCH_SIZE];
    unsigned count = 0;
    while (transfer->submitted < arrays->count &&
           transfer->submitted - transfer->collected < BATCH_SIZE) {
        const struct array *array = &arrays->mine[transfer->submitted++];
        struct entry *entry = &arrays->manifest.entries[array->index];
        requests[count] = file_request(&transfer->file, transfer->opcode, entry->offset,
                                       transfer->memory, array->offset, entry->size);
        requests[count++].cookie = entry;
    }
    if (count > 0)
        CHECK_HIPFILE(hipFileBatchIOSubmit(transfer->batch, count, requests, 0));
}

static bool collect_some(struct transfer *transfer, struct problem *problem)
{
    hipFileIOEvents_t events[BATCH_SIZE];
    unsigned count = BATCH_SIZE;
    CHECK_HIPFILE(hipFileBatchIOGetStatus(transfer->batch, 1, &count, events, NULL));
    transfer->collected += count;
    for (unsigned i = 0; i < count; i++) {
        const struct entry *entry = events[i].cookie;
        struct problem cause;
        if (!event_is_whole(&events[i], entry->size, &cause))
            return REFUSE(problem, "cannot %s array '%s': %s",
                          transfer->opcode == hipFileBatchRead ? "read" : "write", entry->name,
                          cause.text);
    }
    return true;
}

static bool transfer_start(struct transfer *transfer, const char *path, struct problem *problem)
{
    const int access = transfer->opcode == hipFileBatchRead ? O_RDONLY : O_WRONLY;
    if (!file_open(&transfer->file, path, access | O_DIRECT, problem))
        return false;
    CHECK_HIPFILE(hipFileBatchIOSetUp(&transfer->batch, BATCH_SIZE));
    submit_more(transfer);
    return true;
}

static bool transfer_finish(struct transfer *transfer, struct problem *problem)
{
    bool good = true;
    while (good && transfer->collected < transfer->arrays->count) {
        submit_more(transfer);
        good = collect_some(transfer, problem);
    }
    hipFileBatchIODestroy(transfer->batch);

    /* Every rank flushes, because each machine has its own cache of a shared file. */
    if (good && transfer->opcode == hipFileBatchWrite && fsync(transfer->file.fd) != 0)
        good = REFUSE(problem, "cannot flush it: %s", strerror(errno));
    file_close(&transfer->file);
    return good;
}

static bool write_arrays(const struct arrays *arrays, const char *path, struct problem *problem)
{
    struct transfer transfer = {
        .arrays = arrays, .opcode = hipFileBatchWrite, .memory = arrays->snapshot};
    const bool started = transfer_start(&transfer, path, problem);
    arrays_update_checksums(arrays, arrays->snapshot);
    return started && transfer_finish(&transfer, problem);
}

static bool publish(const struct store *store, const struct manifest *manifest,
                    struct problem *problem)
{
    unsigned char *header = manifest_encode(manifest);
    const bool good =
        store_publish(store, manifest->step, header, manifest_header_size(manifest), problem);
    free(header);
    return good;
}

bool checkpoint_save(const struct store *store, const struct arrays *arrays)
{
    const bool leader = ranks_of_job().rank == 0;
    const uint64_t size = manifest_file_size(&arrays->manifest);
    char *path = store_partial_path(store);
    struct problem problem;
    const bool good =
        ranks_agree(!leader || store_begin(store, size, &problem), path, &problem) &&
        ranks_agree(write_arrays(arrays, path, &problem), path, &problem) &&
        ranks_agree(!leader || publish(store, &arrays->manifest, &problem), path, &problem);
    if (!good && leader)
        store_abandon(store);
    free(path);
    return good;
}

static bool read_manifest(const char *path, uint64_t step, struct manifest *manifest,
                          struct problem *problem)
{
    struct input input;
    if (!input_open(&input, path, problem))
        return false;
    const bool good = manifest_read(&input, manifest, problem);
    close(input.fd);
    return good &&
           (manifest->step == step ||
            REFUSE(problem, "it holds step %" PRIu64 ", not the step in its name", manifest->step));
}

static bool read_arrays(const struct arrays *arrays, const char *path, struct problem *problem)
{
    struct transfer transfer = {
        .arrays = arrays, .opcode = hipFileBatchRead, .memory = arrays->live};
    if (!transfer_start(&transfer, path, problem) || !transfer_finish(&transfer, problem))
        return false;
    for (size_t i = 0; i < arrays->count; i++) {
        const struct entry *entry = &arrays->manifest.entries[arrays->mine[i].index];
        if (arrays_hash(arrays, arrays->live, &arrays->mine[i]) != entry->checksum)
            return REFUSE(problem, "damaged: array '%s' does not match its checksum", entry->name);
    }
    return true;
}

bool checkpoint_restore(const struct store *store, uint64_t step, struct arrays *arrays)
{
    char *path = store_path(store, step);
    struct problem problem;
    struct manifest manifest = {0};
    bool good = ranks_agree(read_manifest(path, step, &manifest, &problem), path, &problem);
    if (good) {
        *arrays = arrays_create(manifest);
        good = ranks_agree(read_arrays(arrays, path, &problem), path, &problem);
        if (!good)
            arrays_destroy(arrays);
    } else {
        free(manifest.entries);
    }
    free(path);
    return good;
}

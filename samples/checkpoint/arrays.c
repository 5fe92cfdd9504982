#include "checkpoint/arrays.h"

#include "common/io.h"
#include "common/program.h"

#include <mpi.h>
#include <stdlib.h>
#include <xxhash.h>

#define ARRAY_ALIGNMENT 256
#define PINNED_SIZE (4 * MIB)

struct arrays arrays_create(struct manifest manifest)
{
    const struct ranks ranks = ranks_of_job();
    struct arrays arrays = {
        .manifest = manifest,
        .mine = allocate(manifest.count / ranks.count + 1, sizeof(struct array)),
        .bytes = ARRAY_ALIGNMENT, /* A rank may have no array, and a buffer may not be empty. */
    };
    for (size_t i = ranks.rank, offset = 0; i < manifest.count; i += ranks.count) {
        arrays.mine[arrays.count++] = (struct array){.index = i, .offset = offset};
        offset += round_up(manifest.entries[i].size, ARRAY_ALIGNMENT);
        arrays.bytes = offset + ARRAY_ALIGNMENT;
    }
    arrays.live = device_allocate(arrays.bytes, "this rank's arrays");
    arrays.snapshot = device_allocate(arrays.bytes, "the snapshot of this rank's arrays");
    CHECK_HIPFILE(hipFileBufRegister(arrays.live, arrays.bytes, 0));
    CHECK_HIPFILE(hipFileBufRegister(arrays.snapshot, arrays.bytes, 0));
    CHECK_HIP(hipHostMalloc((void **)&arrays.pinned, PINNED_SIZE, 0));

    /* A higher priority keeps its copies out of the hardware queue that the kernels fill. */
    int least, greatest;
    CHECK_HIP(hipDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK_HIP(hipStreamCreateWithPriority(&arrays.stream, hipStreamNonBlocking, greatest));
    CHECK_HIP(hipMemsetAsync(arrays.live, 0, arrays.bytes, arrays.stream));
    CHECK_HIP(hipStreamSynchronize(arrays.stream));
    return arrays;
}

void arrays_destroy(const struct arrays *arrays)
{
    CHECK_HIPFILE(hipFileBufDeregister(arrays->live));
    CHECK_HIPFILE(hipFileBufDeregister(arrays->snapshot));
    CHECK_HIP(hipFree(arrays->live));
    CHECK_HIP(hipFree(arrays->snapshot));
    CHECK_HIP(hipHostFree(arrays->pinned));
    CHECK_HIP(hipStreamDestroy(arrays->stream));
    free(arrays->mine);
    free(arrays->manifest.entries);
}

uint64_t arrays_hash(const struct arrays *arrays, const char *memory, const struct array *array)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        die("out of memory");
    XXH3_64bits_reset(state);
    const uint64_t size = arrays->manifest.entries[array->index].size;
    for (uint64_t done = 0; done < size; done += PINNED_SIZE) {
        const size_t length = size - done < PINNED_SIZE ? size - done : PINNED_SIZE;
        CHECK_HIP(hipMemcpyAsync(arrays->pinned, memory + array->offset + done, length,
                                 hipMemcpyDeviceToHost, arrays->stream));
        CHECK_HIP(hipStreamSynchronize(arrays->stream));
        XXH3_64bits_update(state, arrays->pinned, length);
    }
    const uint64_t checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return checksum;
}

void arrays_update_checksums(const struct arrays *arrays, const char *memory)
{
    const struct manifest *manifest = &arrays->manifest;
    uint64_t *checksums = allocate(manifest->count, sizeof *checksums);
    for (size_t i = 0; i < arrays->count; i++)
        checksums[arrays->mine[i].index] = arrays_hash(arrays, memory, &arrays->mine[i]);
    MPI_Allreduce(MPI_IN_PLACE, checksums, (int)manifest->count, MPI_UINT64_T, MPI_BOR,
                  MPI_COMM_WORLD);
    for (size_t i = 0; i < manifest->count; i++)
        manifest->entries[i].checksum = checksums[i];
    free(checksums);
}

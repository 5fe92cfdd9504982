/* test-shared-writer PATH RANK direct|buffered
 *
 * Standard input is a socket. It sends a byte when it is ready, and starts when the input ends. */

#include "tests/places/shared.h"

#define OWN (PIECES / WRITERS)

static void write_pieces(hipFileHandle_t handle, size_t rank, uint8_t *host, void *device)
{
    static struct {
        size_t size;
        hoff_t offset;
        ssize_t result;
    } writes[OWN];
    hipFileBatchHandle_t batch = NULL;
    CHECK_OK(hipFileBatchIOSetUp(&batch, OWN));
    for (size_t i = 0; i < OWN; i++) {
        const size_t size = writes[i].size = piece_size(i * WRITERS + rank);
        const hoff_t offset = writes[i].offset = (hoff_t)piece_offset(i * WRITERS + rank);
        void *base = i % 2 ? host : device;
        hipFileIOParams_t request = {hipFileBatch,
                                     {{base, offset, offset, size}},
                                     handle,
                                     hipFileBatchWrite,
                                     &writes[i].result};
        if ((i + rank) % 3 == 0)
            writes[i].result = hipFileWrite(handle, base, size, offset, offset);
        else if ((i + rank) % 3 == 1)
            CHECK_OK(hipFileBatchIOSubmit(batch, 1, &request, 0));
        else
            CHECK_OK(hipFileWriteAsync(handle, base, &writes[i].size, &writes[i].offset,
                                       &writes[i].offset, &writes[i].result, NULL));
    }
    hipFileIOEvents_t events[OWN];
    unsigned count = OWN;
    CHECK_OK(hipFileBatchIOGetStatus(batch, OWN, &count, events, NULL));
    for (unsigned i = 0; i < count; i++)
        *(ssize_t *)events[i].cookie = (ssize_t)events[i].ret;
    CHECK_HIP(hipStreamSynchronize(NULL));
    for (size_t i = 0; i < OWN; i++)
        CHECK(writes[i].result == (ssize_t)writes[i].size);
}

int main(int argc, char **argv)
{
    alarm(2 * HANG_SECONDS);
    CHECK(argc == 4);
    const size_t rank = strtoul(argv[2], NULL, 10);
    const size_t size = piece_offset(PIECES);
    uint8_t *host = aligned_alloc(4096, round_up(size, 4096));
    void *device = NULL;
    CHECK(host);
    /* The other writers' ranges hold zeros here, so a write that strays shows. */
    memset(host, 0, size);
    for (size_t piece = rank; piece < PIECES; piece += WRITERS)
        fill_from(host + piece_offset(piece), piece_size(piece), piece_offset(piece));
    CHECK_HIP(hipMalloc(&device, size));
    CHECK_HIP(hipMemcpy(device, host, size, hipMemcpyHostToDevice));

    hipFileHandle_t handle = NULL;
    hipFileDescr_t description = {
        .type = hipFileHandleTypeOpaqueFD,
        .handle.fd = open(argv[1], O_WRONLY | (strcmp(argv[3], "direct") ? 0 : O_DIRECT))};
    CHECK_OK(hipFileHandleRegister(&handle, &description));

    char signal = 0;
    CHECK(write(STDIN_FILENO, &signal, 1) == 1 && read(STDIN_FILENO, &signal, 1) == 0);
    write_pieces(handle, rank, host, device);
    CHECK_OK(hipFileDriverClose());
    CHECK_HIP(hipFree(device));
    free(host);
    return 0;
}

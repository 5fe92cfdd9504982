/* An actor's real files, buffers and lanes, and access to them that bypasses the library. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/model/state.h"

bool on_device(const struct model_buffer *buffer)
{
    return buffer->kind >= BUFFER_MANAGED;
}

static void copy(struct actor *actor, void *to, const void *from, size_t size, hipMemcpyKind kind)
{
    REQUIRE_HIP(actor, hipMemcpyAsync(to, from, size, kind, actor->side_stream));
    REQUIRE_HIP(actor, hipStreamSynchronize(actor->side_stream));
}

void buffer_store(struct actor *actor, const struct model_buffer *buffer, size_t offset,
                  const uint8_t *bytes, size_t size)
{
    if (on_device(buffer))
        copy(actor, buffer->memory + offset, bytes, size, hipMemcpyHostToDevice);
    else
        memcpy(buffer->memory + offset, bytes, size);
}

const uint8_t *buffer_fetch(struct actor *actor, const struct model_buffer *buffer, size_t offset,
                            size_t size)
{
    if (!on_device(buffer))
        return buffer->memory + offset;
    copy(actor, actor->scratch, buffer->memory + offset, size, hipMemcpyDeviceToHost);
    return actor->scratch;
}

const uint8_t *file_fetch(struct actor *actor, const struct model_file *file, size_t offset,
                          size_t size)
{
    REQUIRE(actor, pread(file->checker, actor->scratch, size, (off_t)(file->start + offset)) ==
                       (ssize_t)size);
    return actor->scratch;
}

size_t file_real_length(struct actor *actor, const struct model_file *file)
{
    struct stat status;
    REQUIRE(actor, fstat(file->checker, &status) == 0);
    return file->shared ? file->length : (size_t)status.st_size;
}

void file_register(struct actor *actor, struct model_file *file)
{
    const bool direct = one_in(actor, 2);
    file->fd = open(file->path, O_RDWR | O_CLOEXEC | (direct ? O_DIRECT : 0));
    if (file->fd < 0 && errno == EINVAL)
        file->fd = open(file->path, O_RDWR | O_CLOEXEC);
    REQUIRE(actor, file->fd >= 0);
    note(actor, "register file %td, O_DIRECT %d", file - actor->files, direct);
    hipFileDescr_t description = {.type = hipFileHandleTypeOpaqueFD, .handle.fd = file->fd};
    REQUIRE_OK(actor, hipFileHandleRegister(&file->handle, &description));
}

static const uint8_t *some_noise(struct actor *actor)
{
    return actor->round->noise + random_below(&actor->random, LARGEST_CAPACITY);
}

static void create_file(struct actor *actor, struct model_file *file, unsigned number)
{
    const struct round *round = actor->round;
    const bool device = round->options->block_device;
    file->shared = number == 0 || device;
    if (file->shared)
        file->start = (device ? actor->index * FILES + number : actor->index) * round->capacity;
    const int length = file->shared ? snprintf(file->path, PATH_MAX, "%s", round->shared_path)
                                    : snprintf(file->path, PATH_MAX, "%s-%u-%u", round->shared_path,
                                               actor->index, number);
    REQUIRE(actor, length < PATH_MAX);
    file->length = file->shared ? round->capacity : random_below(&actor->random, round->capacity);
    file->settled_length = file->length;
    file->bytes = calloc(1, round->capacity);
    file->checker =
        open(file->path, O_RDWR | O_CLOEXEC | (file->shared ? 0 : O_CREAT | O_EXCL), 0600);
    REQUIRE(actor, file->bytes && file->checker >= 0);
    posix_fadvise(file->checker, 0, 0, POSIX_FADV_RANDOM);
    memcpy(file->bytes, some_noise(actor), file->length);
    REQUIRE(actor, pwrite(file->checker, file->bytes, file->length, (off_t)file->start) ==
                       (ssize_t)file->length);
    file_register(actor, file);
}

static void create_buffer(struct actor *actor, struct model_buffer *buffer, enum buffer_kind kind)
{
    const size_t size = actor->round->capacity;
    void *memory = NULL;
    if (kind == BUFFER_HOST) {
        REQUIRE(actor, posix_memalign(&memory, 4096, size) == 0);
    } else if (kind == BUFFER_PINNED) {
        REQUIRE_HIP(actor, hipHostMalloc(&memory, size, 0));
    } else if (kind == BUFFER_MANAGED) {
        REQUIRE_HIP(actor, hipMallocManaged(&memory, size, hipMemAttachGlobal));
    } else {
        const int last = actor->round->info->device_count - 1;
        REQUIRE_HIP(actor, hipSetDevice(kind == BUFFER_DEVICE ? 0 : last));
        REQUIRE_HIP(actor, hipMalloc(&memory, size));
        REQUIRE_HIP(actor, hipSetDevice(0));
    }
    *buffer = (struct model_buffer){.kind = kind, .memory = memory, .bytes = malloc(size)};
    REQUIRE(actor, buffer->bytes);
    memcpy(buffer->bytes, some_noise(actor), size);
    buffer_store(actor, buffer, 0, buffer->bytes, size);
}

void resources_create(struct actor *actor)
{
    actor->scratch = malloc(actor->round->capacity);
    REQUIRE(actor, actor->scratch);
    REQUIRE_HIP(actor, hipStreamCreateWithFlags(&actor->side_stream, hipStreamNonBlocking));
    for (unsigned i = 0; i < FILES; i++)
        create_file(actor, &actor->files[i], i);
    for (unsigned i = 0; i < BUFFERS; i++)
        create_buffer(actor, &actor->buffers[i], (enum buffer_kind)i);
    for (unsigned i = 0; i < BATCHES; i++)
        REQUIRE_OK(actor, hipFileBatchIOSetUp(&actor->lanes[i].batch, LANE_OPS));
    /* The first actor's first stream stays the null stream. */
    for (unsigned i = BATCHES + (actor->index == 0); i < LANES; i++)
        REQUIRE_HIP(actor, hipStreamCreateWithFlags(&actor->lanes[i].stream,
                                                    one_in(actor, 3) ? 0 : hipStreamNonBlocking));
}

void resources_destroy(struct actor *actor)
{
    for (struct model_file *file = actor->files; file < actor->files + FILES; file++) {
        close(file->fd);
        close(file->checker);
        if (!file->shared)
            unlink(file->path);
        free(file->bytes);
    }
    for (struct model_buffer *buffer = actor->buffers; buffer < actor->buffers + BUFFERS;
         buffer++) {
        if (buffer->kind == BUFFER_HOST)
            free(buffer->memory);
        else
            REQUIRE_HIP(actor, (on_device(buffer) ? hipFree : hipHostFree)(buffer->memory));
        free(buffer->bytes);
    }
    for (unsigned i = BATCHES; i < LANES; i++)
        if (actor->lanes[i].stream)
            REQUIRE_HIP(actor, hipStreamDestroy(actor->lanes[i].stream));
    REQUIRE_HIP(actor, hipStreamDestroy(actor->side_stream));
    free(actor->scratch);
}

#include "runtime/transfer/transfer.h"

#include "runtime/driver/driver.h"
#include "runtime/driver/error.h"
#include "runtime/registry/buffer.h"
#include "runtime/settings/settings.h"
#include "runtime/stats/stats.h"
#include "runtime/topology/placement.h"

/* A late offset is checked in a callback, which cannot ask HIP how far the mappings go on. */
#define MAPPINGS_BEYOND 64

static int find_memory(struct transfer *transfer, const struct transfer_request *request,
                       const struct transfer *like)
{
    if (!request->base)
        return request->size ? fail(hipFileInvalidValue, "The buffer is NULL") : 0;
    const size_t offset = request->buffer_offset > 0 ? (size_t)request->buffer_offset : 0;
    const size_t reach = offset + min_size(request->size, SIZE_MAX - offset);
    if (like && like->base == request->base && reach <= like->room) {
        transfer->base = like->base;
        transfer->room = like->room;
        transfer->device = like->device;
        transfer->managed = like->managed;
        transfer->first_mapping = like->first_mapping;
        return 0;
    }
    struct memory_info info;
    const int status = buffer_resolve(request->base, reach, request->may_move ? MAPPINGS_BEYOND : 0,
                                      transfer->file->for_arrays, &info);
    if (status)
        return status;
    transfer->base = info.address;
    transfer->room = info.room;
    transfer->device = (int8_t)(memory_is_host(&info) ? TRANSFER_HOST : info.device);
    transfer->managed = info.kind == MEMORY_MANAGED;
    transfer->first_mapping = info.first_mapping;
    return 0;
}

static int set_up_flush(struct transfer *transfer)
{
    if (transfer->file->io.write)
        return fail(
            hipFileIONotSupported,
            "A file with a write function of its own has no flush that the library can call");
    transfer->size = 1;
    transfer_rewind(transfer);
    return 0;
}

/* Late-bound arguments are read in a HIP callback, which can ask neither HIP nor a file server. */
static void learn_paths(struct transfer *transfer)
{
    transfer->peer_to_peer_offered = transfer_is_on_device(transfer) && device_has_peer_to_peer();
    if (transfer->peer_to_peer_offered)
        (void)file_suits_peer_to_peer(transfer->file);
    const struct file *file = transfer->file;
    transfer->homes.staging = placement_of_device(file->driver->placement, transfer->device);
    transfer->homes.worker = file->home ? file->home : transfer->homes.staging;
}

int transfer_open(struct transfer *transfer, const struct transfer_request *request,
                  const struct transfer *like)
{
    *transfer = (struct transfer){.file = file_acquire(request->handle),
                                  .op = (uint8_t)request->op,
                                  .device = TRANSFER_HOST,
                                  .chunk_limit = (uint32_t)(setting(SETTING_CHUNK_KIB) * KIB)};
    if (!transfer->file)
        return fail(hipFileHandleNotRegistered, "The file handle %p is not registered",
                    request->handle);
    const int status =
        request->op == IO_FLUSH ? set_up_flush(transfer) : find_memory(transfer, request, like);
    if (status)
        transfer_close(transfer);
    else
        learn_paths(transfer);
    return status;
}

void transfer_close(struct transfer *transfer)
{
    if (transfer->file)
        file_release(transfer->file);
    transfer->file = NULL;
}

void transfer_rewind(struct transfer *transfer)
{
    transfer->went_peer_to_peer = false;
    transfer->went_staged = false;
    transfer->unaligned = false;
    transfer->resumed = false;
    transfer->touched = 0;
    transfer->file_size = UINT64_MAX;
    atomic_store_explicit(&transfer->stopped, false, memory_order_relaxed);
    transfer->error = 0;
    transfer->planned = 0;
    transfer->end = transfer->size;
    transfer->started = stats_begin();
}

static int check_range(const struct transfer *transfer, size_t size, hoff_t file_offset,
                       hoff_t buffer_offset)
{
    if (transfer_range_fits(transfer, size, file_offset, buffer_offset))
        return 0;
    if (file_offset < 0 || buffer_offset < 0)
        return fail(EINVAL, "The %s offset %lld is negative", file_offset < 0 ? "file" : "buffer",
                    (long long)(file_offset < 0 ? file_offset : buffer_offset));
    if (size > (size_t)(INT64_MAX - file_offset) &&
        transfer_range_fits(transfer, size, 0, buffer_offset))
        return fail(hipFileInvalidValue,
                    "%zu bytes at offset %lld run past the largest file offset", size,
                    (long long)file_offset);
    return fail(hipFileInvalidValue,
                "%zu bytes at offset %lld run past the buffer %p, which has %zu", size,
                (long long)buffer_offset, (void *)transfer->base, transfer->room);
}

/* Why this transfer cannot go peer to peer, or NULL. */
static const char *peer_to_peer_obstacle(const struct transfer *transfer)
{
    const struct io_file *io = &transfer->file->io;
    if (setting(SETTING_FORCE_COMPAT))
        return "HIPFILE_FORCE_COMPAT_MODE is on";
    if (!transfer->peer_to_peer_offered)
        return "the HIP runtime has no peer-to-peer path";
    if (transfer->managed)
        return "the memory is managed";
    if (transfer->first_mapping &&
        (size_t)(transfer->memory - transfer->base) + transfer->size > transfer->first_mapping)
        return "the range runs past the buffer's first mapping";
    if (!file_suits_peer_to_peer(transfer->file))
        return "the file lacks O_DIRECT, or is not on ext4, xfs or a block device";
    if (((uintptr_t)transfer->memory - (size_t)transfer->offset) & (io->memory_alignment - 1))
        return "the address and the file offset are not aligned alike";
    if (transfer->must_go_peer_to_peer &&
        ((transfer->size | (size_t)transfer->offset) & (io->offset_alignment - 1)))
        return "the size or the file offset is not aligned";
    return NULL;
}

static int choose_path(struct transfer *transfer)
{
    transfer->must_go_peer_to_peer = !setting(SETTING_ALLOW_COMPAT);
    const char *obstacle = peer_to_peer_obstacle(transfer);
    transfer->may_go_peer_to_peer = !obstacle;
    if (obstacle && transfer->must_go_peer_to_peer)
        return fail(hipFileInternalError, "HIPFILE_ALLOW_COMPAT_MODE is off, and %s", obstacle);
    return 0;
}

int transfer_set_range(struct transfer *transfer, size_t size, hoff_t file_offset,
                       hoff_t buffer_offset)
{
    int status = check_range(transfer, size, file_offset, transfer->base ? buffer_offset : 0);
    if (!status) {
        transfer->memory = transfer->base ? transfer->base + buffer_offset : NULL;
        transfer->offset = file_offset;
        transfer->size = size;
        if (transfer_is_on_device(transfer) && size)
            status = choose_path(transfer);
    }
    /* An empty range marks the failure as one that has its sentence. */
    if (status)
        transfer->size = 0;
    transfer_rewind(transfer);
    transfer->error = status;
    return status;
}

static int check_request(const hipFileIOParams_t *params)
{
    if (params->mode != hipFileBatch)
        return fail(hipFileInvalidValue, "The mode is %d, not hipFileBatch", (int)params->mode);
    if (params->opcode != hipFileBatchRead && params->opcode != hipFileBatchWrite)
        return fail(hipFileInvalidValue, "The opcode %d is neither read nor write",
                    (int)params->opcode);
    return 0;
}

int transfer_open_request(struct transfer *transfer, const hipFileIOParams_t *params,
                          const struct transfer *like)
{
    const struct transfer_request request = {params->opcode == hipFileBatchWrite ? IO_WRITE
                                                                                 : IO_READ,
                                             params->fh,
                                             params->u.batch.devPtr_base,
                                             params->u.batch.size,
                                             params->u.batch.file_offset,
                                             params->u.batch.devPtr_offset,
                                             false};
    *transfer = (struct transfer){.op = (uint8_t)request.op, .device = TRANSFER_HOST};
    int status = check_request(params);
    if (!status)
        status = transfer_open(transfer, &request, like);
    if (!status)
        status =
            transfer_set_range(transfer, request.size, request.file_offset, request.buffer_offset);
    transfer->in_batch = true;
    if (!status)
        return 0;
    transfer_close(transfer);
    transfer->error =
        status == -EINVAL || status == -hipFileHandleNotRegistered ? -hipFileInvalidValue : status;
    return transfer->error;
}

void transfer_fail(struct transfer *transfer, int error)
{
    if (!transfer->error)
        transfer->error = error;
    atomic_store_explicit(&transfer->stopped, true, memory_order_relaxed);
}

static void explain(const struct transfer *transfer)
{
    const int code = -transfer->error;
    if (transfer->op == IO_FLUSH)
        fail(code, "The flush failed: %s", error_text(code));
    else if (code == EFAULT && transfer->memory)
        fail(code, "%p is not host memory, nor device memory of the HIP runtime in use (%s)",
             (void *)transfer->memory, device_runtime_path());
    else
        fail(code, "The %s of %zu bytes at file offset %lld failed: %s",
             transfer->op == IO_WRITE ? "write" : "read", transfer->size,
             (long long)transfer->offset, error_text(code));
}

ssize_t transfer_finish(const struct transfer *transfer)
{
    const int error = transfer->error;
    if (error && transfer->size && error != -hipFileHipDriverError && error != -ECANCELED)
        explain(transfer);
    if (transfer->op == IO_FLUSH)
        return error;

    const ssize_t result = error ? error : (ssize_t)transfer->end;
    if (transfer_is_on_device(transfer) && transfer->size && !transfer->may_go_peer_to_peer)
        stats_slow(SLOW_NO_PEER_TO_PEER);
    stats_transfer(&(struct stats_transfer){.write = transfer->op == IO_WRITE,
                                            .in_batch = transfer->in_batch,
                                            .direct = transfer->went_peer_to_peer,
                                            .staged = transfer->went_staged,
                                            .unaligned = transfer->unaligned,
                                            .device = transfer->device,
                                            .result = result,
                                            .start = transfer->started});
    return result;
}

int transfer_refused(enum io_op op, int status)
{
    stats_transfer(&(struct stats_transfer){.write = op == IO_WRITE,
                                            .device = TRANSFER_HOST,
                                            .result = status,
                                            .start = stats_begin()});
    return status;
}

void transfer_tally(const struct transfer *transfer, struct stats_submit *submit)
{
    submit->direct += transfer->may_go_peer_to_peer;
    *(transfer->op == IO_WRITE ? &submit->write_bytes : &submit->read_bytes) += transfer->size;
}

unsigned transfer_parallelism(void)
{
    return setting(SETTING_PARALLEL_IO) ? (unsigned)setting(SETTING_PARALLELISM) : 1;
}

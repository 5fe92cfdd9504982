/* A stand-in for somebody else's library: the plainest one that has the calls. It is built with the
 * PREFIX hipFile and with cuFile. It has no extensions, and takes batches of 64, one at a time.
 *
 * OTHER_LIBRARY makes it misbehave: `lazy` claims transfers that it has not made, `crash` dies in
 * the first one, `stall` creates the file $OTHER_LIBRARY_MARK there and never returns, and
 * `no-streams` and `no-batches` refuse those. With `tell` it prints what is registered. */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <hipfile.h>

#define PASTE(prefix, name) prefix##name
#define NAMED(prefix, name) PASTE(prefix, name)
/* Declares the call as hipfile.h does, and begins its definition. */
#define API(type, name)                                                                            \
    __typeof__(hipFile##name) NAMED(PREFIX, name);                                                 \
    type NAMED(PREFIX, name)

#define BATCH_LIMIT 64
#define BLOCK 4096

struct batch {
    unsigned count;
    hipFileIOEvents_t events[BATCH_LIMIT];
};

static hipFileError_t answer(hipFileOpError_t error)
{
    return (hipFileError_t){error, hipSuccess};
}

static bool acts(const char *mode)
{
    const char *chosen = getenv("OTHER_LIBRARY");
    return chosen && strcmp(chosen, mode) == 0;
}

static hipFileError_t registered(const char *what)
{
    if (acts("tell"))
        fprintf(stderr, "%s%s\n", what, getenv("HIPFILE_READ_AHEAD") ? " under the promise" : "");
    return answer(hipFileSuccess);
}

static void misbehave(void)
{
    if (acts("crash"))
        raise(SIGKILL);
    const char *mark = getenv("OTHER_LIBRARY_MARK");
    if (acts("stall") && mark && creat(mark, 0600) >= 0)
        pause();
}

static ssize_t transfer(bool write, hipFileHandle_t fh, char *memory, size_t size, off_t offset)
{
    misbehave();
    if (acts("lazy"))
        return (ssize_t)size;
    if (size % BLOCK || offset % BLOCK)
        return -hipFileIONotSupported;

    const int fd = (int)(intptr_t)fh;
    char *bounce = aligned_alloc(BLOCK, size);
    bool ok = bounce && (!write || hipMemcpy(bounce, memory, size, hipMemcpyDefault) == hipSuccess);
    ok = ok && (write ? pwrite(fd, bounce, size, offset) : pread(fd, bounce, size, offset)) ==
                   (ssize_t)size;
    ok = ok && (write || hipMemcpy(memory, bounce, size, hipMemcpyDefault) == hipSuccess);
    free(bounce);
    return ok ? (ssize_t)size : -hipFileInternalError;
}

API(hipFileError_t, DriverOpen)(void)
{
    return answer(hipFileSuccess);
}

API(hipFileError_t, DriverClose)(void)
{
    return answer(hipFileSuccess);
}

API(hipFileError_t, HandleRegister)(hipFileHandle_t *fh, hipFileDescr_t *descr)
{
    *fh = (void *)(intptr_t)descr->handle.fd;
    return registered("a file");
}

API(void, HandleDeregister)(hipFileHandle_t fh)
{
}

API(hipFileError_t, BufRegister)(const void *base, size_t length, int flags)
{
    return registered("a buffer");
}

API(hipFileError_t, BufDeregister)(const void *base)
{
    return answer(hipFileSuccess);
}

API(ssize_t, Read)
(hipFileHandle_t fh, void *base, size_t size, off_t file_offset, off_t buffer_offset)
{
    return transfer(false, fh, (char *)base + buffer_offset, size, file_offset);
}

API(ssize_t, Write)
(hipFileHandle_t fh, const void *base, size_t size, off_t file_offset, off_t buffer_offset)
{
    return transfer(true, fh, (char *)base + buffer_offset, size, file_offset);
}

API(hipFileError_t, BatchIOSetUp)(hipFileBatchHandle_t *batch, unsigned max_nr)
{
    if (max_nr > BATCH_LIMIT)
        return answer(hipFileInvalidValue);
    *batch = calloc(1, sizeof(struct batch));
    return answer(*batch ? hipFileSuccess : hipFileInternalError);
}

API(hipFileError_t, BatchIOSubmit)
(hipFileBatchHandle_t batch, unsigned nr, hipFileIOParams_t *params, unsigned flags)
{
    struct batch *self = batch;
    if (self->count > 0 || nr > BATCH_LIMIT)
        return answer(hipFileBatchFull);
    for (; self->count < nr; self->count++) {
        const hipFileIOParams_t *request = &params[self->count];
        const ssize_t result =
            transfer(request->opcode == hipFileBatchWrite, request->fh,
                     (char *)request->u.batch.devPtr_base + request->u.batch.devPtr_offset,
                     request->u.batch.size, request->u.batch.file_offset);
        self->events[self->count] = (hipFileIOEvents_t){
            request->cookie, result < 0 ? hipFileFailed : hipFileComplete, (size_t)result};
    }
    return answer(hipFileSuccess);
}

API(hipFileError_t, BatchIOGetStatus)
(hipFileBatchHandle_t batch, unsigned min_nr, unsigned *nr, hipFileIOEvents_t *events,
 struct timespec *timeout)
{
    struct batch *self = batch;
    if (acts("no-batches"))
        return answer(hipFileInternalError);
    for (*nr = 0; *nr < min_nr && self->count > 0; ++*nr)
        events[*nr] = self->events[--self->count];
    return answer(hipFileSuccess);
}

API(void, BatchIODestroy)(hipFileBatchHandle_t batch)
{
    free(batch);
}

API(hipFileError_t, ReadAsync)
(hipFileHandle_t fh, void *base, size_t *size, off_t *file_offset, off_t *buffer_offset,
 ssize_t *result, hipStream_t stream)
{
    if (acts("no-streams") || hipStreamSynchronize(stream) != hipSuccess)
        return answer(hipFileAsyncNotSupported);
    *result = transfer(false, fh, (char *)base + *buffer_offset, *size, *file_offset);
    return answer(hipFileSuccess);
}

API(hipFileError_t, StreamRegister)(hipStream_t stream, unsigned flags)
{
    return registered("a stream");
}

API(hipFileError_t, StreamDeregister)(hipStream_t stream)
{
    return answer(hipFileSuccess);
}

#include "arrays/engine/requests.h"

#include "arrays/engine/core.h"
#include "arrays/support/list.h"

#define MOST_REQUESTS 256
#define MOST_BYTES (128 << 20)

struct slot {
    struct request request;
    struct open_file *file;
    struct slot *next_idle;
};

struct requests {
    hipFileBatchHandle_t batch;
    bool write;
    unsigned added, submitted;
    uint64_t bytes;
    struct slot *idle;
    hipFileIOParams_t *params;
    hipFileIOEvents_t *events;
    unsigned capacity;
    struct slot slots[];
};

static const char *action_of(bool write)
{
    return write ? "cannot write" : "cannot read";
}

hipFileIOParams_t request_params(const struct request *request, bool write, hipFileHandle_t file)
{
    return (hipFileIOParams_t){.mode = hipFileBatch,
                               .u.batch = {request->extent->mappings->memory,
                                           (int64_t)request->offset,
                                           (int64_t)request->memory_offset, request->size},
                               .fh = file,
                               .opcode = write ? hipFileBatchWrite : hipFileBatchRead};
}

static int judge(const struct request *request, const hipFileIOEvents_t *event, const char *action)
{
    uint64_t *const moved = request->extent->moved;
    if (event->status == hipFileComplete && moved)
        *moved = event->ret;
    if (event->status == hipFileComplete)
        return moved || event->ret == request->size ? 0 : FAIL(EBADMSG, "truncated while in use");
    if (event->status == hipFileFailed)
        return error_from_result((ssize_t)event->ret, action);
    if (event->status == hipFileTimeout)
        return FAIL(ETIMEDOUT, "%s within HIPFILE_BATCH_TIMEOUT_MS", action);
    return FAIL(EIO, "%s: hipFile dropped the request, as it does at exit", action);
}

int request_result(const struct request *request, bool write, const hipFileIOEvents_t *event)
{
    return extent_blame(request->extent, judge(request, event, action_of(write)));
}

int requests_create(const struct plan *plan, size_t first, struct requests **created)
{
    size_t wanted = 0, allowed = MOST_REQUESTS;
    for (size_t i = first; i < plan->count && wanted < MOST_REQUESTS; i++)
        wanted += extent_is_plain(&plan->extents[i]) ? extent_request_count(&plan->extents[i]) : 0;
    (void)hipFileGetParameterSizeT(hipFileParamPropertiesIOBatchsize, &allowed);
    const unsigned capacity = (unsigned)lesser(lesser(wanted, allowed), MOST_REQUESTS);
    struct requests *requests = *created =
        calloc(1, sizeof *requests + capacity * sizeof *requests->slots);
    if (!requests || !(requests->params = LIST_NEW(hipFileIOParams_t, capacity)) ||
        !(requests->events = LIST_NEW(hipFileIOEvents_t, capacity)))
        return FAIL_MEMORY();
    requests->write = plan->write;
    requests->capacity = capacity;
    for (unsigned i = 0; i < capacity; requests->idle = &requests->slots[i++])
        requests->slots[i].next_idle = requests->idle;
    return error_from_hipfile(hipFileBatchIOSetUp(&requests->batch, capacity), "cannot start I/O");
}

void requests_destroy(struct requests *requests)
{
    if (!requests)
        return;
    if (requests->batch)
        hipFileBatchIODestroy(requests->batch);
    for (unsigned i = 0; i < requests->capacity; i++)
        open_file_release(requests->slots[i].file);
    free(requests->params);
    free(requests->events);
    free(requests);
}

bool requests_are_out(const struct requests *requests)
{
    return requests && (requests->added || requests->submitted);
}

bool requests_have_room(const struct requests *requests)
{
    return requests->idle && requests->bytes < MOST_BYTES;
}

void requests_add(struct requests *requests, const struct request *request, struct open_file *file)
{
    struct slot *slot = requests->idle;
    requests->idle = slot->next_idle;
    *slot = (struct slot){*request, open_file_retain(file), NULL};
    requests->bytes += request->size;
    requests->params[requests->added] = request_params(request, requests->write, file->handle);
    requests->params[requests->added++].cookie = slot;
}

int requests_submit(struct requests *requests)
{
    const unsigned count = requests->added;
    if (!count)
        return 0;
    requests->added = 0;
    const int status =
        error_from_hipfile(hipFileBatchIOSubmit(requests->batch, count, requests->params, 0),
                           action_of(requests->write));
    if (!status) {
        requests->submitted += count;
        return 0;
    }
    const struct slot *first = requests->params[0].cookie,
                      *last = requests->params[count - 1].cookie;
    const struct sluice_source *source = first->request.extent->source;
    error_prefix("%s%s", source->path,
                 source == last->request.extent->source ? "" : ", or a later file");
    return status;
}

int requests_collect(struct requests *requests)
{
    unsigned count = requests->submitted;
    int status = error_from_hipfile(
        hipFileBatchIOGetStatus(requests->batch, 0, &count, requests->events, NULL),
        "cannot wait for I/O");
    if (status)
        requests->submitted = count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct slot *slot = requests->events[i].cookie;
        if (!status)
            status = request_result(&slot->request, requests->write, &requests->events[i]);
        requests->bytes -= slot->request.size;
        open_file_release(slot->file);
        *slot = (struct slot){.next_idle = requests->idle};
        requests->idle = slot;
    }
    requests->submitted -= count;
    return status;
}

void requests_cancel(struct requests *requests)
{
    requests->added = 0;
    (void)hipFileBatchIOCancel(requests->batch);
}

void requests_watch(struct requests *requests, bool more, void (*ready)(void *), void *context)
{
    core->watch_batch(requests->batch, more ? (requests->submitted + 3) / 4 : requests->submitted,
                      ready, context);
}

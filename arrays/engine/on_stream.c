#include "arrays/engine/on_stream.h"

#include "arrays/engine/checksum.h"
#include "arrays/engine/requests.h"
#include "arrays/engine/step.h"
#include "arrays/support/list.h"

#include <pthread.h>

#define LARGEST_STREAM_BATCH 65536
/* Requests on a stream all exist at once, so past this number only long runs get their own. */
#define MANY_REQUESTS 65536
#define LEAST_RUN_OF_MANY (64 * 1024)

/* An extent's memory, as a range of a generated file. */
struct generated {
    struct extent *extent;
    uint64_t start, size;
    char *memory;
    struct inflater *inflater; /* Its file's reads come one at a time. */
};

/* The enqueuing thread's, and then fixed but for the last fields. */
struct stream_work {
    atomic_size_t references; /* The job's, and one for each generated file. */
    struct plan plan;
    struct request *requests;
    hipFileIOParams_t *params;
    hipFileIOEvents_t *events;
    size_t count, enqueued;
    struct open_file **files;
    size_t file_count;
    struct generated *generated; /* With room for every extent, in the order of their starts. */
    size_t generated_count;
    hipFileHandle_t *handles; /* Of generated files. */
    size_t handle_count;
    hipFileHandle_t shared_handle; /* That of all extents which need no order. */

    pthread_mutex_t lock;
    struct failure failure; /* A step's, which says more than its request's event. */
};

static void release(void *context)
{
    struct stream_work *work = context;
    if (--work->references)
        return;
    for (size_t i = 0; i < work->generated_count; i++)
        free(work->generated[i].inflater);
    free(work->generated);
    plan_free(&work->plan);
    pthread_mutex_destroy(&work->lock);
    free(work);
}

bool plan_suits_stream(const struct plan *plan)
{
    for (const struct extent *each = plan->extents; each < plan->extents + plan->count; each++)
        if (each->mapping_count != 1 || !mapping_is_dense(each->mappings) ||
            each->encoding.kind > CHECKSUM_CRC32)
            return false;
    return true;
}

/* ---- On libhipfile's blocking threads ---- */

static int holds(const void *key, const void *item)
{
    const uint64_t offset = *(const uint64_t *)key;
    const struct generated *generated = item;
    return offset < generated->start ? -1 : offset - generated->start >= generated->size;
}

/* Where in the real file the memory's byte `at` lies. The ends are the extent's own. */
static uint64_t offset_of(const struct generated *generated, uint64_t at)
{
    const struct extent *extent = generated->extent;
    const struct conversion *conversion = &extent->conversion;
    const struct mapping *mapping = extent->mappings;
    if (at == 0 || at == generated->size)
        return at ? extent_end(extent) : extent->encoding.offset;
    const uint64_t before = conversion->to ? at / conversion->to_size * conversion->from_size : at;
    return mapping_rows_at(mapping, mapping_bytes_before(mapping, extent->encoding.offset) + before,
                           mapping->size)
        .offset;
}

static int run_step(struct generated *generated, bool write, const struct open_file *file,
                    char *bytes, uint64_t at, size_t size)
{
    static const atomic_bool never;
    struct extent *extent = generated->extent;
    const uint64_t from = offset_of(generated, at), to = offset_of(generated, at + size);
    if (write) {
        const int status = checksum_add(&(struct checksum_state){0}, extent, from, bytes, size);
        return extent_blame(extent, status ? status : open_file_write(file, bytes, size, from));
    }
    const uintptr_t shift = (uintptr_t)bytes - (uintptr_t)(generated->memory + at);
    const int status = step_run(&(struct step){.piece = {extent, 1, from, to, NULL},
                                               .file = file,
                                               .place = {true, CORE_HOST, shift},
                                               .inflater = &generated->inflater,
                                               .cancelled = &never});
    if (generated->inflater && to == extent_end(extent)) {
        free(generated->inflater);
        generated->inflater = NULL;
    }
    return status;
}

/* It opens its file only meanwhile, so a stream may have more files than there are descriptors. */
static ssize_t transfer(void *context, char *bytes, size_t size, uint64_t offset)
{
    struct stream_work *work = context;
    struct generated *generated =
        bsearch(&offset, work->generated, work->generated_count, sizeof *generated, holds);
    if (!generated)
        return 0;
    const uint64_t at = offset - generated->start;
    size = lesser(size, generated->size - at);
    struct open_file *file;
    int status = extent_blame(generated->extent, open_file_for(generated->extent, 0, &file));
    if (!status)
        status = run_step(generated, work->plan.write, file, bytes, at, size);
    open_file_release(file);
    pthread_mutex_lock(&work->lock);
    failure_keep(&work->failure, status);
    pthread_mutex_unlock(&work->lock);
    return status ? status : (ssize_t)size;
}

/* ---- Enqueuing ---- */

static int add_request(struct stream_work *work, struct request request, hipFileIOParams_t params)
{
    if (!LIST_GROW(work->requests, work->count) || !LIST_GROW(work->params, work->count))
        return FAIL_MEMORY();
    work->requests[work->count] = request;
    work->params[work->count++] = params;
    return 0;
}

static int generate_file(struct stream_work *work, bool in_order, hipFileHandle_t *handle)
{
    if (!LIST_GROW(work->handles, work->handle_count))
        return FAIL_MEMORY();
    const struct core_generated_file file = {transfer, release, work, in_order};
    const int status = core_status(core->generate(&file, handle), "cannot queue its I/O");
    if (!status) {
        work->references++;
        work->handles[work->handle_count++] = *handle;
    }
    return status;
}

static int add_generated(struct stream_work *work, struct extent *extent)
{
    const bool in_order = extent->encoding.deflated_size;
    hipFileHandle_t own = NULL, *handle = in_order ? &own : &work->shared_handle;
    const int status = *handle ? 0 : generate_file(work, in_order, handle);
    if (status)
        return status;
    const struct mapping *mapping = extent->mappings;
    const uint64_t first = mapping_bytes_before(mapping, extent->encoding.offset);
    struct generated *generated = &work->generated[work->generated_count++];
    const uint64_t taken =
        generated == work->generated ? 0 : generated[-1].start + generated[-1].size;
    /* Chunks are cut at this file's pages: a write's are the real file's, and a read's are whole
     * elements. */
    *generated = (struct generated){
        extent, align_up(taken, PAGE_BYTES) + (work->plan.write ? mapping->offset % PAGE_BYTES : 0),
        conversion_size(&extent->conversion,
                        mapping_bytes_before(mapping, extent_end(extent)) - first),
        conversion_address(&extent->conversion, mapping->memory + first), NULL};
    const struct request request = {extent, generated->start, generated->size, 0};
    hipFileIOParams_t params = request_params(&request, work->plan.write, *handle);
    params.u.batch.devPtr_base = generated->memory;
    return add_request(work, request, params);
}

static bool takes_requests(const struct stream_work *work, const struct extent *extent)
{
    if (work->plan.write)
        return extent_is_plain(extent);
    return extent_suits_requests(extent, false, false) &&
           (!extent->mappings->axis_count || extent->mappings->run >= LEAST_RUN_OF_MANY ||
            work->count + extent_request_count(extent) <= MANY_REQUESTS);
}

/* Leaves `*file` NULL if there is no descriptor to spare. */
static int open_file(struct stream_work *work, size_t first, struct open_file **file)
{
    const struct extent *extent = &work->plan.extents[first];
    if (!extent->source->handle && open_files_are_many())
        return 0;
    if (!LIST_GROW(work->files, work->file_count))
        return FAIL_MEMORY();
    const int status = open_file_for(extent, work->plan.count - first, file);
    if (*file)
        work->files[work->file_count++] = *file;
    return status == -EMFILE ? 0 : status;
}

static int make_requests(struct stream_work *work)
{
    const struct plan *plan = &work->plan;
    struct open_file *file = NULL;
    int status = 0;
    for (size_t i = 0; i < plan->count && !status; i++) {
        struct extent *extent = &plan->extents[i];
        const bool plain = takes_requests(work, extent);
        file = i && extent[-1].source == extent->source ? file : NULL;
        if (plain && !file)
            status = open_file(work, i, &file);
        if (!status && !(plain && file))
            status = add_generated(work, extent);
        for (struct cursor cursor = {i, 0}; !status && plain && file && cursor.extent == i;) {
            const struct request request = cursor_next_request(&cursor, plan, false, true);
            status =
                add_request(work, request, request_params(&request, plan->write, file->handle));
        }
        error_in(extent->source->path, status);
    }
    return status;
}

int stream_work_enqueue(struct plan *plan, struct core_stream stream, struct stream_work **made)
{
    struct stream_work *work = *made = LIST_NEW(struct stream_work, 1);
    if (!work)
        return FAIL_MEMORY();
    *work = (struct stream_work){.references = 1,
                                 .plan = *plan,
                                 .generated = LIST_NEW(struct generated, plan->count),
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    *plan = (struct plan){0};
    int status = work->generated ? make_requests(work) : FAIL_MEMORY();
    if (!status && !(work->events = LIST_NEW(hipFileIOEvents_t, work->count)))
        status = FAIL_MEMORY();
    while (!status && work->enqueued < work->count) {
        const size_t at = work->enqueued;
        const unsigned count = (unsigned)lesser(work->count - at, LARGEST_STREAM_BATCH);
        const struct extent *first = work->requests[at].extent;
        /* A set's file is known not to have changed since it was opened. */
        const unsigned flags = work->plan.write || first->moved ? 0 : HIPFILE_EXT_READ_AHEAD;
        status = error_in(
            first->source->path,
            core_status(core->enqueue(stream, count, work->params + at, work->events + at, flags),
                        "cannot queue its I/O"));
        work->enqueued += status ? 0 : count;
    }
    return status;
}

bool stream_work_is_queued(const struct stream_work *work)
{
    return work && work->enqueued;
}

int stream_work_finish(struct stream_work *work, bool stream_failed)
{
    if (!work)
        return 0;
    pthread_mutex_lock(&work->lock);
    int status = failure_raise(&work->failure);
    pthread_mutex_unlock(&work->lock);
    for (size_t i = 0; i < work->enqueued && !status && !stream_failed; i++)
        status = request_result(&work->requests[i], work->plan.write, &work->events[i]);
    while (work->handle_count)
        hipFileHandleDeregister(work->handles[--work->handle_count]);
    while (work->file_count)
        open_file_release(work->files[--work->file_count]);
    free((void *)work->handles);
    free((void *)work->files);
    free(work->requests);
    free(work->params);
    /* A failed stream calls back without waiting for its I/O, whose results may yet come. */
    if (!stream_failed)
        free(work->events);
    release(work);
    return status;
}

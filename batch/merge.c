#include "batch/merge.h"

#include "base/alloc.h"

/* A write through the page cache, as a ragged one is, has its error reported only once. So it could
 * not be tried again to find the request at fault. */
static bool can_merge(const struct transfer *transfer)
{
    const struct io_file *io = &transfer->file->io;
    if (!transfer->size || transfer->may_go_peer_to_peer || io->read || io->write)
        return false;
    return transfer->op == IO_READ ||
           (io->direct && !(((size_t)transfer->offset | transfer->size) & (io->write_unit - 1)));
}

static bool adjoins_in_memory(const struct transfer *last, const struct transfer *next)
{
    return next->base == last->base && next->memory == last->memory + last->size;
}

/* Host memory that lies apart is not staged, and is left to the ring's vectored requests. */
static bool follows(const struct transfer *last, const struct transfer *next)
{
    return next->file == last->file && next->offset == last->offset + (off_t)last->size &&
           next->op == last->op && next->device == last->device &&
           (transfer_is_on_device(last) || adjoins_in_memory(last, next)) && can_merge(last) &&
           can_merge(next);
}

static unsigned count_neighbours(const struct batch_job *first)
{
    const struct transfer *last = &first->job.transfer;
    struct range range = {(size_t)last->offset, last->size};
    unsigned count = 1;
    for (const struct batch_job *job = first;
         count < MERGED_PARTS_MAX && (job = TAILQ_NEXT(job, link)); count++) {
        const struct transfer *next = &job->job.transfer;
        range.size += next->size;
        if (!follows(last, next) ||
            chunk_footprint(range) > min_size(next->chunk_limit, IO_MERGED_MAX))
            break;
        last = next;
    }
    return count;
}

/* NULL if memory is short, or if the file is being deregistered. */
static struct merged_job *create(struct batch *batch, const struct batch_job *first)
{
    struct batch_job *unused = TAILQ_FIRST(&batch->unused_merged_jobs);
    if (unused)
        TAILQ_REMOVE(&batch->unused_merged_jobs, unused, link);
    struct merged_job *merged = unused ? merged_job_of(unused) : mem_alloc_small(sizeof *merged);
    if (!merged)
        return NULL;
    merged->whole.is_merged = true;
    TAILQ_INIT(&merged->requests);
    merged->vector.parts = merged->parts;
    merged->vector.count = 0;
    struct transfer *whole = &merged->whole.job.transfer;
    *whole = first->job.transfer;
    whole->size = 0;
    /* A reference of its own, since a read that was given up outlives the requests. */
    whole->file = file_acquire(first->handle);
    if (whole->file)
        return merged;
    TAILQ_INSERT_HEAD(&batch->unused_merged_jobs, &merged->whole, link);
    return NULL;
}

static void append(struct merged_job *merged, struct batch_job *job)
{
    struct transfer *whole = &merged->whole.job.transfer;
    const struct transfer *request = &job->job.transfer;
    struct batch_job *last = TAILQ_LAST(&merged->requests, job_list);
    if (!last || !adjoins_in_memory(&last->job.transfer, request))
        merged->parts[merged->vector.count++] = (struct part){.memory = request->memory,
                                                              .start = whole->size,
                                                              .limit = SIZE_MAX,
                                                              .device = request->device};
    merged->parts[merged->vector.count - 1].size += request->size;
    whole->size += request->size;
    whole->end = whole->size;
    whole->vector = merged->vector.count > 1 ? &merged->vector : NULL;
    TAILQ_INSERT_TAIL(&merged->requests, job, link);
}

struct batch_job *merge_next(struct batch *batch, struct job_list *jobs)
{
    struct batch_job *job = TAILQ_FIRST(jobs);
    unsigned count = count_neighbours(job);
    struct merged_job *merged = count > 1 ? create(batch, job) : NULL;
    if (!merged) {
        TAILQ_REMOVE(jobs, job, link);
        return job;
    }
    for (; count > 0 && (job = TAILQ_FIRST(jobs)); count--) {
        TAILQ_REMOVE(jobs, job, link);
        append(merged, job);
    }
    return &merged->whole;
}

bool merged_job_is_to_be_split(const struct merged_job *merged)
{
    const int code = -merged->whole.job.transfer.error;
    return code && code < HIPFILE_BASE_ERR && code != ECANCELED && !merged->whole.job.stop_asked;
}

void merged_job_settle(const struct merged_job *merged, struct transfer *request)
{
    const struct transfer *whole = &merged->whole.job.transfer;
    const size_t start = (size_t)(request->offset - whole->offset);
    request->error = whole->error && merged->whole.job.stop_asked ? -ECANCELED : whole->error;
    request->end = whole->end > start ? min_size(whole->end - start, request->size) : 0;
    request->went_staged = whole->went_staged;
    request->unaligned = whole->unaligned || ((size_t)request->offset | request->size) % IO_PAGE;
}
